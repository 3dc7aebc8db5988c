//! A Python worker that reads its requests from a file, and so runs as one plain job.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Purpose, Repeater};
use crate::process::{Job, Launch, Stdout};
use crate::results::Failure;
use crate::system::files;
use crate::workload::Runner;
use crate::workload::worker::reported_failure;

/// Enough for CPython to specialise what it calls.
const WARM_UP_CALLS: u64 = 20;

/// The requests that enter a benchmark of this name.
type Opening = Box<dyn Fn(&str) -> Vec<Value>>;

pub struct Script {
    job: Job,
    opening: Opening,
    has_benchmarks: bool,
    folder: TempDir,
}

impl Script {
    pub fn new(
        mut job: Job,
        mut settings: Value,
        scratch: &Path,
        has_benchmarks: bool,
        opening: Opening,
    ) -> Result<Self, Failure> {
        let folder = tempfile::tempdir_in(scratch).context("cannot create a temporary folder; check TMPDIR")?;
        files::hand_back(folder.path());
        settings["pipes"] = folder.path().to_string_lossy().into();
        job.env.push(("BENCH_GATE_WORKER".into(), settings.to_string().into()));
        Ok(Self { job: Job { stdout: Stdout::WithStderr, ..job }, opening, has_benchmarks, folder })
    }

    fn asking(&self, requests: &[Value]) -> Result<Job, Failure> {
        let lines: String = requests.iter().map(|request| format!("{request}\n")).collect();
        fs::write(self.folder.path().join("requests"), lines).context("cannot write its requests; check TMPDIR")?;
        Ok(self.job.clone())
    }

    /// That part of the latest job's answers.
    fn answered(&self, key: &str) -> Result<Value, Failure> {
        let text = fs::read_to_string(self.folder.path().join("replies")).unwrap_or_default();
        let answers: Vec<Value> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        if let Some((reason, details)) =
            answers.iter().find_map(|it| Some((it["failure"].as_str()?, it["details"].as_str())))
        {
            return Err(reported_failure(reason, details.unwrap_or_default()));
        }
        Ok(answers.iter().find_map(|answer| answer.get(key)).cloned().unwrap_or_default())
    }
}

impl Repeater for Script {
    fn benchmarks(&mut self, runner: &mut Runner) -> Result<Vec<String>, Failure> {
        if !self.has_benchmarks {
            return Ok(vec![String::new()]);
        }
        runner.launcher.run(&Launch::once(self.asking(&[json!({"ask": "list"})])?))?;
        let listed = self.answered("benchmarks")?;
        Ok(listed.as_array().into_iter().flatten().filter_map(|it| Some(it["name"].as_str()?.into())).collect())
    }

    /// None, for a benchmark that skips itself.
    fn iterations_in(&mut self, runner: &mut Runner, benchmark: &str, time: Duration) -> Result<Option<u64>, Failure> {
        runner.launcher.run(&Launch::once(self.repeating(benchmark, 3, Purpose::Counting)?))?;
        let seconds = self.answered("seconds")?.as_f64();
        Ok(Some(seconds.map_or(0, |seconds| (time.as_secs_f64() / seconds.max(1e-8)).ceil() as u64)))
    }

    fn repeating(&self, benchmark: &str, iterations: u64, _: Purpose) -> Result<Job, Failure> {
        let warm_up = if iterations > WARM_UP_CALLS { WARM_UP_CALLS } else { 0 };
        let time = json!({"ask": "time", "warm_up": warm_up, "calls": iterations});
        self.asking(&[(self.opening)(benchmark), vec![time, json!({"ask": "leave"})]].concat())
    }

    fn iterations_made(&self, _: &str, asked: u64) -> Result<f64, Failure> {
        self.answered("seconds").map(|_| (asked + if asked > WARM_UP_CALLS { WARM_UP_CALLS } else { 0 }) as f64)
    }

    fn timed_seconds(&self) -> Option<f64> {
        self.answered("seconds").ok()?.as_f64()
    }
}
