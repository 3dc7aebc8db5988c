//! One executable of a suite, and the processes that are started from it.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

use super::Driver;
use super::relink::Recipe;
use super::stopwatch::{Mode, Report};
use crate::process::{Job, Launch, Stdout, Tail};
use crate::results::Failure;
use crate::system::files;
use crate::workload::Runner;

/// What is kept of the output of a process that measures, besides its end.
const RESULTS_LIMIT: u64 = 2 << 20;
/// 100,000 benchmarks, at over 200 bytes each.
const LISTING_LIMIT: u64 = 24 << 20;
const STDOUT: &str = "stdout";

pub struct Program {
    /// With the arguments that every call starts with.
    pub job: Job,
    /// Cargo's name for its target, or Go's for its package.
    pub name: String,
    /// What the case's command gives the harness.
    pub arguments: Vec<String>,
    /// For what a process writes. It is emptied before each.
    pub folder: PathBuf,
    /// How to make it again, where that is known.
    pub recipe: Option<Recipe>,
    pub driver: &'static Driver,
}

/// What a harness is told for one process.
#[derive(Clone, Default)]
pub struct Call {
    pub args: Vec<String>,
    pub env: Vec<(String, OsString)>,
}

pub struct Output {
    pub stdout: String,
    /// Only its end.
    pub stderr: String,
    pub report: Option<Report>,
}

/// A program, and the means to run it.
pub struct Caller<'a> {
    pub runner: &'a mut Runner,
    pub program: &'a Program,
    /// After which a process is taken to hang, if that is sooner than the case's timeout.
    pub limit: Duration,
}

impl Call {
    pub fn of(args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::default().and(args)
    }

    pub fn and(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn with(mut self, (name, value): (impl Into<String>, impl Into<OsString>)) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }
}

impl Program {
    pub fn file(&self) -> PathBuf {
        PathBuf::from(&self.job.cwd).join(&self.job.program)
    }

    pub fn prepare(&self, call: Call, mode: Mode, limit: Duration) -> Result<Job, Failure> {
        let _ = fs::remove_dir_all(&self.folder);
        fs::create_dir(&self.folder).with_context(|| format!("cannot create {}", self.folder.display()))?;
        files::hand_back(&self.folder);
        let mut job = self.job.clone();
        job.args.extend(call.args);
        job.env.extend(call.env.into_iter().chain(mode.environment(&self.folder.join("report"))));
        job.timeout = job.timeout.min(limit);
        job.stdout = self.excerpt(RESULTS_LIMIT);
        Ok(job)
    }

    /// A benchmark's own output, of any length, may come before its name, before its figures and after them.
    fn excerpt(&self, limit: u64) -> Stdout {
        let marks: &[&str] = match self.driver.name {
            "go" => &["pkg: ", "Benchmark", " ns/op"],
            "criterion" => &["time:   [", "thrpt:  ["],
            "libtest" => &["bench:"],
            "divan" => &["├─ ", "╰─ ", " │ "],
            _ => &[],
        };
        let marks = marks.iter().map(|&mark| mark.into()).collect();
        Stdout::Excerpt { path: self.folder.join(STDOUT).into(), marks, limit }
    }

    /// Of the latest process, however it ended.
    pub fn output(&self, stderr: String) -> Output {
        Output { stdout: read(&self.folder.join(STDOUT)), stderr, report: Report::read(&self.folder.join("report")) }
    }
}

impl Caller<'_> {
    pub fn run(&mut self, call: Call, mode: Mode) -> Result<Output, Failure> {
        self.launch(self.program.prepare(call, mode, self.limit)?)
    }

    /// For a call that prints names, none of which may be lost.
    pub fn list(&mut self, call: Call) -> Result<Output, Failure> {
        let stdout = Stdout::Save { path: self.program.folder.join(STDOUT).into(), limit: LISTING_LIMIT };
        self.listing(call, stdout)?
    }

    /// Likewise where it runs the benchmarks too. Within is how the process ended.
    pub fn list_by_running(&mut self, call: Call) -> Result<Result<Output, Failure>, Failure> {
        self.listing(call, self.program.excerpt(LISTING_LIMIT))
    }

    fn listing(&mut self, call: Call, stdout: Stdout) -> Result<Result<Output, Failure>, Failure> {
        let outcome = self.launch(Job { stdout, ..self.program.prepare(call, Mode::Wall, self.limit)? });
        if fs::metadata(self.program.folder.join(STDOUT)).is_ok_and(|file| file.len() >= LISTING_LIMIT) {
            let limit = LISTING_LIMIT >> 20;
            return Err(Failure::new(format!(
                "printed over {limit} MiB of what may be names; have it log to stderr, or select fewer benchmarks"
            )));
        }
        Ok(outcome)
    }

    fn launch(&mut self, job: Job) -> Result<Output, Failure> {
        match self.runner.launcher.run(&Launch::once(job)) {
            Ok(reply) => Ok(self.program.output(reply.stderr)),
            Err(failure) => Err(Failure { stderr: self.program.output(failure.stderr).ending(), ..failure }),
        }
    }
}

impl Output {
    /// Go and libtest say on stdout what went wrong.
    pub fn ending(&self) -> String {
        let mut tail = Tail::default();
        let _ = write!(tail, "{}\n{}", self.stdout.trim_end(), self.stderr);
        tail.text().trim_start().to_owned()
    }
}

/// Nothing, if there is no such file.
pub fn read(file: &Path) -> String {
    let bytes = fs::read(file).unwrap_or_default();
    String::from_utf8(bytes).unwrap_or_else(|error| {
        // A run of stray bytes gets one replacement, which takes three bytes itself.
        let mut text = String::new();
        for chunk in error.as_bytes().utf8_chunks() {
            text += chunk.valid();
            if !chunk.invalid().is_empty() && !text.ends_with(char::REPLACEMENT_CHARACTER) {
                text.push(char::REPLACEMENT_CHARACTER);
            }
        }
        text
    })
}

pub fn holds(bytes: &[u8], text: &str) -> bool {
    regex::bytes::Regex::new(&regex::escape(text)).is_ok_and(|pattern| pattern.is_match(bytes))
}

/// `text` as a pattern that POSIX, Go and Rust all take literally.
pub fn literal(text: &str) -> String {
    let escaped = |letter| r".[\()*+?{|^$".contains(letter).then_some('\\').into_iter().chain([letter]);
    text.chars().flat_map(escaped).collect()
}
