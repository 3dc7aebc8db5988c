//! One benchmark in one round: the sides take turns so short that they meet the same machine.

use std::time::{Duration, Instant};

use serde_json::json;

use super::side::{Answer, Interpreter, Name, Round};
use crate::process::{OneCore, THIS_THREAD};
use crate::results::Failure;
use crate::sample::{Both, Side};

/// Far shorter than the scheduler's time slice, so that few turns are interrupted. A shared machine's speed
/// also changes within a millisecond.
const TURN: Duration = Duration::from_micros(250);
/// A slow benchmark, or one on a busy machine, may take [`OVERTIME`] times its time to get this many.
const FEWEST_TURNS: usize = 32;
const OVERTIME: u32 = 2;
/// In a turn, for a benchmark whose own timer hardly moves.
const MOST_CALLS: u64 = 1 << 20;

/// The same on both sides, so that they have done the same when they are compared.
#[derive(Clone, Copy)]
pub struct Calls {
    warm_up: u64,
    turn: u64,
}

impl Calls {
    pub const ONE: Self = Self { warm_up: 0, turn: 1 };
}

/// The seconds of a call. `None` for a side that lacks the benchmark, or skips it.
pub type Outcome = Option<Result<f64, Failure>>;

pub struct Visit<'a> {
    sides: &'a mut Both<Option<Interpreter>>,
    round: Round,
    /// The sides that are in the benchmark.
    order: Vec<Side>,
    outcomes: Both<Outcome>,
}

impl<'a> Visit<'a> {
    pub fn new(sides: &'a mut Both<Option<Interpreter>>, order: &[Side], round: Round) -> Self {
        Self { sides, round, order: order.to_vec(), outcomes: Both::default() }
    }

    /// Finds `calls` if they are not yet known.
    pub fn measure(mut self, name: &Name, calls: &mut Option<Calls>, time: Duration) -> Both<Outcome> {
        self.order.retain(|&side| self.sides[side].as_ref().is_some_and(|it| it.has(name)));
        let (round, warm_up) = (self.round, calls.map_or(0, |calls| calls.warm_up));
        let entered = self.at_once(|side| side.send_enter(name, warm_up, round));
        let turns = if entered.iter().all(|answer| answer.is_repeatable) {
            let calls = calls.get_or_insert_with(|| self.calibrate(time)).turn;
            self.take_turns(calls, time, &entered)
        } else {
            vec![self.turn(1).0]
        };
        self.at_once(|side| side.send(&json!({"ask": "leave"}), round));
        let typical = typical(turns, &self.order);
        self.order.iter().for_each(|&side| self.outcomes[side] = Some(Ok(typical[side])));
        self.outcomes
    }

    /// For what is not timed.
    fn at_once(&mut self, mut send: impl FnMut(&mut Interpreter) -> Result<(), Failure>) -> Vec<Answer> {
        for side in self.order.clone() {
            self.attempt(side, |side| send(side).map(|()| Answer::default()));
        }
        self.order.clone().into_iter().filter_map(|side| self.attempt(side, Interpreter::receive)).collect()
    }

    /// A side that fails or skips drops out, and the other goes on.
    fn attempt(
        &mut self,
        side: Side,
        step: impl FnOnce(&mut Interpreter) -> Result<Answer, Failure>,
    ) -> Option<Answer> {
        match step(self.sides[side].as_mut()?) {
            Ok(answer) if !answer.is_skipped => return Some(answer),
            outcome => self.outcomes[side] = outcome.err().map(Err),
        }
        self.order.retain(|&other| other != side);
        None
    }

    /// Each side's seconds a call, and whether either slept. The next turn has the other order.
    fn turn(&mut self, calls: u64) -> (Both<f64>, bool) {
        // The other side has just pushed this one's code and data out of the caches.
        let (request, round) = (json!({"ask": "time", "warm_up": calls / 2, "calls": calls}), self.round);
        let (mut seconds, mut slept) = (Both::default(), false);
        for side in self.order.clone() {
            let answer = self.attempt(side, |it| it.send(&request, round).and_then(|()| it.receive()));
            let answer = answer.unwrap_or_default();
            (seconds[side], slept) = (answer.seconds, slept || answer.slept);
        }
        self.order.reverse();
        (seconds, slept)
    }

    /// Calls it for as long as a warm-up, and goes by the slower side at its best.
    fn calibrate(&mut self, time: Duration) -> Calls {
        let warm_up = self.sides.head.as_ref().map_or(Duration::ZERO, |head| head.helper.warm_up()).as_secs_f64();
        let fitting = |time: f64, call: f64| (time / call.max(1e-9)) as u64;
        let (mut calls, mut best, mut spent, mut made) = (1, f64::INFINITY, 0.0, 0);
        let (began, longest) = (Instant::now(), time + Duration::from_secs_f64(8.0 * warm_up));
        while spent < warm_up && began.elapsed() < longest && !self.order.is_empty() {
            let (Both { base, head }, _) = self.turn(calls);
            (best, spent) = (best.min(base.max(head)), spent + base.max(head) * calls as f64);
            made += calls;
            calls = fitting(warm_up / 8.0, best).clamp(1, 8 * calls).min(MOST_CALLS);
        }
        Calls {
            warm_up: fitting(warm_up, best).min(2 * made),
            turn: fitting(TURN.as_secs_f64(), best).min(calls).max(1),
        }
    }

    fn take_turns(&mut self, calls: u64, time: Duration, entered: &[Answer]) -> Vec<Both<f64>> {
        let (began, mut turns, mut core) = (Instant::now(), Vec::new(), None);
        while turns.is_empty() || began.elapsed() < if turns.len() < FEWEST_TURNS { time * OVERTIME } else { time } {
            let (seconds, slept) = self.turn(calls);
            turns.push(seconds);
            if self.order.is_empty() {
                break;
            }
            // One that sleeps may be waiting for threads that it starts, and they would inherit the one core.
            if !slept {
                core.get_or_insert_with(|| {
                    OneCore::hold(entered.iter().filter_map(|answer| answer.pid).chain([THIS_THREAD]))
                });
            }
        }
        turns
    }
}

/// The means of the middle half of the turns. Two sides' turns are ranked by their ratio, so that a change in
/// the machine's speed, which both share, does not count, and what hit only one of them is left out.
fn typical(mut turns: Vec<Both<f64>>, sides: &[Side]) -> Both<f64> {
    let rank = |turn: &Both<f64>| if let [only] = sides { turn[*only] } else { turn.head / turn.base };
    turns.sort_by(|one, other| rank(one).total_cmp(&rank(other)));
    let outer = (turns.len() + 1) / 4;
    let middle = &turns[outer..turns.len() - outer];
    Both::from_fn(|side| middle.iter().map(|turn| turn[side]).sum::<f64>() / middle.len() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interrupted_turn_and_a_slower_spell_leave_the_ratio_alone() {
        let turns = [(1.0, 1.5), (9.0, 1.5), (2.0, 3.0), (2.0, 30.0)].map(|(base, head)| Both { base, head });
        let Both { base, head } = typical(turns.to_vec(), &[Side::Head, Side::Base]);
        assert_eq!((base, head), (1.5, 2.25));
        assert_eq!(typical(turns.to_vec(), &[Side::Head]).head, 2.25);
        assert_eq!(typical(turns[..1].to_vec(), &[Side::Head]).head, 1.5);
    }
}
