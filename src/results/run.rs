//! A results file: one run on one device.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::gpu::ChangedKernel;
use super::{
    Acceptance, Benchmark, Bisected, Broken, CaseRecord, Cause, Environment, Expectations, Fingerprint, Metric,
    Provenance, Sweeps, Untouched, is_default, is_true, yes,
};

/// The format version of results, history and JSON output.
pub const SCHEMA: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Results {
    pub schema: u32,
    pub device: String,
    #[serde(default)]
    pub commit: Option<String>,
    pub time: Timestamp,
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub finished: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: Mode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub provenance: Provenance,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub environment: Environment,
    /// Why clocks that should have been pinned were not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unpinned: Vec<String>,
    /// The commit that paired metrics were measured beside.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_commit: Option<String>,
    /// The first failure in the base, and the benchmarks that had one. Like `broken`, they follow from `benchmarks`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_failure: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unpaired: Vec<String>,
    /// The cases of the base's manifest that this one lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    /// What `--floor` set, so that `report` reaches the same verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paired_floor_pct: Option<f64>,
    /// The text of the thresholds before a change that edits them. Looser ones apply once they are merged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_thresholds: Option<String>,
    /// The newest commit of the main line that `commit` holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub main_commit: Option<String>,
    /// Why finding no history of this device is a mistake, and not a first run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history_problem: Option<String>,
    /// The ids of the history runs that set the limits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub judged_against: Vec<String>,
    /// The limits themselves, when they came from `--expectations`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expectations: Option<Expectations>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acceptances: Vec<Acceptance>,
    /// What a reader of the report should know about this run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<CaseRecord>,
    /// Read it through [`super::BenchmarkList`], which also serves results that have none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub benchmarks: Vec<Benchmark>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub broken: Vec<Broken>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untouched: Vec<Untouched>,
    /// Each with whether a benchmark may run it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub edited_functions: BTreeMap<String, bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sweeps: Sweeps,
    /// What the base commit reports and the working tree does not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub base_only: Vec<Metric>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_kernels: Vec<ChangedKernel>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bisected: Vec<Bisected>,
    pub metrics: Vec<Metric>,
}

/// How the results were made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// By `import` or a script.
    #[default]
    Imported,
    /// By `run`, with retries against history.
    Gate,
    Reference,
    Against,
    Confirm,
}

impl Results {
    /// Whether the other shards have all of its suites' benchmarks that could be measured.
    pub fn is_idle_shard(&self) -> bool {
        let is_elsewhere = |it: &Benchmark| it.head == super::State::Omitted && !it.id.benchmark.is_empty();
        let is_empty = self.finished && self.metrics.is_empty() && self.broken.is_empty();
        self.shard.is_some_and(|shard| shard.count > 1) && is_empty && self.benchmarks.iter().any(is_elsewhere)
    }

    /// The path of the diff of its changed kernels from its own folder, if there is one.
    pub fn machine_code_diff(&self) -> Option<String> {
        let name = super::digest(format!("{}\n{:?}", self.device, self.shard));
        self.changed_kernels
            .iter()
            .any(|it| it.instructions.is_some())
            .then(|| format!("machine-code-{}.diff", &name[..8]))
    }

    pub fn new(device: String, commit: Option<String>, time: Timestamp) -> Self {
        Self { schema: SCHEMA, device, commit, time, finished: true, ..Self::default() }
    }
}

/// Short enough to be a folder's name on any file system, even when every byte needs escaping.
pub fn check_device(name: &str) -> Result<String, String> {
    match name.len() {
        1..=80 => Ok(name.to_owned()),
        length => Err(format!("a device's name takes 1 to 80 bytes, and this has {length}")),
    }
}

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub index: u16,
    pub count: u16,
}

impl Shard {
    /// Deals cases out in turn by their place in the manifest, which every machine agrees on.
    pub fn takes(self, position: usize) -> bool {
        position % usize::from(self.count) + 1 == usize::from(self.index)
    }

    /// By the name alone, so that shards agree even where they list different benchmarks.
    pub fn takes_name(self, name: &str) -> bool {
        usize::from_str_radix(&super::digest(name)[..7], 16).is_ok_and(|number| self.takes(number))
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }))
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or_else(|| "a shard is I/N with I from 1 to N, as in 1/4".into())
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
