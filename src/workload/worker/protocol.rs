//! What bench-gate and a worker in an interpreter say to each other, a line of JSON each way.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::process::Tail;
use crate::results::{Failure, FailureKind};
use crate::sample::Both;
use crate::system::secrets::redact;
use crate::system::text_safety::one_line;

use crate::workload::{LeftOut, Why};

const LONGEST_REASON: usize = 400;

#[derive(Serialize)]
#[serde(tag = "ask", rename_all = "lowercase")]
pub enum Request<'a> {
    /// Loads the project's code, and gives [`Contents`].
    List,
    /// Sets a benchmark up, and calls it once and `warm_up` times more. Gives [`Entered`]. The first time, its
    /// results are checked. A worker that outlives its round runs a new `round` in a new process.
    Enter { address: &'a Value, warm_up: u64, round: u32, is_first: bool },
    /// Calls it `warm_up` times, or an op once if that is any, then times `calls` more. Gives [`Timed`].
    Time { warm_up: u64, calls: u64 },
    /// Makes `calls` calls, each in a `window` of the GPU trace.
    Trace { calls: u64, window: u64 },
    /// Runs whatever follows the benchmark, and frees its memory. Gives [`Left`].
    Leave,
    /// For a worker that is told to watch. Gives [`Outline`].
    Outline,
    /// Cleans up and ends, with no answer.
    Quit,
}

/// A failure or a skip leaves the benchmark.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Answer<T> {
    Failed {
        failure: String,
        #[serde(default)]
        details: String,
        #[serde(default)]
        kind: FailureKind,
        /// A CUDA context does not recover from a fault.
        #[serde(default)]
        must_restart: bool,
    },
    Skipped {
        #[serde(rename = "is_skipped")]
        _is_skipped: bool,
    },
    Done(T),
}

#[derive(Deserialize)]
pub struct Done {}

#[derive(Deserialize)]
pub struct Left {
    /// The ids of the project's functions that it ran, if it was watched and none can have run unseen.
    pub ran: Option<Vec<String>>,
}

/// The project's code, as far as it has been loaded.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Outline {
    pub files: Vec<PathBuf>,
    pub functions: Vec<Defined>,
}

#[derive(Deserialize)]
pub struct Defined {
    /// It starts with its file, and a colon.
    pub id: String,
    pub file: String,
    /// Empty for a module's own code.
    pub name: String,
    /// Of its text, without the bodies of the functions in it. Only those in watched files have one.
    pub digest: String,
    pub mentions: Vec<String>,
    pub is_stored: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Contents {
    pub benchmarks: Vec<Found>,
    pub left_out: Vec<Unlisted>,
    pub restart: Option<Restart>,
}

#[derive(Deserialize)]
pub struct Found {
    pub name: String,
    /// What the worker knows it by.
    pub address: Value,
}

/// With neither a reason nor a failure, it skips itself.
#[derive(Deserialize)]
pub struct Unlisted {
    name: String,
    reason: Option<String>,
    failure: Option<String>,
    #[serde(default)]
    details: String,
}

/// How to start pytest again, without whatever found its environment, and for the files with benchmarks alone.
#[derive(Deserialize)]
pub struct Restart {
    pub command: Option<Vec<String>>,
    pub env: BTreeMap<String, String>,
    pub files: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Entered {
    /// Only where it is ours to pause and to pin.
    pub pid: Option<i32>,
    pub is_repeatable: bool,
    // The rest is of ops.
    /// Its UUID, if it runs on one.
    pub gpu: Option<String>,
    /// What its time is called: `gpu_time` or `wall_time`.
    pub metric: String,
    /// The wall time that one timed call takes, with all that surrounds it.
    pub cost: f64,
    pub is_threaded: bool,
    pub peak_bytes: Option<f64>,
    pub note: Option<String>,
}

#[derive(Deserialize)]
pub struct Timed {
    /// Of one call.
    pub seconds: f64,
    /// The same, less any time for which another program took the core. One that waits much cannot tell.
    pub undisturbed: Option<f64>,
    #[serde(default)]
    slept: bool,
    /// Of one call, with what is done between calls, where that may be far more.
    #[serde(default)]
    pub cost: f64,
}

impl Timed {
    /// By the wall, or by its own timer if that is more.
    pub fn call_seconds(&self) -> f64 {
        self.seconds.max(self.cost)
    }

    pub fn slept(turn: &Both<Option<Self>>) -> bool {
        turn.base.iter().chain(&turn.head).any(|timed| timed.slept)
    }

    /// Both sides are forgiven their disturbances, or neither: one that was would look faster than one that was not.
    pub fn seconds(turn: &Both<Option<Self>>) -> Both<Option<f64>> {
        let is_known = turn.base.iter().chain(&turn.head).all(|timed| timed.undisturbed.is_some());
        turn.map(|timed| timed.as_ref().map(|it| it.undisturbed.filter(|_| is_known).unwrap_or(it.seconds)))
    }
}

impl Request<'_> {
    pub fn line(&self) -> String {
        format!("{}\n", serde_json::json!(self))
    }
}

impl<T> Answer<T> {
    /// `None` for a skip.
    pub fn into_result(self) -> Result<Option<T>, Failure> {
        match self {
            Self::Done(done) => Ok(Some(done)),
            Self::Skipped { .. } => Ok(None),
            Self::Failed { failure, details, kind, .. } => Err(Failure { kind, ..failure_of(&failure, &details) }),
        }
    }
}

impl From<Unlisted> for LeftOut {
    fn from(Unlisted { name, reason, failure, details }: Unlisted) -> Self {
        let failed = failure.map(|failure| Why::Fails(failure_of(&failure, &details)));
        Self { name, why: failed.or(reason.map(|it| Why::NotSelected(brief(&it)))).unwrap_or(Why::SkipsItself) }
    }
}

fn failure_of(reason: &str, details: &str) -> Failure {
    Failure::new(brief(reason)).with_stderr(Tail::of(details))
}

fn brief(reason: &str) -> String {
    one_line(&redact(reason)).chars().take(LONGEST_REASON).collect()
}
