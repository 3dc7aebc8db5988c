//! Both sides' workers, as the sampling loop sees them.

use std::time::Duration;

use serde_json::json;

use super::Helper;
use super::side::{Interpreter, Name, Round};
use super::turns::{Calls, Outcome, Visit};
use crate::manifest::Case;
use crate::results::{Broken, Failure, Measured, Metric, Unit};
use crate::sample::{Both, Budget, Reading, Request, SampleCount, Session, Side, SideFailure};
use crate::workload::Runner;
use crate::workload::suite::pace;

/// For a benchmark's turns in one round.
const VISIT: Duration = Duration::from_millis(50);
/// Shared by the benchmarks of a round. When few are left, start-up is most of its cost, and more turns are cheap.
const SHORTEST_ROUND: Duration = Duration::from_millis(150);

pub struct Workers {
    sides: Both<Option<Interpreter>>,
    benchmarks: Vec<(Name, Option<Calls>)>,
    round: Round,
}

impl Workers {
    pub fn open(runner: &Runner, mut helpers: Both<Option<Box<dyn Helper>>>) -> Result<Self, SideFailure> {
        let sides = Both::from_fn(|side| helpers[side].take().map(|helper| Interpreter::new(helper, runner.scratch())));
        let mut workers = Self { sides, benchmarks: Vec::new(), round: Round { number: 0, seed: fastrand::u32(1..) } };
        workers.list()?;
        Ok(workers)
    }

    /// One turn of each wanted benchmark of the head. Returns how many failed.
    pub fn try_each(mut self, case: &Case) -> usize {
        let wanted = case.wanted_benchmarks(&self.benchmarks());
        let mut visit = |name| {
            Visit::new(&mut self.sides, &[Side::Head], self.round).measure(name, &mut Some(Calls::ONE), Duration::ZERO)
        };
        wanted.into_iter().filter(|&at| matches!(visit(&self.benchmarks[at].0).head, Some(Err(_)))).count()
    }

    /// The processes that list go on to serve the first round.
    fn list(&mut self) -> Result<(), SideFailure> {
        let round = self.round;
        let mut sent =
            Both::from_fn(|side| self.sides[side].as_mut().map(|it| it.send(&json!({"ask": "list"}), round)));
        let Both { base, head } = Both::from_fn(|side| {
            let Some((sent, interpreter)) = sent[side].take().zip(self.sides[side].as_mut()) else { return Ok(vec![]) };
            sent.and_then(|()| interpreter.receive_list()).map_err(|failure| side.failed(failure))
        });
        let (head, mut base) = (head?, base?);
        if head.is_empty() {
            return Err(Side::Head.failed(Failure::new("has no benchmarks; check its `command`")));
        }
        base.retain(|name| self.sides.head.as_ref().is_none_or(|head| !head.has(name)));
        self.benchmarks = head.into_iter().chain(base).map(|name| (name, None)).collect();
        Ok(())
    }

    fn reading(&mut self, benchmark: usize, request: &Request) -> Reading {
        let (order, time) = (request.order, VISIT.max(SHORTEST_ROUND / request.benchmarks.len() as u32));
        let (name, calls) = &mut self.benchmarks[benchmark];
        let mut outcomes = Visit::new(&mut self.sides, order, self.round).measure(name, calls, time);
        for &side in order.iter().filter(|&&side| !matches!(outcomes[side], Some(Ok(_)))) {
            self.sides[side].iter_mut().for_each(|interpreter| interpreter.forget(name));
        }
        Reading { benchmark, ..Reading::of(Both::from_fn(|side| measured(name, outcomes[side].take()))) }
    }

    /// Both sides end at once, and are gone before anything else is timed.
    fn quit(&mut self, is_due: impl Fn(&Interpreter) -> bool) {
        drop(Both::from_fn(|side| self.sides[side].as_mut().filter(|it| is_due(it)).and_then(Interpreter::quit)));
    }
}

fn measured(Name { text, number }: &Name, outcome: Outcome) -> Option<Measured> {
    Some(match outcome? {
        Ok(seconds) => {
            let time = Metric::new(format!("{text}/time{number}"), seconds, Unit::Seconds);
            let rate = Metric::new(format!("{text}/ops{number}"), seconds.recip(), Unit::PerSecond).tracked_only();
            Measured {
                metrics: [time, rate].into_iter().filter(|it| it.value.is_finite()).collect(),
                ..Measured::default()
            }
        }
        Err(failure) => {
            Measured { broken: vec![Broken { case: format!("{text}{number}"), failure }], ..Measured::default() }
        }
    })
}

impl Session for Workers {
    fn benchmarks(&self) -> Vec<String> {
        self.benchmarks.iter().map(|(name, _)| name.text.clone()).collect()
    }

    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        let readings = request.benchmarks.iter().map(|&benchmark| self.reading(benchmark, request)).collect();
        self.quit(|interpreter| !interpreter.helper.renews_itself());
        self.round = Round { number: self.round.number + 1, seed: fastrand::u32(1..) };
        Ok(readings)
    }

    fn usual_samples(&self) -> SampleCount {
        pace::SAMPLES
    }

    fn usual_paired_budget(&self, benchmarks: usize, fewest_pairs: usize) -> Budget {
        pace::paired_budget(benchmarks, fewest_pairs)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.quit(|_| true);
    }
}
