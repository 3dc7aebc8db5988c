//! Why something gave no result.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// For people. Nothing is decided by it.
    pub reason: String,
    /// The end of the child's stderr, or of a compiler's log.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stderr: String,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub kind: FailureKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// It needs more memory than this machine has, which is no fault unless it used to fit.
    OutOfMemory,
    /// An op's own code raised an exception.
    Raised,
    /// A process or a launch ended badly.
    Crashed,
    /// The base's own code fails, and the change mends that.
    Mended,
    #[default]
    #[serde(other)]
    Other,
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..Self::default() }
    }

    pub fn with_stderr(self, stderr: String) -> Self {
        Self { stderr, ..self }
    }

    /// With enough of its output to show a failed build's error in one sentence.
    pub fn summary(&self) -> String {
        let output = self.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        let start = output.char_indices().rev().nth(200).map_or(0, |(at, _)| at);
        if output.is_empty() { self.reason.clone() } else { format!("{}: {}", self.reason, &output[start..]) }
    }

    /// Unlike a hang or a wrong result, it is worth another try.
    pub fn is_crash(&self) -> bool {
        matches!(self.kind, FailureKind::Crashed | FailureKind::Raised)
    }

    pub fn crashed(self) -> Self {
        Self { kind: FailureKind::Crashed, ..self }
    }

    pub fn lacks_memory(&self) -> bool {
        self.kind == FailureKind::OutOfMemory
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::new(format!("{error:#}"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Broken {
    pub case: String,
    #[serde(flatten)]
    pub failure: Failure,
}

/// The crashes of a benchmark that worked when it was tried again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flaky {
    pub crashes: usize,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub base_crashes: usize,
    /// The latest.
    #[serde(flatten)]
    pub failure: Failure,
}

impl Flaky {
    pub fn together(earlier: Option<Self>, later: Option<Self>) -> Option<Self> {
        earlier.into_iter().chain(later).reduce(|earlier, later| Self {
            crashes: earlier.crashes + later.crashes,
            base_crashes: earlier.base_crashes + later.base_crashes,
            ..later
        })
    }
}
