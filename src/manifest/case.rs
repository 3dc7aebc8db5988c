//! The manifest once it is expanded and checked.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::clocks::ClockSettings;
use super::kernel::Kernel;
use crate::formats::Format;

#[derive(Clone, Debug)]
pub struct Manifest {
    /// The repository's root, or outside one the manifest's folder. Absolute.
    pub root: PathBuf,
    pub hash: String,
    pub clocks: ClockSettings,
    pub cases: Vec<Case>,
}

/// One point of a `[[case]]`'s matrix. Its paths are relative to a root, so that it can run in the
/// base commit's checkout too.
#[derive(Clone, Debug)]
pub struct Case {
    /// `CASE[/AXIS=VALUE...]`.
    pub name: String,
    /// A digest of everything that shapes its results.
    pub definition: String,
    pub build: Option<Invocation>,
    /// Runs before each attempt, untimed.
    pub setup: Option<Invocation>,
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
    /// For one execution of the command, or one attempt at a kernel.
    pub timeout: Duration,
    pub warmup: Option<u32>,
    pub samples: Option<u32>,
    /// Time to spend on samples when their count is not fixed.
    pub budget: Option<Duration>,
    /// Ignored files that the base commit's checkout borrows.
    pub link: Vec<PathBuf>,
    pub workload: Workload,
}

#[derive(Clone, Debug)]
pub enum Workload {
    Command(CommandCase),
    Kernel(Kernel),
}

#[derive(Clone, Debug)]
pub struct CommandCase {
    pub command: Invocation,
    /// `None` times the command from outside.
    pub format: Option<Format>,
    /// A file to read the metrics from, instead of stdout.
    pub output: Option<PathBuf>,
    /// Whether two copies may run at once.
    pub duet: bool,
}

/// A command line, with its placeholders filled in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Invocation {
    Direct(Vec<String>),
    /// Needs `sh -c`.
    Shell(String),
}
