//! A series' baseline and noise.

use crate::results::stats;

pub const DEFAULT_K: f64 = 3.0;
pub const DEFAULT_FLOOR_PCT: f64 = 3.0;
/// How many nightlies a verdict looks back on.
pub const WINDOW: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub baseline: f64,
    /// A fraction of the baseline.
    pub noise: f64,
}

/// `costs` has one point a nightly, oldest first, and lower is better.
pub fn estimate(costs: &[f64]) -> Option<Estimate> {
    let baseline = stats::median(&costs[costs.len().saturating_sub(10)..])?;
    let moves: Vec<f64> =
        costs.windows(2).map(|pair| (pair[1] / pair[0] - 1.0).abs()).filter(|size| size.is_finite()).collect();
    let noise = if costs.len() < 3 { 0.04 } else { stats::quantile(&stats::sorted(&moves), 0.75).unwrap_or(0.0) };
    Some(Estimate { baseline, noise })
}
