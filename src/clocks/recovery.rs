//! Acting on a journal that a dead run left.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::journal::Journal;
use super::machine::Machine;
use super::machine_lock::lock_by;
use super::state::{IfMissing, JOURNAL, StateFolder};

/// Long enough for a watchdog to finish.
const RESTORE_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Recovered {
    Nothing,
    Restored,
    /// The journal was from before the last boot.
    Outdated,
}

/// Who has clocks pinned at this moment.
#[derive(PartialEq)]
pub enum Pinner {
    Nobody,
    LiveRun,
    DeadRun,
}

/// `clocks restore`.
pub fn restore() -> Result<Recovered> {
    let machine = Machine::from_env();
    let folder = match StateFolder::open(&machine.state, IfMissing::Fail) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Recovered::Nothing),
        opened => opened.with_context(|| format!("cannot open {}", machine.state.display()))?,
    };
    if !folder.has_journal() {
        return Ok(Recovered::Nothing);
    }
    ensure!(
        lock_by(&folder.0, Instant::now() + RESTORE_WAIT)?,
        "a bench-gate run is in progress, and restores the clocks when it ends; wait for it, or interrupt it"
    );
    recover(&machine, &folder)
}

/// The caller holds the lock on `folder`, so whoever wrote the journal is gone.
pub fn recover(machine: &Machine, folder: &StateFolder) -> Result<Recovered> {
    let attempt = || -> Result<Recovered> {
        let Some(journal) = Journal::read(folder)? else { return Ok(Recovered::Nothing) };
        if journal.predates_boot()? {
            // Harmless if it stays, as it does for a user who may not remove it.
            let _ = folder.remove_journal();
            return Ok(Recovered::Outdated);
        }
        journal.undo(&machine.sysfs, folder).map(|()| Recovered::Restored)
    };
    attempt().map_err(|error| not_restored(machine, &error))
}

pub fn not_restored(machine: &Machine, error: &anyhow::Error) -> anyhow::Error {
    anyhow::anyhow!(
        "cannot restore the clocks from the journal {}: {error:#}\n  The journal is kept. Fix the cause and run \
         `sudo bench-gate clocks restore`, or set the clocks by hand and delete the journal.",
        machine.state.join(JOURNAL).display()
    )
}

/// Looks, and changes nothing.
pub fn pinner(machine: &Machine) -> Pinner {
    let Ok(folder) = StateFolder::open(&machine.state, IfMissing::Fail) else { return Pinner::Nobody };
    let outdated = |journal: Journal| journal.predates_boot().unwrap_or(false);
    if Journal::read(&folder).is_ok_and(|journal| journal.is_none_or(outdated)) {
        Pinner::Nobody
    } else if folder.0.try_lock_shared().is_ok() {
        Pinner::DeadRun
    } else {
        Pinner::LiveRun
    }
}
