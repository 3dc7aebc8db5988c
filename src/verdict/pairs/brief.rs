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
    // A shuffled pair in which the base is the slow one is just what layout does.
    let size = |pct: f64| if pairs.method == PairedMethod::Layouts { pct } else { pct.abs() };
    let is_plain =
        |(&base, &head): (&f64, &f64)| policy.better.change_pct(base, head).is_some_and(|pct| size(pct) < bound);
    let plain = |count: usize| pairs.base.iter().zip(&pairs.head).take(count).filter(|&pair| is_plain(pair)).count();
    let count = (FEWEST..=BRIEF_PAIRS).find(|&count| 2 * plain(count) > count)?;
    let found = first(count)?.exactly()?;
    Some(Paired { method: pairs.method, verdict: PairedVerdict::Unchanged, interval_pct: None, ..found })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{Metric, Unit};
    use crate::verdict::Thresholds;

    #[test]
    fn only_slower_pairs_are_suspicious_once_shuffled() {
        let rule = Thresholds::default().rule("device", "c/time");
        let metric = Metric::new("time", 1.0, Unit::Seconds);
        let policy = Policy::of_metric(&metric, &rule);
        let is_cleared = |method, head: [f64; 3]| {
            let (base, head) = (vec![1.0; 3], head.into());
            cleared(&Pairs { method, base, head, risk: 0.01, is_not_reached: true, ..Pairs::default() }, &policy)
                .is_some()
        };
        assert!(is_cleared(PairedMethod::Layouts, [2.0, 0.5, 1.0]));
        assert!(!is_cleared(PairedMethod::Layouts, [2.0, 0.5, 1.1]));
        assert!(!is_cleared(PairedMethod::SharedCore, [2.0, 0.5, 1.0]));
    }
}
