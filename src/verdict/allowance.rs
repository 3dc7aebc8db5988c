//! What several acceptances of one metric come to.

use std::collections::BTreeMap;

use crate::input::glob::Glob;
use crate::results::Acceptance;

/// The largest of those that match `metric`, grown by the others. Slowdowns that were merged one by
/// one compound, while those of one change are statements of the same slowdown.
pub fn allowance<'a>(acceptances: impl Iterator<Item = &'a Acceptance>, metric: &str) -> Option<(&'a Acceptance, f64)> {
    let mut by_change: BTreeMap<Option<&str>, &Acceptance> = BTreeMap::new();
    for acceptance in
        acceptances.filter(|acceptance| !acceptance.removed && Glob::new(&acceptance.metric).matches(metric))
    {
        let change = acceptance.commit.as_deref().filter(|_| acceptance.merged);
        let largest = by_change.entry(change).or_insert(acceptance);
        if acceptance.up_to_pct > largest.up_to_pct {
            *largest = acceptance;
        }
    }
    let total_pct = by_change.values().map(|it| it.up_to_pct).reduce(|a, b| a + b + a * b / 100.0)?;
    Some((by_change.into_values().max_by(|a, b| a.up_to_pct.total_cmp(&b.up_to_pct))?, total_pct))
}
