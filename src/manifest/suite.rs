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
    /// In full, the metrics for whose sake it runs again. With none, all.
    pub concerning: Vec<String>,
}

/// A time's own name counts too, since that is what a report shows.
pub fn matches_benchmark(glob: &Glob, full_name: &str) -> bool {
    glob.matches(full_name) || glob.matches(&format!("{full_name}/time"))
}

/// `metric` is named within its case.
pub fn is_under(metric: &str, benchmark: &str) -> bool {
    metric.strip_prefix(benchmark).is_some_and(|rest| rest.starts_with('/'))
}

impl Case {
    /// The same case, of whose benchmarks only those behind `metrics` are wanted.
    pub fn concerning(&self, metrics: &[String]) -> Self {
        let mut case = self.clone();
        if let Workload::Suite(suite) = &mut case.workload {
            suite.concerning = metrics.to_vec();
        }
        case
    }

    /// The places in `names` of the benchmarks that `--filter` admits and that a rerun concerns.
    pub fn wanted_benchmarks(&self, names: &[String]) -> Vec<usize> {
        let Workload::Suite(SuiteCase { filter, concerning, .. }) = &self.workload else {
            return (0..names.len()).collect();
        };
        let is_admitted =
            |name: &str| filter.iter().any(|glob| matches_benchmark(glob, &format!("{}/{name}", self.name)));
        let admitted = (0..names.len()).filter(|&at| filter.is_empty() || is_admitted(&names[at]));
        let owner = |metric: &String| {
            let metric = metric.strip_prefix(&self.name)?.strip_prefix('/')?;
            admitted.clone().filter(|&at| is_under(metric, &names[at])).max_by_key(|&at| names[at].len())
        };
        // A metric that no benchmark owns, such as a step's total, concerns them all.
        let owners = concerning.iter().map(owner).collect::<Option<Vec<_>>>().filter(|owners| !owners.is_empty());
        admitted.filter(|at| owners.as_ref().is_none_or(|owners| owners.contains(at))).collect()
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
