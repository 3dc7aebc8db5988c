//! Command cases: timed from outside, or asked for their own metrics.

pub mod inspection;
mod reported;
mod shared_core;
mod timed;

use super::{Runner, Target, Targets};
use crate::manifest::{CommandCase, Workload};
use crate::process::Launch;
use crate::results::{Failure, Measured, Metric, Outcome, Unit};
use crate::sample::{Session, SideFailure};
pub use shared_core::undisturbed_wall;

/// One execution of a service's client.
pub fn measure_once(runner: &mut Runner, target: &Target) -> Outcome {
    let command = command_of(target)?;
    if command.format.is_some() {
        return reported::report(runner, target);
    }
    let job = runner.job(target.case, &command.command, &target.measured);
    let runs = runner.launcher.run(&Launch::once(job))?.runs;
    let metrics = runs.iter().map(|run| Metric::new("wall_time", run.wall, Unit::Seconds)).collect();
    Ok(Measured { metrics, ..Measured::default() })
}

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
