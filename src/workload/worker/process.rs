//! A process that stays up and answers requests, a line of JSON each, through two named pipes.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::protocol::{Done, Request};
use crate::input::text::DATA_LIMIT;
use crate::process::{Background, Job, Stdout};
use crate::results::Failure;
use crate::system::files;

pub struct Process {
    requests: File,
    replies: File,
    process: Background,
    /// For the next answer.
    timeout: Duration,
    _pipes: TempDir,
}

impl Process {
    /// Does not wait. `job` must name the folder of `pipes`.
    pub fn start(job: Job, pipes: TempDir) -> Result<Self> {
        let pipe = |name| named_pipe(&pipes.path().join(name)).context("cannot create a named pipe; check TMPDIR");
        let (requests, replies) = (pipe("requests")?, pipe("replies")?);
        let (timeout, process) = (job.timeout, Background::start(Job { stdout: Stdout::WithStderr, ..job })?);
        Ok(Self { requests, replies, process, timeout, _pipes: pipes })
    }

    /// A process's own idea of its id may hold only in a container.
    pub fn owns(&self, pid: i32) -> bool {
        self.process.processes().iter().any(|process| process.pid == pid)
    }

    /// One request at a time: its answer must be received before the next is sent.
    pub fn send(&mut self, request: &Request, timeout: Duration) {
        self.timeout = timeout;
        // We hold the pipe's other end too, so this cannot fail. That the process is gone shows in `receive`.
        let _ = self.requests.write_all(request.line().as_bytes());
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
    pub fn quit(mut self, timeout: Duration) -> Quitting {
        self.send(&Request::Quit, timeout);
        Quitting(self)
    }
}

/// Dropping it waits for the worker's end, for as long as for an answer.
pub struct Quitting(Process);

impl Drop for Quitting {
    fn drop(&mut self) {
        let _ = self.0.receive::<Done>();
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
