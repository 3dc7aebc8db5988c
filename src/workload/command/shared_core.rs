//! When two copies sharing a core can stand for their wall times.
//!
//! A shared-core pair compares CPU time, so it is blind to waiting and to lost parallelism.

use super::inspection::ObservedUse;
use crate::process::Usage;
use crate::results::SharedCoreFitness;
use crate::results::stats::{median, sorted};
use crate::sample::Both;

/// CPU time over wall time, above which work must have overlapped.
const PARALLEL: f64 = 1.1;
/// The share of its time that a CPU-bound program may spend waiting.
const MOST_WAITING: f64 = 0.1;
/// Sharing a cache costs less than this factor. A copy that finds the other's work done, or spins
/// on its lock, does not stay within it.
const MOST_DISTORTION: f64 = 2.0;

/// A run's wall time, less the time for which other programs kept it from a core. What may have been
/// spent behind its own threads or children is not forgiven, or it would hide a sleep of that length.
pub fn undisturbed_wall(run: &Usage) -> f64 {
    (run.wall - (run.queued - run.helpers_cpu).max(0.0)).max(run.cpu.min(run.wall))
}

pub fn ruled_out_by(seen: ObservedUse) -> Option<&'static str> {
    if seen.gpu {
        // Waiting for a GPU is spinning, which looks CPU-bound.
        return Some("it uses a GPU");
    }
    seen.threads.then_some("it has several threads")
}

/// As far as the alternating runs so far tell. More of them can change the answer.
pub fn fitness(alternating: &[Both<Usage>]) -> SharedCoreFitness {
    let runs: Both<Vec<Usage>> = Both {
        base: alternating.iter().map(|pair| pair.base).collect(),
        head: alternating.iter().map(|pair| pair.head).collect(),
    };
    let overlap = runs.map(|runs| median_of(runs.iter().map(|run| run.cpu / run.wall)));
    let waiting = runs.map(|runs| waiting_share(runs));
    let ruled_out = match overlap.base.max(overlap.head) > PARALLEL {
        true => Some("it runs in parallel"),
        false => (waiting.base.max(waiting.head) > MOST_WAITING).then_some("it is not CPU-bound"),
    };
    SharedCoreFitness {
        ruled_out: ruled_out.map(Into::into),
        waiting_gap_pct: 100.0 * (waiting.head - waiting.base).abs(),
    }
}

/// Whether the two did other work together than they do alone.
pub fn is_distorted(alternating: &[Both<Usage>], shared_core: &[Both<Usage>]) -> bool {
    let extremes = |pairs: &[Both<Usage>]| {
        [f64::min, f64::max].map(|pick| median_of(pairs.iter().map(|pair| pick(pair.base.cpu, pair.head.cpu))))
    };
    let mut ratios =
        extremes(shared_core).into_iter().zip(extremes(alternating)).map(|(together, alone)| together / alone);
    ratios.any(|ratio| !(1.0 / MOST_DISTORTION..=MOST_DISTORTION).contains(&ratio))
}

/// Among the lowest seen, because a disturbance only ever adds to it.
fn waiting_share(runs: &[Usage]) -> f64 {
    let shares: Vec<f64> = runs.iter().map(|run| (1.0 - run.cpu / undisturbed_wall(run)).max(0.0)).collect();
    sorted(&shares).get(runs.len() / 8).copied().unwrap_or(1.0)
}

fn median_of(values: impl Iterator<Item = f64>) -> f64 {
    median(&values.collect::<Vec<_>>()).unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(wall: f64, cpu: f64, queued: f64) -> Usage {
        Usage { wall, cpu, queued, ..Usage::default() }
    }

    #[test]
    fn only_two_cpu_bound_single_threads_may_share_a_core() {
        let busy = run(1.0, 1.0, 0.0);
        for (base, head, expected) in [
            (busy, run(1.5, 1.5, 0.0), None),
            (busy, run(3.0, 1.0, 2.0), None),
            (run(0.5, 1.0, 0.0), busy, Some("it runs in parallel")),
            (run(2.0, 1.0, 0.0), run(2.0, 1.0, 0.0), Some("it is not CPU-bound")),
        ] {
            assert_eq!(fitness(&[Both { base, head }; 3]).ruled_out.as_deref(), expected, "{base:?} {head:?}");
        }
    }

    #[test]
    fn queueing_behind_its_own_workers_is_not_forgiven() {
        assert_eq!(undisturbed_wall(&run(3.0, 1.0, 1.5)), 1.5);
        assert_eq!(undisturbed_wall(&run(3.0, 6.0, 1.5)), 3.0);
        let forking = |wall| Usage { helpers_cpu: 0.8, ..run(wall, 1.0, 0.1) };
        let sleeps = Both { base: forking(1.0), head: forking(1.08) };
        assert_eq!(undisturbed_wall(&sleeps.head), 1.08);
        assert_eq!(fitness(&[sleeps; 3]).waiting_gap_pct.round(), 7.0);
    }

    #[test]
    fn a_copy_that_skips_its_work_is_noticed_whichever_side_it_is() {
        let (whole, skipped) = (run(1.0, 1.0, 0.0), run(0.1, 0.1, 0.0));
        let alone = [Both { base: whole, head: whole }];
        assert!(is_distorted(&alone, &[Both { base: whole, head: skipped }, Both { base: skipped, head: whole }]));
        assert!(!is_distorted(&alone, &alone));
    }
}
