//! One metric's pairs, and the rule that stops collecting them.
//!
//! The pairs are looked at on a fixed schedule, and once more when time runs out. Each look spends
//! a share of the permitted risk and the shares add up to one, so looking often adds no false reds.

use super::interval::{WalshAverages, fewest_pairs};
use crate::results::stats::median;
use crate::results::{Better, Metric, Paired, PairedMethod, PairedVerdict};

/// The chance that a slowdown of exactly the floor is called unchanged. It needs no division among
/// metrics: to miss a run's regression is to miss that one metric's.
const MISS_RISK: f64 = 0.05;
/// Most of the risk is kept for the last look, which decides the hard cases.
const LAST_LOOK_SHARE: f64 = 2.0 / 3.0;
const GROWTH_BETWEEN_LOOKS: f64 = 1.3;
/// Enough for a second look, and little enough that five pairs can raise it.
const SUSPICION_RISK: f64 = 0.04;
/// Keeps a change of exactly the floor from being rounded to below it.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub gated: bool,
    pub better: Better,
    pub floor_pct: f64,
    /// In the metric's unit.
    pub min_change: f64,
    /// The chance of a false red that this series may take.
    pub risk: f64,
}

pub struct Series {
    pub rule: Rule,
    base: Vec<f64>,
    head: Vec<f64>,
    looks: usize,
    next_look: usize,
    settled: Option<Paired>,
    /// The last look has been spent, and pairs are still being added.
    in_overtime: bool,
}

impl Series {
    pub fn new(rule: Rule) -> Self {
        let next_look = fewest_pairs(rule.risk * early_share(1));
        Self { rule, base: Vec::new(), head: Vec::new(), looks: 0, next_look, settled: None, in_overtime: false }
    }

    pub fn pairs(&self) -> usize {
        self.base.len()
    }

    pub fn push(&mut self, base: f64, head: f64) {
        self.base.push(base);
        self.head.push(head);
        if self.pairs() >= self.next_look {
            self.looks += 1;
            self.next_look = (self.pairs() as f64 * GROWTH_BETWEEN_LOOKS).ceil() as usize;
            if let Some(finding) = self.look(early_share(self.looks)).filter(is_clear) {
                self.settled = Some(finding);
            }
        }
    }

    pub fn settled(&self) -> Option<PairedVerdict> {
        self.settled.as_ref().map(|finding| finding.verdict)
    }

    /// What is only tracked keeps a case running until it has an interval, and no longer.
    pub fn wants_more(&self) -> bool {
        if self.rule.gated { self.settled.is_none() } else { self.looks == 0 }
    }

    /// Whether it looks worse than the floor, by far less evidence than a red needs.
    pub fn is_suspect(&self) -> bool {
        let Some(scale) = self.scale() else { return false };
        self.averages(&scale).lower_bound(SUSPICION_RISK).is_some_and(|lower| lower > scale.floor)
    }

    /// When time is up: whether the last look leaves a slowdown likely but unproven. If so it is spent.
    pub fn claims_overtime(&mut self) -> bool {
        let is_likely = |finding: Paired| {
            finding.verdict == PairedVerdict::Inconclusive && finding.change_pct >= Some(finding.floor_pct)
        };
        self.in_overtime = self.in_overtime || (self.rule.gated && self.look(LAST_LOOK_SHARE).is_some_and(is_likely));
        self.in_overtime
    }

    /// The last look. `None` without any pair.
    pub fn conclude(&self, method: PairedMethod) -> Option<Paired> {
        let share = if self.in_overtime { unspent_share(self.looks) } else { LAST_LOOK_SHARE };
        Some(Paired { method, ..self.settled.clone().or_else(|| self.look(share))? })
    }

    fn look(&self, share: f64) -> Option<Paired> {
        let scale = self.scale()?;
        let averages = self.averages(&scale);
        let (centre, risk) = (averages.centre()?, self.rule.risk * share);
        let interval = averages.lower_bound(risk).zip(averages.upper_bound(MISS_RISK * share));
        let verdict =
            interval.map_or(PairedVerdict::Inconclusive, |interval| PairedVerdict::of(centre, interval, scale.floor));
        let note = (verdict == PairedVerdict::Inconclusive).then(|| match interval {
            Some(_) => "too noisy for the time given; raise --budget".into(),
            None => format!("a verdict needs at least {} pairs; raise --budget", fewest_pairs(risk)),
        });
        Some(Paired {
            base: scale.base,
            change_pct: scale.percent(centre),
            interval_pct: interval.and_then(|(lower, upper)| scale.percent(lower).zip(scale.percent(upper))),
            floor_pct: scale.floor_pct,
            pairs: self.pairs(),
            method: PairedMethod::Solo,
            verdict,
            note,
        })
    }

    fn scale(&self) -> Option<Scale> {
        let base = median(&self.base)?;
        let Rule { floor_pct, min_change, .. } = self.rule;
        let min_change_pct = Some(100.0 * min_change / base.abs()).filter(|pct| pct.is_finite());
        let floor_pct = floor_pct.max(min_change_pct.unwrap_or(0.0));
        let logarithmic = self.base.iter().chain(&self.head).all(|&value| value > 0.0);
        let floor =
            if logarithmic { (floor_pct / 100.0).ln_1p() } else { min_change.max(base.abs() * floor_pct / 100.0) };
        Some(Scale { logarithmic, base, floor_pct, floor: floor * (1.0 - ROUNDING) })
    }

    fn averages(&self, scale: &Scale) -> WalshAverages {
        let worsening = |(&base, &head): (&f64, &f64)| {
            let (worse, better) = if self.rule.better == Better::Lower { (head, base) } else { (base, head) };
            if scale.logarithmic { worse.ln() - better.ln() } else { worse - better }
        };
        WalshAverages::of(&self.base.iter().zip(&self.head).map(worsening).collect::<Vec<_>>())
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

/// What all the early looks after this many would have had.
fn unspent_share(looks: usize) -> f64 {
    (1.0 - LAST_LOOK_SHARE) / (looks + 1) as f64
}

/// A red that may yet turn out to be well under the floor is worth the rest of the budget.
fn is_clear(finding: &Paired) -> bool {
    match finding.verdict {
        PairedVerdict::Inconclusive => false,
        PairedVerdict::Regressed => finding.interval_pct.is_none_or(|(lower, _)| lower >= finding.floor_pct / 2.0),
        PairedVerdict::Unchanged | PairedVerdict::Improved => true,
    }
}

/// Gives `metric` its finding. The base is restated as the value less the paired change, since two
/// separate medians carry all the noise that pairing removed, and could contradict the verdict.
pub fn attach(metric: &mut Metric, rule: &Rule, mut finding: Paired) {
    if let Some(ratio) = finding.change_pct.map(|pct| 1.0 + pct / 100.0).filter(|_| metric.value > 0.0) {
        let implied = if rule.better == Better::Lower { metric.value / ratio } else { metric.value * ratio };
        if implied.is_normal() && implied > 0.0 && (implied / finding.base - 1.0).abs() > ROUNDING {
            finding.base = implied;
        }
    }
    metric.paired = Some(finding);
}

#[cfg(test)]
mod tests {
    use super::*;
    use PairedVerdict::*;

    const RULE: Rule = Rule { gated: true, better: Better::Lower, floor_pct: 2.0, min_change: 0.0, risk: 0.01 };

    fn judge(rule: Rule, most: usize, pair: impl FnMut() -> (f64, f64)) -> Paired {
        judge_with_overtime(rule, most, most, pair)
    }

    fn judge_with_overtime(rule: Rule, due: usize, most: usize, mut pair: impl FnMut() -> (f64, f64)) -> Paired {
        let mut series = Series::new(rule);
        while series.wants_more() && series.pairs() < most && (series.pairs() < due || series.claims_overtime()) {
            let (base, head) = pair();
            series.push(base, head);
        }
        series.conclude(PairedMethod::Solo).unwrap()
    }

    /// Skewed, with one value in ten far out.
    fn noisy(random: &mut fastrand::Rng, spread: f64) -> f64 {
        1.0 + spread * random.f64().powi(2) * if random.u8(..10) == 0 { 10.0 } else { 1.0 }
    }

    #[test]
    fn looking_repeatedly_keeps_false_reds_within_the_risk() {
        let (mut random, rule) = (fastrand::Rng::with_seed(1), Rule { floor_pct: 0.0, risk: 0.05, ..RULE });
        let mut equal = || (noisy(&mut random, 0.3), noisy(&mut random, 0.3));
        for most in [25, 50] {
            let trials = (0..1000).map(|_| judge_with_overtime(rule, 25, most, &mut equal));
            let reds = trials.filter(|finding| finding.verdict == Regressed).count();
            assert!((10..=50).contains(&reds), "{reds} with {most} pairs");
        }
    }

    #[test]
    fn overtime_proves_a_slowdown_that_bursts_hide() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut burst = || 0.1 * random.f64() + if random.u8(..3) == 0 { 0.8 * random.f64() } else { 0.0 };
        let mut caught = |most| {
            let trials = (0..100).map(|_| judge_with_overtime(RULE, 24, most, || (1.0 + burst(), 1.25 + burst())));
            trials.filter(|finding| finding.verdict == Regressed).count()
        };
        let (without, with) = (caught(24), caught(96));
        assert!(without < 90 && with == 100, "{without} and {with}");
    }

    #[test]
    fn a_slowdown_under_the_noise_is_found_and_its_interval_holds_it() {
        let mut random = fastrand::Rng::with_seed(2);
        let finding = judge(RULE, 400, || (noisy(&mut random, 0.15), 1.04 * noisy(&mut random, 0.15)));
        let (lower, upper) = finding.interval_pct.unwrap();
        assert!(finding.verdict == Regressed && lower < 4.0 && 4.0 < upper, "{finding:?}");
    }

    #[test]
    fn constant_values_are_judged_by_the_floor_at_the_first_look() {
        let higher = Rule { better: Better::Higher, ..RULE };
        let coarse = Rule { min_change: 20.0, ..RULE };
        for (rule, base, head, verdict) in [
            (RULE, 100.0, 102.0, Regressed),
            (RULE, 100.0, 101.9, Unchanged),
            (RULE, 100.0, 90.0, Improved),
            (higher, 100.0, 90.0, Regressed),
            (coarse, 100.0, 110.0, Unchanged),
            (RULE, 0.0, 0.0, Unchanged),
            (RULE, 0.0, 1.0, Regressed),
            (coarse, 0.0, 1.0, Unchanged),
            (higher, 5.0, 0.0, Regressed),
            (RULE, -10.0, -9.0, Regressed),
        ] {
            let finding = judge(rule, 99, || (base, head));
            assert_eq!((finding.verdict, finding.pairs), (verdict, 10), "{base} to {head}");
        }
    }

    #[test]
    fn too_few_pairs_say_how_many_are_needed() {
        let finding = judge(RULE, 7, || (1.0, 2.0));
        assert_eq!((finding.verdict, finding.interval_pct), (Inconclusive, None));
        assert!(finding.note.unwrap().contains("at least 8 pairs"));
    }
}
