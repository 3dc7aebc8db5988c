//! Ranks describe the typical pair, and miss a change that makes only some calls much slower, or only late ones.
//! Totals show it, and they are what users pay.

use super::estimate::Estimate;
use super::{MOST_PAIRS, large_pct};
use crate::results::stats::Stats;
use crate::results::{Better, Paired, PairedMethod, PairedVerdict, Pairs, TimeToSettle};

/// Of a metric's risk of a false red.
pub const RISK_SHARE: f64 = 0.1;
/// As shares of a large slowdown: how much worse a total must be than the base's, and than the typical pair makes it.
const WORSE: f64 = 0.75;
const UNEXPLAINED: f64 = 0.5;
/// Of the interval that is shown. A large slowdown that is this sure gets all the time there is.
const SHOWN_RISK: f64 = 0.025;
/// It then withholds a green, at this many times the risk that the metric has for a red.
const DOUBT_RISKS: f64 = 2.0;
/// They reach beyond the most pairs.
const MOST_LOOKS: u32 = 28;

/// A total that disagrees with the typical pair.
pub struct Disagreement {
    /// It is `unchanged` where the evidence is too weak to overrule anything.
    pub finding: Paired,
    pub is_likely: bool,
    /// More stretches would settle it, rather than more pairs.
    pub is_of_stretches: bool,
}

/// What each pair's head cost more than its base.
struct Excess {
    gaps: Vec<f64>,
    /// The base's mean, in the metric's unit.
    base: f64,
    /// Then the gaps are log ratios, since each is a total already and the machine's speed drifts between them.
    is_of_stretches: bool,
    risk: f64,
}

/// The gravest first.
pub fn disagreements(pairs: &Pairs, typical: &Paired, better: Better) -> Vec<Disagreement> {
    let risk = pairs.risk.clamp(1e-12, 1.0) * RISK_SHARE;
    let zip = |base: &[f64], head: &[f64]| Vec::from_iter(base.iter().copied().zip(head.iter().copied()));
    let are_single =
        matches!(pairs.method, PairedMethod::Alternating | PairedMethod::SharedCore | PairedMethod::Interleaved);
    let alone = if are_single { zip(&pairs.base, &pairs.head) } else { Vec::new() };
    // A slow command has few alternating pairs, and its slow runs are likelier to be among the others.
    let shared_core = pairs.shared_core.as_ref().filter(|it| it.fitness.ruled_out.is_none() && !it.base.is_empty());
    let pooled = shared_core.map_or(Vec::new(), |it| [zip(&it.base, &it.head), alone.clone()].concat());
    let stretches = pairs.totals.as_ref().map_or(Vec::new(), |it| zip(&it.base, &it.head));
    let all = [(alone, false, risk / 4.0), (pooled, false, risk / 4.0), (stretches, true, risk / 2.0)];
    let judged = all.into_iter().filter_map(|(values, is_of_stretches, risk)| {
        Excess::of(&values, better, is_of_stretches, risk)?.beyond(typical, pairs)
    });
    let mut found: Vec<Disagreement> = judged.collect();
    found.sort_by_key(|it| {
        (it.finding.verdict != PairedVerdict::Regressed, it.finding.verdict == PairedVerdict::Unchanged, !it.is_likely)
    });
    found
}

/// Whichever the judge is to go by.
pub fn overrule(pairs: &Pairs, typical: Paired, better: Better) -> Paired {
    let gravest = disagreements(pairs, &typical, better).into_iter().next().map(|it| it.finding);
    let prevails = |total: &Paired| match total.verdict {
        PairedVerdict::Regressed => true,
        PairedVerdict::Inconclusive => typical.verdict != PairedVerdict::Regressed,
        PairedVerdict::Unchanged | PairedVerdict::Improved => false,
    };
    gravest.filter(prevails).unwrap_or(typical)
}

impl Excess {
    fn of(values: &[(f64, f64)], better: Better, is_of_stretches: bool, risk: f64) -> Option<Self> {
        let values =
            Some(&values[..values.len().min(MOST_PAIRS)]).filter(|it| it.iter().all(|&(a, b)| a > 0.0 && b > 0.0))?;
        let (mean, cost) = (better.mean(values.iter().map(|&(base, _)| base))?, |value| better.cost(value));
        let gap = |&(base, head): &(f64, f64)| match is_of_stretches {
            true => (cost(head) / cost(base)).ln(),
            false => (cost(head) - cost(base)) / cost(mean),
        };
        Some(Self { gaps: values.iter().map(gap).collect(), base: mean, is_of_stretches, risk })
    }

    fn percent(&self, gap: f64) -> f64 {
        100.0 * if self.is_of_stretches { gap.exp_m1() } else { gap }
    }

    fn interval_pct(&self, pairs: usize, risk: f64) -> Option<(f64, f64)> {
        let (lower, upper) = Estimate::Starts(Stats::of(&self.gaps[..pairs])).bounds(risk)?;
        Some((self.percent(lower), self.percent(upper))).filter(|(lower, upper)| lower.is_finite() && upper.is_finite())
    }

    fn fewest_for_a_red(&self) -> usize {
        Estimate::fewest_pairs(true, self.risk / 2.0, true)
    }

    /// As for the typical pair, the looks are on a fixed schedule and their shares of the risk add up to one.
    fn is_surely_above(&self, pct: f64) -> bool {
        let counts = std::iter::successors(Some(self.fewest_for_a_red()), |pairs| Some(pairs + (pairs / 4).max(1)));
        (1..=MOST_LOOKS).zip(counts.take_while(|&pairs| pairs <= self.gaps.len())).any(|(look, pairs)| {
            // Stretches are costly and tell at once. Slow runs are rare, so many pairs must pass first.
            let parts = if self.is_of_stretches { look * (look + 1) } else { MOST_LOOKS };
            self.interval_pct(pairs, self.risk / f64::from(parts)).is_some_and(|(lower, _)| lower > pct)
        })
    }

    fn beyond(&self, typical: &Paired, &Pairs { seconds, risk, .. }: &Pairs) -> Option<Disagreement> {
        let (large, typical_pct, pairs) = (large_pct(typical), typical.change_pct?, self.gaps.len());
        let explained = typical_pct.max(0.0);
        let disagrees = |pct: &f64| {
            pct.is_finite() && *pct >= (WORSE * large).max(explained + UNEXPLAINED * large * (1.0 + explained / 100.0))
        };
        let change = Some(self.percent(Stats::of(&self.gaps)?.mean)).filter(disagrees)?;
        let has_too_few = self.is_of_stretches && pairs < self.fewest_for_a_red();
        let is_large_at = |risk| {
            change >= large
                && (has_too_few || self.interval_pct(pairs, risk).is_some_and(|(lower, _)| lower > explained))
        };
        let (verdict, verb) = match self.is_surely_above(explained) {
            true => (PairedVerdict::Regressed, "are"),
            false if is_large_at((DOUBT_RISKS * risk).clamp(1e-12, SHOWN_RISK)) => {
                (PairedVerdict::Inconclusive, "seem")
            }
            false => (PairedVerdict::Unchanged, "seem"),
        };
        // A sure result takes about three times the pairs of a likely one.
        let to_settle = Some(TimeToSettle { more: 2.0 * seconds, budget: 3.0 * seconds });
        let finding = Paired {
            base: self.base,
            change_pct: Some(change),
            interval_pct: self.interval_pct(pairs, SHOWN_RISK),
            pairs,
            method: PairedMethod::Totals,
            verdict,
            note: Some(format!(
                "some calls {verb} much slower: this is the total, and a typical call is {typical_pct:+.1}%"
            )),
            to_settle: to_settle.filter(|_| verdict == PairedVerdict::Inconclusive && seconds.is_normal()),
            ..typical.clone()
        };
        Some(Disagreement { finding, is_likely: is_large_at(SHOWN_RISK), is_of_stretches: self.is_of_stretches })
    }
}
