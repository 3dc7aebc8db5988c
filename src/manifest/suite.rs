//! A case that is a project's own benchmark suite.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::case::{Case, Invocation, Workload};
use crate::input::glob::Glob;

/// The harnesses that bench-gate can run benchmark by benchmark. Each is named as its format is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Harness {
    Criterion,
    Divan,
    Libtest,
    Go,
    Gbench,
    PytestBenchmark,
    Vitest,
}

#[derive(Clone, Debug)]
pub struct SuiteCase {
    pub harness: Harness,
    /// What would run the whole suite. Never a shell's.
    pub command: Invocation,
    /// Globs over `CASE/BENCHMARK`. With none, every benchmark is wanted.
    pub filter: Vec<Glob>,
}

/// A time's own name counts too, since that is what a report shows.
pub fn matches_benchmark(glob: &Glob, full_name: &str) -> bool {
    glob.matches(full_name) || glob.matches(&format!("{full_name}/time"))
}

impl Case {
    pub fn admits_benchmark(&self, benchmark: &str) -> bool {
        let Workload::Suite(SuiteCase { filter, .. }) = &self.workload else { return true };
        filter.is_empty() || filter.iter().any(|glob| matches_benchmark(glob, &format!("{}/{benchmark}", self.name)))
    }

    /// For a command whose harness could be run as a suite.
    pub fn faster_way(&self) -> Option<String> {
        let Workload::Command(command) = &self.workload else { return None };
        let format = command.format?.to_string();
        serde_json::from_value::<Harness>(format.as_str().into()).ok()?;
        Some(format!(
            "each pair of `{}` runs its whole suite twice. With `suite = \"{format}\"` in place of `format`, it is \
             paired benchmark by benchmark, many times faster",
            self.name
        ))
    }
}
