//! What can be measured, one folder a kind of case. Each implements [`Kind`], and decides nothing.

mod builds;
mod command;
mod gpu_trace;
pub mod kernel;
mod kind;
mod listing;
pub mod op;
mod prepared;
mod python;
mod reach;
pub mod repeat;
mod runner;
mod service;
mod size;
pub mod suite;
mod tree;
mod unfinished;
mod worker;

use std::ops::Index;

use crate::manifest::Case;
use crate::results::Failure;
use crate::sample::{Both, Side, SideFailure};
use kind::{Context, Kind, Tried};
pub use kind::{Listed, can_be_profiled};
pub use listing::{LeftOut, Listing, Why};
pub use prepared::Prepared;
pub use reach::{Difference, Reach, Spared};
pub use runner::{OnBuild, Runner};
pub use service::send_load;
pub use tree::{Tree, named_files};
pub use unfinished::{Unfinished, build_name};
pub use worker::program_name;

/// One side of a case, whose `build` has run.
#[derive(Clone)]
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

impl<'a> Target<'a> {
    pub fn alone(case: &'a Case, tree: &Tree) -> Self {
        Self { case, built: tree.clone(), measured: tree.clone() }
    }
}

impl Targets<'_> {
    /// Those that there are, the head first.
    pub fn sides(&self) -> &'static [Side] {
        if self.base.is_some() { &Side::HEAD_FIRST } else { &[Side::Head] }
    }

    pub fn each<T>(&self, mut work: impl FnMut(&Target) -> Result<T, Failure>) -> Result<Both<Option<T>>, SideFailure> {
        Both::in_turn(self.sides(), |side| work(&self[side]))
    }
}

/// Without a base, both sides are the head.
impl<'a> Index<Side> for Targets<'a> {
    type Output = Target<'a>;

    fn index(&self, side: Side) -> &Target<'a> {
        self.base.as_ref().filter(|_| side == Side::Base).unwrap_or(&self.head)
    }
}
