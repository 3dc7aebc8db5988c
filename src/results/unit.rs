//! The units that metrics are stored in, and their directions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unit {
    #[default]
    #[serde(rename = "s")]
    Seconds,
    #[serde(rename = "B")]
    Bytes,
    #[serde(rename = "1/s")]
    PerSecond,
    #[serde(rename = "B/s")]
    BytesPerSecond,
    #[serde(rename = "FLOP/s")]
    FlopsPerSecond,
    #[serde(rename = "ratio")]
    Ratio,
    #[serde(rename = "count")]
    Count,
}

/// Which way a metric moves when it improves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    #[default]
    Lower,
    Higher,
}

impl Unit {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Seconds => "s",
            Self::Bytes => "B",
            Self::PerSecond => "1/s",
            Self::BytesPerSecond => "B/s",
            Self::FlopsPerSecond => "FLOP/s",
            Self::Ratio => "ratio",
            Self::Count => "count",
        }
    }

    /// A time or a rate, which depends on the machine.
    pub fn is_speed(self) -> bool {
        matches!(self, Self::Seconds | Self::PerSecond | Self::BytesPerSecond | Self::FlopsPerSecond)
    }

    /// The direction of a metric that states none.
    pub fn better(self) -> Better {
        match self {
            Self::PerSecond | Self::BytesPerSecond | Self::FlopsPerSecond => Better::Higher,
            Self::Seconds | Self::Bytes | Self::Ratio | Self::Count => Better::Lower,
        }
    }
}

/// A change in percent as it reads when the other direction is the better one.
pub fn reversed_pct(pct: f64) -> f64 {
    (-100.0 * pct / (100.0 + pct)).clamp(f64::MIN, f64::MAX)
}

impl Better {
    pub fn reversed(self) -> Self {
        if self == Self::Lower { Self::Higher } else { Self::Lower }
    }

    /// How much worse `value` is than `baseline`, in percent, so that a time and its throughput
    /// agree. `None` where no ratio exists, as against a zero.
    pub fn change_pct(self, baseline: f64, value: f64) -> Option<f64> {
        if value == baseline {
            return Some(0.0);
        }
        let (worsening, reference) = match self {
            Self::Lower => (value - baseline, baseline),
            Self::Higher if baseline > 0.0 && value >= 0.0 => (baseline - value, value),
            Self::Higher => (baseline - value, baseline),
        };
        Some(100.0 * worsening / reference.abs()).filter(|pct| pct.is_finite())
    }

    /// A time as it is, and a rate's reciprocal, since only those add up. It is its own inverse.
    pub fn cost(self, value: f64) -> f64 {
        if self == Self::Lower { value } else { value.recip() }
    }

    /// The value whose cost is the mean of theirs.
    pub fn mean(self, values: impl Iterator<Item = f64>) -> Option<f64> {
        let costs: Vec<f64> = values.map(|value| self.cost(value)).collect();
        Some(self.cost(super::Stats::of(&costs)?.mean)).filter(|mean| mean.is_finite())
    }

    pub fn is_worse(self, value: f64, than: f64) -> bool {
        match self {
            Self::Lower => value > than,
            Self::Higher => value < than,
        }
    }
}
