//! What a kind of case must offer to be sampled.

use std::time::Duration;

use super::{Allowance, Both, Budget, Side, SideFailure};
use crate::results::{Measured, PairedMethod, SharedCoreFitness};

const PAIRED_TIME: Duration = Duration::from_secs(10);
const EXTENDED_TIME: Duration = Duration::from_secs(40);

/// One case, built and warm, on one side or both. Dropping it tears it down.
pub trait Session {
    /// The parts that can be sampled alone. Their metrics are named `BENCHMARK/METRIC`.
    /// A case that runs only as a whole has one, with an empty name.
    fn benchmarks(&self) -> Vec<String> {
        vec![String::new()]
    }

    /// A reading for each benchmark asked for, or several of a lone side. None if it cannot go on.
    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure>;

    /// For each benchmark, when there is no base and the manifest does not say.
    fn usual_samples(&self) -> SampleCount;

    /// When nobody gives one. A red takes `fewest_pairs`; with only those, a single disturbed pair
    /// would deny a slow case its verdict.
    fn usual_paired_budget(&self, _benchmarks: usize, fewest_pairs: usize) -> Budget {
        let rounds = 3 * fewest_pairs + 3;
        Budget { open: Allowance { time: PAIRED_TIME, rounds }, extended: Allowance { time: EXTENDED_TIME, rounds } }
    }

    /// How many are paired however short a stated budget is.
    fn fewest_rounds(&self) -> usize {
        1
    }

    /// Links both sides' programs of these benchmarks again, each in a new random order. False if it cannot.
    fn shuffle_layouts(&mut self, _benchmarks: &[usize]) -> bool {
        false
    }

    /// Adds what follows from all the samples, or was learned on the way.
    fn finish(&mut self, _measured: &mut Measured) {}
}

pub struct SampleCount {
    /// Taken however long they take.
    pub fewest: usize,
    pub most: usize,
    pub time: Duration,
    /// Whether to stop once the median is known well enough.
    pub stops_when_steady: bool,
}

impl SampleCount {
    /// For a session that decides by itself how much to take from one process.
    pub const ONE_START: Self = Self { fewest: 1, most: 1, time: Duration::ZERO, stops_when_steady: false };
}

/// One round.
pub struct Request<'a> {
    /// Places in [`Session::benchmarks`].
    pub benchmarks: &'a [usize],
    /// The head alone, or both sides.
    pub order: &'a [Side],
    /// A lone side may be sampled this often in one go, while `within` has not passed.
    pub most: usize,
    pub within: Duration,
    pub shared_core_helps: bool,
}

/// One sample of a benchmark's metrics on each side that has it.
#[derive(Default)]
pub struct Reading {
    pub benchmark: usize,
    pub method: PairedMethod,
    pub sides: Both<Option<Measured>>,
    /// As things stand, for a case that could have shared-core pairs.
    pub shared_core_fitness: Option<SharedCoreFitness>,
}

impl Reading {
    pub fn of(sides: Both<Option<Measured>>) -> Self {
        Self { sides, ..Self::default() }
    }

    pub fn of_head(measured: Measured) -> Self {
        Self::of(Both { base: None, head: Some(measured) })
    }
}
