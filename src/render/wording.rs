//! The sentences that the terminal and Markdown share. Names in them are not escaped yet.

use super::quantity::{change, count, date, percent, short_commit};
use crate::results::{PairedMethod, Unit, amount};
use crate::verdict::{Device, Report, Row, VISIBLE_SLOWDOWN_PCT, Verdict};

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Regressed => "regressed",
        Verdict::Accepted => "accepted",
        Verdict::Inconclusive => "inconclusive",
        Verdict::Missing => "missing",
        Verdict::Improved => "improved",
        Verdict::Unchanged => "unchanged",
        Verdict::New => "new",
        Verdict::Ungated => "ungated",
    }
}

pub fn headline(report: &Report, strict: bool) -> String {
    match (report.with(Verdict::Regressed).count(), report.broken.len()) {
        (0, 0) if !report.compares_anything() => "Nothing to compare".into(),
        (0, 0) if !report.rows.iter().any(Row::could_be_red) => "No gated metric to compare".into(),
        (0, 0) if report.falls_short(strict) => "No regression found, but the check is incomplete".into(),
        (0, 0) => match report.with(Verdict::Inconclusive).count() {
            0 => "No regression".into(),
            unsure => format!("No regression found, with {}", count(unsure, "inconclusive metric")),
        },
        (0, broken) => count(broken, "broken case"),
        (red, 0) => count(red, "regression"),
        (red, broken) => format!("{} and {}", count(red, "regression"), count(broken, "broken case")),
    }
}

/// Such as `12 metrics: 1 regressed, 11 unchanged`.
pub fn tally(report: &Report) -> String {
    let groups = report.rows.chunk_by(|a, b| a.verdict == b.verdict);
    let parts: Vec<String> = groups.map(|rows| format!("{} {}", rows.len(), verdict(rows[0].verdict))).collect();
    let total = count(report.rows.len(), "metric");
    if parts.is_empty() { total } else { format!("{total}: {}", parts.join(", ")) }
}

pub fn too_noisy(number: usize) -> String {
    format!("{} could not have shown a {VISIBLE_SLOWDOWN_PCT}% slowdown", count(number, "metric"))
}

/// What a device was compared with.
pub fn basis(device: &Device) -> Option<String> {
    let base = device.base_commit.as_ref().map(|commit| format!("paired with {}", short_commit(commit)));
    let history = device.baseline_time.zip(device.baseline_age_days);
    let history =
        history.map(|(time, days)| format!("baseline from {}, {} old", date(time), count(days as usize, "day")));
    Some(base.into_iter().chain(history).collect::<Vec<_>>().join("; ")).filter(|text| !text.is_empty())
}

pub fn value(row: &Row, value: Option<f64>) -> String {
    value.map_or("–".into(), |value| amount(value, row.unit.unwrap_or(Unit::Count)))
}

/// With its interval, where it has one.
pub fn change_of(row: &Row) -> String {
    let estimate = row.change_pct.map_or("–".into(), change);
    match row.paired.as_ref().and_then(|paired| paired.interval_pct) {
        Some((low, high)) => format!("{estimate} ({} to {})", change(low), change(high)),
        None => estimate,
    }
}

pub fn threshold(row: &Row) -> String {
    row.threshold_pct.map_or("–".into(), percent)
}

/// Everything else that a reader should know about a row.
pub fn details(row: &Row) -> String {
    let mut parts: Vec<String> = Vec::new();
    parts.extend(
        row.accepted.iter().map(|accepted| format!("up to {}%: {}", accepted.up_to_pct as f32, accepted.reason)),
    );
    parts.extend(row.budget.map(|budget| format!("over its budget of {}", value(row, Some(budget)))));
    parts.extend(row.explanation.clone());
    parts.extend(row.redefined.clone());
    match &row.paired {
        Some(_) if row.verdict == Verdict::Ungated => {}
        Some(paired) => parts.push(match paired.method {
            PairedMethod::Solo => count(paired.pairs, "solo pair"),
            PairedMethod::Duet => count(paired.pairs, "duet"),
            PairedMethod::SharedCore => count(paired.pairs, "shared-core pair"),
            PairedMethod::Interleaved => count(paired.pairs, "interleaved pair"),
        }),
        None if row.is_red() && row.remeasured => parts.push(format!("median of {} attempts", row.attempts)),
        None if row.is_red() => parts.push("not re-measured".into()),
        None => {}
    }
    parts.extend(row.baseline_age_days.filter(|_| row.stale).map(|days| format!("stale baseline, {days} days old")));
    parts.extend(row.is_too_noisy().then(|| "too noisy".into()));
    parts.extend(row.notes.iter().cloned());
    parts.join("; ")
}

/// One line about a red, for an annotation.
pub fn summary(row: &Row) -> String {
    let (before, now) = (value(row, row.baseline), value(row, row.value));
    format!("{} on {}: {before} → {now}, {}; {}", row.name, row.device, change_of(row), details(row))
}
