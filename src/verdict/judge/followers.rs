//! A server's throughput follows from its time per token, and one slowdown is one red.

use crate::results::{Role, Unit};
use crate::verdict::{Row, Verdict};

/// A throughput that fell by more than this many times as much has a cause of its own, such as a queue.
const MOST_EXPLAINED: f64 = 1.5;

/// A throughput that falls alone stays red.
pub(super) fn fold(rows: &mut [Row]) {
    let is_per_token =
        |row: &&Row| row.is_red() && row.unit == Some(Unit::Seconds) && Role::of(&row.name) == Role::TimePerToken;
    let causes: Vec<Row> = rows.iter().filter(is_per_token).cloned().collect();
    for row in rows.iter_mut().filter(|row| row.unit == Some(Unit::PerSecond) && row.budget.is_none()) {
        let explains = |cause: &&Row| {
            let explained = cause.change_pct.map(|pct| MOST_EXPLAINED * pct + row.threshold_pct.unwrap_or(0.0));
            parts(&cause.name).0 == parts(&row.name).0 && row.change_pct.is_some() && row.change_pct <= explained
        };
        if let Some(cause) = causes.iter().find(explains).filter(|_| row.verdict <= Verdict::Inconclusive) {
            row.set_aside(Verdict::Ungated, format!("follows from {}", parts(&cause.name).1));
        }
    }
}

/// What was measured, and the metric's own name.
fn parts(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}
