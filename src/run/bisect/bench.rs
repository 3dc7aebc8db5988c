//! Two commits, checked out and compared.

use std::path::PathBuf;

use crate::checkout::{Cache, Slot};
use crate::clocks::Guard;
use crate::manifest::{Case, Workload};
use crate::results::{Failure, Measured};
use crate::run::paired::{Both, Sides, Terms, Unpaired};
use crate::workload::command::Runner;

pub struct Bench<'a> {
    runner: Runner,
    cache: Cache,
    guard: &'a Guard,
    /// The commit in each slot, and its root.
    held: [Option<(String, PathBuf)>; 2],
}

impl<'a> Bench<'a> {
    pub fn new(runner: Runner, cache: Cache, guard: &'a Guard) -> Self {
        Self { runner, cache, guard, held: [None, None] }
    }

    pub fn compare(&mut self, case: &Case, commits: Both<&str>, terms: &Terms) -> Result<Measured, Failure> {
        let (base, head) = (self.hold(Slot::Base, commits.base)?, self.hold(Slot::Next, commits.head)?);
        let sides = Sides::new(case, Both { base: &base, head: &head }, &self.cache)?;
        let compared = sides.build(&mut self.runner, case).and_then(|()| {
            let mut compare = || sides.compare(&mut self.runner, case, &self.guard.pinned(), terms);
            match case.workload {
                Workload::Command(_) => self.guard.watch(compare, |both| &mut both.measured),
                // A kernel's worker watches the GPU itself.
                Workload::Kernel(_) => compare(),
            }
        });
        let compared = compared.map_err(|unpaired| match unpaired {
            Unpaired::Head(failure) => failure,
            Unpaired::Base(failure) => {
                Failure { reason: format!("at {}, {}", commits.base, failure.reason), ..failure }
            }
            Unpaired::New => Failure::new(format!("{} lacks the case", commits.base)),
        })?;
        trusted(compared.measured)
    }

    fn hold(&mut self, slot: Slot, commit: &str) -> Result<PathBuf, Failure> {
        let held = &mut self.held[slot as usize];
        let root = match held.take() {
            Some((held, root)) if held == commit => root,
            _ => self.cache.check_out(slot, commit).inspect(|root| self.runner.forget_builds_in(root))?,
        };
        *held = Some((commit.to_owned(), root.clone()));
        Ok(root)
    }
}

/// A comparison on a disturbed GPU must neither steer the search nor pass for no difference.
fn trusted(measured: Measured) -> Result<Measured, Failure> {
    let doubts: Option<Vec<&String>> = measured.metrics.iter().map(|metric| metric.inconclusive.as_ref()).collect();
    match doubts.as_deref() {
        Some([doubt, ..]) => Err(Failure::new(doubt.as_str())),
        _ => Ok(measured),
    }
}
