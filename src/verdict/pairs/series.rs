//! One run of pairs, looked at on a fixed schedule and once more at its end.
//!
//! Each look spends a share of the permitted risk and the shares add up to one, so looking often
//! adds no false reds. The schedule follows from the count of pairs, so `report` can replay it.

use super::estimate::{Estimate, FEWEST_STARTS};
use super::interval::WalshAverages;
use super::{MOST_PAIRS, decide};
use crate::results::stats::median;
use crate::results::{Better, Paired, PairedMethod, PairedVerdict, Stats, TimeToSettle, Unit};
use crate::verdict::limit::Policy;

/// The chance that a slowdown of exactly the floor is called unchanged. It needs no division among
/// metrics: to miss a run's regression is to miss that one metric's.
const MISS_RISK: f64 = 0.05;
/// Most of the risk is kept for the last look, which decides the hard cases.
pub const LAST_LOOK_SHARE: f64 = 2.0 / 3.0;
/// The first even count at which a look can call a metric unchanged. At even counts the order is balanced.
pub const FIRST_LOOK: usize = 8;
/// A count that flickers between two values agrees with itself this often once in a thousand at most.
const EXACT_PAIRS: usize = 5;
/// Two counts of instructions that agree within this share of the floor are as good as exact.
const COUNT_JITTER: f64 = 0.15;
/// Enough for a second look, and little enough that five pairs can raise it.
const SUSPICION_RISK: f64 = 0.04;
/// The time that would only just settle a metric does so in half of the runs.
const MARGIN: f64 = 1.5;
/// Keeps a change of exactly the floor from being rounded to below it.
pub const ROUNDING: f64 = 1e-9;

#[derive(Clone, Copy)]
pub struct Series<'a> {
    base: &'a [f64],
    head: &'a [f64],
    policy: &'a Policy<'a>,
    risk: f64,
    by_starts: bool,
    is_counted: bool,
}

/// The shares of the two risks that one look may spend.
#[derive(Clone, Copy)]
struct Look {
    pairs: usize,
    miss_share: f64,
    red_share: f64,
}

impl<'a> Series<'a> {
    /// A results file may hold anything, so the lengths and the risk are brought within bounds.
    pub fn new(base: &'a [f64], head: &'a [f64], policy: &'a Policy, risk: f64) -> Self {
        let pairs = base.len().min(head.len()).min(MOST_PAIRS);
        Self {
            base: &base[..pairs],
            head: &head[..pairs],
            policy,
            risk: risk.clamp(1e-12, MISS_RISK),
            by_starts: false,
            is_counted: false,
        }
    }

    pub fn taken_by(self, method: PairedMethod) -> Self {
        let by_starts = matches!(method, PairedMethod::Starts | PairedMethod::Layouts | PairedMethod::Counts);
        Self { by_starts, is_counted: method == PairedMethod::Counts, ..self }
    }

    /// Whether it counts something, and each side has so far always given the same count.
    pub fn is_exact(&self) -> bool {
        let is_constant = |values: &[f64]| values.iter().all(|&value| value == values[0]);
        matches!(self.policy.unit, Unit::Count | Unit::Bytes) && is_constant(self.base) && is_constant(self.head)
    }

    fn has_repeated_itself(&self) -> bool {
        let jitter = self.policy.paired_floor_at(self.base.first().copied().unwrap_or(0.0)) / 100.0 * COUNT_JITTER;
        let agree = |values: &[f64]| values.iter().all(|value| (value - values[0]).abs() <= jitter * values[0]);
        // A count that flickers can agree with itself twice by luck, which must not make a red.
        let has_enough = || {
            let is_unchanged = self.exactly().is_some_and(|found| found.verdict == PairedVerdict::Unchanged);
            self.base.len() >= if is_unchanged { 2 } else { Estimate::fewest_pairs(true, self.risk, true) }
        };
        (self.is_exact() && self.base.len() >= EXACT_PAIRS)
            || (self.is_counted && agree(self.base) && agree(self.head) && has_enough())
    }

    /// The latest early look after which more pairs would be a waste.
    pub fn settled(&self) -> Option<Paired> {
        if self.has_repeated_itself() {
            return self.exactly();
        }
        self.early_looks().into_iter().rev().filter_map(|look| self.look(look, 0.0)).find(is_clear)
    }

    /// `None` without any pair. `seconds` is what the pairs took.
    pub fn conclude(&self, seconds: f64) -> Option<Paired> {
        if self.has_repeated_itself() {
            return self.exactly();
        }
        let whole = Look { pairs: self.base.len(), miss_share: LAST_LOOK_SHARE, red_share: LAST_LOOK_SHARE };
        let last = self.look(whole, seconds)?;
        let earlier = || self.settled().map(|settled| Paired { base: last.base, ..settled });
        Some((last.verdict == PairedVerdict::Inconclusive).then(earlier).flatten().unwrap_or(last))
    }

    /// With a 95% interval, once the pairs are too many to agree by luck.
    pub fn size(&self) -> Option<Paired> {
        if self.has_repeated_itself() {
            return self.exactly();
        }
        let scale = self.scale()?;
        let (estimate, fewest) = (self.estimate(&scale), if self.by_starts { FEWEST_STARTS } else { FIRST_LOOK });
        let interval = estimate.bounds(0.025).filter(|_| self.base.len() >= fewest);
        Some(self.finding(&scale, estimate.centre()?, interval))
    }

    /// Whether it looks worse than the floor, by far less evidence than a red needs.
    pub fn is_suspect(&self) -> bool {
        let Some(scale) = self.scale() else { return false };
        self.estimate(&scale).bounds(SUSPICION_RISK).is_some_and(|(lower, _)| lower > scale.floor)
    }

    /// A look with too few pairs for a red spends none of that risk.
    fn early_looks(&self) -> Vec<Look> {
        let next =
            |&pairs: &usize| if pairs < FIRST_LOOK { pairs + 1 } else { (pairs + pairs / 4).next_multiple_of(2) };
        let first = if self.by_starts { FEWEST_STARTS } else { FIRST_LOOK };
        let counts = std::iter::successors(Some(first), |pairs| Some(next(pairs)));
        let mut red_looks = 0;
        let look = |(number, pairs)| {
            let share = early_share(red_looks + 1);
            let can_be_red = pairs >= Estimate::fewest_pairs(self.by_starts, self.risk * share, true);
            red_looks += usize::from(can_be_red);
            Look { pairs, miss_share: early_share(number), red_share: if can_be_red { share } else { 0.0 } }
        };
        (1..).zip(counts.take_while(|&pairs| pairs <= self.base.len())).map(look).collect()
    }

    pub fn exactly(&self) -> Option<Paired> {
        let scale = self.scale()?;
        let change = self.estimate(&scale).centre()?;
        Some(self.finding(&scale, change, Some((change, change))))
    }

    fn look(&self, look: Look, seconds: f64) -> Option<Paired> {
        let seen = Self { base: &self.base[..look.pairs], head: &self.head[..look.pairs], ..*self };
        let scale = seen.scale()?;
        let estimate = seen.estimate(&scale);
        let (centre, miss_risk, red_risk) =
            (estimate.centre()?, MISS_RISK * look.miss_share, self.risk * look.red_share);
        let fewest = |risk, claims_a_change| Estimate::fewest_pairs(self.by_starts, risk, claims_a_change);
        let (sure_lower, sure_upper) =
            estimate.bounds(red_risk).filter(|_| look.pairs >= fewest(red_risk, true)).unzip();
        let (lower, upper) = estimate.bounds(miss_risk).unzip();
        // To exclude zero is to claim a change, which takes the stricter risk.
        let lower = lower.map(|lower| lower.min(sure_lower.unwrap_or(0.0).max(0.0)));
        let upper = upper.map(|upper| upper.max(sure_upper.unwrap_or(0.0).min(0.0)));
        let mut finding = seen.finding(&scale, centre, lower.zip(upper));
        if finding.verdict == PairedVerdict::Inconclusive {
            let is_red = centre >= scale.floor;
            let fewest = fewest(if is_red { red_risk } else { miss_risk }, is_red);
            // An interval narrows with the square root of the pairs.
            let too_wide = match (sure_lower, upper) {
                (Some(lower), _) if is_red => (centre - lower) / centre,
                (_, Some(upper)) if !is_red => (upper - centre) / (scale.floor - centre).max(scale.floor / 2.0),
                _ => 1.0,
            };
            let budget = seconds * MARGIN * too_wide.powi(2).max(fewest as f64 / look.pairs as f64);
            finding.to_settle = budget.is_normal().then_some(TimeToSettle { more: budget - seconds, budget });
            finding.note = (look.pairs < fewest).then(|| format!("a verdict needs at least {fewest} pairs"));
        }
        Some(finding)
    }

    fn finding(&self, scale: &Scale, centre: f64, interval: Option<(f64, f64)>) -> Paired {
        Paired {
            base: scale.base,
            change_pct: scale.percent(centre),
            interval_pct: interval.and_then(|(lower, upper)| scale.percent(lower).zip(scale.percent(upper))),
            better: Some(self.policy.better),
            floor_pct: scale.floor_pct,
            pairs: self.base.len(),
            method: PairedMethod::Alternating,
            verdict: interval.map_or(PairedVerdict::Inconclusive, |interval| decide(centre, interval, scale.floor)),
            note: None,
            to_settle: None,
        }
    }

    fn scale(&self) -> Option<Scale> {
        let base = median(self.base)?;
        let floor_pct = self.policy.paired_floor_at(base);
        let logarithmic = self.base.iter().chain(self.head).all(|&value| value > 0.0);
        let floor = match logarithmic {
            true => (floor_pct / 100.0).ln_1p(),
            false => self.policy.min_change.max(base.abs() * floor_pct / 100.0),
        };
        Some(Scale { logarithmic, base, floor_pct, floor: floor * (1.0 - ROUNDING) })
    }

    fn estimate(&self, scale: &Scale) -> Estimate {
        let worsening = |(&base, &head): (&f64, &f64)| {
            let (worse, better) = if self.policy.better == Better::Lower { (head, base) } else { (base, head) };
            if scale.logarithmic { worse.ln() - better.ln() } else { worse - better }
        };
        let differences: Vec<f64> = self.base.iter().zip(self.head).map(worsening).collect();
        match self.by_starts {
            true => Estimate::Starts(Stats::of(&differences)),
            false => Estimate::Ranks(WalshAverages::of(&differences)),
        }
    }
}

/// Pairs are compared by ratio, or by difference where a zero or a negative value rules that out.
struct Scale {
    logarithmic: bool,
    base: f64,
    floor_pct: f64,
    floor: f64,
}

impl Scale {
    fn percent(&self, worsening: f64) -> Option<f64> {
        let share = if self.logarithmic || worsening == 0.0 { worsening.exp_m1() } else { worsening / self.base.abs() };
        Some(100.0 * share).filter(|pct| pct.is_finite())
    }
}

/// The terms 1/(k(k+1)) add up to one.
fn early_share(look: usize) -> f64 {
    (1.0 - LAST_LOOK_SHARE) / (look * (look + 1)) as f64
}

/// A red that may yet turn out to be well under the floor is worth the rest of the budget.
fn is_clear(finding: &Paired) -> bool {
    match finding.verdict {
        PairedVerdict::Inconclusive => false,
        PairedVerdict::Regressed => finding.interval_pct.is_none_or(|(lower, _)| lower >= finding.floor_pct / 2.0),
        PairedVerdict::Unchanged | PairedVerdict::Improved => true,
    }
}
