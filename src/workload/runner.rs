//! Runs what a case needs: its build, its setup, and any job in its environment.

use std::any::Any;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use tempfile::TempDir;

use super::builds::Builds;
use super::kernel::{Comparer, compile_only};
use super::{Tree, Unfinished};
use crate::input::text::DATA_LIMIT;
use crate::instrument::{Counter, Counting};
use crate::manifest::{Case, Invocation};
use crate::process::{Job, Launch, Launcher, Stdout, Tail};
use crate::results::Failure;
use crate::system::files;
use crate::system::interrupt::{self, Cleanup};

/// A case's `timeout` is sized for its command; a cold build may need far longer.
pub const BUILD_TIMEOUT: Duration = Duration::from_secs(2 * 3600);

const PRINTED: &str = "printed";

/// Is told that a build starts. What it returns is dropped when the build ends.
pub type OnBuild = Box<dyn Fn(&Case, &Tree) -> Box<dyn Any>>;

pub struct Runner {
    pub launcher: Launcher,
    pub on_build: Option<OnBuild>,
    pub(super) compiled: compile_only::Known,
    pub(super) kernels: Comparer,
    builds: Builds,
    counter: Option<Result<Counter, Failure>>,
    scratch: TempDir,
    _on_signal: Cleanup,
}

impl Runner {
    pub fn new() -> Result<Self> {
        // What is in it is named in LD_PRELOAD and other lists, which split at spaces and colons.
        let usual = std::env::temp_dir();
        let splits = usual.to_string_lossy().contains(|letter: char| letter.is_whitespace() || ":;,".contains(letter));
        let plain = splits.then(|| files::temporary_folder("/tmp".as_ref()).ok()).flatten();
        let scratch = plain.map_or_else(|| files::temporary_folder(&usual), Ok)?;
        let folder = scratch.path().to_owned();
        let on_signal = interrupt::on_signal(move || drop(std::fs::remove_dir_all(folder)))?;
        Ok(Self {
            launcher: Launcher::default(),
            on_build: None,
            compiled: HashMap::new(),
            kernels: Comparer::default(),
            builds: Builds::default(),
            counter: None,
            scratch,
            _on_signal: on_signal,
        })
    }

    /// Does nothing when the same build has run in this tree and no other has overwritten its product.
    pub fn build(&mut self, case: &Case, tree: &Tree) -> Result<(), Failure> {
        let Some(build) = &case.build else { return Ok(()) };
        if let Some(outcome) = self.builds.outcome(case, tree) {
            return outcome.map(drop);
        }
        let began = Instant::now();
        let outcome = self.build_with(case, tree, tree.job(case, build));
        self.builds.remember(case, tree, outcome.clone().map(|()| began.elapsed()));
        outcome
    }

    /// Whether or not it has been built.
    pub fn build_with(&mut self, case: &Case, tree: &Tree, job: Job) -> Result<(), Failure> {
        let job = Job { timeout: case.timeout.max(BUILD_TIMEOUT), ..job };
        self.building(case, tree, |runner| runner.step("the build", job))
    }

    pub fn build_time(&self, case: &Case, tree: &Tree) -> Option<Duration> {
        self.builds.outcome(case, tree)?.ok()
    }

    /// Does `work`, which is the case's `build` or its harness's own.
    pub fn building<T>(
        &mut self,
        case: &Case,
        tree: &Tree,
        work: impl FnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let _shown = self.on_build.as_ref().map(|show| show(case, tree));
        Unfinished::during(case, tree, || work(self))
    }

    pub fn has_built(&self, case: &Case, tree: &Tree) -> bool {
        self.build_time(case, tree).is_some()
    }

    /// For a checkout that now holds another commit.
    pub fn forget_builds_in(&mut self, root: &Path) {
        self.builds.forget(root);
        self.kernels.forget();
        self.compiled.retain(|(compiled_in, _), _| compiled_in != root);
    }

    pub fn setup(&mut self, case: &Case, tree: &Tree) -> Result<(), Failure> {
        case.setup.as_ref().map_or(Ok(()), |setup| self.step("the setup", tree.job(case, setup)))
    }

    /// One execution of a case's command.
    pub fn job(&self, case: &Case, command: &Invocation, tree: &Tree) -> Job {
        let mut job = tree.job(case, command);
        job.env.push(("BENCH_GATE_METRICS".into(), self.metrics_file().into()));
        job
    }

    pub fn counting(&mut self) -> Result<Counting, Failure> {
        let counter = self.counter.get_or_insert_with(|| Counter::find(&mut self.launcher, self.scratch.path()));
        Counting::new(counter.clone()?, self.scratch.path())
    }

    /// A folder that the case's user may write to, and that goes when the run ends.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn metrics_file(&self) -> PathBuf {
        self.scratch.path().join("metrics")
    }

    /// Runs a step of a build, and returns what it printed. `subject` starts the reason for a failure.
    pub fn ask(&mut self, subject: &str, job: Job) -> Result<String, Failure> {
        let stdout = Stdout::Save { path: self.scratch().join(PRINTED).into(), limit: DATA_LIMIT };
        files::remove_if_present(&self.scratch().join(PRINTED))?;
        let outcome = self.launcher.run(&Launch::once(Job { stdout, timeout: job.timeout.max(BUILD_TIMEOUT), ..job }));
        outcome.map(|_| self.printed()).map_err(|failure| {
            // Ninja says on stdout what went wrong.
            let stderr = if failure.stderr.trim().is_empty() { Tail::of(&self.printed()) } else { failure.stderr };
            Failure { reason: format!("{subject} {}", failure.reason), stderr, ..failure }
        })
    }

    /// By the latest call of `ask`, however it ended.
    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.scratch().join(PRINTED)).unwrap_or_default()).into_owned()
    }

    fn step(&mut self, subject: &str, job: Job) -> Result<(), Failure> {
        self.kernels.forget();
        match self.launcher.run(&Launch::once(Job { stdout: Stdout::WithStderr, ..job })) {
            Ok(_) => Ok(()),
            Err(failure) => Err(Failure { reason: format!("{subject} {}", failure.reason), ..failure }),
        }
    }
}
