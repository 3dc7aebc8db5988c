//! Our end of a worker process. The worker ends when its socket closes, so it cannot outlive us.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::OnceLock;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::protocol::{NVRTC_VARIABLE, Request};
use crate::process::{Tail, describe, withhold_secrets};
use crate::results::Failure;
use crate::system::interrupt::{self, Cleanup};

const LONGEST_REPLY: u64 = 1 << 20;

/// The NVRTC that the first search found, so that later workers skip the search and agree with it.
pub static CHOSEN_NVRTC: OnceLock<OsString> = OnceLock::new();

pub struct Worker {
    child: Child,
    socket: BufReader<UnixStream>,
    output: Option<JoinHandle<Tail>>,
    timeout: Duration,
    _on_signal: Cleanup,
}

impl Worker {
    /// `timeout` is for each request.
    pub fn start(variables: &BTreeMap<String, String>, timeout: Duration) -> Result<Self> {
        Self::spawn(variables, timeout).context("cannot start the kernel worker")
    }

    fn spawn(variables: &BTreeMap<String, String>, timeout: Duration) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(timeout))?;
        ours.set_write_timeout(Some(timeout))?;
        let hang_up = ours.try_clone()?;
        let _on_signal = interrupt::on_signal(move || drop(hang_up.shutdown(Shutdown::Both)))?;
        // A kernel's printf arrives on stdout, which is why replies do not.
        let (mut printed, print) = io::pipe()?;
        let child =
            command(variables)?.stdin(OwnedFd::from(theirs)).stdout(print.try_clone()?).stderr(print).spawn()?;
        let output = thread::spawn(move || {
            let mut tail = Tail::default();
            let _ = io::copy(&mut printed, &mut tail);
            tail
        });
        Ok(Self { child, socket: BufReader::new(ours), output: Some(output), timeout, _on_signal })
    }

    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, Failure> {
        let line = self.exchange(request).map_err(|error| self.post_mortem(&error, request))?;
        serde_json::from_str(&line).context("cannot read the kernel worker's reply")?
    }

    fn exchange(&mut self, request: &Request) -> io::Result<String> {
        self.socket.get_ref().write_all((serde_json::to_string(request)? + "\n").as_bytes())?;
        let mut line = String::new();
        (&mut self.socket).take(LONGEST_REPLY).read_line(&mut line)?;
        if line.ends_with('\n') { Ok(line) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }

    fn post_mortem(&mut self, error: &io::Error, request: &Request) -> Failure {
        interrupt::yield_to_signal();
        let _ = self.child.kill();
        let ending = self.child.wait().map_or_else(|error| error.to_string(), describe);
        let reason = match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                format!("timed out after {:?} while {}", self.timeout, activity(request))
            }
            _ => format!("the kernel worker died while {}: {ending}", activity(request)),
        };
        let tail = self.output.take().and_then(|output| output.join().ok());
        Failure { reason, stderr: tail.unwrap_or_default().text() }
    }
}

impl Drop for Worker {
    /// Waits, or the next worker would find this one's context on the GPU.
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn command(variables: &BTreeMap<String, String>) -> Result<Command> {
    // The link outlives a build that replaces our own executable.
    let mut command =
        Command::new(if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? });
    // In a group of its own, so that Ctrl-C reaches us first and is not taken for a broken case.
    command.arg0("bench-gate").arg("kernel-worker").process_group(0);
    withhold_secrets(&mut command);
    // cudarc tries libcuda.so before libcuda.so.1, so the toolkit's link-time stub would beat the driver.
    if let Some(folders) = env::var_os("LD_LIBRARY_PATH") {
        let real = env::split_paths(&folders).filter(|folder| !folder.ends_with("stubs"));
        command.env("LD_LIBRARY_PATH", env::join_paths(real)?);
    }
    if let Some(path) = CHOSEN_NVRTC.get() {
        command.env(NVRTC_VARIABLE, path);
    }
    // A launch that waits for its kernel would wait for ever behind the blocking one.
    command.envs(variables).env_remove("CUDA_LAUNCH_BLOCKING");
    Ok(command)
}

fn activity(request: &Request) -> &'static str {
    match request {
        Request::Identify | Request::FreeBytes => "starting the CUDA driver",
        Request::FindCompiler(_) => "looking for NVRTC",
        Request::Inspect { .. } => "compiling the kernel",
        Request::Prepare { .. } | Request::PrepareBase { .. } => "compiling the kernel or launching it the first time",
        Request::Time(_) => "timing the kernel",
    }
}
