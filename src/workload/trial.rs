//! One execution of a side, whose numbers are thrown away: it shows which files the case uses.

use std::time::Duration;

use super::suite::Prepared;
use super::{Runner, Target, Targets, command, gpu_trace, op, service};
use crate::manifest::{Case, CommandCase, Workload};
use crate::results::Failure;
use crate::sample::{Request, Side};

pub struct Trial(Option<Prepared>);

impl Trial {
    /// Does what a paired session does only once: the setup, and a harness's own build.
    pub fn prepare(runner: &mut Runner, target: &Target) -> Result<Self, Failure> {
        if !sets_up_each_time(target.case) {
            runner.setup(target.case, &target.built)?;
        }
        let Workload::Suite(suite) = &target.case.workload else { return Ok(Self(None)) };
        Ok(Self(Some(Prepared::new(runner, target, suite.harness)?)))
    }

    /// Returns how many of its benchmarks failed. A kernel is not run.
    pub fn execute(self, runner: &mut Runner, target: &Target) -> usize {
        match (self.0, &target.case.workload) {
            (Some(suite), _) => suite.try_each(runner, target.case),
            (None, Workload::Command(command)) => usize::from(!succeeds(runner, target, command)),
            (None, Workload::Trace(..)) => usize::from(gpu_trace::trace(runner, target).is_err()),
            (None, Workload::Op(_)) => op::try_each(runner, target),
            (None, Workload::Service(_)) => service::try_each(runner, target),
            (None, _) => 0,
        }
    }
}

fn sets_up_each_time(case: &Case) -> bool {
    case.reports_itself() || case.service().is_some()
}

fn succeeds(runner: &mut Runner, target: &Target, command: &CommandCase) -> bool {
    let setup = target.case.setup.clone().filter(|_| sets_up_each_time(target.case));
    let case = &Case { setup, warmup: Some(0), ..target.case.clone() };
    let head = Target { case, built: target.built.clone(), measured: target.measured.clone() };
    let once =
        Request { benchmarks: &[0], order: &[Side::Head], most: 1, within: Duration::ZERO, shared_core_helps: false };
    command::open(runner, &Targets { head, base: None }, command).and_then(|mut session| session.sample(&once)).is_ok()
}
