//! Which cases must run again before a red can be believed.

use std::collections::{BTreeSet, HashMap};

/// A would-be red is measured this many times more.
pub const RETRIES: usize = 2;
/// Each round of retries can turn another metric red, and a wild case must not go on for ever.
const MOST_ATTEMPTS: usize = 9;

#[derive(Default)]
pub struct Retries {
    /// By metric and case: the attempts that the case must reach, fixed when the metric was first red.
    owed: HashMap<(String, usize), usize>,
}

impl Retries {
    /// `reds` are metrics with the cases behind them, and `attempts` tells how often a case has run.
    pub fn due(&mut self, reds: Vec<(String, usize)>, attempts: impl Fn(usize) -> usize) -> Vec<usize> {
        let mut due = BTreeSet::new();
        for (metric, case) in reds {
            let made = attempts(case);
            if made < *self.owed.entry((metric, case)).or_insert(made + RETRIES) && made < MOST_ATTEMPTS {
                due.insert(case);
            }
        }
        due.into_iter().collect()
    }
}
