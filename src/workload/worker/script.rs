//! A Python worker that reads its requests from a file, and so runs as one plain job under an instrument.

use std::fs;
use std::time::Duration;

use anyhow::Context;
use serde_json::json;

use super::Worker;
use super::protocol::{Answer, Request, Timed};
use crate::process::{Job, Launch, Stdout};
use crate::results::Failure;
use crate::workload::Runner;
use crate::workload::repeat::{Purpose, Repeater};

/// Enough for CPython to specialise what it calls.
const WARM_UP_CALLS: u64 = 20;

impl Worker {
    /// Of a call in the latest job. `None` if the benchmark skipped itself.
    fn scripted_seconds(&self) -> Result<Option<f64>, Failure> {
        let replies = fs::read_to_string(self.folder.path().join("replies")).unwrap_or_default();
        let answers = replies.lines().filter_map(|line| serde_json::from_str::<Answer<Timed>>(line).ok());
        let times: Vec<Option<Timed>> = answers.map(Answer::into_result).collect::<Result<_, _>>()?;
        Ok(times.into_iter().flatten().next().map(|timed| timed.seconds))
    }
}

fn warm_up(iterations: u64) -> u64 {
    if iterations > WARM_UP_CALLS { WARM_UP_CALLS } else { 0 }
}

impl Repeater for Worker {
    /// None, for a benchmark that skips itself.
    fn iterations_in(&mut self, runner: &mut Runner, benchmark: &str, time: Duration) -> Result<Option<u64>, Failure> {
        // The process that listed is done. And a count repeats itself only with the same hashes.
        drop(self.quit());
        self.seed = 1;
        runner.launcher.run(&Launch::once(self.repeating(benchmark, 3, Purpose::Counting)?))?;
        Ok(Some(self.scripted_seconds()?.map_or(0, |seconds| (time.as_secs_f64() / seconds.max(1e-8)).ceil() as u64)))
    }

    fn repeating(&self, benchmark: &str, calls: u64, _: Purpose) -> Result<Job, Failure> {
        let enter = Request::Enter { address: &self.address(benchmark), warm_up: 0, round: 0, is_first: true };
        let lines = [enter, Request::Time { warm_up: warm_up(calls), calls }, Request::Leave].map(|it| it.line());
        let folder = self.folder.path();
        fs::write(folder.join("requests"), lines.concat()).context("cannot write its requests; check TMPDIR")?;
        Ok(Job { stdout: Stdout::WithStderr, ..self.job_with("pipes", json!(folder.to_string_lossy())) })
    }

    fn iterations_made(&self, _: &str, asked: u64) -> Result<f64, Failure> {
        self.scripted_seconds().map(|_| (asked + warm_up(asked)) as f64)
    }

    fn timed_seconds(&self) -> Option<f64> {
        self.scripted_seconds().ok()?
    }
}
