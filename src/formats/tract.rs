//! The names of sonos/tract's metrics, such as `net.mobilenet_v2.evaltime.pass`. Their values come with no unit.

use super::measure::is_token_rate;
use crate::results::Unit;

const FAMILIES: [&str; 4] = ["net.", "llm.", "binary_size.", "bundle."];

pub fn unit_of(name: &str) -> Option<Unit> {
    name.split('.').find_map(|segment| {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| segment.starts_with(prefix));
        if starts(&["evaltime", "time_to_", "bench_runtime"]) {
            Some(Unit::Seconds)
        } else if starts(&["rsz", "active_at", "binary_size"]) {
            Some(Unit::Bytes)
        } else {
            is_token_rate(segment).then_some(Unit::PerSecond)
        }
    })
}

/// For a name that could be anybody's.
pub fn unit_if_its_own(name: &str) -> Option<Unit> {
    unit_of(name).filter(|_| FAMILIES.iter().any(|family| name.starts_with(family)))
}

/// Its nightly file has hyphens where its history has underscores.
pub fn stored_name(name: &str) -> String {
    if unit_if_its_own(name).is_some() { name.replace('-', "_") } else { name.into() }
}
