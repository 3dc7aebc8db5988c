//! Ranks describe the typical pair, and miss a change that makes only some runs much slower. Totals show it.

use crate::results::stats::Stats;
use crate::results::{Better, Paired, PairedVerdict, Pairs};

/// Fewer say too little of their own scatter.
const FEWEST_PAIRS: usize = 12;
/// A few spikes from a neighbour, however large, stay under this.
const STANDARD_ERRORS: f64 = 3.0;

/// Withholds a green where the head's total is clearly worse by `large_pct` or more. It gives no red, since
/// the risk of a false one is all spent on the ranks.
pub fn doubt_if_worse(finding: &mut Paired, pairs: &Pairs, better: Better, large_pct: f64) {
    let gaps: Vec<f64> = pairs.head.iter().zip(&pairs.base).map(|(head, base)| head - base).collect();
    if finding.verdict == PairedVerdict::Regressed || gaps.len() < FEWEST_PAIRS {
        return;
    }
    let Some((base, gap)) = Stats::of(&pairs.base).zip(Stats::of(&gaps)) else { return };
    let is_clear = gap.mean.abs() > STANDARD_ERRORS * gap.stddev / (gap.count as f64).sqrt();
    if let Some(pct) = better.change_pct(base.mean, base.mean + gap.mean).filter(|&pct| is_clear && pct >= large_pct) {
        finding.verdict = PairedVerdict::Inconclusive;
        finding.interval_pct = finding.interval_pct.map(|(lower, upper)| (lower, upper.max(pct)));
        finding.note = Some(format!("some runs are much slower, which makes the average {pct:.0}% worse"));
    }
}
