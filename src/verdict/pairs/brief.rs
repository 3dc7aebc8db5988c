//! A benchmark that runs no edited code needs only a few pairs, to show that nothing was overlooked.

use super::large_pct;
use super::series::Series;
use crate::results::{BRIEF_PAIRS, Paired, PairedMethod, PairedVerdict, Pairs};
use crate::verdict::limit::Policy;

const FEWEST: usize = 2;
/// Of a large slowdown. Code that has only moved often costs less, and must not set off a long measurement.
const SUSPICIOUS: f64 = 0.75;
/// Of the risk that it would have if it were reached.
pub const RISK_SHARE: f64 = 0.02;

/// Its finding, once more than half of its first pairs have shown nothing suspicious.
pub fn cleared(pairs: &Pairs, policy: &Policy) -> Option<Paired> {
    let first =
        |count: usize| Some(Series::new(pairs.base.get(..count)?, pairs.head.get(..count)?, policy, pairs.risk));
    let found = Some(pairs).filter(|it| it.is_not_reached).and_then(|_| first(1)?.exactly())?;
    let bound = if policy.unit.is_speed() { SUSPICIOUS * large_pct(&found) } else { found.floor_pct };
    // Code that has only moved is faster as often as it is slower, and that is no gain to report.
    let size = |pct: f64| if policy.unit.is_speed() { pct } else { pct.abs() };
    let is_plain =
        |(&base, &head): (&f64, &f64)| policy.better.change_pct(base, head).is_some_and(|pct| size(pct) < bound);
    let plain = |count: usize| pairs.base.iter().zip(&pairs.head).take(count).filter(|&pair| is_plain(pair)).count();
    // A small loop can have two speeds by where it lies, and then shuffled pairs never give a narrow interval.
    let most = if pairs.method == PairedMethod::Layouts { pairs.head.len() } else { BRIEF_PAIRS };
    let count = (FEWEST..=most).find(|&count| 2 * plain(count) > count)?;
    let found = first(count)?.exactly()?;
    Some(Paired { method: pairs.method, verdict: PairedVerdict::Unchanged, interval_pct: None, ..found })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{Metric, Unit};
    use crate::verdict::Thresholds;

    #[test]
    fn only_slower_pairs_are_suspicious_and_shuffled_ones_may_clear_it_late() {
        let rule = Thresholds::default().rule("device", "c/time");
        let metric = Metric::new("time", 1.0, Unit::Seconds);
        let policy = Policy::of_metric(&metric, &rule);
        let is_cleared = |method, head: &[f64]| {
            let (base, head) = (vec![1.0; head.len()], head.into());
            cleared(&Pairs { method, base, head, risk: 0.01, is_not_reached: true, ..Pairs::default() }, &policy)
                .is_some()
        };
        assert!(is_cleared(PairedMethod::SharedCore, &[2.0, 0.5, 1.0]));
        assert!(!is_cleared(PairedMethod::Layouts, &[2.0, 0.5, 1.1]));
        let late = &[1.4, 1.4, 1.4, 1.0, 0.7, 1.0, 1.0];
        assert!(is_cleared(PairedMethod::Layouts, late));
        assert!(!is_cleared(PairedMethod::SharedCore, late));
    }
}
