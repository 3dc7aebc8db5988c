//! Which cases must run again before a red can be believed.

use std::collections::{BTreeMap, HashMap};

use super::Task;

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
    /// `reds` are metrics with the cases behind them, and `attempts` tells how often each has been measured.
    pub fn due(
        &mut self,
        mut reds: Vec<(String, usize)>,
        attempts: impl Fn(&str, usize) -> Option<usize>,
    ) -> Vec<Task> {
        reds.retain(|red| {
            let made = attempts(&red.0, red.1).unwrap_or(MOST_ATTEMPTS);
            made < *self.owed.entry(red.clone()).or_insert(made + RETRIES) && made < MOST_ATTEMPTS
        });
        by_case(reds)
    }
}

/// Metrics with the cases behind them, as one task a case.
pub fn by_case(metrics: Vec<(String, usize)>) -> Vec<Task> {
    let mut cases: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    metrics.into_iter().for_each(|(metric, case)| cases.entry(case).or_default().push(metric));
    cases.into_iter().map(|(case, concerning)| Task { case, concerning }).collect()
}
