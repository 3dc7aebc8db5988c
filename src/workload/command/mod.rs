//! Command cases: built, set up, and then timed from outside or asked for their own metrics.

mod builds;
mod reported;
pub mod timed;
mod tree;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::manifest::{Case, CommandCase, Invocation};
use crate::process::{Job, Launch, Launcher, Stdout};
use crate::results::{Failure, Outcome};
use crate::system::files;
use crate::system::interrupt::{self, Cleanup};
use builds::Builds;
pub use tree::{Tree, named_files};

/// A case's `timeout` is sized for its command; a cold build may need far longer.
const BUILD_TIMEOUT: Duration = Duration::from_secs(2 * 3600);

pub struct Runner {
    pub launcher: Launcher,
    builds: Builds,
    scratch: TempDir,
    _on_signal: Cleanup,
}

impl Runner {
    pub fn new() -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("bench-gate-").tempdir();
        let scratch = scratch.context("cannot create a temporary folder; check TMPDIR")?;
        files::hand_back(scratch.path());
        let folder = scratch.path().to_owned();
        let on_signal = interrupt::on_signal(move || drop(std::fs::remove_dir_all(folder)))?;
        Ok(Self { launcher: Launcher::default(), builds: Builds::default(), scratch, _on_signal: on_signal })
    }

    /// Does nothing when the same build has run in this tree and no other has overwritten its product.
    pub fn build(&mut self, case: &Case, tree: &Tree) -> Result<(), Failure> {
        let Some(build) = &case.build else { return Ok(()) };
        if let Some(outcome) = self.builds.outcome(case, tree) {
            return outcome;
        }
        let timeout = case.timeout.max(BUILD_TIMEOUT);
        let outcome = self.step("the build", Job { timeout, ..tree.job(case, build) });
        self.builds.remember(case, tree, outcome.clone());
        outcome
    }

    /// For a checkout that now holds another commit.
    pub fn forget_builds_in(&mut self, root: &Path) {
        self.builds.forget(root);
    }

    pub fn setup(&mut self, case: &Case, tree: &Tree) -> Result<(), Failure> {
        case.setup.as_ref().map_or(Ok(()), |setup| self.step("the setup", tree.job(case, setup)))
    }

    /// Builds if need be, sets up, and measures.
    pub fn attempt(&mut self, case: &Case, command: &CommandCase, tree: &Tree) -> Outcome {
        self.build(case, tree)?;
        self.setup(case, tree)?;
        let Some(format) = command.format else {
            let job = self.job(case, &command.command, tree);
            return timed::attempt(&mut self.launcher, case, &job);
        };
        for _ in 0..case.warmup.unwrap_or(0) {
            self.report(case, command, format, tree)?;
        }
        self.report(case, command, format, tree)
    }

    /// One execution of a case's command.
    pub fn job(&self, case: &Case, command: &Invocation, tree: &Tree) -> Job {
        let mut job = tree.job(case, command);
        job.env.push(("BENCH_GATE_METRICS".into(), self.metrics_file().into()));
        job
    }

    fn metrics_file(&self) -> PathBuf {
        self.scratch.path().join("metrics")
    }

    fn step(&mut self, subject: &str, job: Job) -> Result<(), Failure> {
        match self.launcher.run(&Launch::once(Job { stdout: Stdout::WithStderr, ..job })) {
            Ok(_) => Ok(()),
            Err(failure) => Err(Failure { reason: format!("{subject} {}", failure.reason), ..failure }),
        }
    }
}
