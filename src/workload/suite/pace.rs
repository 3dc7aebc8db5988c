//! How long a suite may take when nobody gives it a budget.

use std::time::Duration;

use crate::sample::{Allowance, Budget, SampleCount};
use crate::verdict::pairs::FIRST_LOOK;

pub const SAMPLES: SampleCount =
    SampleCount { fewest: 3, most: 15, time: Duration::from_millis(500), stops_when_steady: false };
/// For each benchmark, and shared by all: what a decided one leaves goes to the others.
const PAIRED_TIME: Duration = Duration::from_millis(1800);
const EXTENDED_TIME: Duration = Duration::from_millis(2400);
/// Beyond the fewest that a red needs, so that one disturbed pair does not deny a slow benchmark its verdict.
const SPARE_PAIRS: usize = 3;

pub fn paired_budget(benchmarks: usize, fewest_pairs: usize) -> Budget {
    Budget {
        open: Allowance { time: PAIRED_TIME * benchmarks as u32, rounds: FIRST_LOOK },
        extended: Allowance { time: EXTENDED_TIME * benchmarks as u32, rounds: fewest_pairs + SPARE_PAIRS },
    }
}
