//! What we ask of the launcher and what it answers, as a line of JSON each.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::results::Failure;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub program: OsString,
    pub args: Vec<String>,
    pub cwd: OsString,
    /// On top of the launcher's own. Later entries win.
    pub env: Vec<(String, OsString)>,
    pub timeout: Duration,
    pub stdout: Stdout,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stdout {
    Discard,
    /// For a build, whose tools complain on either stream.
    WithStderr,
    /// The same, with the first `limit` bytes of both kept in a file as they come.
    Log {
        path: OsString,
        limit: u64,
    },
    /// Keeps the first `limit` bytes in a file.
    Save {
        path: OsString,
        limit: u64,
    },
    /// Keeps its start and its end in a file, and between them the lines that hold one of `marks`, until the file
    /// has `limit` bytes.
    Excerpt {
        path: OsString,
        marks: Vec<String>,
        limit: u64,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Launch {
    /// Runs a job up to `times` times, and starts no further run once `within` has passed.
    Repeat { job: Job, times: usize, within: Duration },
    /// Runs both at once on one core.
    SharedCore([Job; 2]),
    /// Runs both at once, trading two cores.
    TwoCores([Job; 2]),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    /// One for each run that succeeded.
    pub runs: Vec<Usage>,
    /// Why the plan stopped short.
    pub failure: Option<String>,
    /// That failure is a process that ended badly.
    pub has_crashed: bool,
    /// The end of the last run's stderr.
    pub stderr: String,
}

/// What one run cost, with the children that it waited for. Times are in seconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub wall: f64,
    pub cpu: f64,
    /// How long its main thread was ready to run while the core was somebody else's; 0 where unknown.
    pub queued: f64,
    /// The part of `cpu` that its other threads and its children used; all of it where unknown.
    pub helpers_cpu: f64,
    /// Of a long series of very brief runs, only some measure it.
    pub peak_rss_bytes: Option<f64>,
}

impl Job {
    /// As the job will see it. An empty one counts as unset.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let set = self.env.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.clone());
        set.or_else(|| env::var_os(name)).filter(|value| !value.is_empty())
    }

    /// Puts `paths` at the front of a variable that lists some.
    pub fn prepend(&mut self, variable: &str, paths: impl IntoIterator<Item = PathBuf>) {
        let earlier = self.variable(variable);
        let all: Vec<OsString> = paths.into_iter().map(Into::into).chain(earlier).collect();
        self.env.push((variable.into(), all.join(":".as_ref())));
    }
}

impl Launch {
    pub fn once(job: Job) -> Self {
        Self::Repeat { job, times: 1, within: Duration::ZERO }
    }
}

impl Reply {
    pub fn succeeded(self) -> Result<Self, Failure> {
        match self.failure {
            Some(reason) if self.has_crashed => Err(Failure::new(reason).crashed().with_stderr(self.stderr)),
            Some(reason) => Err(Failure::new(reason).with_stderr(self.stderr)),
            None => Ok(self),
        }
    }
}
