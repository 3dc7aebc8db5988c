//! One side's worker in an interpreter, whose start-up is too slow to pay for each sample. It serves a round, and
//! is started again for the next, and after a crash. Ops, pytest and vitest each ship one in this binary.

mod process;
pub mod protocol;
mod script;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::gpu_trace::Trace;
use super::{LeftOut, Listing, Runner, python};
use crate::manifest::TraceCase;
use crate::process::{Job, Watch};
use crate::results::Failure;
use crate::sample::Both;
use crate::system::files;
use process::{Process, Quitting};
use protocol::{Answer, Contents, Done, Entered, Request, Restart, Timed};
pub use script::warm_up;

/// On top of the case's `timeout`, which is sized for a benchmark and not for importing PyTorch.
const IMPORT_TIME: Duration = Duration::from_secs(30);

pub struct Worker {
    job: Job,
    /// The process finds them in BENCH_GATE_WORKER.
    settings: Value,
    /// With its sources.
    folder: Rc<TempDir>,
    scratch: PathBuf,
    process: Option<Process>,
    /// By benchmark.
    pub addresses: HashMap<String, Value>,
    entered: HashSet<String>,
    /// Names the round, and seeds Python's hashes. Both sides get the same, and so share their luck.
    seed: u32,
    pub trace_as: Option<TraceCase>,
    /// Of each process since the last were taken.
    pub traces: Vec<Trace>,
    /// One like it that runs under an instrument, with that instrument's folder.
    twin: Option<(PathBuf, Box<Worker>)>,
}

impl Worker {
    pub fn new(runner: &Runner, folder: TempDir, job: Job, settings: Value) -> Self {
        Self {
            job,
            settings,
            folder: folder.into(),
            scratch: runner.scratch().into(),
            process: None,
            addresses: HashMap::new(),
            entered: HashSet::new(),
            seed: fastrand::u32(1..),
            trace_as: None,
            traces: Vec::new(),
            twin: None,
        }
    }

    /// As it is started, with one more setting.
    pub fn job_with(&self, key: &str, value: Value) -> Job {
        let (mut job, mut settings) = (python::seeded(&self.job, self.seed), self.settings.clone());
        (settings["seed"], settings[key]) = (self.seed.into(), value);
        job.env.push(("BENCH_GATE_WORKER".into(), settings.to_string().into()));
        job
    }

    /// From its next start on, it notes which functions run, and what else becomes of these files.
    pub fn watch(&mut self, files: Option<&BTreeSet<PathBuf>>) {
        drop(self.quit());
        self.settings["watched"] =
            json!(files.map(|files| Vec::from_iter(files.iter().map(|it| it.to_string_lossy()))));
    }

    /// Tells a trace of its files that it has found its benchmarks.
    pub fn end_search(&self) {
        Watch::named_by(&self.job).inspect(|watch| watch.end_search(!self.is_running()));
    }

    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// If need be. It does not wait, so that the two sides can start at once.
    fn start(&mut self) -> Result<(), Failure> {
        if !self.is_running() {
            let pipes = files::temporary_folder(&self.scratch)?;
            let mut job = self.job_with("pipes", json!(pipes.path().to_string_lossy()));
            self.traces.extend(self.trace_as.as_ref().map(|it| Trace::of(&mut job, &self.scratch, it)).transpose()?);
            self.process = Some(Process::start(job, pipes)?);
        }
        Ok(())
    }

    pub fn send(&mut self, request: &Request) -> Result<(), Failure> {
        self.start()?;
        let extra = if matches!(request, Request::List) { IMPORT_TIME } else { Duration::ZERO };
        self.process.iter_mut().for_each(|process| process.send(request, self.job.timeout.saturating_add(extra)));
        Ok(())
    }

    /// `None` if the benchmark skips itself.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Failure> {
        let process = self.process.as_mut().ok_or_else(|| Failure::new("has not been started"))?;
        let answer: Answer<T> = process.receive().inspect_err(|_| {
            self.process = None;
            // It was cut off, and with it the benchmarks that it had served.
            self.traces.pop();
        })?;
        if matches!(answer, Answer::Failed { must_restart: true, .. }) {
            drop(self.quit());
        }
        answer.into_result()
    }

    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<Option<T>, Failure> {
        self.send(request)?;
        self.receive()
    }

    /// Namesakes are numbered, as `import` numbers them.
    pub fn list(&mut self) -> Result<Listing, Failure> {
        let listing = self.ask::<Contents>(&Request::List).inspect_err(|_| drop(self.quit()))?.unwrap_or_default();
        listing.restart.into_iter().for_each(|restart| self.learn(restart));
        let ranks = super::suite::ranks(listing.benchmarks.iter().map(|found| &*found.name));
        let mut names = Vec::new();
        for (found, (rank, namesakes)) in listing.benchmarks.into_iter().zip(ranks) {
            names.push(if namesakes > 1 { format!("{} [#{rank}]", found.name) } else { found.name });
            self.addresses.insert(names[names.len() - 1].clone(), found.address);
        }
        Ok(Listing { left_out: listing.left_out.into_iter().map(LeftOut::from).collect(), ..Listing::of(names) })
    }

    /// Lists twice, and names a pytest function's cases by their places where their ids are not the same both times.
    pub fn list_with_steady_ids(&mut self) -> Result<Listing, Failure> {
        let first = self.list()?;
        // This process has imported every test, and the next will not.
        drop(self.quit());
        self.end_search();
        if !first.names.iter().any(|name| name.contains("::") && name.contains('[')) {
            return Ok(first);
        }
        self.seed = fastrand::u32(1..);
        let second = self.list()?;
        let known: HashSet<&String> = first.names.iter().collect();
        let tests = second.names.iter().filter(|name| !known.contains(name)).filter_map(|name| name.split_once('['));
        let tests: Vec<&str> = tests.map(|(test, _)| test).collect();
        if tests.is_empty() {
            return Ok(second);
        }
        self.settings["numbered"] = json!(tests);
        drop(self.quit());
        self.list()
    }

    fn learn(&mut self, Restart { command, mut env, files }: Restart) {
        self.settings["files"] = json!(files);
        let command = command.as_deref().and_then(<[String]>::split_first);
        if let Some((python, args)) = command.filter(|_| python::only_finds_python(&self.job)) {
            env.remove("PYTHONHASHSEED");
            (self.job.program, self.job.args) = (python.into(), args.to_vec());
            self.job.env.extend(env.into_iter().map(|(name, value)| (name, value.into())));
        }
    }

    pub fn send_enter(&mut self, benchmark: &str, warm_up: u64) -> Result<(), Failure> {
        let (address, is_first) = (&self.address(benchmark), !self.entered.contains(benchmark));
        self.send(&Request::Enter { address, warm_up, round: self.seed, is_first })
    }

    pub fn receive_entered(&mut self, benchmark: &str) -> Result<Option<Entered>, Failure> {
        let Some(entered) = self.receive::<Entered>()? else { return Ok(None) };
        self.entered.insert(benchmark.into());
        let pid = entered.pid.filter(|&pid| self.process.as_ref().is_some_and(|process| process.owns(pid)));
        Ok(Some(Entered { pid, ..entered }))
    }

    /// One call of each. Returns those that gave nothing.
    pub fn try_each(&mut self, benchmarks: &[String]) -> Vec<LeftOut> {
        let mut try_once = |benchmark: &str| -> Result<bool, Failure> {
            let enter = Request::Enter { address: &self.address(benchmark), warm_up: 0, round: 0, is_first: false };
            let time = Request::Time { warm_up: 0, calls: 1 };
            let was_timed = self.ask::<Done>(&enter)?.is_some() && self.ask::<Timed>(&time)?.is_some();
            if was_timed {
                self.ask::<Done>(&Request::Leave)?;
            }
            Ok(was_timed)
        };
        let tried = benchmarks.iter().filter_map(|name| LeftOut::after(name, try_once(name))).collect();
        drop(self.quit());
        self.traces.clear();
        tried
    }

    fn address(&self, benchmark: &str) -> Value {
        self.addresses.get(benchmark).cloned().unwrap_or_default()
    }

    /// Does not wait until the result is dropped.
    pub fn quit(&mut self) -> Option<Quitting> {
        self.process.take().map(|process| process.quit(self.job.timeout))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        drop(self.quit());
    }
}

pub fn begin_round(workers: &mut Both<Option<Worker>>) {
    let seed = fastrand::u32(1..);
    workers.base.iter_mut().chain(&mut workers.head).for_each(|worker| worker.seed = seed);
}

/// Both end at once, and are gone before anything else is timed.
pub fn quit(workers: &mut Both<Option<Worker>>) {
    drop(Both::from_fn(|side| workers[side].as_mut().and_then(Worker::quit)));
}

/// A new folder in the runner's own, with these files in it.
pub fn unpack<'a>(runner: &Runner, sources: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<TempDir> {
    // A module's real path is what a loader knows it by.
    let scratch = runner.scratch().canonicalize().context("cannot find the temporary folder; check TMPDIR")?;
    let folder = files::temporary_folder(&scratch)?;
    for (name, text) in sources {
        let file = folder.path().join(name);
        file.parent().map_or(Ok(()), files::create_folder)?;
        fs::write(&file, text).with_context(|| format!("cannot write {}", file.display()))?;
        files::hand_back(&file);
    }
    Ok(folder)
}

/// The last part of a word that may be a path.
pub fn program_name(word: &str) -> &str {
    Path::new(word).file_name().and_then(|name| name.to_str()).unwrap_or(word)
}
