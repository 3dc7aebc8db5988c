//! A command whose GPU work is what is measured.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::forms::OrList;
use super::variables::Variables;

/// Which launches count. By default, all.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TraceSpec {
    /// Kernels by their names in the source; `*` matches anything.
    #[serde(default)]
    kernels: OrList<String>,
    /// Only what is launched within NVTX ranges of this name.
    range: Option<String>,
    /// How many first launches of each kernel are warm-up.
    #[serde(default)]
    skip: u32,
}

#[derive(Clone, Debug, Serialize)]
pub struct TraceCase {
    pub kernels: Vec<String>,
    pub range: Option<String>,
    pub skip: u32,
}

impl TraceSpec {
    pub fn resolve(&self, variables: &Variables) -> Result<TraceCase> {
        Ok(TraceCase {
            kernels: self.kernels.items().iter().map(|name| variables.fill(name)).collect::<Result<_>>()?,
            range: self.range.as_ref().map(|name| variables.fill(name)).transpose()?,
            skip: self.skip,
        })
    }
}

impl TraceCase {
    pub fn is_selective(&self) -> bool {
        !self.kernels.is_empty() || self.range.is_some() || self.skip > 0
    }
}
