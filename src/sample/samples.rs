//! Readings sorted by metric, and matched with the base's.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use super::{Both, Reading, Side};
use crate::results::stats::median;
use crate::results::{
    ALL_CALLS, BRIEF_PAIRS, Broken, COVERAGE_LABEL, Coverage, Failure, Measured, Metric, PairedMethod, Pairs,
    SharedCorePairs, State, Stats, serving,
};

/// A metric that gives no usable pair this often in a row is not waited for.
const MOST_STALLS: usize = 5;

/// A lone side's total stands in for its typical sample if it is this much worse in every stretch. Machines drift by less.
const LONE_TOTAL_FACTOR: f64 = 1.3;

/// What the base may call a metric.
pub type FormerName<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Default)]
pub struct Samples<'a> {
    pub is_paired: bool,
    /// The benchmarks that may still be sampled, each with how many readings it has had.
    pub readings: BTreeMap<usize, usize>,
    /// Those that run no code that the change edits.
    pub not_reached: HashSet<usize>,
    /// By benchmark: how many of those were stretches, with or without a total.
    pub stretches: HashMap<usize, usize>,
    pub metrics: Vec<MetricSamples>,
    pub spent: Duration,
    /// The parts that a command's own output, or a compiler, reports as failed.
    pub broken: Both<Vec<Broken>>,
    /// By benchmark: why it was not measured in the sharpest way.
    pub fallbacks: HashMap<usize, String>,
    /// By benchmark: whether a side has given a result, or why it failed.
    results: HashMap<usize, Both<Option<Result<(), Failure>>>>,
    why_none: HashMap<(usize, Side), String>,
    former_name: Option<FormerName<'a>>,
    positions: HashMap<String, usize>,
    details: BTreeMap<String, String>,
    /// By name: each that the base has reported, with its benchmark.
    base_metrics: BTreeMap<String, (usize, Metric)>,
}

/// One metric of the head.
pub struct MetricSamples {
    pub benchmark: usize,
    /// Its first reading, and in `pairs` all its pairs.
    pub metric: Metric,
    /// Those that can be trusted.
    pub values: Vec<f64>,
    /// Its mean in each stretch.
    pub totals: Vec<f64>,
    former_name: Option<String>,
    /// Why each discarded reading was.
    doubts: Vec<String>,
    stalls: usize,
}

impl<'a> Samples<'a> {
    /// With `former_name`, there are two sides.
    pub fn new(benchmarks: &[usize], former_name: Option<FormerName<'a>>) -> Self {
        let readings = benchmarks.iter().map(|&benchmark| (benchmark, 0)).collect();
        Self { is_paired: former_name.is_some(), readings, former_name, ..Self::default() }
    }

    pub fn is_brief(&self, benchmark: usize) -> bool {
        self.not_reached.contains(&benchmark) && self.readings.get(&benchmark).is_some_and(|&it| it < BRIEF_PAIRS)
    }

    pub fn add(&mut self, Reading { benchmark, method, mut sides, shared_core_fitness }: Reading) {
        self.readings.entry(benchmark).and_modify(|readings| *readings += 1);
        let results = self.results.entry(benchmark).or_default();
        let Both { base, head } = Both::from_fn(|side| match sides[side].take() {
            Some(Ok(mut measured)) => {
                if !measured.metrics.is_empty() || !measured.broken.is_empty() {
                    results[side].get_or_insert(Ok(()));
                }
                self.why_none.extend(measured.why_none.take().map(|why| ((benchmark, side), why)));
                let names: HashSet<String> = self.broken[side].iter().map(|broken| broken.case.clone()).collect();
                self.broken[side].extend(measured.broken.drain(..).filter(|broken| !names.contains(&broken.case)));
                measured
            }
            Some(Err(failure)) => {
                results[side] = Some(Err(failure));
                self.readings.remove(&benchmark);
                Measured::default()
            }
            None => Measured::default(),
        });
        if method == PairedMethod::Totals {
            *self.stretches.entry(benchmark).or_default() += 1;
            return self.add_totals(&base, &head);
        }
        if let Some(fitness) = &shared_core_fitness {
            self.fallbacks.remove(&benchmark);
            self.fallbacks.extend(fitness.ruled_out.clone().map(|why| (benchmark, why)));
        }
        self.details.extend(head.details);

        self.metrics.iter_mut().filter(|it| it.benchmark == benchmark).for_each(|it| it.stalls += 1);
        let in_base: HashMap<&str, &Metric> = base.metrics.iter().map(|metric| (&*metric.name, metric)).collect();
        for metric in head.metrics {
            let place = *self.positions.entry(metric.name.clone()).or_insert(self.metrics.len());
            if place == self.metrics.len() {
                let former_name = self.former_name.and_then(|former_name| former_name(&metric.name));
                self.metrics.push(MetricSamples::new(benchmark, &metric, former_name));
            }
            let samples = &mut self.metrics[place];
            let base = in_base.get(&*metric.name).or_else(|| in_base.get(samples.former_name.as_deref()?));
            samples.add(&metric, base.copied(), method);
            samples.metric.pairs.iter_mut().for_each(|it| it.is_not_reached = self.not_reached.contains(&benchmark));
            if let Some((pairs, fitness)) = samples.metric.pairs.as_mut().zip(shared_core_fitness.clone()) {
                pairs.shared_core.get_or_insert_default().fitness = fitness;
            }
        }
        self.base_metrics.extend(base.metrics.into_iter().map(|metric| (metric.name.clone(), (benchmark, metric))));
    }

    fn add_totals(&mut self, base: &Measured, head: &Measured) {
        for total in head.metrics.iter().filter(|it| it.unit.is_speed() && it.inconclusive.is_none()) {
            let Some(samples) = self.positions.get(&total.name).map(|&place| &mut self.metrics[place]) else {
                continue;
            };
            samples.totals.push(total.value);
            let named = |name: &String| base.metrics.iter().find(|it| it.name == *name);
            let base = named(&total.name).or_else(|| named(samples.former_name.as_ref()?));
            let base = base.filter(|base| base.unit == total.unit && base.inconclusive.is_none());
            if let Some((pairs, base)) = samples.metric.pairs.as_mut().zip(base) {
                let totals = pairs.totals.get_or_insert_default();
                totals.base.push(base.value);
                totals.head.push(total.value);
            }
        }
    }

    /// Of a benchmark that was asked for, on a side that has it.
    pub fn state(&self, benchmark: usize, side: Side) -> State {
        match self.results.get(&benchmark).map(|results| &results[side]) {
            None => State::Pending,
            Some(None) => State::Skipped {
                reason: self.why_none.get(&(benchmark, side)).map_or(State::SKIPS_ITSELF, |why| why).into(),
            },
            Some(Some(Ok(()))) => State::Measured,
            Some(Some(Err(failure))) => State::Failed(failure.clone()),
        }
    }

    /// The head's metrics as they now stand, with their pairs. `name` gives a benchmark's.
    pub fn measured(&self, name: impl Fn(usize) -> String) -> Measured {
        let metrics = self.metrics.iter().map(|it| owned(it.summary(self.spent), name(it.benchmark))).collect();
        Measured { details: self.details.clone(), ..Measured::of(metrics) }
    }

    /// What the base reports and the head does not.
    pub fn missing(&self, name: impl Fn(usize) -> String) -> Vec<Metric> {
        let renamed: HashSet<&String> = self.metrics.iter().filter_map(|it| it.former_name.as_ref()).collect();
        let is_missing = |name: &String| !self.positions.contains_key(name) && !renamed.contains(name);
        let missing = self.base_metrics.values().filter(|(_, metric)| is_missing(&metric.name));
        missing.map(|(benchmark, metric)| owned(metric.clone(), name(*benchmark))).collect()
    }
}

fn owned(mut metric: Metric, benchmark: String) -> Metric {
    metric.owner.benchmark = benchmark;
    metric
}

impl MetricSamples {
    pub const LONE_STRETCHES: usize = 3;

    fn new(benchmark: usize, first: &Metric, former_name: Option<String>) -> Self {
        let metric = Metric { inconclusive: None, pairs: None, paired: None, ..first.clone() };
        Self { benchmark, metric, values: Vec::new(), totals: Vec::new(), former_name, doubts: Vec::new(), stalls: 1 }
    }

    /// Whether another round is likely to give it a pair. What the base has never had, it will not.
    pub fn can_grow(&self) -> bool {
        self.stalls < MOST_STALLS && (self.metric.pairs.is_some() || !self.doubts.is_empty())
    }

    /// Whether each of its stretches so far, if any, was much worse than its typical sample.
    fn has_worse_totals(&self) -> bool {
        let Some(typical) = median(&self.values).filter(|_| self.metric.unit.is_speed()) else { return false };
        let is_worse =
            |&total: &f64| self.metric.better.change_pct(typical, total) > Some(100.0 * (LONE_TOTAL_FACTOR - 1.0));
        self.totals.iter().all(is_worse)
    }

    pub fn wants_a_lone_stretch(&self) -> bool {
        self.totals.len() < Self::LONE_STRETCHES && self.has_worse_totals()
    }

    fn add(&mut self, head: &Metric, base: Option<&Metric>, method: PairedMethod) {
        // Gated if either side gates it, so that a change cannot take itself out of the gate.
        self.metric.gated |= head.gated || base.is_some_and(|base| base.gated);
        let base = base.filter(|base| Coverage::of(&base.labels) == Coverage::of(&head.labels));
        let other_unit = base.into_iter().chain([&self.metric]).find(|other| other.unit != head.unit);
        let doubt = other_unit
            .map(|other| format!("its unit changed from {} to {}", other.unit.symbol(), head.unit.symbol()))
            .or_else(|| head.inconclusive.clone())
            .or_else(|| Some(format!("in the base, {}", base?.inconclusive.as_ref()?)));
        if let Some(doubt) = doubt {
            return self.doubts.push(doubt);
        }
        if method != PairedMethod::SharedCoreCpuTime {
            self.values.push(head.value);
        }
        let Some(base) = base else { return };
        self.stalls = 0;
        // A tail's is a share of itself, so a slower head would widen its own threshold.
        if self.metric.pairs.is_none() && serving::is_tail(&head.name) {
            self.metric.resolution = base.resolution.min(head.resolution);
        }
        let pairs = self.metric.pairs.get_or_insert_with(|| Pairs { method, ..Pairs::default() });
        pairs.directions_differ |= base.better != head.better;
        let (bases, heads) = match pairs {
            Pairs { shared_core: Some(SharedCorePairs { base, head, .. }), .. }
                if method == PairedMethod::SharedCoreCpuTime =>
            {
                (base, head)
            }
            Pairs { base, head, .. } => (base, head),
        };
        bases.push(base.value);
        heads.push(head.value);
    }

    fn summary(&self, spent: Duration) -> Metric {
        let mut metric = self.metric.clone();
        // A lone reading keeps the samples that its harness took.
        if let Some(stats) = Stats::of(&self.values).filter(|stats| stats.count + self.doubts.len() > 1) {
            (metric.value, metric.stats, metric.samples) = (stats.p50, Some(stats), self.values.clone());
        }
        if metric.pairs.is_none() && self.totals.len() >= Self::LONE_STRETCHES && self.has_worse_totals() {
            metric.value = median(&self.totals).unwrap_or(metric.value);
            // It compares with other totals, and not with the medians in history.
            metric.labels.entry(COVERAGE_LABEL.into()).or_insert(ALL_CALLS.into());
        }
        metric.inconclusive = self.doubts.last().filter(|_| self.doubts.len() > self.values.len()).cloned();
        metric.pairs.iter_mut().for_each(|pairs| pairs.seconds = spent.as_secs_f64());
        metric
    }
}
