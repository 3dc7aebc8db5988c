//! Two checkouts' builds of a kernel, taking turns launch by launch on the same buffers.

use std::path::Path;

use super::metrics::STATED_RESOLUTION_SECONDS;
use super::protocol::Side;
use super::session::{Session, times_of};
use crate::manifest::Case;
use crate::manifest::kernel::Kernel;
use crate::results::{Clocks, Failure, Measured, stats};

pub struct Alternation {
    session: Session,
    /// The side owed the next lead, which keeps the order balanced however short the batches are.
    owed: Option<Side>,
}

pub enum Unpaired {
    Head(Failure),
    Base(Failure),
    NotInBase,
}

/// Each side's `gpu_time` in one batch.
pub struct Pair {
    pub base: f64,
    pub head: f64,
}

impl Alternation {
    /// Means see through the timer's ticks, but not through the two builds' different places in memory.
    pub const RESOLUTION_SECONDS: f64 = STATED_RESOLUTION_SECONDS;

    pub fn open(case: &Case, kernel: &Kernel, head: &Path, base: &Path, clocks: &Clocks) -> Result<Self, Unpaired> {
        if !base.join(&kernel.launch.code.source).exists() {
            return Err(Unpaired::NotInBase);
        }
        let mut session = Session::open(case, kernel, head, clocks).map_err(Unpaired::Head)?;
        session.add_base(case, base).map_err(Unpaired::Base)?;
        Ok(Self { session, owed: None })
    }

    /// `None` once the GPU has stayed disturbed.
    pub fn pair(&mut self) -> Result<Option<Pair>, Failure> {
        // With an even number of rounds, each side leads in half of them.
        let rounds = (self.session.batch_length() / 2 * 2).max(1);
        let sides: Vec<Side> = (0..rounds).flat_map(|_| self.next_turns()).collect();
        Ok(self.session.sample(&sides)?.map(|seconds| {
            let typical = |side| trimmed_mean(&times_of(side, &sides, &seconds));
            Pair { base: typical(Side::Base), head: typical(Side::Head) }
        }))
    }

    /// The head side's metrics, `gpu_time` first.
    pub fn finish(self) -> Measured {
        // A disturbance that ended the pairs came before a verdict, however many there were.
        self.session.finish(usize::MAX)
    }

    fn next_turns(&mut self) -> [Side; 2] {
        let owed = self.owed.take();
        let head_leads = owed.map_or_else(fastrand::bool, |side| side == Side::Head);
        let turns = if head_leads { [Side::Head, Side::Base] } else { [Side::Base, Side::Head] };
        self.owed = owed.is_none().then_some(turns[1]);
        turns
    }
}

/// Of the middle half. Medians of a coarse timer would mostly tie, and hide a change under one tick.
fn trimmed_mean(seconds: &[f64]) -> f64 {
    let (sorted, quarter) = (stats::sorted(seconds), seconds.len() / 4);
    let middle = &sorted[quarter..sorted.len() - quarter];
    middle.iter().sum::<f64>() / middle.len() as f64
}
