//! What measuring a metric beside the base commit's build decided.

use serde::{Deserialize, Serialize};

use super::Better;

/// What the thresholds say of one paired metric.
#[derive(Clone, Debug)]
pub struct Bar {
    pub gated: bool,
    pub better: Better,
    pub floor_pct: f64,
    /// In the metric's unit.
    pub min_change: f64,
    /// What the base commit may call it.
    pub former_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Paired {
    /// The base side's value, in the metric's unit.
    pub base: f64,
    /// Positive when worse. `None` where no ratio exists, as against a zero.
    pub change_pct: Option<f64>,
    /// The confidence interval of `change_pct`. `None` with too few pairs for one.
    pub interval_pct: Option<(f64, f64)>,
    pub floor_pct: f64,
    pub pairs: usize,
    pub method: PairedMethod,
    pub verdict: PairedVerdict,
    /// Why this method was used, or why there is no verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PairedMethod {
    /// One side after the other, in balanced random order.
    Solo,
    /// Both sides at once on one core, compared by CPU time.
    Duet,
    /// Kernel launches taking turns in one process.
    Interleaved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PairedVerdict {
    Unchanged,
    Improved,
    Regressed,
    Inconclusive,
}

impl Paired {
    /// Decides again if it was decided by a laxer bar. `value` is the newer side's.
    pub fn hold_to(&mut self, bar: &Bar, value: f64) {
        let Some((recorded, change)) = self.change_pct.zip(bar.better.change_pct(self.base, value)) else { return };
        let floor_pct = bar.floor_pct.max(100.0 * bar.min_change / self.base.abs());
        if recorded * change < 0.0 {
            let inverse = |pct: f64| -100.0 * pct / (100.0 + pct);
            self.change_pct = Some(inverse(recorded));
            self.interval_pct = self.interval_pct.map(|(lower, upper)| (inverse(upper), inverse(lower)));
        } else if self.floor_pct <= floor_pct {
            return;
        }
        self.floor_pct = self.floor_pct.min(floor_pct);
        let decide = |(change, interval)| PairedVerdict::of(change, interval, self.floor_pct);
        self.verdict = self.change_pct.zip(self.interval_pct).map_or(PairedVerdict::Inconclusive, decide);
    }
}

impl PairedVerdict {
    /// All three are on one scale, such as percent, on which positive is worse.
    pub fn of(change: f64, (lower, upper): (f64, f64), floor: f64) -> Self {
        if lower > 0.0 && change >= floor {
            Self::Regressed
        } else if upper < 0.0 && change <= -floor {
            Self::Improved
        } else if upper < floor || upper <= 0.0 {
            Self::Unchanged
        } else {
            Self::Inconclusive
        }
    }
}
