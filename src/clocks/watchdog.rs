//! A second process that restores the clocks if the run dies with no chance to.
//!
//! Its stdin is a pipe that only the run holds open, so the run's end, by any means, is its signal.
//! Its stdout is the locked state folder, so the next run cannot start before it has finished.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::journal::Journal;
use super::machine::Machine;
use super::nvml;
use super::recovery::{Recovered, recover};
use super::state::StateFolder;
use crate::system::console;
use crate::system::secrets::TOKEN_VARIABLES;

/// Stopped when dropped.
pub(super) struct Watchdog(Child);

impl Watchdog {
    pub(super) fn start(machine: &Machine, folder: &StateFolder) -> Result<Self> {
        let mut command = Command::new(&machine.program);
        command.arg0("bench-gate").arg("watchdog").stdin(Stdio::piped()).stdout(folder.0.try_clone()?);
        // At the end of a job, GitHub's runner kills every process that has the tracking id.
        for name in TOKEN_VARIABLES.into_iter().chain(["RUNNER_TRACKING_ID"]) {
            command.env_remove(name);
        }
        // SAFETY: setsid and signal are async-signal-safe, and nothing is allocated.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                // A service manager signals the whole cgroup. Ignoring outlasts exec, so there is no gap.
                for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
                    libc::signal(signal, libc::SIG_IGN);
                }
                Ok(())
            });
        }
        Ok(Self(command.spawn().context("cannot start the watchdog")?))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The watchdog's own life.
pub fn keep_watch() -> Result<()> {
    let folder = StateFolder(io::stdout().as_fd().try_clone_to_owned()?.into());
    ensure!(folder.0.metadata()?.is_dir(), "only `run` starts the watchdog; use `bench-gate clocks restore`");
    // Starting NVML can take seconds, which there are none of later.
    if Journal::read(&folder).is_ok_and(|journal| journal.is_some_and(|journal| journal.gpu.is_some())) {
        let _ = nvml::library();
    }
    io::copy(&mut io::stdin(), &mut io::sink())?;
    if recover(&Machine::from_env(), &folder)? == Recovered::Restored {
        console::note("bench-gate was killed; its watchdog has restored the clocks");
    }
    Ok(())
}
