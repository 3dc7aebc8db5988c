//! What a kind of case answers for itself. A new value serves each case, and holds what its sides have prepared.

use std::path::PathBuf;
use std::time::Duration;

use super::repeat::{Counting, Repeater};
use super::{
    Difference, LeftOut, Listing, Reach, Runner, Target, Targets, command, gpu_trace, kernel, op, service, size, suite,
};
use crate::manifest::kernel::Code;
use crate::manifest::{Case, Workload};
use crate::results::{Clocks, Failure, Measured};
use crate::sample::{Both, Session, Side, SideFailure};

pub type Tried = Result<Vec<LeftOut>, Failure>;

pub trait Kind {
    /// Does what a side needs only once: its setup, and a harness's own build.
    fn prepare(&mut self, runner: &mut Runner, _: Side, target: &Target) -> Result<(), Failure> {
        runner.setup(target.case, &target.built)
    }

    /// A side's benchmarks, named as `import` names them. Where finding them runs them, one hangs after `limit`.
    fn list(&mut self, _: &mut Runner, _: Side, target: &Target, _limit: Duration) -> Result<Listing, Failure> {
        Ok(Listing::of(target.case.point_names()))
    }

    /// Runs these as briefly as can be, to show which files they use, and leaves no process behind.
    /// Returns those that gave nothing.
    fn try_each(&mut self, _: &mut Runner, _: Side, _: &Target, _benchmarks: &[String]) -> Tried {
        Ok(Vec::new())
    }

    /// What it compiles where no trace of opened files can see it.
    fn sources(&self, _: &Target) -> Vec<Code> {
        Vec::new()
    }

    /// Why the two sides are sure to take the same time, if they are.
    fn untouched(&self, _: &mut Runner, _base: &Target, _head: &Target) -> Option<&'static str> {
        None
    }

    /// Of these benchmarks, which both sides have listed. The error says why that cannot be told.
    fn reach(&mut self, _: &mut Runner, _: &Targets, _: &Difference, _names: &[String]) -> Result<Reach, String> {
        Err("what it is built from or reads differs".into())
    }

    fn open<'a>(&'a mut self, context: Context<'a>) -> Result<Box<dyn Session + 'a>, SideFailure>;

    /// False for a benchmark that gives a value of its own, such as a size.
    fn is_timed(&self, _benchmark: &str) -> bool {
        true
    }

    /// That value, outside a session. `None` if it skips itself.
    fn read(&mut self, _: Side, _benchmark: &str) -> Result<Option<Measured>, Failure> {
        Ok(None)
    }

    /// Whether a whole attempt must be watched for a disturbed GPU. Some watch it batch by batch, or do not use it.
    fn needs_gpu_watch(&self) -> bool {
        true
    }

    /// Whether a profile of the CPU could explain its times.
    fn can_be_profiled(&self) -> bool {
        false
    }

    /// A side that has been listed, for an instrument to run.
    fn repeater(&mut self, _: Side) -> Result<&mut dyn Repeater, Failure> {
        Err(Failure::new("cannot be run under an instrument"))
    }

    /// Of those that it has listed.
    fn programs(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// What a session is opened with.
pub struct Context<'a> {
    pub runner: &'a mut Runner,
    pub targets: &'a Targets<'a>,
    pub list: &'a [Listed],
    pub clocks: &'a Clocks,
    /// What both sides were seen to use, and cannot at once.
    pub collision: Option<&'a str>,
}

/// A benchmark that either side has.
pub struct Listed {
    /// The head's, unless only the base has it.
    pub name: String,
    /// What each side calls it.
    pub names: Both<Option<String>>,
}

impl Listed {
    /// Those of `order` that have it.
    pub fn sides(&self, order: &[Side]) -> Vec<Side> {
        order.iter().copied().filter(|&side| self.names[side].is_some()).collect()
    }

    pub fn name_in(&self, side: Side) -> &str {
        self.names[side].as_ref().unwrap_or(&self.name)
    }
}

pub fn of(case: &Case) -> Box<dyn Kind> {
    let kind: Box<dyn Kind> = match &case.workload {
        Workload::Command(command) => command::kind(command),
        Workload::Suite(suite) => suite::kind(suite.harness),
        Workload::Trace(..) => Box::new(gpu_trace::TracedCommand),
        Workload::Op(op) if op.compile_only => Box::new(op::Triton),
        Workload::Op(_) => Box::new(op::Op::default()),
        Workload::Service(_) => Box::new(service::Service),
        Workload::Size(_) => Box::new(size::Size),
        Workload::Kernel(_) => Box::new(kernel::Launched),
        Workload::CompileOnly(_) => Box::new(kernel::compile_only::Files),
    };
    if case.counts_instructions { Box::new(Counting(kind)) } else { kind }
}

pub fn can_be_profiled(case: &Case) -> bool {
    of(case).can_be_profiled()
}
