//! One named number.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::{Deserialize, Serialize};

use super::gpu::{COUNTERS, GPU_TIME};
use super::{
    ALLOCATED_BYTES, ALLOCATIONS, Anchored, BenchmarkId, Better, INSTRUCTIONS, PEAK_HEAP, Paired, Pairs, SERVER, Stats,
    StepCause, Unit, is_default, is_true, yes,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub name: String,
    /// Imported metrics have none. Until a run's record takes it in, it has no case.
    #[serde(default, skip_serializing_if = "is_default")]
    pub owner: BenchmarkId,
    /// Always finite.
    pub value: f64,
    pub unit: Unit,
    pub better: Better,
    /// Nothing said which way is better, so what looks like a gain may be a loss.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_direction_assumed: bool,
    /// False for what is tracked only, so that one slowdown is one red. A rule can override it.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub gated: bool,
    /// The smallest difference, in the metric's unit, that its measurement can resolve.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resolution: f64,
    /// The metric that this one is a part of, and can help to explain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Of an op's part of a step: the metrics that it sums, and how often each.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub terms: BTreeMap<String, u64>,
    /// The value that each attempt gave; `value` is their median. Empty for imported results.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pairs: Option<Pairs>,
    /// What `run` made of the pairs. The judge goes by it only where they are absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paired: Option<Paired>,
    /// Of an anchored nightly. The last is the anchor for the night after.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub anchors: Vec<Anchored>,
    /// Of a nightly in which it moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<StepCause>,
    /// Why the value cannot be trusted, such as a throttled GPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inconclusive: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stats: Option<Stats>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<f64>,
}

/// What a measure is, where that decides how it is treated. History has only names, so it follows from the name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Counted in place of a time.
    Instructions,
    /// Counted beside a time, in the runs that ask for it.
    Heap,
    GpuTime,
    /// Nsight Compute's, which only some runs have.
    GpuCounter,
    /// A service's own, beside its client's.
    Server,
    Other,
}

impl Role {
    pub fn of(metric: &str) -> Self {
        let (start, measure) = metric.rsplit_once('/').unwrap_or(("", metric));
        match measure {
            INSTRUCTIONS => Self::Instructions,
            ALLOCATIONS | ALLOCATED_BYTES | PEAK_HEAP => Self::Heap,
            GPU_TIME => Self::GpuTime,
            "time_to_ready" | "peak_rss" | "gpu_memory" if start.rsplit('/').next() == Some(SERVER) => Self::Server,
            _ if COUNTERS.contains(&measure) => Self::GpuCounter,
            _ => Self::Other,
        }
    }
}

/// The label whose value must be equal for two points to be comparable: which calls a total holds.
pub const COVERAGE_LABEL: &str = "coverage";

/// That of a value which is a mean over all calls, since the median would hide that some are much slower.
pub const ALL_CALLS: &str = "all calls";

/// A [`COVERAGE_LABEL`], small enough to keep beside every point of history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage(u32);

impl Coverage {
    pub fn of(labels: &BTreeMap<String, String>) -> Self {
        let hash = |label| BuildHasherDefault::<DefaultHasher>::new().hash_one(label) as u32;
        Self(labels.get(COVERAGE_LABEL).map_or(0, hash))
    }

    /// Ratios compare neither with plain values, nor with those of another chain of anchors.
    pub fn in_chain(self, chain: u32) -> Self {
        Self(self.0 ^ !chain)
    }
}

impl Metric {
    /// A gated metric whose direction follows from its unit.
    pub fn new(name: impl Into<String>, value: f64, unit: Unit) -> Self {
        Self { name: name.into(), value, unit, better: unit.better(), gated: true, ..Self::default() }
    }

    /// The median of `samples`, or `None` without any.
    pub fn from_samples(name: impl Into<String>, samples: Vec<f64>, unit: Unit) -> Option<Self> {
        let stats = Stats::of(&samples)?;
        Some(Self { stats: Some(stats), samples, ..Self::new(name, stats.p50, unit) })
    }

    pub fn tracked_only(self) -> Self {
        Self { gated: false, ..self }
    }

    /// Turns a name within a case into the full `CASE/METRIC`.
    pub fn in_case(self, case: &str) -> Self {
        Self {
            name: format!("{case}/{}", self.name),
            parent: self.parent.map(|parent| format!("{case}/{parent}")),
            ..self
        }
    }
}
