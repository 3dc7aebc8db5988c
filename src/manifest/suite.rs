//! A case that is a project's own benchmark suite.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::case::{Case, Invocation, Workload};
use crate::input::glob::Glob;
use crate::results::Shard;

/// The harnesses that bench-gate can run benchmark by benchmark. Each is named as its format is, if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Harness {
    /// Whichever of the next three each of a command's targets has.
    Cargo,
    Criterion,
    Divan,
    Libtest,
    Go,
    Gbench,
    /// With pytest-benchmark or pytest-codspeed.
    #[serde(alias = "pytest", alias = "pytest-codspeed")]
    PytestBenchmark,
    Asv,
    Vitest,
}

impl Harness {
    pub fn is_python(self) -> bool {
        matches!(self, Self::PytestBenchmark | Self::Asv)
    }
}

#[derive(Clone, Debug)]
pub struct SuiteCase {
    pub harness: Harness,
    /// What would run the whole suite. Never a shell's.
    pub command: Invocation,
    /// Globs over `CASE/BENCHMARK`. With none, every benchmark is wanted.
    pub filter: Vec<Glob>,
    /// Where the shards divide its benchmarks.
    pub shard: Option<Shard>,
    /// Benchmarks that have been paired already, with other files in the base.
    pub settled: HashSet<String>,
    /// The bench targets that the manifest's other cases name to Cargo.
    pub other_cases_targets: Vec<Glob>,
    /// Another case has its harness and its folder, and so may run what it does not.
    pub has_sibling: bool,
}

/// A time's own name counts too, since that is what a report shows.
pub fn matches_benchmark(glob: &Glob, full_name: &str) -> bool {
    [full_name, without_mark(full_name)].iter().any(|name| glob.matches(name) || glob.matches(&format!("{name}/time")))
}

/// A benchmark's name without the ` [#2]` that tells it from another of that name.
pub fn without_mark(name: &str) -> &str {
    let is_number = |rest: &str| rest.strip_suffix(']').is_some_and(|number| number.parse::<u32>().is_ok());
    name.rsplit_once(" [#").filter(|(_, rest)| is_number(rest)).map_or(name, |(name, _)| name)
}

impl SuiteCase {
    pub fn admits(&self, case: &str, benchmark: &str) -> bool {
        let name = format!("{case}/{benchmark}");
        (self.filter.is_empty() || self.filter.iter().any(|glob| matches_benchmark(glob, &name)))
            && self.shard.is_none_or(|shard| shard.takes_name(&name))
            && !self.settled.contains(benchmark)
    }
}

impl Case {
    /// The values of `--bench` in its command.
    pub(super) fn bench_targets(&self) -> Vec<Glob> {
        let words = self.command().map(Invocation::words).unwrap_or_default();
        let after = words.windows(2).filter(|pair| pair[0] == "--bench").map(|pair| &*pair[1]);
        after.chain(words.iter().filter_map(|word| word.strip_prefix("--bench="))).map(Glob::new).collect()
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
