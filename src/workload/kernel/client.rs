//! Our end of a worker process. The worker ends when its socket closes, so it cannot outlive us.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::OnceLock;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::protocol::{NVCC_VARIABLE, NVRTC_VARIABLE, Request};
use crate::process::{Tail, as_user, describe};
use crate::results::Failure;
use crate::system::interrupt::{self, Cleanup};

/// A library may have tens of thousands of kernels, with long names.
const LONGEST_REPLY: u64 = 1 << 30;

const LAUNCH_BLOCKING: &str = "CUDA_LAUNCH_BLOCKING";

/// The compilers that the first search found, so that later workers skip the search and agree with it.
pub static CHOSEN_NVRTC: OnceLock<OsString> = OnceLock::new();
pub static CHOSEN_NVCC: OnceLock<OsString> = OnceLock::new();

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
        Self::start_under(&[], variables, timeout)
    }

    /// `wrapper` is a program that starts it, with arguments.
    pub fn start_under(wrapper: &[OsString], variables: &BTreeMap<String, String>, timeout: Duration) -> Result<Self> {
        Self::spawn(wrapper, variables, timeout).context("cannot start the kernel worker")
    }

    /// Lets it end by itself, so that a wrapper can write its report.
    pub fn finish(mut self) {
        let _ = self.socket.get_ref().shutdown(Shutdown::Write);
        let began = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && began.elapsed() < self.timeout {
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// With the compiler or the wrapped worker that it may have started.
    fn kill(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            // SAFETY: it takes only integers, and the group's leader has not been waited for.
            unsafe { libc::kill(-(self.child.id() as i32), libc::SIGKILL) };
        }
    }

    fn spawn(wrapper: &[OsString], variables: &BTreeMap<String, String>, timeout: Duration) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(timeout))?;
        ours.set_write_timeout(Some(timeout))?;
        let hang_up = ours.try_clone()?;
        let _on_signal = interrupt::on_signal(move || drop(hang_up.shutdown(Shutdown::Both)))?;
        // A kernel's printf arrives on stdout, which is why replies do not.
        let (mut printed, print) = io::pipe()?;
        let child = command(wrapper, variables)?
            .stdin(OwnedFd::from(theirs))
            .stdout(print.try_clone()?)
            .stderr(print)
            .spawn()?;
        let output = thread::spawn(move || {
            let mut tail = Tail::default();
            let _ = io::copy(&mut printed, &mut tail);
            tail
        });
        Ok(Self { child, socket: BufReader::new(ours), output: Some(output), timeout, _on_signal })
    }

    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, Failure> {
        let line = self.exchange(request).map_err(|error| self.explain_failure(&error, request))?;
        serde_json::from_str(&line).context("cannot read the kernel worker's reply")?
    }

    fn exchange(&mut self, request: &Request) -> io::Result<String> {
        self.socket.get_ref().write_all((serde_json::to_string(request)? + "\n").as_bytes())?;
        let mut line = String::new();
        (&mut self.socket).take(LONGEST_REPLY).read_line(&mut line)?;
        if line.ends_with('\n') { Ok(line) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }

    fn explain_failure(&mut self, error: &io::Error, request: &Request) -> Failure {
        interrupt::yield_to_signal();
        self.kill();
        let ending = self.child.wait().map_or_else(|error| error.to_string(), describe);
        let failure = match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                Failure::new(format!("timed out after {:?} while {}", self.timeout, activity(request)))
            }
            _ => Failure::new(format!("the kernel worker died while {}: {ending}", activity(request))).crashed(),
        };
        let tail = self.output.take().and_then(|output| output.join().ok());
        failure.with_stderr(tail.unwrap_or_default().text())
    }
}

impl Drop for Worker {
    /// Waits, or the next worker would find this one's context on the GPU.
    fn drop(&mut self) {
        self.kill();
        let _ = self.child.wait();
    }
}

fn command(wrapper: &[OsString], variables: &BTreeMap<String, String>) -> Result<Command> {
    // The link outlives a build that replaces our own executable.
    let ourselves: PathBuf = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
    // A launch that waits for its kernel would wait for ever behind the blocking one.
    let mut variables = variables.clone();
    variables.remove(LAUNCH_BLOCKING);
    let mut command =
        as_user(&ourselves, wrapper.first().map_or(ourselves.as_os_str(), |program| program), &variables)?;
    match wrapper {
        [] => command.arg0("bench-gate"),
        [_, arguments @ ..] => command.args(arguments).arg(env::current_exe()?),
    };
    // In a group of its own, so that Ctrl-C reaches us first and is not taken for a broken case.
    command.arg("kernel-worker").process_group(0).env_remove(LAUNCH_BLOCKING);
    // cudarc tries libcuda.so before libcuda.so.1, so the toolkit's link-time stub would beat the driver.
    if let Some(folders) = env::var_os("LD_LIBRARY_PATH").filter(|_| !variables.contains_key("LD_LIBRARY_PATH")) {
        let real = env::split_paths(&folders).filter(|folder| !folder.ends_with("stubs"));
        command.env("LD_LIBRARY_PATH", env::join_paths(real)?);
    }
    for (variable, chosen) in [(NVRTC_VARIABLE, &CHOSEN_NVRTC), (NVCC_VARIABLE, &CHOSEN_NVCC)] {
        command.envs(chosen.get().filter(|_| !variables.contains_key(variable)).map(|path| (variable, path)));
    }
    Ok(command)
}

fn activity(request: &Request) -> &'static str {
    match request {
        Request::Identify | Request::FreeBytes => "starting the CUDA driver",
        Request::FindCompiler(..) | Request::FindCupti(_) | Request::FindProfiler => "looking for CUDA's tools",
        Request::Check { .. }
        | Request::Inventory { .. }
        | Request::Identity { .. }
        | Request::CompilerInput { .. } => "compiling the kernel",
        Request::Disassemble { .. } => "disassembling the kernel",
        Request::LaunchOnce { .. } => "profiling the kernel",
        Request::Prepare { .. } | Request::PrepareBase { .. } => "compiling the kernel or launching it the first time",
        Request::Time(_) => "timing the kernel",
    }
}
