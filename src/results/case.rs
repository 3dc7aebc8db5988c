//! What became of a case.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::gpu::ChangedKernel;
use super::{Broken, Failure, Metric};

/// The key of a case's details under which its format says how it read the output.
pub const NOTES_DETAIL: &str = "notes";
/// The key under which a paired run says how the base's manifest defines the case otherwise.
pub const REDEFINED_DETAIL: &str = "redefined";
/// The key under which a paired run says why it measured all of a case.
pub const TOUCHED_DETAIL: &str = "touched";
/// The key under which a case that is not for this device says which it is for.
pub const DEVICES_DETAIL: &str = "devices";

/// What a service's own metrics are named under, beside its client's.
pub const SERVER: &str = "server";
/// The most that one call of an op allocates.
pub const PEAK_MEMORY: &str = "peak_memory";

/// One side's go at a benchmark.
pub type Measurement = Result<Measured, Failure>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measured {
    /// Named within the case: `wall_time`, not `sort/wall_time`.
    pub metrics: Vec<Metric>,
    /// Benchmarks of a harness that failed while its others ran, also named within the case.
    pub broken: Vec<Broken>,
    /// Provenance of this case alone, such as a cubin's hash.
    pub details: BTreeMap<String, String>,
    /// Why it had nothing to measure, where there is more to say than that it skips itself.
    pub why_none: Option<String>,
    pub changed_kernels: Vec<ChangedKernel>,
}

impl Measured {
    pub fn of(metrics: Vec<Metric>) -> Self {
        Self { metrics, ..Self::default() }
    }

    pub fn add_note(&mut self, note: String) {
        self.details.entry(NOTES_DETAIL.into()).and_modify(|others| *others += &format!("; {note}")).or_insert(note);
    }

    /// With every name under `part`, unless that is empty.
    pub fn under(self, part: &str) -> Self {
        if part.is_empty() {
            return self;
        }
        Self {
            metrics: self.metrics.into_iter().map(|metric| metric.in_case(part)).collect(),
            broken: self.broken.into_iter().map(|it| Broken { case: format!("{part}/{}", it.case), ..it }).collect(),
            details: self.details.into_iter().map(|(key, value)| (format!("{part}/{key}"), value)).collect(),
            ..self
        }
    }
}

/// A results file lists every case of its manifest, so that a reader can tell a case that was left
/// out from one that was removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CaseRecord {
    pub name: String,
    #[serde(flatten)]
    pub state: CaseState,
    /// A digest of what the manifest says about it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub definition: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub details: BTreeMap<String, String>,
    #[serde(default, rename = "suite", skip_serializing_if = "super::is_default")]
    pub is_suite: bool,
    /// Its failure blocks nothing.
    #[serde(default, rename = "optional", skip_serializing_if = "super::is_default")]
    pub is_optional: bool,
    /// Its kernels were compiled, and not timed.
    #[serde(default, rename = "compile_only", skip_serializing_if = "super::is_default")]
    pub is_only_compiled: bool,
    /// Any allocations of it are bench-gate's count, which only some runs ask for, and not the program's own.
    #[serde(default, rename = "countable", skip_serializing_if = "super::is_default")]
    pub can_be_counted: bool,
}

/// A case, or a benchmark of a suite, that the change is proved to leave alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Untouched {
    pub case: String,
    pub reason: String,
    /// Its time in the nightlies, where that completes the total of a step that the change does touch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nightly: Option<Metric>,
}

impl CaseRecord {
    /// For what no `[[case]]` defines, such as a step.
    pub fn new(name: String, state: CaseState) -> Self {
        let (definition, details, is_suite, is_optional, is_only_compiled, can_be_counted) = Default::default();
        Self { name, state, definition, details, is_suite, is_optional, is_only_compiled, can_be_counted }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum CaseState {
    /// Selected, and not reached yet.
    Pending,
    Measured,
    Broken,
    /// Left out by a filter, a shard or its `devices`.
    Omitted,
    Untouched,
    /// Selected, but it cannot run here, as when it would not fit in memory.
    Skipped {
        reason: String,
    },
}

/// For a metric that is known only by its name: the longest `/`-separated start of its name that `is_case`.
pub fn owning_case(metric: &str, is_case: impl Fn(&str) -> bool) -> Option<&str> {
    metric.rmatch_indices('/').map(|(at, _)| &metric[..at]).find(|start| is_case(start))
}

/// What all `names` start with, up to and including a `/`.
pub fn common_prefix<'a>(mut names: impl Iterator<Item = &'a str>) -> &'a str {
    let up_to_a_slash = |text: &'a str| &text[..text.rfind('/').map_or(0, |at| at + 1)];
    let mut prefix = up_to_a_slash(names.next().unwrap_or_default());
    for name in names {
        while !name.starts_with(prefix) {
            prefix = up_to_a_slash(&prefix[..prefix.len() - 1]);
        }
    }
    prefix
}
