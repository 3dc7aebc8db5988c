//! The one sampling loop, for single runs, retries, pairs and `bisect`. A [`Session`] takes the
//! samples and a [`StopRule`] says who needs more; the loop keeps the order and the time, and
//! draws again what would otherwise stay fixed for one side.

mod crashes;
mod page_cache;
mod samples;
mod session;
mod side;
mod turns;

use std::path::PathBuf;
use std::time::Duration;

pub use crashes::Crashes;
pub use page_cache::MOVED_BYTES;
pub use samples::{FormerName, MetricSamples, Samples};
pub use session::{Pace, PairedLength, Reading, Request, STRETCH, SampleCount, Session};
pub use side::{Both, Order, Side, SideFailure};
pub use turns::{Turn, TurnLimit, Turns, one_pair};

pub trait StopRule {
    /// The benchmarks that are not done.
    fn needs(&mut self, samples: &mut Samples) -> Vec<Need>;
}

#[derive(Clone, Copy)]
pub struct Need {
    pub benchmark: usize,
    pub urgency: Urgency,
    /// The most that it could use.
    pub samples: usize,
    pub shared_core_helps: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Usual,
    /// It has probably changed.
    Extra,
    /// To give up on it would fail the job.
    Blocking,
}

/// For each [`Urgency`]. Once the time for every open benchmark is spent, the rest goes to the more urgent ones.
#[derive(Clone, Copy)]
pub struct Budget(pub [Allowance; 3]);

impl Budget {
    pub const fn flat(allowance: Allowance) -> Self {
        Self([allowance; 3])
    }

    fn of(&self, urgency: Urgency) -> Allowance {
        self.0[urgency as usize]
    }
}

#[derive(Clone, Copy)]
pub struct Allowance {
    pub time: Duration,
    /// Run however long they take.
    pub rounds: usize,
}

/// Where sampling stands before a round.
pub struct Status {
    pub rounds: usize,
    pub undecided: usize,
    /// At most, as far as can be told.
    pub time_left: Duration,
}

pub struct Sampler<'a> {
    pub rule: &'a mut dyn StopRule,
    pub budget: Budget,
    /// What a side runs or reads, and the other does not.
    pub files: &'a [PathBuf],
    pub crashes: &'a mut Crashes,
    /// Time since the start.
    pub clock: &'a dyn Fn() -> Duration,
    pub observe: &'a mut dyn FnMut(&Samples, Status),
}

impl Sampler<'_> {
    pub fn collect<'s>(
        &mut self,
        session: &mut dyn Session,
        mut samples: Samples<'s>,
    ) -> Result<Samples<'s>, SideFailure> {
        let (mut order, mut rounds, mut cost_of_one) = (Order::default(), 0, Duration::ZERO);
        let allowance = |need: &Need| self.budget.of(need.urgency);
        loop {
            let mut needs = self.rule.needs(&mut samples);
            let began = (self.clock)();
            let round_of = |needs: &[Need]| cost_of_one.saturating_mul(needs.len() as u32);
            // The more urgent ones alone may still fit where all did not.
            for urgency in [Urgency::Usual, Urgency::Extra, Urgency::Blocking] {
                let end = began + round_of(&needs);
                let fits = |need: &Need| rounds < allowance(need).rounds || end <= allowance(need).time;
                needs.retain(|need| need.urgency != urgency || fits(need));
            }
            let Some(within) = needs.iter().map(|need| allowance(need).time.saturating_sub(began)).max() else {
                return Ok(samples);
            };
            // Every benchmark blocks until it has an interval, and few are left so for long.
            let Allowance { time, rounds: likely } = self.budget.of(Urgency::Extra);
            let owed = round_of(&needs).saturating_mul(likely.saturating_sub(rounds) as u32);
            let time_left =
                if began < time || rounds < likely { within.min(time.saturating_sub(began)).max(owed) } else { within };
            (self.observe)(&samples, Status { rounds, undecided: needs.len(), time_left });

            let (pair, benchmarks) = (order.next_pair(), Vec::from_iter(needs.iter().map(|need| need.benchmark)));
            page_cache::move_pages(&[&session.programs(&benchmarks), self.files].concat());
            let outcome = session.sample(&Request {
                benchmarks: &benchmarks,
                brief: &Vec::from_iter(benchmarks.iter().copied().filter(|&it| samples.is_brief(it))),
                order: if samples.is_paired { &pair } else { &[Side::Head] },
                most: needs.iter().map(|need| need.samples).min().unwrap_or(1),
                within,
                shared_core_helps: needs.iter().any(|need| need.shared_core_helps),
            });
            let mut readings = match outcome {
                Err(failed) if session.outlives_a_crash() && self.crashes.try_again(&failed) => continue,
                outcome => outcome?,
            };
            if readings.is_empty() {
                return Ok(samples);
            }
            samples.spent = (self.clock)();
            let taken = readings.len();
            readings.retain(|reading| self.crashes.keeps(reading));
            // A round with a crash does not count, or a short budget would end before the crash had its other tries.
            rounds += usize::from(readings.len() == taken);
            cost_of_one = (samples.spent - began) / if samples.is_paired { benchmarks.len() } else { taken } as u32;
            readings.into_iter().for_each(|reading| samples.add(reading));
        }
    }
}
