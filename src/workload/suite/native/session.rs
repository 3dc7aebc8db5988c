//! Both sides' benchmarks, taking turns in short slices, and then in long stretches.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::benchmark::{SHORTEST_ITERATION, slowest_time};
use super::program::{Call, Caller, Output, Program};
use super::stopwatch::Mode;
use super::{Compiled, Entry, NO_STOPWATCH, Plan, WAITS};
use crate::process::Launch;
use crate::results::{Failure, Measured, Metric, PairedMethod, SharedCoreFitness};
use crate::sample::{Both, Pace, PairedLength, Reading, Request, STRETCH, Session, Side, SideFailure};
use crate::workload::prepared::{TIMEOUT_OVER_BASE, timeout};
use crate::workload::suite::SAMPLES;
use crate::workload::{Context, Listed, Runner};

const SLICE: Duration = Duration::from_millis(40);
/// A brief check only looks for a large slowdown.
const BRIEF_SLICE: Duration = Duration::from_millis(10);
/// Within this factor both sides run the same count, so that fixed costs weigh the same on both.
const SIMILAR_SPEED: u64 = 3;
const SIMILAR_IN_A_STRETCH: f64 = 1.5;
const LATE_COST: Duration = Duration::from_secs(60);
const RECALIBRATIONS: usize = 3;
const TIMEOUT_OVER_CALIBRATION: u32 = 20;
type Plans = Both<Option<Result<Plan, Failure>>>;
type Outcomes = Both<Option<Result<Vec<Metric>, Failure>>>;

pub struct Slices<'a> {
    suite: &'a mut Compiled,
    runner: &'a mut Runner,
    list: &'a [Listed],
    /// By benchmark, once it has been asked for.
    plans: HashMap<usize, Plans>,
    /// Those whose plans are for a brief check.
    brief: HashSet<usize>,
    /// Two copies at once have failed where one alone did not, as over a port or a file.
    colliding: HashSet<usize>,
    /// By benchmark: the least time that an iteration has taken, in seconds.
    fastest: HashMap<usize, Both<Option<f64>>>,
    lacks_stopwatch: bool,
}

/// One run of a benchmark on each side.
struct Work<'a> {
    at: usize,
    order: &'a [Side],
    plans: &'a Plans,
    /// It is told whether it is confined to one core.
    call: &'a dyn Fn(Side, &Entry, &Program, bool) -> Option<Call>,
    is_stretch: bool,
}

/// Each side by itself, since the head may be a thousand times slower or faster.
fn calibrate(mut plan: impl FnMut(Side, Duration) -> Option<Result<Plan, Failure>>) -> Plans {
    let mut limit = Duration::MAX;
    let mut calibrate = |side: Side| {
        let began = Instant::now();
        Some(plan(side, limit)?.map(|plan| {
            limit = timeout(began, TIMEOUT_OVER_BASE);
            Plan { limit: timeout(began, TIMEOUT_OVER_CALIBRATION), ..plan }
        }))
    };
    let mut plans = Both::from_fn(&mut calibrate);
    let Both { base: Some(Ok(base)), head: Some(Ok(head)) } = &mut plans else { return plans };
    // A stall can leave one side a slice so short that its fixed costs pass for a slowdown, in every pair.
    for _ in 0..RECALIBRATIONS {
        let more = base.iterations.max(head.iterations);
        let (side, short) = if base.iterations < more { (Side::Base, &mut *base) } else { (Side::Head, &mut *head) };
        if more > short.iterations.saturating_mul(SIMILAR_SPEED)
            && let Some(Ok(again)) = calibrate(side)
        {
            short.iterations = short.iterations.max(again.iterations);
        }
    }
    let (fewer, more) = (base.iterations.min(head.iterations), base.iterations.max(head.iterations));
    if more <= fewer.saturating_mul(SIMILAR_SPEED) {
        (base.iterations, head.iterations) = (fewer.midpoint(more), fewer.midpoint(more));
    }
    plans
}

impl<'a> Slices<'a> {
    pub fn new(suite: &'a mut Compiled, Context { runner, list, .. }: Context<'a>) -> Self {
        let (plans, brief, colliding, fastest) = Default::default();
        Self { suite, runner, list, plans, brief, colliding, fastest, lacks_stopwatch: false }
    }

    fn reading(&mut self, at: usize, order: &[Side], is_brief: bool) -> Reading {
        // A harness that needs more time than the others spends it around its slices.
        if is_brief && !self.plans.contains_key(&at) && self.time_factor() == 1 {
            self.brief.insert(at);
        } else if !is_brief && self.brief.remove(&at) {
            self.plans.remove(&at);
        }
        let (listed, slice) = (&self.list[at], if self.brief.contains(&at) { BRIEF_SLICE } else { SLICE });
        let plan = |side: Side, limit| {
            Some(self.suite.sides[side].as_mut()?.calibrate(self.runner, listed.names[side].as_ref()?, slice, limit))
        };
        let plans = self.plans.entry(at).or_insert_with(|| calibrate(plan)).clone();
        let ruled_out = needs_wall_time(&plans);
        let slice = |side: Side, entry: &Entry, program: &Program, on_one_core| {
            Some(entry.benchmark.call(program, plans[side].as_ref()?.as_ref().ok()?.iterations, on_one_core))
        };
        let work = Work { at, order, plans: &plans, call: &slice, is_stretch: false };
        let (method, outcomes) = match ruled_out.is_none().then(|| self.by_own_time(&work)).flatten() {
            Some(outcomes) => (PairedMethod::SharedCore, outcomes),
            None => (PairedMethod::Alternating, self.in_turn(&work)),
        };
        for side in Side::HEAD_FIRST {
            let (fastest, metrics) = (&mut self.fastest.entry(at).or_default()[side], outcomes[side].iter().flatten());
            *fastest = metrics.map(|it| slowest_time(it)).filter(|&it| it > 0.0).chain(*fastest).reduce(f64::min);
        }
        self.lacks_stopwatch |= ruled_out == Some(NO_STOPWATCH);
        let ruled_out = ruled_out.or(self.colliding.contains(&at).then_some("it fails beside its copy"));
        let fitness = |why: &str| SharedCoreFitness { ruled_out: Some(why.into()), waiting_gap_pct: 0.0 };
        Reading { shared_core_fitness: ruled_out.map(fitness), ..reading(at, method, outcomes) }
    }

    fn total(&mut self, at: usize, order: &[Side]) -> Option<Reading> {
        let (plans, time) = (self.plans.get(&at)?.clone(), STRETCH * self.time_factor());
        let fastest = self.fastest.get(&at)?;
        let mut counts =
            fastest.map(|fastest| fastest.map_or(0.0, |it| time.as_secs_f64() / it.max(SHORTEST_ITERATION)));
        // What grows as it runs must grow as much on both sides.
        let more = counts.base.max(counts.head);
        if more <= counts.base.min(counts.head) * SIMILAR_IN_A_STRETCH {
            counts = Both { base: more, head: more };
        }
        let stretch = |side: Side, entry: &Entry, program: &Program, on_one_core| {
            let is_longer = counts.head as u64 >= plans.head.as_ref()?.as_ref().ok()?.iterations.saturating_mul(2);
            entry.benchmark.stretch(program, (counts[side] as u64).max(1), time, on_one_core).filter(|_| is_longer)
        };
        let work = Work { at, order, plans: &plans, call: &stretch, is_stretch: true };
        order.iter().try_for_each(|&side| {
            self.find(at, side).and_then(|(it, program)| stretch(side, it, program, true)).map(drop)
        })?;
        let has_own_time = needs_wall_time(&plans).is_none_or(|why| why == WAITS);
        let outcomes = has_own_time.then(|| self.by_own_time(&work)).flatten();
        Some(reading(at, PairedMethod::Totals, outcomes.unwrap_or_else(|| self.in_turn(&work))))
    }

    fn time_factor(&self) -> u32 {
        self.suite.sides.head.iter().flat_map(|it| &it.programs).map(|it| it.driver.time_factor).max().unwrap_or(1)
    }

    fn find(&self, at: usize, side: Side) -> Option<(&Entry, &Program)> {
        self.suite.sides[side].as_ref()?.find(self.list[at].names[side].as_ref()?).ok()
    }

    /// Both sides at once, or a lone side anywhere.
    fn by_own_time(&mut self, work: &Work) -> Option<Outcomes> {
        let job = |&side: &Side| {
            let (plan, (entry, program)) = (work.plans[side].as_ref()?.as_ref().ok()?, self.find(work.at, side)?);
            let call = (work.call)(side, entry, program, work.order.len() > 1)?;
            program.prepare(call, if work.is_stretch { Mode::OwnAndWaits } else { Mode::Own }, work.limit(plan)).ok()
        };
        let jobs = work.order.iter().filter(|_| !self.colliding.contains(&work.at)).map(job);
        let launch = match <[_; 2]>::try_from(jobs.collect::<Option<Vec<_>>>()?) {
            Ok(mut jobs) => {
                jobs[0].timeout = jobs[0].timeout.max(jobs[1].timeout);
                if work.is_stretch { Launch::TwoCores(jobs) } else { Launch::SharedCore(jobs) }
            }
            Err(mut jobs) => Launch::once(jobs.pop()?),
        };
        // If the failure is a side's own, a run alone shows whose.
        self.colliding.insert(work.at);
        self.runner.launcher.run(&launch).ok()?;
        let mut outcomes = Outcomes::default();
        for &side in work.order {
            let (entry, program) = self.find(work.at, side)?;
            outcomes[side] = Some(Ok(work.read(entry, program, &program.output(String::new())).ok()?));
        }
        self.colliding.remove(&work.at);
        Some(outcomes)
    }

    fn in_turn(&mut self, work: &Work) -> Outcomes {
        let mut outcomes = Outcomes::default();
        for &side in work.order {
            let run = |plan: Plan| {
                let (entry, program) = self.suite.sides.get(side)?.find(self.list[work.at].name_in(side))?;
                let Some(call) = (work.call)(side, entry, program, false) else { return Ok(Vec::new()) };
                let mut caller = Caller { runner: self.runner, program, limit: work.limit(&plan) };
                work.read(entry, program, &caller.run(call, Mode::Wall)?)
            };
            outcomes[side] = work.plans[side].clone().map(|plan| plan.and_then(run));
        }
        outcomes
    }
}

impl Work<'_> {
    /// A stretch may meet costs that no slice foretold, so it gets far longer.
    fn limit(&self, plan: &Plan) -> Duration {
        if self.is_stretch { plan.limit.saturating_mul(3).saturating_add(LATE_COST) } else { plan.limit }
    }

    fn read(&self, entry: &Entry, program: &Program, output: &Output) -> Result<Vec<Metric>, Failure> {
        match self.is_stretch {
            true => entry.naming.pick(entry.benchmark.read_stretch(program, output)?),
            false => entry.read(program, output),
        }
    }
}

/// Of either side: one that was forgiven its waits would look faster than one that was not.
fn needs_wall_time(plans: &Plans) -> Option<&'static str> {
    let reasons = plans.base.iter().chain(&plans.head).flatten().filter_map(|plan| plan.needs_wall_time);
    reasons.min_by_key(|&why| why == WAITS)
}

fn reading(benchmark: usize, method: PairedMethod, mut outcomes: Outcomes) -> Reading {
    let sides = Both::from_fn(|side| outcomes[side].take().map(|metrics| metrics.map(Measured::of)));
    Reading { benchmark, method, sides, shared_core_fitness: None }
}

impl Session for Slices<'_> {
    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        Ok(request.benchmarks.iter().map(|at| self.reading(*at, request.order, request.brief.contains(at))).collect())
    }

    fn stretch(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        let total = |&at: &usize| self.total(at, request.order).unwrap_or(Reading::without_total(at));
        Ok(request.benchmarks.iter().map(total).collect())
    }

    fn pace(&self) -> Pace {
        Pace { alone: SAMPLES, paired: PairedLength::Suite(self.time_factor()) }
    }

    fn programs(&self, benchmarks: &[usize]) -> Vec<PathBuf> {
        let files = |&at: &usize| Side::HEAD_FIRST.map(|side| Some(self.find(at, side)?.1.file()));
        Vec::from_iter(benchmarks.iter().flat_map(files).flatten().collect::<BTreeSet<_>>())
    }

    fn shuffle_layouts(&mut self, benchmarks: &[usize]) -> bool {
        [Side::Base, Side::Head].into_iter().all(|side| {
            let names = benchmarks.iter().map(|&at| self.list[at].name_in(side));
            self.suite.sides[side].as_mut().is_some_and(|native| native.shuffle(self.runner, names))
        })
    }

    fn finish(&mut self, measured: &mut Measured) {
        if self.lacks_stopwatch {
            measured.add_note(format!("times are noisier, as {NO_STOPWATCH}"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stalled_calibration_is_repeated_and_a_slower_side_keeps_its_own_count() {
        for (head, expected) in [(vec![20, 30, 1000], (1000, 1000)), (vec![20], (1000, 20))] {
            let mut counts = Both { base: vec![1000], head };
            let plans = calibrate(|side, limit| {
                let iterations = if counts[side].len() > 1 { counts[side].remove(0) } else { counts[side][0] };
                Some(Ok(Plan { iterations, limit, needs_wall_time: None }))
            });
            assert_eq!((plans.base.unwrap().unwrap().iterations, plans.head.unwrap().unwrap().iterations), expected);
        }
    }
}
