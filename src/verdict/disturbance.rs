//! Runs whose speeds scatter both ways, far beyond their history. The judge and the backtest both ask here.

use super::baseline::rise;
use super::limit::{self, Policy};

/// So many speeds, and this share of all, must be past their thresholds each way.
const FEWEST_EACH_WAY: usize = 3;
const SHARE_EACH_WAY: f64 = 0.05;
/// A red stands if it is this many times as large as anything that went the other way.
const CLEAR: f64 = 2.0;

/// Of one run.
#[derive(Clone, Copy, Default)]
pub struct Scatter {
    speeds: usize,
    worse: usize,
    better: usize,
    largest_gain: f64,
}

impl Scatter {
    /// Counts and sizes are left out, since no neighbour moves them.
    pub fn add(&mut self, policy: Policy, baseline: f64, threshold_pct: f64, value: f64) {
        if policy.unit.is_speed() {
            let is_gain = limit::is_gain(policy, baseline, value, threshold_pct);
            self.speeds += 1;
            self.worse += usize::from(limit::is_gain(policy, value, baseline, threshold_pct));
            self.better += usize::from(is_gain);
            self.largest_gain = self.largest_gain.max(if is_gain { rise(baseline, value).abs() } else { 0.0 });
        }
    }

    /// Retries narrow the scatter without ending the disturbance, so the `first` attempts may say that there is one.
    /// How far it reaches is still what the retries left.
    pub fn after(self, first: Self) -> Self {
        if first.is_disturbed() { Self { largest_gain: self.largest_gain, ..first } } else { self }
    }

    pub fn is_disturbed(&self) -> bool {
        let each_way = self.worse.min(self.better);
        each_way >= FEWEST_EACH_WAY && each_way as f64 >= SHARE_EACH_WAY * self.speeds as f64
    }

    /// Whether the disturbance alone could have taken a metric this far.
    pub fn explains(&self, policy: Policy, baseline: f64, value: f64) -> bool {
        self.is_disturbed() && policy.unit.is_speed() && rise(baseline, value).abs() <= CLEAR * self.largest_gain
    }
}
