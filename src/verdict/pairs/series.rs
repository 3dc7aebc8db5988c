//! One run of pairs, looked at on a fixed schedule and once more at its end.
//!
//! Each look spends a share of the permitted risk and the shares add up to one, so looking often
//! adds no false reds. The schedule follows from the count of pairs, so `report` can replay it.

use super::interval::{WalshAverages, fewest_pairs};
use super::{MOST_PAIRS, decide};
use crate::results::stats::median;
use crate::results::{Better, Paired, PairedMethod, PairedVerdict, TimeToSettle, Unit};
use crate::verdict::limit::Policy;

/// The chance that a slowdown of exactly the floor is called unchanged. It needs no division among
/// metrics: to miss a run's regression is to miss that one metric's.
const MISS_RISK: f64 = 0.05;
/// Most of the risk is kept for the last look, which decides the hard cases.
const LAST_LOOK_SHARE: f64 = 2.0 / 3.0;
/// The first even count at which a look can call a metric unchanged. At even counts the order is balanced.
pub const FIRST_LOOK: usize = 8;
/// A count that flickers between two values agrees with itself this often once in a thousand at most.
const EXACT_PAIRS: usize = 5;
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
        Self { base: &base[..pairs], head: &head[..pairs], policy, risk: risk.clamp(1e-12, MISS_RISK) }
    }

    /// Whether it counts something, and each side has so far always given the same count.
    pub fn is_exact(&self) -> bool {
        let is_constant = |values: &[f64]| values.iter().all(|&value| value == values[0]);
        matches!(self.policy.unit, Unit::Count | Unit::Bytes) && is_constant(self.base) && is_constant(self.head)
    }

    /// The latest early look after which more pairs would be a waste.
    pub fn settled(&self) -> Option<Paired> {
        if self.is_exact() && self.base.len() >= EXACT_PAIRS {
            return self.exactly();
        }
        self.early_looks().into_iter().rev().filter_map(|look| self.look(look, 0.0)).find(is_clear)
    }

    /// `None` without any pair. `seconds` is what the pairs took.
    pub fn conclude(&self, seconds: f64) -> Option<Paired> {
        if self.is_exact() && self.base.len() >= EXACT_PAIRS {
            return self.exactly();
        }
        let whole = Look { pairs: self.base.len(), miss_share: LAST_LOOK_SHARE, red_share: LAST_LOOK_SHARE };
        let last = self.look(whole, seconds)?;
        let earlier = || self.settled().map(|settled| Paired { base: last.base, ..settled });
        Some((last.verdict == PairedVerdict::Inconclusive).then(earlier).flatten().unwrap_or(last))
    }

    /// Whether it looks worse than the floor, by far less evidence than a red needs.
    pub fn is_suspect(&self) -> bool {
        let Some(scale) = self.scale() else { return false };
        self.averages(&scale).lower_bound(SUSPICION_RISK).is_some_and(|lower| lower > scale.floor)
    }

    /// A look with too few pairs for a red spends none of that risk.
    fn early_looks(&self) -> Vec<Look> {
        let counts = std::iter::successors(Some(FIRST_LOOK), |pairs| Some((pairs + pairs / 4).next_multiple_of(2)));
        let mut red_looks = 0;
        let look = |(number, pairs)| {
            let share = early_share(red_looks + 1);
            let can_be_red = pairs >= fewest_pairs(self.risk * share);
            red_looks += usize::from(can_be_red);
            Look { pairs, miss_share: early_share(number), red_share: if can_be_red { share } else { 0.0 } }
        };
        (1..).zip(counts.take_while(|&pairs| pairs <= self.base.len())).map(look).collect()
    }

    pub fn exactly(&self) -> Option<Paired> {
        let scale = self.scale()?;
        let change = self.averages(&scale).centre()?;
        Some(self.finding(&scale, change, Some((change, change))))
    }

    fn look(&self, look: Look, seconds: f64) -> Option<Paired> {
        let seen = Self { base: &self.base[..look.pairs], head: &self.head[..look.pairs], ..*self };
        let scale = seen.scale()?;
        let averages = seen.averages(&scale);
        let (centre, miss_risk, red_risk) =
            (averages.centre()?, MISS_RISK * look.miss_share, self.risk * look.red_share);
        let (sure_lower, sure_upper) = (averages.lower_bound(red_risk), averages.upper_bound(red_risk));
        // To exclude zero is to claim a change, which takes the stricter risk.
        let lower = averages.lower_bound(miss_risk).map(|lower| lower.min(sure_lower.unwrap_or(0.0).max(0.0)));
        let upper = averages.upper_bound(miss_risk).map(|upper| upper.max(sure_upper.unwrap_or(0.0).min(0.0)));
        let mut finding = seen.finding(&scale, centre, lower.zip(upper));
        if finding.verdict == PairedVerdict::Inconclusive {
            let is_red = centre >= scale.floor;
            let fewest = fewest_pairs(if is_red { red_risk.max(f64::MIN_POSITIVE) } else { miss_risk });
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
            method: PairedMethod::Solo,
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

    fn averages(&self, scale: &Scale) -> WalshAverages {
        let worsening = |(&base, &head): (&f64, &f64)| {
            let (worse, better) = if self.policy.better == Better::Lower { (head, base) } else { (base, head) };
            if scale.logarithmic { worse.ln() - better.ln() } else { worse - better }
        };
        WalshAverages::of(&self.base.iter().zip(self.head).map(worsening).collect::<Vec<_>>())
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
