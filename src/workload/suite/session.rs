//! Both sides' benchmarks, taking turns in short slices.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::driver::Driver;
use super::{pace, page_cache};
use crate::manifest::Harness;
use crate::process::Launch;
use crate::results::{Broken, Failure, Measured, Metric, NOTES_DETAIL, PairedMethod, Unit, stats};
use crate::sample::{Both, Budget, Reading, Request, SampleCount, Session, Side, SideFailure};
use crate::workload::Runner;

const SLICE: Duration = Duration::from_millis(40);
/// Within this factor both sides run the same count, so that fixed costs weigh the same on both.
const SIMILAR_SPEED: u64 = 3;
const RECALIBRATIONS: usize = 3;
/// A process hangs if it takes this long, and so many times what the base or its own calibration took.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(20);
const TIMEOUT_OVER_BASE: u32 = 100;
const TIMEOUT_OVER_CALIBRATION: u32 = 20;
/// In seconds. An empty loop takes a cycle or two, by where it happens to lie.
const EMPTY_LOOP: f64 = 1e-9;
/// Half a cycle at 5 GHz: not even the loop is left.
const NO_LOOP: f64 = 1e-10;

type Outcomes = Both<Option<Result<Vec<Metric>, Failure>>>;

pub struct Suite<'a> {
    runner: &'a mut Runner,
    drivers: Both<Option<Box<dyn Driver>>>,
    benchmarks: Vec<Benchmark>,
    /// Gated times that were too short for any work at least once.
    vanishing: HashSet<String>,
    harness: Harness,
}

struct Benchmark {
    name: String,
    is_in: Both<bool>,
    /// Nothing until it is first asked for.
    plans: Option<Both<Option<Result<Plan, Failure>>>>,
    /// Two copies at once have failed where one alone did not, as over a port or a file.
    collides: bool,
}

#[derive(Clone, Copy)]
struct Plan {
    iterations: u64,
    limit: Duration,
}

impl<'a> Suite<'a> {
    pub fn open(
        runner: &'a mut Runner,
        mut drivers: Both<Option<Box<dyn Driver>>>,
        harness: Harness,
    ) -> Result<Self, SideFailure> {
        // Go runs its benchmarks to list them, so the base goes first and shows how long that takes.
        let (mut names, mut limit) = (Both::<Vec<String>>::default(), Duration::MAX);
        for side in [Side::Base, Side::Head] {
            let (Some(driver), began) = (&mut drivers[side], Instant::now()) else { continue };
            driver.set_limit(limit);
            names[side] = driver.list(runner).map_err(|failure| side.failed(failure))?;
            if !names[side].is_empty() {
                limit = timeout(began, TIMEOUT_OVER_BASE);
            }
        }
        if names.head.is_empty() {
            return Err(Side::Head.failed(Failure::new("has no benchmarks; check its `command`")));
        }
        let sets = Both::from_fn(|side| names[side].iter().collect::<HashSet<_>>());
        let benchmark = |name: &String| Benchmark {
            name: name.clone(),
            is_in: sets.map(|set| set.contains(name)),
            plans: None,
            collides: false,
        };
        let only_in_base = names.base.iter().filter(|name| !sets.head.contains(name));
        let benchmarks = names.head.iter().chain(only_in_base).map(benchmark).collect();
        Ok(Self { runner, drivers, benchmarks, vanishing: HashSet::new(), harness })
    }

    /// Each side by itself, since the head may be a thousand times slower or faster.
    fn calibrate(&mut self, at: usize) -> Both<Option<Result<Plan, Failure>>> {
        let (benchmark, mut plans, mut limit) = (&self.benchmarks[at], Both::default(), Duration::MAX);
        let mut calibrate = |side: Side| {
            let (driver, began) = (self.drivers[side].as_mut().filter(|_| benchmark.is_in[side])?, Instant::now());
            driver.set_limit(limit);
            Some(driver.calibrate(self.runner, &benchmark.name, SLICE).map(|iterations| {
                limit = timeout(began, TIMEOUT_OVER_BASE);
                Plan { iterations, limit: timeout(began, TIMEOUT_OVER_CALIBRATION) }
            }))
        };
        (plans.base, plans.head) = (calibrate(Side::Base), calibrate(Side::Head));
        // A stall can leave one side a slice so short that its fixed costs pass for a slowdown, in every pair.
        for _ in 0..RECALIBRATIONS {
            let Both { base: Some(Ok(base)), head: Some(Ok(head)) } = &mut plans else { break };
            let more = base.iterations.max(head.iterations);
            let (side, short) = if base.iterations < more { (Side::Base, base) } else { (Side::Head, head) };
            if more > short.iterations.saturating_mul(SIMILAR_SPEED)
                && let Some(Ok(again)) = calibrate(side)
            {
                short.iterations = short.iterations.max(again.iterations);
            }
        }
        if let Both { base: Some(Ok(base)), head: Some(Ok(head)) } = &mut plans {
            let (fewer, more) = (base.iterations.min(head.iterations), base.iterations.max(head.iterations));
            if more <= fewer.saturating_mul(SIMILAR_SPEED) {
                (base.iterations, head.iterations) = (fewer.midpoint(more), fewer.midpoint(more));
            }
        }
        plans
    }

    fn reading(&mut self, at: usize, order: &[Side]) -> Reading {
        let plans = self.benchmarks[at].plans.take().unwrap_or_else(|| self.calibrate(at));
        for &side in order {
            if let (Some(driver), Some(Ok(plan))) = (&mut self.drivers[side], &plans[side]) {
                driver.set_limit(plan.limit);
            }
        }
        let (method, mut outcomes) = match self.by_own_time(at, order, &plans) {
            Some(outcomes) => (PairedMethod::SharedCore, outcomes),
            None => (PairedMethod::Alternating, self.in_turn(at, order, &plans)),
        };
        self.benchmarks[at].plans = Some(plans);
        self.ungate_vanishing(&mut outcomes);
        let measured = |outcome: &Result<Vec<Metric>, Failure>| match outcome.clone() {
            Ok(metrics) => Measured { metrics, ..Measured::default() },
            Err(failure) => {
                let case = self.benchmarks[at].name.clone();
                Measured { broken: vec![Broken { case, failure }], ..Measured::default() }
            }
        };
        Reading { benchmark: at, method, ..Reading::of(outcomes.map(|outcome| outcome.as_ref().map(measured))) }
    }

    /// Both sides at once on one core, or a lone side anywhere. `None` unless all can be timed so: a
    /// side that was forgiven its waits would look faster than one that was not.
    fn by_own_time(
        &mut self,
        at: usize,
        order: &[Side],
        plans: &Both<Option<Result<Plan, Failure>>>,
    ) -> Option<Outcomes> {
        let Benchmark { name, collides, .. } = Some(&mut self.benchmarks[at]).filter(|it| !it.collides)?;
        let own_time = |side: Side| self.drivers[side].as_ref()?.own_time(name);
        let job = |&side: &Side| {
            let iterations = plans[side].as_ref()?.as_ref().ok()?.iterations;
            own_time(side)?.job(name, iterations, order.len() > 1).ok()
        };
        let launch = match <[_; 2]>::try_from(order.iter().map(job).collect::<Option<Vec<_>>>()?) {
            Ok(mut jobs) => {
                jobs[0].timeout = jobs[0].timeout.max(jobs[1].timeout);
                Launch::SharedCore(jobs)
            }
            Err(mut jobs) => Launch::once(jobs.pop()?),
        };
        // If the failure is a side's own, a run alone shows whose.
        *collides = true;
        self.runner.launcher.run(&launch).ok()?;
        let mut outcomes = Outcomes::default();
        for &side in order {
            outcomes[side] = Some(Ok(own_time(side)?.read(name).ok()?));
        }
        *collides = false;
        Some(outcomes)
    }

    fn in_turn(&mut self, at: usize, order: &[Side], plans: &Both<Option<Result<Plan, Failure>>>) -> Outcomes {
        let mut outcomes = Outcomes::default();
        for &side in order {
            let run = |(driver, plan): (&mut Box<dyn Driver>, Result<Plan, Failure>)| {
                driver.run(self.runner, &self.benchmarks[at].name, plan?.iterations)
            };
            outcomes[side] = self.drivers[side].as_mut().zip(plans[side].clone()).map(run);
        }
        outcomes
    }

    /// So that no time is spent on deciding them. A single reading with real work gates it again.
    fn ungate_vanishing(&mut self, Both { base, head }: &mut Outcomes) {
        let time = |side: &Option<Result<Vec<Metric>, Failure>>, name: &str| {
            Some(side.as_ref()?.as_ref().ok()?.iter().find(|metric| metric.name == name)?.value)
        };
        let times = head.iter().flatten().flatten().filter(|metric| metric.gated && metric.unit == Unit::Seconds);
        let vanishing = times.filter(|metric| vanished_in(time(base, &metric.name), metric.value).is_some());
        let names: Vec<String> = vanishing.map(|metric| metric.name.clone()).collect();
        let metrics = base.iter_mut().chain(head).flatten().flatten();
        metrics.filter(|metric| names.contains(&metric.name)).for_each(|metric| metric.gated = false);
        self.vanishing.extend(names);
    }
}

/// Where a benchmark does no work, as words for a note. A base that did next to none is still a base.
fn vanished_in(base: Option<f64>, head: f64) -> Option<&'static str> {
    if head < EMPTY_LOOP { Some("") } else { base.filter(|&base| base < NO_LOOP).map(|_| " in the base") }
}

fn timeout(since: Instant, factor: u32) -> Duration {
    SHORTEST_TIMEOUT + Duration::from_secs((since.elapsed() * factor).as_secs())
}

impl Session for Suite<'_> {
    fn benchmarks(&self) -> Vec<String> {
        self.benchmarks.iter().map(|benchmark| benchmark.name.clone()).collect()
    }

    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        let executables = |side: &Side| -> BTreeSet<PathBuf> {
            let of = |&at: &usize| self.drivers[*side].as_ref()?.executable(&self.benchmarks[at].name);
            request.benchmarks.iter().filter_map(of).collect()
        };
        page_cache::reload(&request.order.iter().flat_map(executables).collect::<Vec<_>>());
        Ok(request.benchmarks.iter().map(|&benchmark| self.reading(benchmark, request.order)).collect())
    }

    fn shuffle_layouts(&mut self, benchmarks: &[usize]) -> bool {
        let names: Vec<&str> = benchmarks.iter().map(|&at| &*self.benchmarks[at].name).collect();
        let Both { base: Some(base), head: Some(head) } = &mut self.drivers else { return false };
        base.shuffle(self.runner, &names) && head.shuffle(self.runner, &names)
    }

    fn usual_samples(&self) -> SampleCount {
        pace::SAMPLES
    }

    fn usual_paired_budget(&self, benchmarks: usize, fewest_pairs: usize) -> Budget {
        // A plain run of criterion takes 8 s a benchmark, where the others take about one.
        let shares = if self.harness == Harness::Criterion { 2 } else { 1 };
        pace::paired_budget(shares * benchmarks, fewest_pairs)
    }

    fn finish(&mut self, measured: &mut Measured) {
        let mut notes = BTreeSet::new();
        for metric in measured.metrics.iter_mut().filter(|metric| self.vanishing.contains(&metric.name)) {
            let base = metric.pairs.as_ref().and_then(|pairs| stats::median(&pairs.base));
            let Some(place) = vanished_in(base, metric.value) else { continue };
            metric.gated = false;
            notes.insert(format!("`{}` was optimised away{place} (under 1 ns), so it is not gated", metric.name));
        }
        if !notes.is_empty() {
            measured.details.insert(NOTES_DETAIL.into(), Vec::from_iter(notes).join("; "));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::suite::driver::OwnTime;

    /// Calibrates to each of its counts in turn, and then to the last.
    struct Scripted(Vec<u64>);

    impl Driver for Scripted {
        fn list(&mut self, _: &mut Runner) -> Result<Vec<String>, Failure> {
            Ok(vec!["parse".into()])
        }

        fn calibrate(&mut self, _: &mut Runner, _: &str, _: Duration) -> Result<u64, Failure> {
            Ok(if self.0.len() > 1 { self.0.remove(0) } else { self.0[0] })
        }

        fn run(&mut self, _: &mut Runner, _: &str, _: u64) -> Result<Vec<Metric>, Failure> {
            Ok(Vec::new())
        }

        fn executable(&self, _: &str) -> Option<PathBuf> {
            None
        }

        fn set_limit(&mut self, _: Duration) {}

        fn own_time(&self, _: &str) -> Option<&dyn OwnTime> {
            None
        }
    }

    #[test]
    fn a_stalled_calibration_is_repeated_and_a_slower_side_keeps_its_own_count() {
        for (head, expected) in [(vec![20, 30, 1000], (1000, 1000)), (vec![20], (1000, 20))] {
            let mut runner = Runner::new().unwrap();
            let counts = Both { base: vec![1000], head };
            let drivers = counts.map(|counts| Some(Box::new(Scripted(counts.clone())) as Box<dyn Driver>));
            let plans = Suite::open(&mut runner, drivers, Harness::Go).unwrap().calibrate(0);
            assert_eq!((plans.base.unwrap().unwrap().iterations, plans.head.unwrap().unwrap().iterations), expected);
        }
    }
}
