//! One run at a time on a machine. The locks are the kernel's, so a dead holder leaves none.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::fs::{Mode, OFlags, fchmod, open};

use super::machine::Machine;
use super::state::{IfMissing, StateFolder};
use crate::system::console;

const RETRY_INTERVAL: Duration = Duration::from_millis(50);

pub struct MachineLock {
    /// Locked. Without it there is no journal, and so no pinning.
    pub state: io::Result<StateFolder>,
    _public_lock: Option<File>,
}

impl MachineLock {
    pub fn wait(machine: &Machine, longest: Duration) -> Result<Self> {
        let deadline = Instant::now() + longest;
        let mut announced = false;
        let mut take = |lock: &File, path: &Path| -> Result<()> {
            if lock_by(lock, Instant::now())? {
                return Ok(());
            }
            if !std::mem::replace(&mut announced, true) {
                console::note(format_args!("waiting up to {longest:?} for another bench-gate run on this machine"));
            }
            if !lock_by(lock, deadline)? {
                bail!(
                    "another bench-gate run still holds {} after {longest:?}; try again when it ends, or raise \
                     `wait` under [clocks]",
                    path.display()
                );
            }
            Ok(())
        };
        let public = machine.public_lock.as_deref().and_then(|path| Some((open_public(path)?, path)));
        if let Some((lock, path)) = &public {
            take(lock, path)?;
        }
        // Opened only now, since the run that we waited for may have created it.
        let state = StateFolder::open(&machine.state, IfMissing::Create);
        if let Ok(folder) = &state {
            take(&folder.0, &machine.state)?;
        }
        Ok(Self { state, _public_lock: public.map(|(lock, _)| lock) })
    }
}

/// Whether the lock was had before `deadline`. It is tried at least once.
pub fn lock_by(lock: &File, deadline: Instant) -> Result<bool> {
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::WouldBlock) if Instant::now() >= deadline => return Ok(false),
            Err(TryLockError::WouldBlock) => thread::sleep(RETRY_INTERVAL),
            Err(TryLockError::Error(error)) => {
                return Err(error).context("cannot take the machine's lock; set BENCH_GATE_STATE to a local folder");
            }
        }
    }
}

/// Anyone may have made this file, so it is only ever locked, never read or written.
fn open_public(path: &Path) -> Option<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let readable = Mode::from_raw_mode(0o444);
    let created = open(path, flags | OFlags::CREATE | OFlags::EXCL, readable)
        .and_then(|lock| fchmod(&lock, readable).map(|()| lock));
    created.or_else(|_| open(path, flags, Mode::empty())).ok().map(File::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_that_cannot_keep_a_journal_still_take_turns() {
        let scratch = tempfile::tempdir().unwrap();
        let public_lock = Some(scratch.path().join("lock"));
        let machine = Machine { state: "/dev/null/state".into(), public_lock, ..Machine::from_env() };
        let first = MachineLock::wait(&machine, Duration::ZERO).unwrap();
        assert!(first.state.is_err());
        assert!(
            MachineLock::wait(&machine, Duration::ZERO).is_err_and(|error| error.to_string().contains("still holds"))
        );
        drop(first);
        assert!(MachineLock::wait(&machine, Duration::from_secs(60)).is_ok());
    }
}
