//! What profiling both sides found behind a red.

use serde::{Deserialize, Serialize};

use super::{digest, is_default};

pub const INSTRUCTIONS: &str = "instructions";
pub const ALLOCATIONS: &str = "allocations";
pub const ALLOCATED_BYTES: &str = "allocated_bytes";
pub const PEAK_HEAP: &str = "peak_heap";
/// The key of a case's details that says what counted its instructions.
pub const COUNTED_BY_DETAIL: &str = "counted_by";
/// Beside the results file, and within a dashboard.
pub const FLAME_GRAPH_FOLDER: &str = "flame-graphs";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cause {
    pub metric: String,
    #[serde(flatten)]
    pub finding: Finding,
    /// How many more the head executes, where they were counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions_pct: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stacks: Vec<Stack>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "finding", rename_all = "lowercase")]
pub enum Finding {
    Function(Culprit),
    /// The head was seen to wait longer than the base.
    Waiting,
    /// No function's difference is both large and beyond sampling error.
    Unclear,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Culprit {
    pub function: String,
    /// `FILE:LINE` of its definition, or of the call whose allocations grew.
    pub place: Option<String>,
    /// Of the slowdown, with what it calls.
    pub share_pct: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_edited: bool,
    /// What it calls, where most of that share is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mostly_in: Option<String>,
}

/// What each side spent in one call stack, for equal work. All of the base's add up to one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stack {
    /// The outermost first.
    pub functions: Vec<String>,
    pub base: f64,
    pub head: f64,
}

impl Cause {
    /// The path of its flame graph, if it has one.
    pub fn flame_graph(&self, device: &str) -> Option<String> {
        let name = digest(format!("{device}\n{}", self.metric));
        (!self.stacks.is_empty()).then(|| format!("{FLAME_GRAPH_FOLDER}/{name}.svg"))
    }
}
