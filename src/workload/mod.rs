//! What can be measured, one folder a kind of case. Each opens a [`Session`], and decides nothing.

mod builds;
mod command;
mod gpu_trace;
pub mod kernel;
pub mod op;
mod points;
mod python;
pub mod repeat;
mod runner;
mod service;
mod suite;
mod tree;
mod trial;
mod worker;

use std::ops::Index;

use crate::manifest::{Case, Workload};
use crate::results::{Clocks, Failure};
use crate::sample::{Both, Session, Side, SideFailure};
pub use runner::Runner;
pub use tree::{Tree, named_files};
pub use trial::Trial;

/// One side of a case, whose `build` has run.
pub struct Target<'a> {
    /// As this side's own manifest defines it.
    pub case: &'a Case,
    /// Under its real path, which build systems remember.
    pub built: Tree,
    /// Under a path and an environment as long as the other side's.
    pub measured: Tree,
}

/// Both are of one kind.
pub struct Targets<'a> {
    pub head: Target<'a>,
    pub base: Option<Target<'a>>,
}

pub fn open<'a>(
    runner: &'a mut Runner,
    targets: &'a Targets<'a>,
    clocks: &Clocks,
) -> Result<Box<dyn Session + 'a>, SideFailure> {
    match &targets.head.case.workload {
        _ if targets.head.case.counts_instructions => repeat::count(runner, targets),
        Workload::Command(command) => command::open(runner, targets, command),
        Workload::Suite(suite) => suite::open(runner, targets, suite.harness),
        Workload::Trace(..) => gpu_trace::open(runner, targets),
        Workload::Op(_) => op::open(runner, targets, clocks),
        Workload::Service(_) => Ok(service::open(runner, targets)),
        Workload::Kernel(_) => kernel::open(runner, targets, clocks),
        Workload::CompileOnly(_) => kernel::compile_only::open(runner, targets),
    }
}

impl Targets<'_> {
    /// Does `work` for each side that there is, the head first.
    pub fn each<T>(&self, mut work: impl FnMut(&Target) -> Result<T, Failure>) -> Result<Both<Option<T>>, SideFailure> {
        let sides: &[Side] = if self.base.is_some() { &[Side::Head, Side::Base] } else { &[Side::Head] };
        Both::in_turn(sides, |side| work(&self[side]))
    }

    pub fn set_up(&self, runner: &mut Runner) -> Result<(), SideFailure> {
        self.each(|target| runner.setup(target.case, &target.built)).map(drop)
    }
}

/// Without a base, both sides are the head.
impl<'a> Index<Side> for Targets<'a> {
    type Output = Target<'a>;

    fn index(&self, side: Side) -> &Target<'a> {
        self.base.as_ref().filter(|_| side == Side::Base).unwrap_or(&self.head)
    }
}
