//! What a comparison is held to, how long it may take, and what comes of it.

use std::time::{Duration, Instant};

use super::interval::fewest_pairs;
use super::series::Rule;
use crate::results::{Bar, Failure, Measured, Metric};

/// The chance that a run between equal trees has any red at all.
const RUN_RISK: f64 = 0.01;
const DEFAULT_BUDGET: Duration = Duration::from_secs(10);
/// Without a stated budget, a slow case that is probably slower may take this many times its pairs,
/// within as many default budgets.
const OVERTIME: u32 = 4;
/// An interval's cost grows with the square of the pairs.
const MOST_PAIRS: usize = 2000;

pub struct Terms<'a> {
    /// Is given a metric under its full name.
    pub bar: &'a dyn Fn(&Metric) -> Bar,
    /// Overrides every bar's.
    pub floor_pct: Option<f64>,
    pub budget: Option<Duration>,
    /// How many cases share the run's risk of a false red.
    pub cases: usize,
}

pub struct Compared {
    /// The newer side's values, each with its finding unless the base has no such metric.
    pub measured: Measured,
    /// What only the base reports.
    pub missing: Vec<Metric>,
}

#[derive(Debug)]
pub enum Unpaired {
    Head(Failure),
    Base(Failure),
    /// The base lacks the case.
    New,
}

impl Terms<'_> {
    /// In percent.
    pub fn floor_of(&self, bar: &Bar) -> f64 {
        self.floor_pct.unwrap_or(bar.floor_pct)
    }

    /// Within its case, as `metric`'s own name is.
    pub(super) fn former_name(&self, case: &str, metric: &Metric) -> Option<String> {
        let former = (self.bar)(&metric.clone().in_case(case)).former_name?;
        Some(former.strip_prefix(case)?.strip_prefix('/')?.into())
    }

    /// For a metric that may take `share` of its case's risk.
    pub(super) fn rule(&self, case: &str, metric: &Metric, share: f64) -> Rule {
        let bar = (self.bar)(&metric.clone().in_case(case));
        Rule {
            gated: bar.gated,
            better: bar.better,
            floor_pct: self.floor_of(&bar),
            min_change: bar.min_change,
            risk: self.case_risk() * share,
        }
    }

    pub(super) fn start_clock(&self) -> Clock {
        // With only the fewest pairs, a single disturbed one would deny a slow case its verdict.
        let owed = if self.budget.is_some() { 1 } else { 3 * fewest_pairs(self.case_risk()) + 3 };
        let now = Instant::now();
        let overtime_ends = self.budget.is_none().then(|| now + OVERTIME * DEFAULT_BUDGET);
        Clock { deadline: now + self.budget.unwrap_or(DEFAULT_BUDGET), overtime_ends, owed, pairs: 0, last_pair: now }
    }

    fn case_risk(&self) -> f64 {
        RUN_RISK / self.cases.max(1) as f64
    }
}

pub(super) struct Clock {
    deadline: Instant,
    overtime_ends: Option<Instant>,
    /// Pairs that are run however long they take.
    owed: usize,
    pairs: usize,
    last_pair: Instant,
}

impl Clock {
    /// Counts one more pair if it can be expected to end in time.
    pub fn grants_a_pair(&mut self) -> bool {
        let now = Instant::now();
        let expected_end = now + (now - self.last_pair);
        (self.last_pair, self.pairs) = (now, self.pairs + 1);
        self.pairs <= self.owed || (expected_end <= self.deadline && self.pairs <= MOST_PAIRS)
    }

    /// Whether the pair that was just refused may be run to prove a likely slowdown.
    pub fn grants_overtime(&self) -> bool {
        self.pairs <= OVERTIME as usize * self.owed && self.overtime_ends.is_some_and(|end| self.last_pair < end)
    }
}
