//! Two commits, checked out and compared.

use std::path::PathBuf;

use crate::manifest::Case;
use crate::measure::checkout::{Cache, Slot};
use crate::measure::command::Runner;
use crate::measure::paired::{Both, Sides, Terms, Unpaired};
use crate::results::{Clocks, Failure, Measured};

pub struct Bench {
    runner: Runner,
    cache: Cache,
    clocks: Clocks,
    /// The commit in each slot, and its root.
    held: [Option<(String, PathBuf)>; 2],
}

impl Bench {
    pub fn new(runner: Runner, cache: Cache, clocks: Clocks) -> Self {
        Self { runner, cache, clocks, held: [None, None] }
    }

    pub fn compare(&mut self, case: &Case, commits: Both<&str>, terms: &Terms) -> Result<Measured, Failure> {
        let (base, head) = (self.hold(Slot::Base, commits.base)?, self.hold(Slot::Next, commits.head)?);
        let sides = Sides::new(case, Both { base: &base, head: &head }, &self.cache)?;
        let compared = sides
            .build(&mut self.runner, case)
            .and_then(|()| sides.compare(&mut self.runner, case, &self.clocks, terms));
        compared.map(|compared| compared.measured).map_err(|unpaired| match unpaired {
            Unpaired::Head(failure) => failure,
            Unpaired::Base(failure) => {
                Failure { reason: format!("at {}, {}", commits.base, failure.reason), ..failure }
            }
            Unpaired::New => Failure::new(format!("{} lacks the case", commits.base)),
        })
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
