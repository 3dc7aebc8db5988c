//! Small measures of a series of costs.

use crate::results::stats;

pub fn newest(costs: &[f64], points: usize) -> &[f64] {
    &costs[costs.len().saturating_sub(points)..]
}

/// The difference as a share of the two sizes' mean. It is close to the logarithm of their ratio,
/// but exists for zeros and negative values too, and stays within ±2.
pub fn rise(from: f64, to: f64) -> f64 {
    let (from, to) = (from / 2.0, to / 2.0);
    let size = from.abs() + to.abs();
    if size == 0.0 { 0.0 } else { (to - from) / size * 2.0 }
}

/// The median of a point and two neighbours on each side. The newest points take fewer of the older
/// ones, so that a fresh step is its own level.
pub fn local_level(costs: &[f64], at: usize) -> f64 {
    let middle = |a: f64, b: f64, c: f64| a.min(b).max(a.max(b).min(c));
    let reach = (costs.len() - 1 - at).min(2);
    match costs[at.saturating_sub(reach)..=at + reach] {
        // A backtest asks this tens of millions of times, so it does without sorting.
        [a, b, c, d, e] => middle(c, a.min(b).max(d.min(e)), a.max(b).min(d.max(e))),
        [a, b, c] => middle(a, b, c),
        ref others => stats::median(others).unwrap_or(costs[at]),
    }
}
