//! Where each harness's benchmarks are kept, and how they look.

use std::path::Path;

use super::is_projects;
use crate::input::pattern;
use crate::manifest::{Case, Harness};
use crate::sample::Both;

const BENCHMARK_FOLDERS: [&str; 5] = ["bench", "benches", "benchmark", "benchmarks", "perf"];
const TEST_FOLDERS: [&str; 5] = ["test", "tests", "__tests__", "testdata", "examples"];
/// Of files that say how the code under test is built.
const SETTINGS: &str = r"(\.(toml|lock|cmake|mod|sum)|CMakeLists\.txt|Makefile|package\.json)$";

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    Go,
    Cpp,
    Python,
    /// Python too.
    Op,
    JavaScript,
}

impl Language {
    /// `None` for a case whose sides keep their own files.
    pub fn of(Both { base, head }: Both<&Case>) -> Option<Self> {
        // By the base's manifest, so that a change cannot exempt itself.
        if !base.same_benchmarks {
            return None;
        }
        if let Some((theirs, ours)) = base.op().zip(head.op()) {
            return (theirs.call.file == ours.call.file).then_some(Self::Op);
        }
        Some(match head.suite()?.harness {
            Harness::Cargo | Harness::Criterion | Harness::Divan | Harness::Libtest => Self::Rust,
            Harness::Go => Self::Go,
            Harness::Gbench => Self::Cpp,
            Harness::PytestBenchmark | Harness::Asv => Self::Python,
            Harness::Vitest => Self::JavaScript,
        })
    }

    pub fn is_source(self, path: &Path) -> bool {
        let extensions = match self {
            Self::Rust => "rs",
            Self::Go => "go",
            Self::Cpp => "c cc cpp cxx cu cuh h hh hpp hxx",
            Self::Python | Self::Op => "py pyi pyx",
            Self::JavaScript => "js jsx mjs cjs ts tsx mts cts",
        };
        path.extension().is_some_and(|found| extensions.split(' ').any(|it| found == it))
    }

    /// Whether a changed file is worth reading.
    pub fn may_concern(self, path: &Path, case: &Case) -> bool {
        if let Some(op) = case.op() {
            return within(&case.cwd.join(&op.call.file), case) == within(path, case);
        }
        // A C++ program's folder is often that of its data, and not of its sources.
        let is_inside = self == Self::Cpp || within(path, case).is_some();
        is_inside && is_projects(path) && (self.is_source(path) || self.may_support(path, case))
    }

    /// Whether it lies where the helpers and inputs of benchmarks do.
    pub fn may_support(self, path: &Path, case: &Case) -> bool {
        let is_beside = |path: &Path| is_under(path, &BENCHMARK_FOLDERS) || is_under(path, &["testdata"]);
        within(path, case).is_some_and(is_beside) && !pattern(SETTINGS).is_match(&path.to_string_lossy())
    }

    /// Whether its place or its name says that the project's own code is not in it.
    pub fn is_apart(self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_among_benchmarks = is_under(path, &BENCHMARK_FOLDERS);
        match self {
            Self::Rust => is_among_benchmarks && !is_under(path, &["src"]),
            Self::Go => name.ends_with("_test.go"),
            Self::Cpp => is_among_benchmarks || name.contains("bench"),
            Self::Python => {
                let is_named = name.starts_with("test_") || name.starts_with("bench") || name.ends_with("_test.py");
                (is_named || is_among_benchmarks) && name != "conftest.py"
            }
            Self::Op => true,
            Self::JavaScript => is_among_benchmarks || name.contains(".bench"),
        }
    }

    /// Whether it may be some of the code under test.
    pub fn is_library(self, path: &Path) -> bool {
        let is_test = is_under(path, &TEST_FOLDERS) || path.ends_with("conftest.py");
        let is_benchmark = is_under(path, &BENCHMARK_FOLDERS) || (self != Self::Op && self.is_apart(path));
        self.is_source(path) && is_projects(path) && !is_test && !is_benchmark
    }

    pub fn has_benchmarks(self, text: &str) -> bool {
        pattern(self.benchmark()).is_match(text)
    }

    /// What a benchmark, or the code that registers one, has in it.
    pub fn benchmark(self) -> &'static str {
        match self {
            Self::Rust => {
                r"\b(Bencher|Criterion|BenchmarkGroup)\b|#\[(\w+::)?bench|criterion_(group|main)!|divan::main"
            }
            Self::Go => r"\*testing\.B\b",
            Self::Cpp => r"benchmark::(State|Register|Initialize)|\bBENCHMARK\w*\(",
            Self::Python => r"def \w+\([^)]*\bbenchmark\b|mark\.benchmark|def (time|timeraw|mem|peakmem|track)_",
            Self::Op => r"\bdef ",
            Self::JavaScript => r"\bbench(\.\w+)*\(",
        }
    }
}

fn is_under(path: &Path, folders: &[&str]) -> bool {
    path.parent().into_iter().flatten().any(|name| folders.iter().any(|folder| name == *folder))
}

/// From the case's folder.
fn within<'p>(path: &'p Path, case: &Case) -> Option<&'p Path> {
    let plain = |path: &'p Path| path.strip_prefix(".").unwrap_or(path);
    plain(path).strip_prefix(case.cwd.strip_prefix(".").unwrap_or(&case.cwd)).ok()
}
