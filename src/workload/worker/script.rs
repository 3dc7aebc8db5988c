//! A worker under an instrument. It reads its requests from a file, and so runs as one plain job; or it stays up,
//! where the instrument can be told which calls to count and its start is too slow to pay for twice.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::Context;
use serde_json::json;

use super::Worker;
use super::protocol::{Answer, Done, Request, Timed};
use crate::instrument::{Scope, Tool};
use crate::process::{Job, Stdout};
use crate::results::Failure;
use crate::system::files;
use crate::workload::Runner;
use crate::workload::repeat::{Purpose, Repeater};

/// Enough for CPython to specialise what it calls.
const WARM_UP_CALLS: u64 = 20;
/// And for V8 to compile it.
const WARM_UP: Duration = Duration::from_millis(60);
/// On top of the case's `timeout`, for a start under Valgrind.
const SLOW_START: Duration = Duration::from_secs(300);

impl Worker {
    /// That of the latest job. `None` if the benchmark skipped itself.
    pub fn scripted_turn(&self) -> Result<Option<Timed>, Failure> {
        let replies = fs::read_to_string(self.folder.path().join("replies")).unwrap_or_default();
        let answers = replies.lines().filter_map(|line| serde_json::from_str::<Answer<Timed>>(line).ok());
        let times: Vec<Option<Timed>> = answers.map(Answer::into_result).collect::<Result<_, _>>()?;
        Ok(times.into_iter().flatten().next())
    }

    /// Its twin, which has been started.
    pub fn under(&mut self, tool: &dyn Tool) -> Result<&mut Self, Failure> {
        self.twin.take_if(|(folder, _)| folder != tool.folder());
        if self.twin.is_none() {
            let job = Job { timeout: self.job.timeout.saturating_add(SLOW_START), ..self.job.clone() };
            let twin = Self {
                job: tool.attach(&job, Scope::TimedCalls),
                settings: self.settings.clone(),
                folder: self.folder.clone(),
                scratch: self.scratch.clone(),
                process: None,
                addresses: self.addresses.clone(),
                entered: Default::default(),
                seed: 1,
                trace_as: None,
                traces: Vec::new(),
                twin: None,
            };
            self.twin = Some((tool.folder().into(), Box::new(twin)));
        }
        let (_, twin) = self.twin.as_mut().context("has no worker")?;
        twin.start()?;
        Ok(twin)
    }

    /// Does `work` between entering the benchmark and leaving it. `None` if it skips itself.
    pub fn visit<T>(
        &mut self,
        benchmark: &str,
        warm_up: u64,
        work: impl FnOnce(&mut dyn FnMut(u64) -> Result<Timed, Failure>) -> Result<T, Failure>,
    ) -> Result<Option<T>, Failure> {
        self.send_enter(benchmark, warm_up)?;
        if self.receive_entered(benchmark)?.is_none() {
            return Ok(None);
        }
        let mut has_left = false;
        let done = work(&mut |calls| {
            let timed = self.ask(&Request::Time { warm_up: 0, calls });
            has_left = !matches!(timed, Ok(Some(_)));
            timed?.ok_or_else(|| Failure::new("skips itself after some calls"))
        });
        if !has_left {
            self.ask::<Done>(&Request::Leave)?;
        }
        done.map(Some)
    }
}

pub fn warm_up(iterations: u64) -> u64 {
    if iterations > WARM_UP_CALLS { WARM_UP_CALLS } else { 0 }
}

impl Repeater for Worker {
    /// None, for a benchmark that skips itself.
    fn iterations_in(&mut self, _: &mut Runner, benchmark: &str, time: Duration) -> Result<Option<u64>, Failure> {
        let best = self.visit(benchmark, 0, |timed| {
            let (began, mut calls, mut best) = (Instant::now(), 1, f64::INFINITY);
            while began.elapsed() < WARM_UP {
                best = best.min(timed(calls)?.call_seconds().max(1e-8));
                calls = ((WARM_UP.as_secs_f64() / 8.0 / best) as u64).clamp(1, 8 * calls);
            }
            Ok(best)
        })?;
        Ok(Some(best.map_or(0, |seconds| (time.as_secs_f64() / seconds).ceil() as u64)))
    }

    fn repeating(&self, benchmark: &str, calls: u64, _: Purpose) -> Result<Job, Failure> {
        let enter = Request::Enter { address: &self.address(benchmark), warm_up: 0, round: 0, is_first: true };
        let lines = [enter, Request::Time { warm_up: warm_up(calls), calls }, Request::Leave].map(|it| it.line());
        let folder = self.folder.path();
        files::remove_if_present(&folder.join("replies"))?;
        fs::write(folder.join("requests"), lines.concat()).context("cannot write its requests; check TMPDIR")?;
        Ok(Job { stdout: Stdout::WithStderr, ..self.job_with("pipes", json!(folder.to_string_lossy())) })
    }

    fn iterations_made(&self, _: &str, asked: u64) -> Result<f64, Failure> {
        self.scripted_turn().map(|_| (asked + warm_up(asked)) as f64)
    }

    fn worker(&mut self) -> Option<&mut Worker> {
        Some(self)
    }

    fn rest(&mut self) {
        drop(self.quit());
        // A count repeats itself only with the same hashes.
        (self.twin, self.seed) = (None, 1);
    }
}
