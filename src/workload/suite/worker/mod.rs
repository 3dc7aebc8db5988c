//! Benchmarks in an interpreter, whose start-up is too dear to pay for each slice.
//!
//! A helper that ships in this binary keeps the process up for a round, and answers these requests:
//!
//! | `ask` | The helper | Its answer |
//! |---|---|---|
//! | `list` | finds the benchmarks | `benchmarks` |
//! | `enter` | sets one up, and calls it once and `warm_up` times more | `pid`, `is_repeatable`; or `is_skipped` |
//! | `time` | calls it `warm_up` times, then times `calls` more | the `seconds` of a call, and whether it `slept` |
//! | `leave` | runs whatever follows the benchmark, and tears it down | nothing |
//! | `quit` | cleans up and ends | |
//!
//! Any answer may instead be a `failure` with `details`, which leaves the benchmark.

mod core;
mod process;
mod session;
mod side;
mod turns;

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;

use crate::process::Job;
use crate::system::files;
use crate::workload::Runner;
pub use session::Workers;

/// What any Python helper needs, as names and texts.
pub const PYTHON_MODULES: [(&str, &str); 2] = [
    ("bench_gate_worker.py", include_str!("bench_gate_worker.py")),
    ("bench_gate_imports.py", include_str!("bench_gate_imports.py")),
];

/// How one side's harness is started.
pub trait Helper {
    /// The job, and the settings for its helper. Both sides of a round get one `seed`.
    fn job(&self, seed: u32) -> (Job, Value);

    /// Shown the answer to `list`.
    fn learn(&mut self, _answer: &Value) {}

    /// Whether it makes a new process for each round by itself.
    fn renews_itself(&self) -> bool;

    /// How long a new process must call a benchmark before it is as fast as it gets.
    fn warm_up(&self) -> Duration;
}

/// A new folder in the runner's own, with these files in it.
pub fn unpack<'a>(runner: &Runner, sources: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<TempDir> {
    // A module's real path is what a loader knows it by.
    let scratch = runner.scratch().canonicalize().context("cannot find the temporary folder; check TMPDIR")?;
    let folder = tempfile::tempdir_in(scratch).context("cannot create a temporary folder; check TMPDIR")?;
    files::hand_back(folder.path());
    for (name, text) in sources {
        let file = folder.path().join(name);
        fs::write(&file, text).with_context(|| format!("cannot write {}", file.display()))?;
        files::hand_back(&file);
    }
    Ok(folder)
}

/// The last part of a word that may be a path.
pub fn program_name(word: &str) -> &str {
    Path::new(word).file_name().and_then(|name| name.to_str()).unwrap_or(word)
}
