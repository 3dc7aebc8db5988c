//! A project's own benchmark suite, run a short slice of one benchmark at a time. One file a harness.

mod driver;
mod native;
mod session;

use super::{Runner, Target, Targets};
use crate::manifest::{Harness, Invocation};
use crate::results::Failure;
use crate::sample::{Session, SideFailure};
pub(super) use driver::Driver;

pub fn open<'a>(
    runner: &'a mut Runner,
    targets: &'a Targets<'a>,
    harness: Harness,
) -> Result<Box<dyn Session + 'a>, SideFailure> {
    targets.set_up(runner)?;
    let drivers = targets.each(|target| open_driver(runner, target, harness))?;
    Ok(Box::new(session::Suite::open(runner, drivers)?))
}

pub(super) fn open_driver(runner: &mut Runner, target: &Target, harness: Harness) -> Result<Box<dyn Driver>, Failure> {
    let Some(Invocation::Direct(command)) = target.case.command() else { return Err(Failure::new("is not a suite")) };
    match harness {
        Harness::Criterion => native::criterion::open(runner, target, command),
        Harness::Divan => native::divan::open(runner, target, command),
        Harness::Libtest => native::libtest::open(runner, target, command),
        Harness::Go => native::go::open(runner, target, command),
        Harness::Gbench => native::gbench::open(runner, target, command),

        Harness::PytestBenchmark | Harness::Vitest => Err(Failure::new("has no scripted driver")),
    }
}
