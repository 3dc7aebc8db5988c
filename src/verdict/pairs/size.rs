//! How large a change is, whether or not it is a regression: what an anchored nightly asks of its pairs.

use super::{Doubt, Evidence, compare, preferring, total};
use crate::results::{Metric, Paired, PairedMethod, Pairs};
use crate::verdict::limit::Policy;

/// As shares of the floor: the half-width of an interval that is narrow enough, and of one that would hide a step.
const NARROW: f64 = 0.175;
const WIDE: f64 = 0.5;

/// The estimate, with a 95% interval.
pub fn size(metric: &Metric, policy: &Policy) -> Option<Paired> {
    match metric.pairs.as_ref().filter(|pairs| pairs.method != PairedMethod::Exact) {
        Some(pairs) => Some(total::overrule(pairs, sharpest(&Evidence::new(pairs, policy))?, policy.better)),
        None => compare(metric, policy),
    }
}

/// `None` once the size is known well enough.
pub fn doubt_of_size(pairs: &Pairs, policy: &Policy) -> Option<Doubt> {
    let evidence = Some(pairs).filter(|it| it.method != PairedMethod::Exact).map(|it| Evidence::new(it, policy))?;
    let reach = sharpest(&evidence).map_or(f64::INFINITY, |found| half_width(&found) / found.floor_pct);
    (reach > NARROW).then_some(Doubt {
        is_likely_change: reach > WIDE,
        blocks: false,
        shared_core_helps: evidence.shared_core.is_ok(),
    })
}

/// Shared-core pairs count where they are sharper, and agree with the alternating pairs, which measure the metric itself.
fn sharpest(evidence: &Evidence) -> Option<Paired> {
    let alternating = Paired { method: evidence.pairs.method, ..evidence.alternating.size()? };
    let agrees =
        |found: &Paired| found.interval_pct.zip(alternating.interval_pct).is_none_or(|(a, b)| a.0 <= b.1 && b.0 <= a.1);
    let by_shared_core = evidence.shared_core.as_ref().ok().and_then(|shared_core| shared_core.size());
    let by_shared_core = by_shared_core.filter(|found| half_width(found) < half_width(&alternating) && agrees(found));
    Some(preferring(by_shared_core, alternating))
}

/// In percent of the estimate.
fn half_width(found: &Paired) -> f64 {
    let scale = 1.0 + found.change_pct.unwrap_or(0.0) / 100.0;
    found
        .interval_pct
        .map_or(f64::INFINITY, |(lower, upper)| (upper - lower) / 2.0 / scale.abs().max(f64::MIN_POSITIVE))
}
