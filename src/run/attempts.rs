//! One go at a case, and several made into one state a benchmark and one value a metric.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use crate::manifest::{Case, without_mark};
use crate::results::{
    Benchmark, BenchmarkId, Broken, Failure, Flaky, Measured, Metric, PairedMethod, Reach, State, Stats, stats,
};
use crate::sample::{Both, Crashes, Samples, Side};
use crate::workload::{self, LeftOut, Listed, Spared, Tree};

pub const SAME_INPUTS: &str = "all that it runs and reads is the same as in the base";

/// Names are within the case.
#[derive(Clone, Default)]
pub struct Attempt {
    pub measured: Measured,
    /// All that either side listed, wanted or not.
    pub benchmarks: Vec<Benchmark>,
    /// What only the base reports.
    pub missing: Vec<Metric>,
    /// Each with whether one of its benchmarks may run it.
    pub edited_functions: BTreeMap<String, bool>,
    /// Where a pair's sides were proven to be their own, for a profile to use.
    pub trees: Option<Rc<Trees>>,
}

pub struct Trees {
    pub built: Both<Tree>,
    pub measured: Both<Tree>,
}

impl Attempt {
    /// `measured` is what `samples` have come to, of the `wanted` places in `list`.
    pub fn new(list: &[Listed], wanted: &[usize], samples: &Samples, measured: Measured) -> Self {
        let mut methods: HashMap<&str, Option<PairedMethod>> = HashMap::new();
        for metric in &measured.metrics {
            let method = methods.entry(&metric.owner.benchmark).or_default();
            *method = method.or(metric.paired.as_ref().map(|paired| paired.method));
        }
        let entry = |(at, listed): (usize, &Listed)| {
            let id = BenchmarkId::new("", &listed.name);
            if wanted.binary_search(&at).is_err() {
                return Benchmark::new(id, State::Omitted);
            }
            let state = |side: Side| listed.names[side].as_ref().map_or(State::Absent, |_| samples.state(at, side));
            let head = match state(Side::Head) {
                // A GPU that stayed disturbed gives no reading, but still a value.
                State::Pending if methods.contains_key(&*listed.name) => State::Measured,
                state => state,
            };
            let method = methods.get(&*listed.name).copied().flatten();
            let (base, fallback) = (samples.is_paired.then(|| state(Side::Base)), samples.fallbacks.get(&at).cloned());
            Benchmark { base, method, fallback, ..Benchmark::new(id, head) }
        };
        let (benchmarks, missing) =
            (list.iter().enumerate().map(entry).collect(), samples.missing(|at| list[at].name.clone()));
        let mut attempt = Self { measured, benchmarks, missing, ..Self::default() };
        for side in [Side::Base, Side::Head] {
            samples.broken[side].iter().for_each(|broken| attempt.add_part(side, broken));
        }
        attempt
    }

    pub fn untouched(case: &Case, reason: &str) -> Self {
        let point =
            |name: String| Benchmark::new(BenchmarkId::new("", &name), State::Untouched { reason: reason.into() });
        Self { benchmarks: case.point_names().into_iter().map(point).collect(), ..Self::default() }
    }

    /// Those that it found untouched were left out.
    pub fn add_reach(&mut self, reach: &workload::Reach) {
        for benchmark in &mut self.benchmarks {
            match reach.spared.get(&benchmark.id.benchmark) {
                Some(Spared::Untouched) => benchmark.head = State::Untouched { reason: SAME_INPUTS.into() },
                Some(Spared::NotReached) => benchmark.reach = Some(Reach::NotReached),
                None if benchmark.base == Some(State::Measured) => benchmark.reach = Some(Reach::Reached),
                None => {}
            }
        }
        self.edited_functions.clone_from(&reach.edited);
    }

    /// The crashes that its benchmarks got over.
    pub fn add_flaky(&mut self, list: &[Listed], crashes: &Crashes) {
        let places: HashMap<&str, usize> = list.iter().map(|listed| &*listed.name).zip(0..).collect();
        for benchmark in
            self.benchmarks.iter_mut().filter(|it| it.head == State::Measured && it.base_failure().is_none())
        {
            benchmark.flaky = places.get(&*benchmark.id.benchmark).and_then(|&at| crashes.flaky(at));
        }
    }

    /// What the head's listing left out, and what became `in_base` of benchmarks that only the head listed.
    pub fn add_left_out(&mut self, parts: &[LeftOut], in_base: &HashMap<&str, State>) {
        for benchmark in self.benchmarks.iter_mut().filter(|it| it.base == Some(State::Absent)) {
            benchmark.base = in_base.get(&*benchmark.id.benchmark).cloned().or(benchmark.base.take());
        }
        for part in parts {
            match self.benchmarks.iter_mut().find(|it| it.id.benchmark == part.name) {
                Some(known) if known.head == State::Absent => known.head = part.state(),
                Some(_) => {}
                None => self.benchmarks.push(Benchmark::new(BenchmarkId::new("", &part.name), part.state())),
            }
        }
    }

    /// A part that a command's own output reports as failed is a benchmark too, and takes its metrics along.
    fn add_part(&mut self, side: Side, Broken { case: name, failure }: &Broken) {
        let start = format!("{name}/");
        let is_named = |metric: &Metric| metric.name.starts_with(&start) || without_mark(&metric.name) == name;
        // A failure that names no metric, such as a whole package's, may be why some have no pairs.
        let takes_unpaired = side == Side::Base && !self.measured.metrics.iter().any(is_named);
        let own = self.measured.metrics.iter_mut().filter(|it| is_named(it) || (takes_unpaired && it.paired.is_none()));
        let own = own.chain(self.missing.iter_mut().filter(|it| is_named(it)));
        let owners: Vec<String> = own.map(|it| std::mem::replace(&mut it.owner.benchmark, name.clone())).collect();
        let is_used = |owner: &String| self.measured.metrics.iter().any(|metric| metric.owner.benchmark == *owner);
        let is_emptied = |it: &Benchmark| {
            it.id.benchmark != *name && owners.contains(&it.id.benchmark) && !is_used(&it.id.benchmark)
        };
        self.benchmarks.retain(|it| !is_emptied(it));
        let place = self.benchmarks.iter().position(|it| it.id.benchmark == *name).unwrap_or(self.benchmarks.len());
        if place == self.benchmarks.len() {
            let head = if is_used(name) { State::Measured } else { State::Absent };
            self.benchmarks.push(Benchmark::new(BenchmarkId::new("", name), head));
        }
        match side {
            Side::Base => self.benchmarks[place].base = Some(State::Failed(failure.clone())),
            Side::Head => self.benchmarks[place].head = State::Failed(failure.clone()),
        }
    }

    pub fn covers(&self, benchmark: &str) -> bool {
        !self.benchmarks.iter().any(|it| it.id.benchmark == benchmark && it.head == State::Omitted)
    }

    /// The entry of a case that runs only as a whole.
    pub fn whole(&self) -> Option<&Benchmark> {
        self.benchmarks.iter().find(|it| it.id.benchmark.is_empty())
    }

    pub fn failure(&self, side: Side) -> Option<&Failure> {
        let whole = self.whole()?;
        let State::Failed(failure) = Both { base: whole.base.as_ref(), head: Some(&whole.head) }[side]? else {
            return None;
        };
        Some(failure)
    }
}

/// What the attempts have made of each benchmark. One that failed in any of them stays failed.
pub fn benchmarks<'a>(case: &str, attempts: impl Iterator<Item = &'a Attempt>) -> Vec<Benchmark> {
    let (mut all, mut places) = (Vec::<Benchmark>::new(), HashMap::new());
    for (nth, later) in attempts.enumerate().flat_map(|(nth, it)| it.benchmarks.iter().map(move |it| (nth, it))) {
        // Only the first attempt leaves out for good. What a later one leaves out may be in the base alone.
        if nth > 0 && later.head == State::Omitted {
            continue;
        }
        let place = *places.entry(&later.id.benchmark).or_insert(all.len());
        let entry = Benchmark { id: BenchmarkId::new(case, &later.id.benchmark), ..later.clone() };
        match all.get_mut(place) {
            None => all.push(entry),
            Some(Benchmark { head: State::Failed(_), .. }) => {}
            Some(known) => {
                let flaky = Flaky::together(known.flaky.take(), entry.flaky);
                *known = Benchmark { base: entry.base.or(known.base.take()), flaky, ..entry };
            }
        }
    }
    all
}

/// Each metric's pairs, or else its median over the attempts that have it.
pub fn combine(attempts: &[Attempt], paired: Option<&Attempt>) -> Measured {
    let is_paired = |metric: &Metric| paired.is_some_and(|paired| paired.covers(&metric.owner.benchmark));
    let alone = attempts.iter().flat_map(|attempt| &attempt.measured.metrics).filter(|metric| !is_paired(metric));
    let (mut readings, mut places) = (Vec::<Vec<&Metric>>::new(), HashMap::new());
    for metric in alone.chain(paired.iter().flat_map(|paired| &paired.measured.metrics)) {
        let place = *places.entry(&metric.name).or_insert(readings.len());
        readings.resize_with(readings.len().max(place + 1), Vec::new);
        readings[place].push(metric);
    }
    let combined = |readings: &Vec<&Metric>| {
        let first = readings.first()?;
        let tries = attempts.iter().filter(|attempt| attempt.covers(&first.owner.benchmark));
        median(readings, if is_paired(first) { 1 } else { tries.count() })
    };
    let details = attempts.iter().chain(paired).flat_map(|attempt| attempt.measured.details.clone()).collect();
    Measured { details, ..Measured::of(readings.iter().filter_map(combined).collect()) }
}

fn median(readings: &[&Metric], attempts: usize) -> Option<Metric> {
    let unit = readings.first()?.unit;
    let trusted: Vec<&Metric> =
        readings.iter().copied().filter(|reading| reading.unit == unit && reading.inconclusive.is_none()).collect();
    // One reading cannot confirm itself, however many attempts were made.
    let doubt = (trusted.len() < attempts.min(2)).then(|| {
        let given = readings.iter().find_map(|reading| reading.inconclusive.clone());
        given.unwrap_or_else(|| format!("only 1 of {attempts} attempts reported it"))
    });
    let used = if trusted.is_empty() { &readings[..1] } else { &trusted[..] };
    let values: Vec<f64> = used.iter().map(|reading| reading.value).collect();
    let value = stats::median(&values)?;
    let typical = used.iter().min_by(|a, b| (a.value - value).abs().total_cmp(&(b.value - value).abs()))?;
    let samples: Vec<f64> = used.iter().flat_map(|reading| &reading.samples).copied().collect();
    let stats = if used.len() > 1 { Stats::of(&samples).or(typical.stats) } else { typical.stats };
    Some(Metric { value, attempts: values, inconclusive: doubt, stats, samples, ..(*typical).clone() })
}
