//! A round starts a fresh worker for each side, and takes both through every undecided point.

use std::time::{Duration, SystemTime};

use super::OpProgram;
use super::side::OpWorker;
use super::turns::Turns;
use crate::clocks::GpuWatch;
use crate::results::{Clocks, Failure, Measured};
use crate::sample::{Allowance, Both, Budget, Reading, Request, SampleCount, Session, Side, SideFailure, Turn};
use crate::workload::points::{self, Visit};
use crate::workload::{Targets, gpu_trace};

const SHORTEST_VISIT: Duration = Duration::from_millis(250);
/// Shared by a round's points. When few are left, the import is most of its cost, and more turns are cheap.
const SHORTEST_ROUND: Duration = Duration::from_secs(3);
const LONGEST_VISIT: Duration = Duration::from_secs(1);
const STARTS: usize = 5;
const STARTS_FOR_A_SUSPECT: usize = 7;

pub struct Ops<'a> {
    targets: &'a Targets<'a>,
    workers: Both<Option<OpWorker<'a>>>,
    watch: Option<GpuWatch>,
    clocks: Clocks,
}

impl<'a> Ops<'a> {
    pub fn new(targets: &'a Targets<'a>, mut programs: Both<Option<OpProgram>>, clocks: &Clocks) -> Self {
        let workers = Both::from_fn(|side| programs[side].take().map(|it| OpWorker::new(it, targets[side].case)));
        Self { targets, workers, watch: None, clocks: clocks.clone() }
    }

    fn start(&mut self, order: &[Side], seed: u32) -> Result<(), SideFailure> {
        Both::in_turn(order, |side| self.workers[side].as_mut().map_or(Ok(()), |it| it.begin_start(seed)))?;
        // Where neither side loads, it is the head that is broken.
        let head_first = [Side::Head, Side::Base];
        Both::in_turn(&head_first, |side| self.workers[side].as_mut().map_or(Ok(()), OpWorker::finish_start)).map(drop)
    }

    /// The outer error is a worker that does not start, which no point can do without.
    fn visit(&mut self, at: usize, request: &Request, seed: u32) -> Result<Visit, SideFailure> {
        let (point, is_paired) = (&self.targets.head.case.points()[at], request.order.len() > 1);
        let usual = (SHORTEST_ROUND / request.benchmarks.len() as u32).clamp(SHORTEST_VISIT, LONGEST_VISIT);
        let time = point.budget.filter(|_| !is_paired).unwrap_or(usual);
        let count = point.samples.filter(|_| !is_paired).map(|count| count as usize);
        let mut take = |order: &[Side]| {
            self.start(order, seed)?;
            let (workers, watch, clocks) = (&mut self.workers, &mut self.watch, &self.clocks);
            Ok(Turns { workers, watch, clocks, at, time, count }.take(order))
        };
        let lacks_memory = |failed: &SideFailure| failed.failure.why_it_will_not_fit().is_some();
        Ok(match take(request.order)? {
            // Each may fit alone. And a head that is wrong as well as the base is what must be reported.
            Err(failed) if is_paired && lacks_memory(&failed) => apart(take(&[Side::Base])?, take(&[Side::Head])?),
            Err(failed) if failed.side == Side::Base => take(&[Side::Head])?.and(Err(failed)),
            visit => visit,
        })
    }

    /// Puts what the GPU trace saw of each call beside what the worker said of its point.
    fn add_traces(&mut self, visits: &mut [(usize, Visit)]) {
        for side in [Side::Base, Side::Head] {
            let Some(worker) = &mut self.workers[side] else { continue };
            let Some(selection) = worker.group.op().and_then(|op| op.gpu_trace.as_ref()) else { continue };
            let traces: Vec<_> = worker.traces.drain(..).map(|trace| trace.calls()).collect();
            for (at, visit) in visits.iter_mut() {
                let Ok(turns) = visit else { continue };
                let mut found = Err(Failure::new("lost its GPU trace, since a later point crashed its worker"));
                for trace in &traces {
                    let calls = trace.as_ref().map_err(|error| Failure::new(format!("{error:#}")));
                    found = found.or_else(|_| Ok(calls?.metrics(*at as u64 + 1, selection)?));
                }
                match found {
                    Ok(calls) => {
                        let first = turns[0].clone();
                        turns.resize(calls.len().max(turns.len()), first);
                        for (measured, call) in turns.iter_mut().filter_map(|turn| turn[side].as_mut()).zip(calls) {
                            let inconclusive = measured.metrics.first().and_then(|it| it.inconclusive.clone());
                            measured.metrics.splice(..0, call);
                            measured.metrics.iter_mut().for_each(|it| it.inconclusive.clone_from(&inconclusive));
                        }
                    }
                    Err(failure) => *visit = Err(side.failed(failure)),
                }
            }
        }
        if self.targets.head.case.is_traced() {
            visits.iter_mut().flat_map(|(_, visit)| visit).flatten().for_each(gpu_trace::match_kernels);
        }
    }
}

/// The two sides' blocks of turns, side by side.
fn apart(base: Visit, head: Visit) -> Visit {
    match (base, head) {
        (Ok(base), Ok(head)) => Ok(points::side_by_side(base, head)),
        (Ok(_), Err(SideFailure { side, failure })) => Err(side.failed(match failure.why_it_will_not_fit() {
            Some(why) => Failure::new(format!("runs out of memory, and the base does not: {why}")),
            None => failure,
        })),
        (_, Err(failed)) | (Err(failed), _) => Err(failed),
    }
}

impl Session for Ops<'_> {
    fn benchmarks(&self) -> Vec<String> {
        self.targets.head.case.point_names()
    }

    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        let (began, seed) = (SystemTime::now(), fastrand::u32(1..));
        let visits = request.benchmarks.iter().map(|&at| Ok((at, self.visit(at, request, seed)?)));
        let mut visits: Vec<(usize, Visit)> = visits.collect::<Result<_, _>>()?;
        drop(Both::from_fn(|side| self.workers[side].as_mut().and_then(OpWorker::quit)));
        self.add_traces(&mut visits);
        // Ours are gone by now, so whoever is on the GPU is somebody else.
        if let Some(sharing) = self.watch.as_ref().and_then(|watch| watch.other_processes(began)) {
            let turns = visits.iter_mut().flat_map(|(_, visit)| visit).flatten();
            let sides = turns.flat_map(|turn: &mut Turn| turn.base.iter_mut().chain(&mut turn.head));
            let metrics = sides.flat_map(|measured: &mut Measured| &mut measured.metrics);
            metrics.for_each(|metric| metric.inconclusive = Some(sharing.clone()));
        }
        points::readings(self.targets.head.case, visits, request.order.len() > 1)
    }

    fn usual_samples(&self) -> SampleCount {
        SampleCount::ONE_START
    }

    fn usual_paired_budget(&self, _: usize, _: usize) -> Budget {
        let [open, extended] = [STARTS, STARTS_FOR_A_SUSPECT].map(|rounds| Allowance { time: Duration::ZERO, rounds });
        Budget { open, extended }
    }

    fn fewest_rounds(&self) -> usize {
        STARTS
    }
}
