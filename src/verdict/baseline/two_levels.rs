//! Series that keep flipping between two levels, as with an unlucky alignment or one of two runners.

use super::series::{newest, rise};
use crate::results::stats;

/// How many of the newest points are searched.
const SEARCHED: usize = 30;
/// A worse level that none of this many points has been at is gone: that was an improvement.
const GONE_AFTER: usize = 10;
/// The gap between the levels, in interquartile ranges of the wider one.
const APART: f64 = 3.0;

/// Costs, in ascending order.
#[derive(Clone, Copy, Debug)]
pub struct TwoLevels {
    pub lowest: f64,
    pub between: f64,
    pub highest: f64,
}

impl TwoLevels {
    pub fn of(costs: &[f64]) -> Option<Self> {
        let recent = newest(costs, SEARCHED);
        let sorted = stats::sorted(recent);
        // A level with fewer points is a few spikes.
        let fewest = (recent.len() / 6).max(3);
        let gaps = (fewest..=sorted.len().checked_sub(fewest)?).map(|at| (at, rise(sorted[at - 1], sorted[at])));
        let (split, gap) = gaps.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let (better, worse) = sorted.split_at(split);
        let spread = |level: &[f64]| rise(level[level.len() / 4], level[level.len() * 3 / 4]);
        let between = sorted[split - 1].midpoint(sorted[split]);
        let returns = recent.windows(2).filter(|pair| pair[0] <= between && pair[1] > between).count();
        let flips = gap > APART * spread(better).max(spread(worse))
            && returns >= 2
            && newest(costs, GONE_AFTER).iter().any(|&cost| cost > between);
        flips.then_some(Self { lowest: sorted[0], between, highest: sorted[sorted.len() - 1] })
    }
}
