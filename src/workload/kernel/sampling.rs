//! Timing one kernel until its median is known well enough.

use std::path::Path;
use std::time::{Duration, Instant};

use super::protocol::Side;
use super::session::Session;
use crate::manifest::Case;
use crate::manifest::kernel::Kernel;
use crate::results::{Clocks, Outcome, stats};

const DEFAULT_BUDGET: Duration = Duration::from_secs(2);
/// Taken even when the budget has ended.
const FEWEST_SAMPLES: usize = 5;
/// What a GPU that stayed disturbed must have left.
const FEWEST_TRUSTED: usize = 10;
const FEWEST_TO_CONVERGE: usize = 50;
const MOST_SAMPLES: usize = 5000;
/// The widest that the median's 95% interval may be, as a share of it: ±0.25%.
const CONVERGED_WIDTH: f64 = 0.005;
/// One tick of the finest event timers, 32 ns, with room for rounding.
const NEGLIGIBLE_SECONDS: f64 = 40e-9;

pub fn measure(case: &Case, kernel: &Kernel, root: &Path, clocks: &Clocks) -> Outcome {
    let mut session = Session::open(case, kernel, root, clocks)?;
    let deadline = Instant::now() + case.budget.unwrap_or(DEFAULT_BUDGET);
    loop {
        let wanted = still_wanted(session.samples(), case.samples, Instant::now() >= deadline);
        if wanted == 0 || session.sample(&vec![Side::Head; wanted.min(session.batch_length())])?.is_none() {
            return Ok(session.finish(FEWEST_TRUSTED));
        }
    }
}

/// The most samples that are still to be taken.
fn still_wanted(samples: &[f64], fixed: Option<u32>, out_of_time: bool) -> usize {
    let total = match fixed {
        Some(count) => count as usize,
        None if out_of_time || has_converged(samples) => FEWEST_SAMPLES,
        None => MOST_SAMPLES,
    };
    total.saturating_sub(samples.len())
}

/// The interval comes from ranks, n/2 ± 0.98 √n, so it assumes nothing of the distribution and a
/// few slow launches do not widen it.
fn has_converged(samples: &[f64]) -> bool {
    if samples.len() < FEWEST_TO_CONVERGE {
        return false;
    }
    let sorted = stats::sorted(samples);
    let (middle, reach) = (sorted.len() / 2, (0.98 * (sorted.len() as f64).sqrt()).ceil() as usize);
    sorted[middle + reach] - sorted[middle - reach] <= (CONVERGED_WIDTH * sorted[middle]).max(NEGLIGIBLE_SECONDS)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many samples are taken of a kernel whose times `draw` gives.
    fn taken(mut draw: impl FnMut(&mut fastrand::Rng) -> f64) -> usize {
        let (mut random, mut samples) = (fastrand::Rng::with_seed(1), Vec::new());
        while still_wanted(&samples, None, false) > 0 {
            samples.extend((0..50).map(|_| draw(&mut random)));
        }
        samples.len()
    }

    #[test]
    fn noisier_kernels_get_more_samples() {
        assert_eq!(taken(|random| 1e-3 * (1.0 + 0.002 * random.f64())), FEWEST_TO_CONVERGE);
        assert!((200..1000).contains(&taken(|random| 1e-3 * (1.0 + 0.05 * random.f64()))));
        assert_eq!(taken(|random| 1e-3 * (1.0 + random.f64())), MOST_SAMPLES);
    }

    #[test]
    fn rare_slow_launches_do_not_delay_the_end() {
        assert_eq!(taken(|random| if random.f64() < 0.1 { 5e-3 } else { 1e-3 }), FEWEST_TO_CONVERGE);
    }

    #[test]
    fn the_budget_ends_sampling_unless_the_count_is_fixed_or_tiny() {
        assert_eq!(still_wanted(&[1.0; 7], None, true), 0);
        assert_eq!(still_wanted(&[1.0; 2], None, true), 3);
        assert_eq!(still_wanted(&[1.0; 60], Some(100), true), 40);
    }
}
