//! A process that stays up and answers requests, a line of JSON each, through two named pipes.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::Runner;
use crate::input::text::DATA_LIMIT;
use crate::process::{Background, Job, Stdout, Tail};
use crate::results::Failure;
use crate::system::files;
use crate::system::secrets::redact;
use crate::system::text_safety::one_line;

const LONGEST_REASON: usize = 400;

pub struct Worker {
    requests: File,
    replies: File,
    process: Background,
    /// For each answer.
    pub timeout: Duration,
    _pipes: TempDir,
}

impl Worker {
    /// Does not wait. The process finds `settings`, with the folder of its `pipes`, in BENCH_GATE_WORKER.
    pub fn start(mut job: Job, scratch: &Path, mut settings: Value) -> Result<Self> {
        let pipes = tempfile::tempdir_in(scratch).context("cannot create a temporary folder; check TMPDIR")?;
        files::hand_back(pipes.path());
        let pipe = |name| named_pipe(&pipes.path().join(name)).context("cannot create a named pipe; check TMPDIR");
        let (requests, replies) = (pipe("requests")?, pipe("replies")?);
        settings["pipes"] = pipes.path().to_string_lossy().into();
        job.env.push(("BENCH_GATE_WORKER".into(), settings.to_string().into()));

        let (timeout, process) = (job.timeout, Background::start(Job { stdout: Stdout::WithStderr, ..job })?);
        Ok(Self { requests, replies, process, timeout, _pipes: pipes })
    }

    /// A process's own idea of its id may hold only in a container.
    pub fn owns(&self, pid: i32) -> bool {
        self.process.processes().iter().any(|process| process.pid == pid)
    }

    /// One request at a time: its answer must be received before the next is sent.
    pub fn send(&mut self, request: &Value) {
        // We hold the pipe's other end too, so this cannot fail. That the process is gone shows in `receive`.
        let _ = self.requests.write_all(format!("{request}\n").as_bytes());
    }

    /// After a failure the worker is of no more use.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Failure> {
        let (began, mut line, mut buffer) = (Instant::now(), Vec::new(), [0; 4096]);
        while !line.ends_with(b"\n") && line.len() as u64 <= DATA_LIMIT {
            let left = self.timeout.saturating_sub(began.elapsed());
            match self.process.wait(self.replies.as_raw_fd(), left) {
                (true, _) => {
                    let count = self.replies.read(&mut buffer).context("cannot read its answer")?;
                    line.extend(&buffer[..count]);
                }
                (false, true) => return Err(self.process.ending("ended without an answer")),
                _ if left.is_zero() => return Err(Failure::new(format!("timed out after {:?}", self.timeout))),
                _ => {}
            }
        }
        Ok(serde_json::from_slice(&line).context("gave an answer that cannot be read")?)
    }

    /// Asks an idle worker to clean up and end, and does not wait.
    pub fn quit(mut self) -> Quitting {
        self.send(&json!({"ask": "quit"}));
        Quitting(self)
    }
}

/// Dropping it waits for the worker's end, for as long as for an answer.
pub struct Quitting(Worker);

impl Drop for Quitting {
    fn drop(&mut self) {
        let _ = self.0.receive::<Value>();
    }
}

/// Open at both ends, so that neither side's opening waits for the other.
fn named_pipe(path: &Path) -> io::Result<File> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the name is terminated, and outlives the call.
    if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } != 0 {
        return Err(io::Error::last_os_error());
    }
    files::hand_back(path);
    File::options().read(true).write(true).open(path)
}

/// A new folder in the runner's own, with these files in it.
pub fn unpack<'a>(runner: &Runner, sources: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<TempDir> {
    // A module's real path is what a loader knows it by.
    let scratch = runner.scratch().canonicalize().context("cannot find the temporary folder; check TMPDIR")?;
    let folder = tempfile::tempdir_in(scratch).context("cannot create a temporary folder; check TMPDIR")?;
    files::hand_back(folder.path());
    for (name, text) in sources {
        let file = folder.path().join(name);
        fs::write(&file, text).with_context(|| format!("cannot write {}", file.display()))?;
        files::hand_back(&file);
    }
    Ok(folder)
}

/// The last part of a word that may be a path.
pub fn program_name(word: &str) -> &str {
    Path::new(word).file_name().and_then(|name| name.to_str()).unwrap_or(word)
}

/// An error that a helper reports in its answer.
pub fn reported_failure(reason: &str, details: &str) -> Failure {
    let mut tail = Tail::default();
    let _ = tail.write_all(details.as_bytes());
    Failure { reason: one_line(&redact(reason)).chars().take(LONGEST_REASON).collect(), stderr: tail.text() }
}
