//! A round starts each side's server afresh, and runs every undecided point's client against it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::load;
use super::server::{Running, load_of};
use crate::results::{Measured, PairedMethod};
use crate::sample::{Both, Pace, PairedLength, Reading, Request, Session, Side, SideFailure, TurnLimit, Turns};
use crate::workload::{Context, Listed, Runner, Targets};

/// With the two starts that prove each side its own, that is twelve.
const STARTS: usize = 5;
/// A load has many gated metrics, and each has little of the risk.
const STARTS_OF_A_LIKELY_CHANGE: usize = 10;
/// For a point on each side, or for a stretch if its turns agree. Measure for longer when start-up is slow.
const TIME: Duration = Duration::from_secs(2);
const SHARE_OF_A_START: f64 = 0.5;
const MOST_TURNS: usize = 500;

pub struct Services<'a> {
    runner: &'a mut Runner,
    targets: &'a Targets<'a>,
    list: &'a [Listed],
    servers: Both<Option<Running<'a>>>,
    /// Whether each has yet to serve a client.
    is_cold: Both<bool>,
    /// Whether both may be up at once, where that is known.
    together: Option<bool>,
    /// By point: how many turns the side that went first took, where they go in blocks.
    block_lengths: Vec<Option<usize>>,
    rounds: usize,
    /// By point, of a load.
    answers: BTreeMap<usize, Both<Option<Vec<String>>>>,
}

impl<'a> Services<'a> {
    pub fn new(Context { runner, targets, list, .. }: Context<'a>) -> Self {
        let stated = |side: Side| {
            let mut points = targets[side].case.points().iter();
            let has_own_port = points.all(|point| point.service().is_some_and(|it| it.is_on_a_free_port(point)));
            if has_own_port { targets[side].case.service()?.together } else { Some(false) }
        };
        let together = [stated(Side::Base), stated(Side::Head)].into_iter().flatten().min();
        let (servers, is_cold) = (Both { base: None, head: None }, Both::default());
        Self {
            runner,
            targets,
            list,
            servers,
            is_cold,
            together,
            block_lengths: Vec::new(),
            rounds: 0,
            answers: BTreeMap::new(),
        }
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

    /// The error is a server that does not start, which no point can do without.
    fn measure(&mut self, at: usize, order: &[Side], request: &Request) -> Result<Turns, SideFailure> {
        let mut time = TIME;
        for &side in order {
            let start = self.start(side)?.time_to_ready;
            time = time.max(start.mul_f64(SHARE_OF_A_START) / request.benchmarks.len() as u32);
        }
        let (point, is_paired) = (&self.targets.head.case.points()[at], request.order.len() > 1);
        let time = point.budget.filter(|_| !is_paired).unwrap_or(time * order.len() as u32);
        let count = if is_paired { self.block_lengths[at] } else { point.samples.map(|count| count as usize) };
        let fewest = load_of(point).map_or(1, load::fewest_turns);
        let usual = TurnLimit { fewest, most: MOST_TURNS.max(fewest), time, ..TurnLimit::stretch(order.len()) };
        let limit = count.map_or(usual, TurnLimit::exactly);
        let turns = self.take_turns(at, order, limit);
        self.block_lengths[at] = Some(turns.taken.len()).filter(|_| turns.order.len() == order.len());
        Ok(turns)
    }

    fn take_turns(&mut self, at: usize, order: &[Side], limit: TurnLimit) -> Turns {
        let (name, mut turns) = (&self.list[at].name, Turns::new(order));
        turns.each(|side| {
            let (server, usual) = (self.servers.get(side)?, u32::from(std::mem::take(&mut self.is_cold[side])));
            server.forget_peak();
            let warm_ups = self.targets[side].case.points()[at].warmup.unwrap_or(usual);
            if self.rounds == 0 && self.targets.base.is_some() {
                self.answers.entry(at).or_default()[side] = server.answers(self.runner, at);
            }
            (0..warm_ups).try_for_each(|_| server.serve(self.runner, at).map(drop)).map(Some)
        });
        let mut serve = |side| Ok(Some(self.servers.get(side)?.serve(self.runner, at)?.under(name)));
        turns.take(limit, |turns| (turns.each(&mut serve), false));
        for &side in &turns.order {
            // The first start of all may read its model from a cold disk, and the other side's would not.
            let with_start = self.targets.base.is_none() || self.rounds > 0;
            let own =
                self.servers[side].iter().flat_map(|it| it.metrics(with_start.then_some(at == 0), order.len() == 1));
            let is_load = load_of(&self.targets[side].case.points()[at]).is_some();
            let tails = load::tails(turns.taken.iter().flat_map(|turn| &turn[side]).filter(|_| is_load));
            let own = Measured::of(tails.into_iter().chain(own).collect()).under(name).metrics;
            turns.taken.iter_mut().flat_map(|turn| &mut turn[side]).for_each(|it| it.metrics.extend(own.clone()));
        }
        turns
    }

    fn block(&mut self, order: &[Side], request: &Request) -> Result<Vec<Turns>, SideFailure> {
        let points = request.benchmarks.iter().map(|&at| self.measure(at, order, request)).collect();
        self.servers = Both { base: None, head: None };
        points
    }

    fn round(&mut self, request: &Request) -> Result<Vec<Turns>, SideFailure> {
        let &[first, second] = request.order else { return self.block(request.order, request) };
        if self.start_both(first, second)? {
            return self.block(request.order, request);
        }
        let Both { base, head } =
            Both::in_turn(request.order, |side| self.block(&[side], request).map_err(|failed| failed.failure))?;
        let blocks = base.into_iter().flatten().zip(head.into_iter().flatten());
        Ok(blocks.map(|(base, head)| Turns::side_by_side(Both { base, head })).collect())
    }
}

impl Session for Services<'_> {
    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        self.block_lengths = vec![None; self.list.len()];
        let points = request.benchmarks.iter().zip(self.round(request)?);
        self.rounds += 1;
        let readings = |(&at, turns): (&usize, Turns)| {
            let total = turns.total_if_whole(at);
            turns.readings(at, PairedMethod::Starts, request.order.len() > 1).into_iter().chain(total)
        };
        Ok(points.flat_map(readings).collect())
    }

    /// Every round is one.
    fn stretch(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        self.sample(request)
    }

    fn finish(&mut self, measured: &mut Measured) {
        for (&at, Both { base, head }) in &self.answers {
            let pairs = base.iter().flatten().zip(head.iter().flatten());
            let (all, differing) = (pairs.clone().count(), pairs.filter(|(base, head)| base != head).count());
            let mut own = Measured::default();
            if differing > 0 {
                own.add_note(format!("the sides' greedy answers differ for {differing} of {all} prompts"));
            }
            measured.details.extend(own.under(&self.list[at].name).details);
        }
    }

    fn pace(&self) -> Pace {
        let most = if load_of(self.targets.head.case).is_some() { STARTS_OF_A_LIKELY_CHANGE } else { STARTS };
        Pace::one_start(PairedLength::Rounds(STARTS, most))
    }
}
