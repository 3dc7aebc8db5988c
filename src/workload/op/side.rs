//! One side's worker, started again for each round and after each crash.

use std::collections::HashSet;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::OpProgram;
use crate::manifest::Case;
use crate::results::Failure;
use crate::workload::gpu_trace::Trace;
use crate::workload::worker::{Quitting, Worker, reported_failure};

/// On top of the case's `timeout`, which is sized for its op and not for importing PyTorch.
const IMPORT_TIME: Duration = Duration::from_secs(30);

pub struct OpWorker<'a> {
    program: OpProgram,
    pub group: &'a Case,
    worker: Option<Worker>,
    is_loading: bool,
    /// Where it is ours to pause and to pin.
    pub pid: Option<i32>,
    /// The points whose results an earlier worker has checked.
    checked: HashSet<usize>,
    /// Of each worker that has been started since the last were taken.
    pub traces: Vec<Trace>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Entered {
    /// Its UUID, for an op that runs on one.
    pub gpu: Option<String>,
    /// What its time is called: `gpu_time` or `wall_time`.
    pub metric: String,
    /// The wall time that one timed call takes, with all that surrounds it.
    pub cost: f64,
    pub is_threaded: bool,
    pub peak_bytes: Option<f64>,
    pub note: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    pid: Option<i32>,
    entered: Entered,
    seconds: f64,
    failure: Option<String>,
    details: String,
    is_out_of_memory: bool,
    /// A CUDA context does not recover from a fault.
    must_restart: bool,
}

impl<'a> OpWorker<'a> {
    pub fn new(program: OpProgram, group: &'a Case) -> Self {
        Self { program, group, worker: None, is_loading: false, pid: None, checked: HashSet::new(), traces: Vec::new() }
    }

    /// Does not wait, so that the two sides can import at once. Does nothing if it is running.
    pub fn begin_start(&mut self, seed: u32) -> Result<(), Failure> {
        let Some(op) = self.group.op().filter(|_| self.worker.is_none()) else { return Ok(()) };
        let mut job = self.program.job(seed);
        if let Some(selection) = &op.gpu_trace {
            self.traces.push(Trace::of(&mut job, &self.program.scratch, selection)?);
        }
        let worker = self.worker.insert(Worker::start(job, &self.program.scratch, self.program.settings.clone())?);
        worker.timeout = self.group.timeout.saturating_add(IMPORT_TIME);
        worker.send(&json!({"ask": "load", "file": op.call.file}));
        self.is_loading = true;
        Ok(())
    }

    pub fn finish_start(&mut self) -> Result<(), Failure> {
        if std::mem::take(&mut self.is_loading) {
            let pid = self.receive()?.pid;
            self.pid = pid.filter(|&pid| self.worker.as_ref().is_some_and(|worker| worker.owns(pid)));
            self.worker.iter_mut().for_each(|worker| worker.timeout = self.group.timeout);
        }
        Ok(())
    }

    pub fn enter(&mut self, at: usize) -> Result<Entered, Failure> {
        let point = &self.group.points()[at];
        let op = point.op().filter(|_| !self.checked.contains(&at));
        let (reference, tolerance) = op.map(|op| (&op.reference, op.tolerance)).unzip();
        let request = json!({
            "ask": "enter", "op": point.op(), "warmup": point.warmup, "reference": reference, "tolerance": tolerance,
        });
        let entered = self.ask(&request)?.entered;
        self.checked.insert(at);
        Ok(entered)
    }

    pub fn try_once(&mut self, at: usize) -> Result<(), Failure> {
        self.ask(&json!({"ask": "try", "op": self.group.points()[at].op()})).map(drop)
    }

    /// The seconds of one call.
    pub fn time(&mut self, calls: u64) -> Result<f64, Failure> {
        Ok(self.ask(&json!({"ask": "time", "calls": calls}))?.seconds)
    }

    pub fn trace(&mut self, calls: u64, window: u64) -> Result<(), Failure> {
        self.ask(&json!({"ask": "trace", "calls": calls, "window": window})).map(drop)
    }

    /// Should it fail, the next point gets a new worker.
    pub fn leave(&mut self) {
        if self.worker.is_some() && self.ask(&json!({"ask": "leave"})).is_err() {
            self.worker = None;
        }
    }

    /// Pauses it, or lets it go on. An idle thread pool spins, and would take cores from the other side.
    pub fn pause(&self, is_paused: bool) {
        if let Some(pid) = self.pid.filter(|_| self.worker.is_some()) {
            // SAFETY: kill takes only integers.
            unsafe { libc::kill(pid, if is_paused { libc::SIGSTOP } else { libc::SIGCONT }) };
        }
    }

    pub fn quit(&mut self) -> Option<Quitting> {
        self.worker.take().map(Worker::quit)
    }

    fn ask(&mut self, request: &Value) -> Result<Answer, Failure> {
        self.worker.iter_mut().for_each(|worker| worker.send(request));
        self.receive()
    }

    fn receive(&mut self) -> Result<Answer, Failure> {
        let worker = self.worker.as_mut().ok_or_else(|| Failure::new("has not been started"))?;
        let answer: Answer = worker.receive().inspect_err(|_| {
            self.worker = None;
            // It was cut off, and with it the points that it had served.
            self.traces.pop();
        })?;
        let Some(reason) = &answer.failure else { return Ok(answer) };
        if answer.must_restart {
            drop(self.quit());
        }
        let failure = reported_failure(reason, &answer.details);
        Err(if answer.is_out_of_memory { Failure::will_not_fit(&failure.reason) } else { failure })
    }
}
