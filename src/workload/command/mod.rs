//! Command cases: timed from outside, or asked for their own metrics.

mod duet;
pub mod inspection;
mod reported;
mod timed;

use super::{Runner, Target, Targets};
use crate::manifest::{CommandCase, Workload};
use crate::results::Failure;
use crate::sample::{Session, SideFailure};

pub fn open<'a>(
    runner: &'a mut Runner,
    targets: &'a Targets<'a>,
    command: &CommandCase,
) -> Result<Box<dyn Session + 'a>, SideFailure> {
    Ok(match command.format {
        Some(_) => Box::new(reported::Reported::open(runner, targets)?),
        None => Box::new(timed::Timed::open(runner, targets)?),
    })
}

fn command_of<'a>(target: &Target<'a>) -> Result<&'a CommandCase, Failure> {
    let Workload::Command(command) = &target.case.workload else { return Err(Failure::new("is not a command")) };
    Ok(command)
}
