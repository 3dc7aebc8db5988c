//! Changing clocks, always in this order: the journal, the watchdog, and only then the change.

use std::io::{self, ErrorKind};

use anyhow::{Result, anyhow};

use super::NEEDS_ROOT;
use super::cpufreq_file::{CpufreqFile, CpufreqValue};
use super::gpu::GpuLocks;
use super::journal::Journal;
use super::machine::Machine;
use super::machine_lock::MachineLock;
use super::recovery::not_restored;
use super::watchdog::Watchdog;

/// A run's hold on the machine, and the means to undo what it changes there.
pub struct Pins {
    pub machine: Machine,
    /// Dropped before `lock`, which the watchdog shares.
    undo: Option<(Journal, Watchdog)>,
    lock: MachineLock,
}

impl Pins {
    pub fn new(machine: Machine, lock: MachineLock) -> Self {
        Self { machine, undo: None, lock }
    }

    /// Nothing may be changed unless this succeeds.
    pub fn arm_undo(&mut self, cpu: Vec<(CpufreqFile, CpufreqValue)>, gpu: Option<GpuLocks>) -> Result<()> {
        let folder = self.lock.state.as_ref().map_err(|error| no_journal(&self.machine, error))?;
        let journal = Journal::new(&self.machine.sysfs, cpu, gpu)?;
        journal.write(folder).map_err(|error| no_journal(&self.machine, &error))?;
        let watchdog = Watchdog::start(&self.machine, folder).inspect_err(|_| drop(folder.remove_journal()))?;
        self.undo = Some((journal, watchdog));
        Ok(())
    }

    /// Strikes out changes that were refused. Undoing one would fail, or undo someone else's.
    pub fn amend_journal(&mut self, strike_out: impl FnOnce(&mut Journal)) {
        if let (Some((journal, _)), Ok(folder)) = (&mut self.undo, &self.lock.state) {
            strike_out(journal);
            // If this fails the wider journal stays, which errs on the safe side.
            let _ = journal.write(folder);
        }
    }

    /// From memory, so that it works even if the journal was deleted.
    pub fn undo(self) -> Result<()> {
        let (Some((journal, _)), Ok(folder)) = (&self.undo, &self.lock.state) else { return Ok(()) };
        journal.undo(&self.machine.sysfs, folder).map_err(|error| not_restored(&self.machine, &error))
    }
}

pub fn no_journal(machine: &Machine, error: &io::Error) -> anyhow::Error {
    let remedy = match error.kind() {
        ErrorKind::PermissionDenied => NEEDS_ROOT,
        _ => "set BENCH_GATE_STATE to a local folder that every run on this machine uses",
    };
    anyhow!("the journal that undoes it cannot be kept in {} ({error}); {remedy}", machine.state.display())
}
