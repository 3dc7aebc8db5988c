//! A metric measured beside the base commit's build: its pairs, and what the judge makes of them.

use serde::{Deserialize, Serialize};

use super::{Better, is_default};

/// Both sides' samples, with all that is needed to judge them again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pairs {
    pub method: PairedMethod,
    /// In the order taken. Entries at the same place make a pair.
    pub base: Vec<f64>,
    pub head: Vec<f64>,
    #[serde(default, rename = "duets", skip_serializing_if = "Option::is_none")]
    pub shared_core: Option<SharedCorePairs>,
    /// Each side's mean over all the calls of a stretch, which is about a second in one process.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub totals: Option<Totals>,
    /// Its share of the run's chance of a false red.
    pub risk: f64,
    /// What its whole case spent on pairs.
    #[serde(default)]
    pub seconds: f64,
    /// The sides disagree on whether higher or lower is better.
    #[serde(default, skip_serializing_if = "is_default")]
    pub directions_differ: bool,
    /// Its benchmark runs no code that the change edits.
    #[serde(default, rename = "not_reached", skip_serializing_if = "is_default")]
    pub is_not_reached: bool,
    /// For pairs of shuffled layouts: the red that the two builds gave as they were.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_built_pct: Option<f64>,
}

/// If these have not cleared a benchmark that is not reached, it is sampled and judged like any other.
pub const BRIEF_PAIRS: usize = 5;

impl Pairs {
    pub fn once(base: f64, head: f64) -> Self {
        Self { method: PairedMethod::Exact, base: vec![base], head: vec![head], ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub base: Vec<f64>,
    pub head: Vec<f64>,
}

/// Pairs in which both sides ran at once on one core. For wall time they hold CPU time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SharedCorePairs {
    pub base: Vec<f64>,
    pub head: Vec<f64>,
    #[serde(flatten)]
    pub fitness: SharedCoreFitness,
}

/// Whether shared-core pairs can stand for runs of one side at a time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SharedCoreFitness {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ruled_out: Option<String>,
    /// How much more of its time one side spends waiting, which a shared-core pair cannot see.
    pub waiting_gap_pct: f64,
}

/// The estimate and verdict. It is all that format 1 and a step's total have of their pairs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Paired {
    /// The median of the base's samples, or their mean for totals, in the metric's unit.
    pub base: f64,
    /// Positive when worse. `None` where no ratio exists, as against a zero.
    pub change_pct: Option<f64>,
    /// The confidence interval of `change_pct`. `None` with too few pairs for one.
    pub interval_pct: Option<(f64, f64)>,
    /// The direction by which those two were worked out. Format 1 does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub better: Option<Better>,
    pub floor_pct: f64,
    pub pairs: usize,
    pub method: PairedMethod,
    pub verdict: PairedVerdict,
    /// Why this method was used, or why there is no verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to_settle: Option<TimeToSettle>,
}

/// About how long an inconclusive metric's case would need for a verdict, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimeToSettle {
    pub more: f64,
    pub budget: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PairedMethod {
    /// One side after the other, in balanced random order.
    #[default]
    #[serde(rename = "solo")]
    Alternating,
    /// Both sides at once on one core, compared by CPU time.
    #[serde(rename = "duet")]
    SharedCoreCpuTime,
    /// Both sides of a suite's benchmark at once on one core, each timed without its waits for it.
    #[serde(rename = "shared-core")]
    SharedCore,
    /// Kernel launches taking turns in one process.
    Interleaved,
    /// Each pair is one start of each side's worker or server, and stands for all the turns that they took.
    Starts,
    /// Each pair is of both sides linked afresh, with their functions in a random order.
    Layouts,
    /// All calls count, however slow. As a way of sampling, each pair is a stretch of both sides.
    Totals,
    /// Counts of instructions or allocations, which mostly repeat themselves.
    Counts,
    /// One reading of each side, of what does not vary, such as a kernel's registers.
    Exact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PairedVerdict {
    Unchanged,
    Improved,
    Regressed,
    Inconclusive,
}
