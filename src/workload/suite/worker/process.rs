//! A process that stays up and answers requests, a line of JSON each, through two named pipes.
//!
//! It has a launcher of its own, which a thread waits on. So it is treated as any job is, and whatever it
//! starts is gone when it is.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::input::text::DATA_LIMIT;
use crate::process::{Dismissal, Job, Launch, Launcher, Reply, Stdout};
use crate::results::Failure;
use crate::system::files;

pub struct Worker {
    requests: File,
    replies: File,
    /// Closed when the job has ended.
    ended: PipeReader,
    job: Option<JoinHandle<Result<Reply, Failure>>>,
    dismissal: Dismissal,
    /// For each answer.
    timeout: Duration,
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

        let (timeout, mut launcher) = (job.timeout, Launcher::default());
        let dismissal = launcher.dismissal()?;
        let (ended, running) = io::pipe()?;
        let job = thread::Builder::new().spawn(move || {
            let _running = running;
            launcher.run(&Launch::once(Job { timeout: Duration::MAX, stdout: Stdout::WithStderr, ..job }))
        })?;
        Ok(Self { requests, replies, ended, job: Some(job), dismissal, timeout, _pipes: pipes })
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
            match readable([&self.replies, &self.ended], left) {
                [true, _] => {
                    let count = self.replies.read(&mut buffer).context("cannot read its answer")?;
                    line.extend(&buffer[..count]);
                }
                [false, true] => return Err(self.ending()),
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

    fn ending(&mut self) -> Failure {
        let stderr = match self.job.take().and_then(|job| job.join().ok()) {
            Some(Err(failure)) => return failure,
            Some(Ok(reply)) => reply.stderr,
            None => String::new(),
        };
        Failure { reason: "ended without an answer".into(), stderr }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.dismissal.dismiss();
        let _ = self.job.take().map(JoinHandle::join);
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

fn readable(pipes: [&dyn AsRawFd; 2], longest: Duration) -> [bool; 2] {
    let mut watched = pipes.map(|pipe| libc::pollfd { fd: pipe.as_raw_fd(), events: libc::POLLIN, revents: 0 });
    let milliseconds = i32::try_from(longest.as_millis() + 1).unwrap_or(i32::MAX);
    // SAFETY: the pointer and the count are the array's own.
    unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as _, milliseconds) };
    watched.map(|pipe| pipe.revents != 0)
}
