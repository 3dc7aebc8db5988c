//! A project's own benchmark suite, run a short slice of one benchmark at a time.
//!
//! A compiled harness has a [`Driver`], and each slice is a fresh process. One in an interpreter has a
//! [`Helper`], and a process serves a whole round.

mod driver;
mod native;
mod pace;
mod page_cache;
mod pytest;
mod session;
mod vitest;
mod worker;

use serde_json::json;

use super::repeat::{Repeater, Script};
use super::{Runner, Target, Targets};
use crate::manifest::{Case, Harness, Invocation};
use crate::results::Failure;
use crate::sample::{Both, Session, Side, SideFailure};
use driver::Driver;
use worker::Helper;

/// One side's harness, ready to be run.
pub enum Prepared {
    Compiled(Box<dyn Driver>),
    Interpreted(Box<dyn Helper>),
}

pub fn open<'a>(
    runner: &'a mut Runner,
    targets: &'a Targets<'a>,
    harness: Harness,
) -> Result<Box<dyn Session + 'a>, SideFailure> {
    targets.set_up(runner)?;
    let mut prepared = targets.each(|target| Prepared::new(runner, target, harness))?;
    let (mut drivers, mut helpers) = (Both::default(), Both::default());
    for side in [Side::Base, Side::Head] {
        match prepared[side].take() {
            Some(Prepared::Compiled(driver)) => drivers[side] = Some(driver),
            Some(Prepared::Interpreted(helper)) => helpers[side] = Some(helper),
            None => {}
        }
    }
    match helpers.head {
        Some(_) => Ok(Box::new(worker::Workers::open(runner, helpers)?)),
        None => Ok(Box::new(session::Suite::open(runner, drivers, harness)?)),
    }
}

impl Prepared {
    pub fn new(runner: &mut Runner, target: &Target, harness: Harness) -> Result<Self, Failure> {
        let Some(Invocation::Direct(command)) = target.case.command() else {
            return Err(Failure::new("is not a suite"));
        };
        Ok(match harness {
            Harness::Criterion => Self::Compiled(native::criterion::open(runner, target, command)?),
            Harness::Divan => Self::Compiled(native::divan::open(runner, target, command)?),
            Harness::Libtest => Self::Compiled(native::libtest::open(runner, target, command)?),
            Harness::Go => Self::Compiled(native::go::open(runner, target, command)?),
            Harness::Gbench => Self::Compiled(native::gbench::open(runner, target, command)?),
            Harness::PytestBenchmark => Self::Interpreted(pytest::open(runner, target, command)?),
            Harness::Vitest => Self::Interpreted(vitest::open(runner, target, command)?),
        })
    }

    /// Of the interpreted harnesses, only pytest's can be one.
    pub fn repeater(self, runner: &Runner) -> Result<Box<dyn Repeater>, Failure> {
        let helper = match self {
            Self::Compiled(driver) => return driver.repeater().ok_or_else(|| Failure::new("cannot be repeated")),
            Self::Interpreted(helper) => helper,
        };
        let (job, settings) = helper.job(1);
        let opening = move |name: &str| {
            // The plugin's own files last as long as its helper.
            let _ = &helper;
            vec![json!({"ask": "enter", "address": name, "warm_up": 0, "round": 0, "is_first": true})]
        };
        Ok(Box::new(Script::new(job, settings, runner.scratch(), true, Box::new(opening))?))
    }

    /// Runs each of the case's benchmarks as briefly as it can be. Returns how many failed.
    pub fn try_each(self, runner: &mut Runner, case: &Case) -> usize {
        match self {
            Self::Compiled(mut driver) => driver.list(runner).map_or(usize::MAX, |names| {
                let wanted = case.wanted_benchmarks(&names).into_iter();
                wanted.filter(|&at| driver.run(runner, &names[at], 1).is_err()).count()
            }),
            Self::Interpreted(helper) => worker::Workers::open(runner, Both { base: None, head: Some(helper) })
                .map_or(usize::MAX, |workers| workers.try_each(case)),
        }
    }
}
