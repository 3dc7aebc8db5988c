//! A suite in an interpreter. Its sides take turns so short that they meet the same machine.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use super::{SAMPLES, command_of, interpreted_reach};
use crate::manifest::without_mark;
use crate::process::{BETWEEN_SWAPS, OneCore, THIS_THREAD, TwoCores};
use crate::results::{Failure, Measured, Metric, PairedMethod, SharedCoreFitness, Unit};
use crate::sample::{
    self, Both, Pace, PairedLength, Reading, STRETCH, Session, Side, SideFailure, Turn, TurnLimit, Turns,
};
use crate::workload::repeat::Repeater;
use crate::workload::worker::protocol::{Done, Request, Timed};
use crate::workload::worker::{self, Worker};
use crate::workload::{Context, Difference, Kind, Listed, Listing, Reach, Runner, Target, Targets, Tried};

/// For a benchmark's turns in one round.
const TIME: Duration = Duration::from_millis(50);
/// Shared by the benchmarks of a round. When few are left, start-up is most of its cost, and more turns are cheap.
const SHORTEST_ROUND: Duration = Duration::from_millis(150);
/// Far shorter than the scheduler's time slice, so that few turns are interrupted. A shared machine's speed
/// also changes within a millisecond.
const TURN: Duration = Duration::from_micros(250);
const WANTED_TURNS: usize = 32;
/// For one that does far more around its calls than in them.
const LONGEST_STRETCH: Duration = Duration::from_secs(4);
/// In a turn, for a benchmark whose own timer hardly moves.
const MOST_CALLS: u64 = 1 << 20;
const MOST_TURNS_OF_A_STRETCH: u64 = 200;

pub struct Driver {
    pub worker: fn(&mut Runner, &Target, &[String]) -> Result<Worker, Failure>,
    /// Of a benchmark, from what its worker says of one call.
    pub metrics: fn(&str, f64) -> Measured,
    /// How long a new process must call a benchmark before it is as fast as it gets.
    pub warm_up: Duration,
    /// The other makes a new process for each round by itself.
    pub is_python: bool,
}

struct Interpreted {
    driver: &'static Driver,
    workers: Both<Option<Worker>>,
}

struct Rounds<'a> {
    driver: &'static Driver,
    workers: &'a mut Both<Option<Worker>>,
    list: &'a [Listed],
    /// By benchmark, and by side where each runs alone.
    calls: HashMap<(usize, Option<Side>), Calls>,
    collision: Option<&'a str>,
    /// A side has failed while the other was in the same benchmark.
    colliding: HashSet<usize>,
}

/// The same on both sides, so that they have done the same when they are compared.
#[derive(Clone, Copy)]
struct Calls {
    warm_up: u64,
    turn: u64,
    /// What one takes at best, with what must be set up for it.
    seconds: f64,
}

/// How long each benchmark of a round runs.
#[derive(Clone, Copy)]
enum Length {
    Turns(Duration),
    Stretch,
}

pub fn kind(driver: &'static Driver) -> Box<dyn Kind> {
    Box::new(Interpreted { driver, workers: Both::default() })
}

impl Kind for Interpreted {
    fn prepare(&mut self, runner: &mut Runner, side: Side, target: &Target) -> Result<(), Failure> {
        runner.setup(target.case, &target.built)?;
        self.workers[side] = Some((self.driver.worker)(runner, target, command_of(target)?)?);
        Ok(())
    }

    /// The process that lists goes on to serve whatever comes next.
    fn list(&mut self, _: &mut Runner, side: Side, _: &Target, _: Duration) -> Result<Listing, Failure> {
        let worker = self.workers.get(side)?;
        if self.driver.is_python {
            worker.list_with_steady_ids()
        } else {
            worker.list().inspect(|_| worker.end_search())
        }
    }

    fn reach(
        &mut self,
        _: &mut Runner,
        _: &Targets,
        difference: &Difference,
        names: &[String],
    ) -> Result<Reach, String> {
        interpreted_reach::find(&mut self.workers, difference, names, if self.driver.is_python { 2 } else { 1 })
    }

    fn try_each(&mut self, _: &mut Runner, side: Side, _: &Target, benchmarks: &[String]) -> Tried {
        Ok(self.workers.get(side)?.try_each(benchmarks))
    }

    fn open<'a>(
        &'a mut self,
        Context { list, collision, .. }: Context<'a>,
    ) -> Result<Box<dyn Session + 'a>, SideFailure> {
        let (calls, colliding) = Default::default();
        Ok(Box::new(Rounds { driver: self.driver, workers: &mut self.workers, list, calls, collision, colliding }))
    }

    fn is_timed(&self, benchmark: &str) -> bool {
        (self.driver.metrics)(benchmark, 1.0).metrics.iter().any(|metric| metric.unit == Unit::Seconds)
    }

    fn read(&mut self, side: Side, benchmark: &str) -> Result<Option<Measured>, Failure> {
        let read = self.workers.get(side)?.visit(benchmark, 0, |time| time(1))?;
        Ok(read.map(|it| (self.driver.metrics)(benchmark, it.seconds)))
    }

    fn can_be_profiled(&self) -> bool {
        true
    }

    fn repeater(&mut self, side: Side) -> Result<&mut dyn Repeater, Failure> {
        Ok(self.workers.get(side)?)
    }
}

impl Rounds<'_> {
    fn round(&mut self, benchmarks: &[usize], order: &[Side], length: Length) -> Vec<Reading> {
        worker::begin_round(self.workers);
        let (mut readings, mut apart) = (Vec::new(), Vec::new());
        for &at in benchmarks {
            let has_both = self.list[at].sides(order).len() > 1;
            if order.len() == 1 || (self.collision.is_none() && !self.colliding.contains(&at)) {
                let turns = self.turns(at, order, length);
                // If the failure is a side's own, it shows again when that side is alone.
                if !has_both || (turns.failures.base.is_none() && turns.failures.head.is_none()) {
                    readings.extend(length.readings(at, turns));
                    continue;
                }
                self.colliding.insert(at);
            }
            apart.push(at);
        }
        readings.extend(self.one_after_the_other(&apart, order, length));
        if self.driver.is_python || !apart.is_empty() {
            worker::quit(self.workers);
        }
        readings
    }

    /// Each side has the machine to itself for all of `benchmarks`, since a fixture may outlive one of them.
    fn one_after_the_other(&mut self, benchmarks: &[usize], order: &[Side], length: Length) -> Vec<Reading> {
        let mut blocks: Vec<Both<Turns>> = benchmarks.iter().map(|_| Both::default()).collect();
        for &side in order.iter().filter(|_| !benchmarks.is_empty()) {
            worker::quit(self.workers);
            benchmarks.iter().zip(&mut blocks).for_each(|(&at, block)| block[side] = self.turns(at, &[side], length));
        }
        let why = self.collision.map_or("it fails beside its copy".into(), |what| format!("both sides use {what}"));
        let fitness = SharedCoreFitness { ruled_out: Some(why), waiting_gap_pct: 0.0 };
        let readings = |(&at, block)| length.readings(at, Turns::side_by_side(block));
        let explained = |reading| Reading { shared_core_fitness: Some(fitness.clone()), ..reading };
        benchmarks.iter().zip(blocks).flat_map(readings).map(explained).collect()
    }

    fn turns(&mut self, at: usize, order: &[Side], length: Length) -> Turns {
        let key = (at, order.first().copied().filter(|_| order.len() == 1));
        let (listed, warm_up) = (&self.list[at], self.calls.get(&key).map_or(0, |calls| calls.warm_up));
        let mut turns = Turns::new(&listed.sides(order));
        // What is not timed, both sides do at once.
        turns.each(|side| self.workers.get(side)?.send_enter(listed.name_in(side), warm_up).map(Some));
        let entered = turns.each(|side| self.workers.get(side)?.receive_entered(listed.name_in(side)));
        let pids = entered.map(|entered| entered.as_ref()?.pid);
        let calls = entered.base.iter().chain(&entered.head).all(|it| it.is_repeatable).then(|| {
            let time = if let Length::Turns(time) = length { time } else { TIME };
            let calls = self.calls.get(&key).copied().unwrap_or_else(|| self.calibrate(&mut turns, time));
            *self.calls.entry(key).or_insert(calls)
        });
        match (calls, length) {
            (None, _) => self.alternate(&mut turns, listed, pids, 1, TurnLimit::exactly(1)),
            (Some(calls), Length::Turns(time)) => {
                let limit =
                    TurnLimit { fewest: 1, wanted: WANTED_TURNS, most: usize::MAX, time, least_time: Duration::ZERO };
                self.alternate(&mut turns, listed, pids, calls.turn, limit);
            }
            (Some(calls), Length::Stretch) => self.run_at_once(&mut turns, listed, pids, calls.seconds),
        }
        turns.each(|side| self.workers.get(side)?.send(&Request::Leave).map(Some));
        turns.each(|side| self.workers.get(side)?.receive::<Done>());
        turns
    }

    fn alternate(&mut self, turns: &mut Turns, listed: &Listed, pids: Both<Option<i32>>, calls: u64, limit: TurnLimit) {
        let mut core = None;
        turns.take(limit, |turns| {
            let timed = self.time(turns, calls);
            // One that sleeps may be waiting for threads that it starts, and they would inherit the one core.
            if !Timed::slept(&timed) {
                core.get_or_insert_with(|| OneCore::hold(pids.base.into_iter().chain(pids.head).chain([THIS_THREAD])));
            }
            (self.turn(listed, &timed), false)
        });
    }

    /// A stretch of calls that take `seconds` each. All are timed, or a stall could fall among those that are not.
    fn run_at_once(&mut self, turns: &mut Turns, listed: &Listed, pids: Both<Option<i32>>, seconds: f64) {
        let calls = fitting(BETWEEN_SWAPS.as_secs_f64(), seconds).clamp(1, MOST_CALLS);
        let most = fitting(STRETCH.as_secs_f64(), seconds).div_ceil(calls).clamp(1, MOST_TURNS_OF_A_STRETCH) as usize;
        let (mut cores, mut has_been_awake) = (TwoCores::pick(), false);
        turns.take(
            TurnLimit { fewest: 1, wanted: 0, most, time: LONGEST_STRETCH, least_time: LONGEST_STRETCH },
            |turns| {
                let both = cores.as_mut().zip(pids.base.zip(pids.head)).filter(|_| has_been_awake);
                let _cores = both.map(|(cores, pids)| cores.swap_threads(pids.into()));
                turns.each(|side| self.workers.get(side)?.send(&Request::Time { warm_up: 0, calls }).map(Some));
                let timed = turns.each(|side| self.workers.get(side)?.receive());
                has_been_awake |= !Timed::slept(&timed);
                (self.turn(listed, &timed), false)
            },
        );
    }

    fn turn(&self, listed: &Listed, timed: &Both<Option<Timed>>) -> Turn {
        Both::from_fn(|side| Some((self.driver.metrics)(listed.name_in(side), Timed::seconds(timed)[side]?)))
    }

    fn time(&mut self, turns: &mut Turns, calls: u64) -> Both<Option<Timed>> {
        // The other side has just pushed this one's code and data out of the caches.
        turns.each(|side| self.workers.get(side)?.ask(&Request::Time { warm_up: calls / 2, calls }))
    }

    /// Calls it for as long as a warm-up, and goes by the slower side at its best.
    fn calibrate(&mut self, turns: &mut Turns, time: Duration) -> Calls {
        let warm_up = self.driver.warm_up.as_secs_f64();
        let (mut calls, mut best, mut spent, mut made) = (1, f64::INFINITY, 0.0, 0);
        let (began, longest) = (Instant::now(), time + 8 * self.driver.warm_up);
        while spent < warm_up && began.elapsed() < longest && !turns.order.is_empty() {
            let timed = self.time(turns, calls);
            let (Both { base, head }, costs) = (Timed::seconds(&timed), timed.base.iter().chain(&timed.head));
            let slower = base.into_iter().chain(head).chain(costs.map(|it| it.cost)).fold(0.0, f64::max);
            (best, spent, made) = (best.min(slower), spent + slower * calls as f64, made + calls);
            calls = fitting(warm_up / 8.0, best).clamp(1, 8 * calls).min(MOST_CALLS);
        }
        Calls {
            warm_up: fitting(warm_up, best).min(2 * made),
            turn: fitting(TURN.as_secs_f64(), best).min(calls).max(1),
            seconds: best,
        }
    }
}

impl Length {
    fn readings(self, benchmark: usize, turns: Turns) -> Vec<Reading> {
        match self {
            Self::Turns(_) => turns.readings(benchmark, PairedMethod::Alternating, true),
            Self::Stretch => vec![turns.total(benchmark)],
        }
    }
}

fn fitting(time: f64, call: f64) -> u64 {
    (time / call.max(1e-9)) as u64
}

/// `import` puts the number of a namesake after the whole of a metric's name.
pub fn time_and_rate(benchmark: &str, seconds: f64) -> Measured {
    let (name, mark) = benchmark.split_at(without_mark(benchmark).len());
    let time = Metric::new(format!("{name}/time{mark}"), seconds, Unit::Seconds);
    let rate = Metric::new(format!("{name}/ops{mark}"), seconds.recip(), Unit::PerSecond).tracked_only();
    Measured::of([time, rate].into_iter().filter(|metric| metric.value.is_finite()).collect())
}

impl Session for Rounds<'_> {
    fn sample(&mut self, request: &sample::Request) -> Result<Vec<Reading>, SideFailure> {
        let time = TIME.max(SHORTEST_ROUND / request.benchmarks.len() as u32);
        Ok(self.round(request.benchmarks, request.order, Length::Turns(time)))
    }

    fn stretch(&mut self, request: &sample::Request) -> Result<Vec<Reading>, SideFailure> {
        let fits_twice =
            |(&(at, _), calls): (&(usize, _), &Calls)| (2.0 * calls.seconds < STRETCH.as_secs_f64()).then_some(at);
        let brief: HashSet<usize> = self.calls.iter().filter_map(fits_twice).collect();
        let (brief, long): (Vec<usize>, Vec<usize>) = request.benchmarks.iter().partition(|at| brief.contains(at));
        let readings = self.round(&brief, request.order, Length::Stretch);
        Ok(readings.into_iter().chain(long.into_iter().map(Reading::without_total)).collect())
    }

    fn pace(&self) -> Pace {
        Pace { alone: SAMPLES, paired: PairedLength::Suite(1) }
    }
}
