//! One case in two trees, whatever its kind.

use super::order::{Both, Side};
use super::sides::Sides;
use super::terms::{Compared, Terms, Unpaired};
use super::{kernel, reported, timed};
use crate::manifest::{Case, Workload};
use crate::results::Clocks;
use crate::workload::command::Runner;

impl Sides {
    pub fn build(&self, runner: &mut Runner, case: &Case) -> Result<(), Unpaired> {
        Both::in_turn(Side::Head, |side| runner.build(case, &self.built[side])).map(drop)
    }

    /// Call [`Sides::build`] first.
    pub fn compare(
        &self,
        runner: &mut Runner,
        case: &Case,
        clocks: &Clocks,
        terms: &Terms,
    ) -> Result<Compared, Unpaired> {
        match &case.workload {
            Workload::Command(command) => match command.format {
                Some(format) => reported::compare(runner, case, (command, format), self, terms),
                None => timed::compare(runner, case, command, self, terms),
            },
            Workload::Kernel(kernel) => {
                self.set_up(runner, case)?;
                kernel::compare(case, kernel, self, clocks, terms)
            }
        }
    }
}
