//! Sessions that count: instructions in place of time, or allocations beside it.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::meter::Subject;
use super::{Purpose, Repeater};
use crate::instrument::allocations::{Allocations, Allocator};
use crate::instrument::{self, Counter, Tool};
use crate::process::Launch;
use crate::results::{
    ALLOCATED_BYTES, ALLOCATIONS, COUNTED_BY_DETAIL, COVERAGE_LABEL, Failure, INSTRUCTIONS, Measured, Measurement,
    Metric, PEAK_HEAP, PairedMethod, Unit,
};
use crate::sample::{Both, Pace, PairedLength, Reading, Request, Session, Side, SideFailure, Turns};
use crate::workload::{Context, Difference, Kind, Listing, Reach, Runner, Target, Targets, Tried};

/// Of the longer run, at full speed: some hundred million instructions, beside which start-up's jitter is nothing.
pub(super) const WORK: Duration = Duration::from_millis(12);
/// In bytes. A command holds copies of its paths and its environment, which differ from job to job.
const COMMAND_RESOLUTION: f64 = 1024.0;

/// Another kind of case, with its instructions counted.
pub struct Counting(pub Box<dyn Kind>);

pub struct Counted<'a> {
    kind: &'a mut dyn Kind,
    context: Context<'a>,
    meters: Both<Meter>,
    /// By benchmark, once it has been asked for.
    iterations: HashMap<usize, Option<u64>>,
}

enum Meter {
    Instructions(instrument::Counting),
    Allocations(Allocator),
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
        Counted::open(&mut *self.0, context, |runner| runner.counting().map(Meter::Instructions))
    }

    fn is_timed(&self, benchmark: &str) -> bool {
        self.0.is_timed(benchmark)
    }

    fn can_be_profiled(&self) -> bool {
        true
    }

    fn repeater(&mut self, side: Side) -> Result<&mut dyn Repeater, Failure> {
        self.0.repeater(side)
    }
}

impl<'a> Counted<'a> {
    pub fn allocations(kind: &'a mut dyn Kind, context: Context<'a>) -> Result<Box<dyn Session + 'a>, SideFailure> {
        let head = context.targets.head.case;
        let objection = match head.suite() {
            _ if head.workload.can_be_counted() => None,
            Some(_) => Some("JavaScript has a heap of its own"),
            None => Some("a harness that is not driven as a `suite` runs for as long as it likes"),
        };
        Self::open(kind, context, |runner| match objection {
            Some(why) => Err(Failure::new(why)),
            None => Allocator::new(runner.scratch()).map(Meter::Allocations),
        })
    }

    fn open(
        kind: &'a mut dyn Kind,
        context: Context<'a>,
        meter: impl Fn(&mut Runner) -> Result<Meter, Failure>,
    ) -> Result<Box<dyn Session + 'a>, SideFailure> {
        let mut meter = || meter(context.runner).map_err(|failure| Side::Head.failed(failure));
        let meters = Both { base: meter()?, head: meter()? };
        Ok(Box::new(Self { kind, context, meters, iterations: HashMap::new() }))
    }

    /// Both sides make the same number, and a power of two is mostly the same from run to run.
    fn calibrate(&mut self, at: usize, turns: &mut Turns) -> Option<u64> {
        let found = turns.each(|side| {
            let (repeater, name) = (self.kind.repeater(side)?, self.context.list[at].name_in(side));
            let iterations = repeater.iterations_in(self.context.runner, name, WORK)?;
            if iterations.is_none() {
                // The first execution fills caches, such as Python's bytecode.
                self.context.runner.launcher.run(&Launch::once(repeater.repeating(name, 1, Purpose::Counting)?))?;
            }
            self.context.collision.inspect(|_| repeater.rest());
            Ok((iterations != Some(0)).then_some(iterations))
        });
        let fewest = found.base.into_iter().chain(found.head).flatten().min();
        fewest.map(|count| count.min(1 << 30).next_power_of_two())
    }

    fn readings(&mut self, at: usize, order: &[Side]) -> Vec<Reading> {
        let listed = &self.context.list[at];
        let mut turns = Turns::new(&listed.sides(order));
        let turn = if self.kind.is_timed(&listed.name) {
            let iterations = self.iterations.get(&at).copied().unwrap_or_else(|| self.calibrate(at, &mut turns));
            self.iterations.insert(at, iterations);
            turns.each(|side| self.count(side, listed.name_in(side), iterations).map(Some))
        } else if matches!(self.meters.head, Meter::Instructions(_)) {
            turns.each(|side| self.kind.read(side, listed.name_in(side)))
        } else {
            Both::default()
        };
        turns.taken.push(turn);
        turns.readings(at, PairedMethod::Counts, false)
    }

    fn count(&mut self, side: Side, benchmark: &str, iterations: Option<u64>) -> Measurement {
        let (runner, repeater) = (&mut *self.context.runner, self.kind.repeater(side)?);
        let mut subject = Subject { runner, repeater, benchmark, iterations, limit: Duration::MAX };
        let metrics = match &mut self.meters[side] {
            Meter::Instructions(counting) => subject.instructions(counting).map(|count| {
                let labels = BTreeMap::from([(COVERAGE_LABEL.into(), counting.counter.name().into())]);
                // Half an instruction is what start-up's jitter can leave in an empty loop.
                vec![Metric { labels, resolution: 0.5, ..Metric::new(INSTRUCTIONS, count, Unit::Count) }]
            }),
            Meter::Allocations(allocator) => {
                subject.allocations(allocator).map(|(found, _)| allocation_metrics(found, iterations.is_none()))
            }
        };
        self.context.collision.inspect(|_| subject.repeater.rest());
        Ok(Measured::of(metrics?).under(benchmark))
    }
}

fn allocation_metrics(Allocations { count, bytes, peak }: Allocations, is_command: bool) -> Vec<Metric> {
    // What is done once in many iterations falls within a run, or not.
    let [count_resolution, resolution] = if is_command { [0.0, COMMAND_RESOLUTION] } else { [0.01, 1.0] };
    let size = |name, bytes| Metric { resolution, ..Metric::new(name, bytes, Unit::Bytes) };
    let count = Metric { resolution: count_resolution, ..Metric::new(ALLOCATIONS, count, Unit::Count) };
    [count, size(ALLOCATED_BYTES, bytes)].into_iter().chain(peak.map(|peak| size(PEAK_HEAP, peak))).collect()
}

impl Session for Counted<'_> {
    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        // Workers start slowly under an instrument, so both do that at once.
        for &side in request.order.iter().filter(|_| self.context.collision.is_none()) {
            let tool: &dyn Tool = match &self.meters[side] {
                Meter::Instructions(counting) if counting.counter == Counter::Hardware => continue,
                Meter::Instructions(counting) => counting,
                Meter::Allocations(allocator) => allocator,
            };
            let worker = self.kind.repeater(side).ok().and_then(|repeater| repeater.worker());
            worker.map(|worker| worker.under(tool)).transpose().map_err(|failure| side.failed(failure))?;
        }
        Ok(request.benchmarks.iter().flat_map(|&at| self.readings(at, request.order)).collect())
    }

    /// For counts that do not repeat themselves.
    fn pace(&self) -> Pace {
        Pace::one_start(PairedLength::Rounds(4, 7))
    }

    fn finish(&mut self, measured: &mut Measured) {
        if let Meter::Instructions(counting) = &self.meters.head {
            measured.details.insert(COUNTED_BY_DETAIL.into(), counting.counter.name().into());
        }
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        for side in [Side::Base, Side::Head] {
            self.kind.repeater(side).into_iter().for_each(|repeater| repeater.rest());
        }
    }
}
