//! What a kind of case must offer to be sampled.

use std::path::PathBuf;
use std::time::Duration;

use super::{Both, Side, SideFailure};
use crate::results::{Measured, Measurement, PairedMethod, SharedCoreFitness};

/// How long a side runs in one process for a total.
pub const STRETCH: Duration = Duration::from_secs(1);

/// One case, warm, on one side or both. Dropping it tears it down.
pub trait Session {
    /// A reading for each benchmark asked for, or several of a lone side. None if it cannot go on.
    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure>;

    fn pace(&self) -> Pace;

    /// Runs each benchmark for a [`STRETCH`], and gives each a reading of [`PairedMethod::Totals`].
    fn stretch(&mut self, _request: &Request) -> Result<Vec<Reading>, SideFailure> {
        Ok(Vec::new())
    }

    /// Whether it can go on after `sample` has failed by a crash. Otherwise it is opened again.
    fn outlives_a_crash(&self) -> bool {
        false
    }

    /// The executables of these benchmarks, where they are not those that the case's command names.
    fn programs(&self, _benchmarks: &[usize]) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Links both sides' programs of these benchmarks again, each in a new random order. False if it cannot.
    fn shuffle_layouts(&mut self, _benchmarks: &[usize]) -> bool {
        false
    }

    /// Adds what follows from all the samples, or was learned on the way.
    fn finish(&mut self, _measured: &mut Measured) {}
}

/// How long to sample when neither the manifest nor a flag says.
#[derive(Clone, Copy)]
pub struct Pace {
    /// For each benchmark.
    pub alone: SampleCount,
    pub paired: PairedLength,
}

#[derive(Clone, Copy)]
pub struct SampleCount {
    /// Taken however long they take.
    pub fewest: usize,
    pub most: usize,
    pub time: Duration,
    /// Whether to stop once the median is known well enough.
    pub stops_when_steady: bool,
}

#[derive(Clone, Copy)]
pub enum PairedLength {
    /// A time for the whole case.
    Case,
    /// This many times a suite's usual time for each benchmark.
    Suite(u32),
    /// For costly rounds: the usual number, and that for a likely slowdown.
    Rounds(usize, usize),
}

impl Pace {
    /// For a session that decides by itself how much to take from one process.
    pub const fn one_start(paired: PairedLength) -> Self {
        Self { alone: SampleCount { fewest: 1, most: 1, time: Duration::ZERO, stops_when_steady: false }, paired }
    }
}

/// One round.
pub struct Request<'a> {
    /// Places in the case's list.
    pub benchmarks: &'a [usize],
    /// Those of them that are in their brief check, for which a rough sample will do.
    pub brief: &'a [usize],
    /// The head alone, or both sides.
    pub order: &'a [Side],
    /// A lone side may be sampled this often in one go, while `within` has not passed.
    pub most: usize,
    pub within: Duration,
    pub shared_core_helps: bool,
}

/// One sample of a benchmark's metrics.
#[derive(Default)]
pub struct Reading {
    pub benchmark: usize,
    pub method: PairedMethod,
    /// `None` for a side that lacks the benchmark, or skips it.
    pub sides: Both<Option<Measurement>>,
    /// As things stand, for a kind that could have shared-core pairs.
    pub shared_core_fitness: Option<SharedCoreFitness>,
}

impl Reading {
    /// Of a case that runs as a whole.
    pub fn of(sides: Both<Option<Measured>>) -> Self {
        Self { sides: Both { base: sides.base.map(Ok), head: sides.head.map(Ok) }, ..Self::default() }
    }

    /// In place of a stretch, where a sample is that long already.
    pub fn without_total(benchmark: usize) -> Self {
        Self { benchmark, method: PairedMethod::Totals, ..Self::default() }
    }

    pub fn of_head(measured: Measured) -> Self {
        Self::of(Both { base: None, head: Some(measured) })
    }
}
