//! Instructions in place of time. A benchmark is counted at two lengths, and the difference leaves start-up out.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Purpose, Repeater};
use crate::instrument::Counter;
use crate::process::Launch;
use crate::results::{
    Broken, COUNTED_BY_DETAIL, COVERAGE_LABEL, Failure, INSTRUCTIONS, Measured, Metric, PairedMethod, Unit,
};
use crate::sample::{Allowance, Both, Budget, Reading, Request, SampleCount, Session, Side, SideFailure};
use crate::workload::{Runner, Targets};

/// Of the longer run, at full speed: some hundred million instructions, beside which start-up's jitter is nothing.
pub(super) const WORK: Duration = Duration::from_millis(12);
const SHORTER_BY: u64 = 16;
/// Counts that do not repeat themselves are taken this often.
const MOST_READINGS: usize = 7;

struct Counted<'a> {
    runner: &'a mut Runner,
    counter: Counter,
    sides: Both<Option<Box<dyn Repeater>>>,
    benchmarks: Vec<Benchmark>,
}

struct Benchmark {
    name: String,
    is_in: Both<bool>,
    /// Known once it has been asked for.
    iterations: Option<Option<u64>>,
}

pub fn open<'a>(runner: &'a mut Runner, targets: &'a Targets<'a>) -> Result<Box<dyn Session + 'a>, SideFailure> {
    let counter = runner.counter().map_err(|failure| Side::Head.failed(failure))?;
    let mut names = Vec::new();
    let sides = targets.each(|target| {
        let mut repeater = super::open(runner, target)?;
        names.push(repeater.benchmarks(runner)?);
        Ok(repeater)
    })?;
    let (head, base) = (&names[0], names.get(1).map_or(&[][..], Vec::as_slice));
    if head.is_empty() {
        return Err(Side::Head.failed(Failure::new("has no benchmarks; check its `command`")));
    }
    let benchmark = |name: &String| Benchmark {
        name: name.clone(),
        is_in: Both { base: base.contains(name), head: head.contains(name) },
        iterations: None,
    };
    let benchmarks = head.iter().chain(base.iter().filter(|name| !head.contains(name))).map(benchmark).collect();
    Ok(Box::new(Counted { runner, counter, sides, benchmarks }))
}

/// Of one iteration, or without `iterations` of one execution.
pub(super) fn instructions(
    runner: &mut Runner,
    counter: Counter,
    repeater: &dyn Repeater,
    (benchmark, iterations): (&str, Option<u64>),
    limit: Duration,
) -> Result<f64, Failure> {
    let scratch = runner.scratch().to_owned();
    let mut count = |iterations: u64| -> Result<(f64, f64), Failure> {
        let mut job = repeater.repeating(benchmark, iterations, Purpose::Counting)?;
        job.timeout = job.timeout.min(limit);
        Ok((counter.count(&mut runner.launcher, &scratch, &job)?, repeater.iterations_made(benchmark, iterations)?))
    };
    let Some(iterations) = iterations else { return Ok(count(1)?.0) };
    // Go runs a benchmark once more for any count but one.
    let fewer = (iterations / SHORTER_BY).max(2);
    let (short, long) = (count(fewer)?, count(iterations.max(2 * fewer))?);
    let each = Some((long.0 - short.0) / (long.1 - short.1)).filter(|each| each.is_finite() && long.1 > short.1);
    each.map(|each| each.max(0.0))
        .ok_or_else(|| Failure::new("fixes its own number of iterations, so start-up cannot be left out"))
}

impl Counted<'_> {
    /// Both sides make the same number, and a power of two is mostly the same from run to run.
    fn calibrate(&mut self, at: usize, order: &[Side]) -> Result<Option<u64>, SideFailure> {
        let name = &self.benchmarks[at].name;
        let found = Both::in_turn(order, |side| {
            let Some(repeater) = &mut self.sides[side] else { return Ok(None) };
            let iterations = repeater.iterations_in(self.runner, name, WORK)?;
            if iterations.is_none() {
                // The first execution fills caches, such as Python's bytecode.
                self.runner.launcher.run(&Launch::once(repeater.repeating(name, 1, Purpose::Counting)?))?;
            }
            Ok(iterations)
        })?;
        let fewest = found.base.into_iter().chain(found.head).flatten().min();
        Ok(fewest.map(|count| if count == 0 { 0 } else { count.min(1 << 30).next_power_of_two() }))
    }

    fn reading(&mut self, at: usize, order: &[Side]) -> Result<Both<Option<Measured>>, SideFailure> {
        let order: Vec<Side> = order.iter().copied().filter(|&side| self.benchmarks[at].is_in[side]).collect();
        let iterations = self.benchmarks[at].iterations.map_or_else(|| self.calibrate(at, &order), Ok)?;
        let Benchmark { name, iterations: known, .. } = &mut self.benchmarks[at];
        *known = Some(iterations);
        Both::in_turn(&order, |side| {
            let Some(repeater) = self.sides[side].as_ref().filter(|_| iterations != Some(0)) else {
                return Ok(Measured::default());
            };
            let count = instructions(self.runner, self.counter, &**repeater, (name, iterations), Duration::MAX)?;
            let labels = BTreeMap::from([(COVERAGE_LABEL.into(), self.counter.name().into())]);
            // Half an instruction is what start-up's jitter can leave in an empty loop.
            let metric = Metric { labels, resolution: 0.5, ..Metric::new(INSTRUCTIONS, count, Unit::Count) };
            Ok(Measured { metrics: vec![metric], ..Measured::default() }.under(name))
        })
    }
}

impl Session for Counted<'_> {
    fn benchmarks(&self) -> Vec<String> {
        self.benchmarks.iter().map(|benchmark| benchmark.name.clone()).collect()
    }

    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        let mut readings = Vec::new();
        for &benchmark in request.benchmarks {
            let case = self.benchmarks[benchmark].name.clone();
            let sides = match self.reading(benchmark, request.order) {
                Err(SideFailure { side, failure }) if !case.is_empty() => {
                    let broken = Measured { broken: vec![Broken { case, failure }], ..Measured::default() };
                    Both::from_fn(|other| (other == side).then(|| broken.clone()))
                }
                sides => sides?,
            };
            readings.push(Reading { benchmark, method: PairedMethod::Counts, ..Reading::of(sides) });
        }
        Ok(readings)
    }

    fn usual_samples(&self) -> SampleCount {
        SampleCount::ONE_START
    }

    fn usual_paired_budget(&self, _: usize, _: usize) -> Budget {
        let [open, extended] = [4, MOST_READINGS].map(|rounds| Allowance { time: Duration::ZERO, rounds });
        Budget { open, extended }
    }

    fn fewest_rounds(&self) -> usize {
        4
    }

    fn finish(&mut self, measured: &mut Measured) {
        measured.details.insert(COUNTED_BY_DETAIL.into(), self.counter.name().into());
    }
}
