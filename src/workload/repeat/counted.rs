//! Instructions in place of time. A benchmark is counted at two lengths, and the difference leaves start-up out.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::{Purpose, Repeater};
use crate::instrument::Counter;
use crate::process::Launch;
use crate::results::{COUNTED_BY_DETAIL, COVERAGE_LABEL, Failure, INSTRUCTIONS, Measured, Metric, PairedMethod, Unit};
use crate::sample::{Pace, PairedLength, Reading, Request, Session, Side, SideFailure, Turns};
use crate::workload::{Context, Difference, Kind, Listing, Reach, Runner, Target, Targets, Tried};

/// Of the longer run, at full speed: some hundred million instructions, beside which start-up's jitter is nothing.
pub(super) const WORK: Duration = Duration::from_millis(12);
const SHORTER_BY: u64 = 16;

/// Another kind of case, counted.
pub struct Counting(pub Box<dyn Kind>);

struct Counted<'a> {
    kind: &'a mut dyn Kind,
    context: Context<'a>,
    counter: Counter,
    /// By benchmark, once it has been asked for.
    iterations: HashMap<usize, Option<u64>>,
}

impl Kind for Counting {
    fn prepare(&mut self, runner: &mut Runner, side: Side, target: &Target) -> Result<(), Failure> {
        self.0.prepare(runner, side, target)
    }

    fn list(&mut self, runner: &mut Runner, side: Side, target: &Target, limit: Duration) -> Result<Listing, Failure> {
        self.0.list(runner, side, target, limit)
    }

    fn try_each(&mut self, runner: &mut Runner, side: Side, target: &Target, benchmarks: &[String]) -> Tried {
        self.0.try_each(runner, side, target, benchmarks)
    }

    fn reach(
        &mut self,
        runner: &mut Runner,
        targets: &Targets,
        difference: &Difference,
        names: &[String],
    ) -> Result<Reach, String> {
        self.0.reach(runner, targets, difference, names)
    }

    fn programs(&self) -> Vec<std::path::PathBuf> {
        self.0.programs()
    }

    fn open<'a>(&'a mut self, context: Context<'a>) -> Result<Box<dyn Session + 'a>, SideFailure> {
        let counter = context.runner.counter().map_err(|failure| Side::Head.failed(failure))?;
        Ok(Box::new(Counted { kind: &mut *self.0, context, counter, iterations: HashMap::new() }))
    }

    fn can_be_profiled(&self) -> bool {
        true
    }

    fn repeater(&mut self, side: Side) -> Result<&mut dyn Repeater, Failure> {
        self.0.repeater(side)
    }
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
    fn calibrate(&mut self, at: usize, turns: &mut Turns) -> Option<u64> {
        let found = turns.each(|side| {
            let (repeater, name) = (self.kind.repeater(side)?, self.context.list[at].name_in(side));
            let iterations = repeater.iterations_in(self.context.runner, name, WORK)?;
            if iterations.is_none() {
                // The first execution fills caches, such as Python's bytecode.
                self.context.runner.launcher.run(&Launch::once(repeater.repeating(name, 1, Purpose::Counting)?))?;
            }
            Ok((iterations != Some(0)).then_some(iterations))
        });
        let fewest = found.base.into_iter().chain(found.head).flatten().min();
        fewest.map(|count| count.min(1 << 30).next_power_of_two())
    }

    fn readings(&mut self, at: usize, order: &[Side]) -> Vec<Reading> {
        let listed = &self.context.list[at];
        let mut turns = Turns::new(&listed.sides(order));
        let iterations = self.iterations.get(&at).copied().unwrap_or_else(|| self.calibrate(at, &mut turns));
        self.iterations.insert(at, iterations);
        let turn = turns.each(|side| {
            let (repeater, name) = (self.kind.repeater(side)?, listed.name_in(side));
            let count = instructions(self.context.runner, self.counter, repeater, (name, iterations), Duration::MAX)?;
            let labels = BTreeMap::from([(COVERAGE_LABEL.into(), self.counter.name().into())]);
            // Half an instruction is what start-up's jitter can leave in an empty loop.
            let metric = Metric { labels, resolution: 0.5, ..Metric::new(INSTRUCTIONS, count, Unit::Count) };
            Ok(Some(Measured::of(vec![metric]).under(name)))
        });
        turns.taken.push(turn);
        turns.readings(at, PairedMethod::Counts, false)
    }
}

impl Session for Counted<'_> {
    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        Ok(request.benchmarks.iter().flat_map(|&at| self.readings(at, request.order)).collect())
    }

    /// For counts that do not repeat themselves.
    fn pace(&self) -> Pace {
        Pace::one_start(PairedLength::Rounds(4, 7))
    }

    fn finish(&mut self, measured: &mut Measured) {
        measured.details.insert(COUNTED_BY_DETAIL.into(), self.counter.name().into());
    }
}
