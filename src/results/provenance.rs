//! The machine and the sources that a run was made with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What must be equal for two runs to be comparable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fingerprint {
    pub cpu: String,
    pub cores: usize,
    pub gpu: Option<String>,
    pub clocks: Clocks,
}

/// What was really pinned. `None` is unpinned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Clocks {
    pub gpu_mhz: Option<u32>,
    pub gpu_memory_mhz: Option<u32>,
    /// Such as `performance, boost off`.
    pub cpu: Option<String>,
}

/// Software that may change without ending comparability: `os`, `driver` and `nvrtc`.
pub type Environment = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub tool_version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest_hash: Option<String>,
    /// Tracked files differed from the commit.
    pub dirty: bool,
    /// Made for a pull request or a merge queue, not for the main line.
    #[serde(skip_serializing_if = "super::is_default")]
    pub proposed: bool,
    /// The pull request's own tip, where the tested commit is a merge made for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_commit: Option<String>,
    #[serde(skip_serializing_if = "super::is_default")]
    pub fork: bool,
    /// The workflow run, which ties shards and reruns to one nightly across midnight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ci_run: Option<String>,
}

impl Fingerprint {
    /// The first field that differs from `earlier`'s, in words.
    pub fn difference(&self, earlier: &Self) -> Option<String> {
        let mut fields = self.fields().into_iter().zip(earlier.fields());
        let ((field, now), (_, then)) = fields.find(|(now, then)| now != then)?;
        Some(format!("the {field} was {then} and is now {now}"))
    }

    fn fields(&self) -> [(&'static str, String); 6] {
        let rate = |mhz: Option<u32>| mhz.map_or("unpinned".into(), |mhz| format!("{mhz} MHz"));
        [
            ("CPU model", self.cpu.clone()),
            ("core count", self.cores.to_string()),
            ("GPU model", self.gpu.clone().unwrap_or("none".into())),
            ("GPU clock", rate(self.clocks.gpu_mhz)),
            ("GPU memory clock", rate(self.clocks.gpu_memory_mhz)),
            ("CPU clock", self.clocks.cpu.clone().unwrap_or("unpinned".into())),
        ]
    }
}
