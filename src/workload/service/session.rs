//! A round starts each side's server afresh, and runs every undecided point's client against it.

use std::time::{Duration, Instant};

use super::server::Running;
use crate::results::{Failure, Outcome};
use crate::sample::{self, Allowance, Both, Budget, Reading, Request, SampleCount, Session, Side, SideFailure, Turn};
use crate::workload::points::{self, Visit};
use crate::workload::{Runner, Targets};

/// With the two starts that prove each side its own, that is twelve.
const STARTS: usize = 5;
/// For each side, unless its turns agree sooner. A start that is dear buys longer visits.
const VISIT: Duration = Duration::from_secs(2);
const SHARE_OF_A_START: f64 = 0.5;
const MOST_TURNS: usize = 150;

pub struct Services<'a> {
    runner: &'a mut Runner,
    targets: &'a Targets<'a>,
    servers: Both<Option<Running<'a>>>,
    /// Whether each has yet to serve a client.
    is_cold: Both<bool>,
    /// Whether both may be up at once, where that is known.
    together: Option<bool>,
    /// By point: how many turns the side that went first took, where they go in blocks.
    block_lengths: Vec<Option<usize>>,
    rounds: usize,
}

impl<'a> Services<'a> {
    pub fn new(runner: &'a mut Runner, targets: &'a Targets<'a>) -> Self {
        let stated = |side: Side| {
            let mut points = targets[side].case.points().iter();
            let has_own_port = points.all(|point| point.service().is_some_and(|it| it.is_on_a_free_port(point)));
            if has_own_port { targets[side].case.service()?.together } else { Some(false) }
        };
        let together = [stated(Side::Base), stated(Side::Head)].into_iter().flatten().min();
        let (servers, is_cold) = (Both { base: None, head: None }, Both::default());
        Self { runner, targets, servers, is_cold, together, block_lengths: Vec::new(), rounds: 0 }
    }

    /// Does nothing if it is up.
    fn start(&mut self, side: Side) -> Result<&Running<'a>, SideFailure> {
        let server = match self.servers[side].take().filter(|server| !server.has_ended) {
            Some(server) => server,
            None => {
                self.is_cold[side] = true;
                Running::start(self.runner, &self.targets[side]).map_err(|failure| side.failed(failure))?
            }
        };
        Ok(self.servers[side].insert(server))
    }

    /// Tells whether both are up. If not, the first is, or can be again.
    fn start_both(&mut self, first: Side, second: Side) -> Result<bool, SideFailure> {
        let is_known = self.together.is_some();
        let has_room = |server: &Running| is_known || server.leaves_room();
        let are_up = self.together != Some(false)
            && has_room(self.start(first)?)
            // A lock, a second port or a lack of memory shows only when it is tried.
            && self.start(second).is_ok_and(has_room)
            && self.servers[first].as_ref().is_some_and(Running::is_up);
        if !are_up {
            self.servers[second] = None;
            self.servers[first].take_if(|server| !server.is_up());
        }
        self.together = Some(are_up);
        Ok(are_up)
    }

    /// The outer error is a server that does not start, which no point can do without.
    fn visit(&mut self, at: usize, order: &[Side], request: &Request) -> Result<Visit, SideFailure> {
        let mut time = VISIT;
        for &side in order {
            time =
                time.max(self.start(side)?.time_to_ready.mul_f64(SHARE_OF_A_START) / request.benchmarks.len() as u32);
        }
        let (point, is_paired) = (&self.targets.head.case.points()[at], request.order.len() > 1);
        let time = point.budget.filter(|_| !is_paired).unwrap_or(time * order.len() as u32);
        let count = if is_paired { self.block_lengths[at] } else { point.samples.map(|count| count as usize) };
        let visit = self.take_turns(at, order, time, count);
        self.block_lengths[at] = visit.as_ref().ok().map(Vec::len);
        Ok(visit)
    }

    fn take_turns(&mut self, at: usize, order: &[Side], time: Duration, count: Option<usize>) -> Visit {
        Both::in_turn(order, |side| {
            self.servers[side].iter().for_each(Running::forget_peak);
            let usual = u32::from(std::mem::take(&mut self.is_cold[side]));
            (0..self.targets[side].case.points()[at].warmup.unwrap_or(usual))
                .try_for_each(|_| self.serve(side, at).map(drop))
        })?;
        let (began, mut order, mut turns) = (Instant::now(), order.to_vec(), Vec::<Turn>::new());
        let is_due = |turns: &[Turn]| turns.len() >= MOST_TURNS || began.elapsed() >= time || sample::is_steady(turns);
        while turns.is_empty() || !count.map_or_else(|| is_due(&turns), |count| turns.len() >= count) {
            turns.push(Both::in_turn(&order, |side| self.serve(side, at))?);
            order.reverse();
        }
        for &side in &order {
            let mut own =
                self.servers[side].as_ref().map(|it| it.metrics(at == 0, order.len() == 1)).unwrap_or_default();
            // The first start of all may read its model from a cold disk, and the other side's would not.
            own.retain(|metric| {
                self.targets.base.is_none() || self.rounds > 0 || !metric.name.ends_with("time_to_ready")
            });
            turns.iter_mut().flat_map(|turn| &mut turn[side]).for_each(|measured| measured.metrics.extend(own.clone()));
        }
        Ok(turns)
    }

    fn serve(&mut self, side: Side, at: usize) -> Outcome {
        self.servers[side].as_mut().ok_or_else(|| Failure::new("has no server"))?.serve(self.runner, at)
    }

    fn block(&mut self, order: &[Side], request: &Request) -> Result<Vec<Visit>, SideFailure> {
        let visits = request.benchmarks.iter().map(|&at| self.visit(at, order, request)).collect();
        self.servers = Both { base: None, head: None };
        visits
    }

    fn round(&mut self, request: &Request) -> Result<Vec<Visit>, SideFailure> {
        let &[first, second] = request.order else { return self.block(request.order, request) };
        if self.start_both(first, second)? {
            return self.block(request.order, request);
        }
        let mut blocks: Both<Vec<Visit>> = Both::default();
        for side in [first, second] {
            blocks[side] = self.block(&[side], request)?;
        }
        let join = |(base, head): (Visit, Visit)| head.and_then(|head| Ok(points::side_by_side(base?, head)));
        Ok(blocks.base.into_iter().zip(blocks.head).map(join).collect())
    }
}

impl Session for Services<'_> {
    fn benchmarks(&self) -> Vec<String> {
        self.targets.head.case.point_names()
    }

    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        self.block_lengths = vec![None; self.targets.head.case.points().len()];
        let visits = self.round(request)?;
        self.rounds += 1;
        let visits = request.benchmarks.iter().copied().zip(visits).collect();
        points::readings(self.targets.head.case, visits, request.order.len() > 1)
    }

    fn usual_samples(&self) -> SampleCount {
        SampleCount::ONE_START
    }

    fn usual_paired_budget(&self, _: usize, _: usize) -> Budget {
        let starts = Allowance { time: Duration::ZERO, rounds: STARTS };
        Budget { open: starts, extended: starts }
    }

    fn fewest_rounds(&self) -> usize {
        STARTS
    }
}
