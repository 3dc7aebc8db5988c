//! The sentences that the terminal and Markdown share. Names in them are not escaped yet.

use std::collections::{BTreeMap, BTreeSet};

use super::quantity::{change, count, date, percent, short_commit};
use crate::results::gpu::ChangedKernel;
use crate::results::{Better, Flaky, PairedMethod, Unit, amount};
use crate::verdict::{BrokenCase, Conclusion, Device, Report, Row, VISIBLE_SLOWDOWN_PCT, Verdict, geometric_mean_pct};

/// Stands for a number that there is not.
pub const UNKNOWN: &str = "–";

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
    let (reds, broken) =
        (count(report.with(Verdict::Regressed).count(), "regression"), report.blocking_failures().count());
    match report.conclusion(strict) {
        Conclusion::Regressed if broken == 0 => reds,
        Conclusion::Regressed => format!("{reds} and {}", count(broken, "broken case")),
        Conclusion::Broken => count(broken, "broken case"),
        Conclusion::NoVerdict => "No verdict".into(),
        Conclusion::NothingToCompare => "Nothing to compare".into(),
        Conclusion::NothingGated => "No gated metric to compare".into(),
        Conclusion::NoLargeRegression => {
            let mut bounds = report.with(Verdict::Inconclusive).map(|row| Some(row.paired.as_ref()?.interval_pct?.1));
            match bounds.try_fold(0.0, |most: f64, bound| Some(most.max(bound?))) {
                Some(most) => format!("No regression above {}", percent(most)),
                None => "No regression in what could be judged".into(),
            }
        }
        Conclusion::NoRegression => match (report.has_compiled && !report.has_timed, report.changed_kernels.len()) {
            (true, 0) => "No regression in registers or spills; nothing was timed".into(),
            (true, changed) => {
                format!(
                    "No regression in registers or spills; {} changed, and nothing was timed",
                    count(changed, "kernel")
                )
            }
            (false, 0) => "No regression".into(),
            (false, changed) => {
                format!("No regression in what was timed; not timed: {}", count(changed, "changed kernel"))
            }
        },
    }
}

/// How a kernel's machine code changed.
pub fn instructions(kernel: &ChangedKernel) -> String {
    let Some([base, head]) = kernel.instructions else { return String::new() };
    let kinds = [
        ("memory", base.memory, head.memory),
        ("arithmetic", base.arithmetic, head.arithmetic),
        ("barriers", base.barriers, head.barriers),
        ("other", base.other, head.other),
    ];
    let moved = kinds.into_iter().filter(|(_, before, now)| before != now);
    let moved: Vec<String> = moved.map(|(kind, before, now)| format!("{kind} {before} → {now}")).collect();
    if moved.is_empty() {
        "as many instructions of each kind".into()
    } else {
        format!("instructions: {}", moved.join(", "))
    }
}

/// The files with the diffs of changed kernels.
pub fn diffs(report: &Report) -> BTreeSet<&str> {
    report.changed_kernels.iter().filter_map(|changed| changed.diff.as_deref()).collect()
}

/// Such as `12 metrics: 1 regressed, 11 unchanged`.
pub fn tally(report: &Report) -> String {
    let groups = report.rows.chunk_by(|a, b| a.verdict == b.verdict);
    let parts: Vec<String> = groups.map(|rows| format!("{} {}", rows.len(), verdict(rows[0].verdict))).collect();
    let total = count(report.rows.len(), "metric");
    let untouched = count(report.untouched.len(), "untouched case");
    match (parts.is_empty(), report.untouched.is_empty()) {
        (true, true) => total,
        (true, false) => format!("{untouched}, so nothing was timed"),
        (false, true) => format!("{total}: {}", parts.join(", ")),
        (false, false) => format!("{total}: {}; {untouched}", parts.join(", ")),
    }
}

/// Why a case is broken.
pub fn failure(case: &BrokenCase) -> String {
    let excuse = if case.is_optional { " (optional, so this blocks nothing)" } else { "" };
    format!("{}{excuse}", case.broken.failure.reason)
}

pub fn flaky(Flaky { crashes, base_crashes, failure }: &Flaky) -> String {
    let times = |crashes: usize| if crashes == 1 { "once".into() } else { format!("{crashes} times") };
    let when = match (*crashes, *base_crashes) {
        (head, 0) => times(head),
        (0, base) => format!("{} in the base", times(base)),
        (head, base) => format!("{}, and {} in the base", times(head), times(base)),
    };
    format!("crashed {when}, and worked when tried again: {}", failure.summary())
}

pub fn too_noisy(number: usize) -> String {
    format!("{} could not have shown a {VISIBLE_SLOWDOWN_PCT}% slowdown", count(number, "metric"))
}

/// What a device was compared with.
pub fn basis(device: &Device) -> Option<String> {
    let base = device.base_commit.as_ref().filter(|_| device.paired).map(|commit| {
        format!("{}paired with {}", if device.dirty { "uncommitted changes " } else { "" }, short_commit(commit))
    });
    let history = device.baseline_time.zip(device.baseline_age_days);
    let history =
        history.map(|(time, days)| format!("baseline from {}, {} old", date(time), count(days as usize, "day")));
    Some(base.into_iter().chain(history).collect::<Vec<_>>().join("; ")).filter(|text| !text.is_empty())
}

pub fn value(row: &Row, value: Option<f64>) -> String {
    value.map_or(UNKNOWN.into(), |value| amount(value, row.unit.unwrap_or(Unit::Count)))
}

/// With its interval, where it has one.
pub fn change_of(row: &Row) -> String {
    let paired = row.paired.as_ref().filter(|paired| paired.method != PairedMethod::Exact);
    row.change_pct.map_or(UNKNOWN.into(), change) + &interval(paired.and_then(|paired| paired.interval_pct))
}

/// To follow an estimate.
pub fn interval(ends_pct: Option<(f64, f64)>) -> String {
    ends_pct.map_or(String::new(), |(low, high)| format!(" ({} to {})", change(low), change(high)))
}

pub fn threshold(row: &Row) -> String {
    match (row.threshold_pct, row.baseline) {
        // Of a tiny baseline, the smallest absolute change is an absurd percentage.
        (Some(pct), Some(baseline)) if pct > 999.0 && row.better == Some(Better::Lower) => {
            value(row, Some(baseline * pct / 100.0))
        }
        (pct, _) => pct.map_or(UNKNOWN.into(), percent),
    }
}

/// Everything else that a reader should know about a row.
pub fn details(row: &Row) -> String {
    notes(row, true).join("; ")
}

/// The parts of [`details`]. A table may have a column for the count of pairs.
pub fn notes(row: &Row, with_count: bool) -> Vec<String> {
    let mut parts: Vec<String> = Vec::new();
    parts.extend(row.accepted.iter().map(|accepted| match accepted.removed {
        true => format!("removed: {}", accepted.reason),
        false => format!("up to {}%: {}", accepted.up_to_pct as f32, accepted.reason),
    }));
    parts.extend(row.budget.map(|budget| format!("over its hard limit of {}", value(row, Some(budget)))));
    parts.extend(row.explanation.clone());
    parts.extend(row.redefined.clone());
    match &row.paired {
        Some(_) if row.verdict == Verdict::Ungated => {}
        Some(paired) => {
            let noun = match paired.method {
                PairedMethod::Alternating => "alternating pair",
                PairedMethod::Exact => "exact pair",
                PairedMethod::SharedCoreCpuTime | PairedMethod::SharedCore => "shared-core pair",
                PairedMethod::Layouts => "shuffled layout",
                PairedMethod::Counts => "paired count",
                PairedMethod::Totals => "paired total",
                PairedMethod::Starts => "paired start",
                PairedMethod::Interleaved => "interleaved pair",
            };
            parts.push(if with_count { count(paired.pairs, noun) } else { format!("{noun}s") });
        }
        None if row.is_red() && row.remeasured => parts.push(format!("median of {} attempts", row.attempts)),
        None if row.is_red() => parts.push("not re-measured".into()),
        None => {}
    }
    parts.extend(row.baseline_age_days.filter(|_| row.stale).map(|days| format!("stale baseline, {days} days old")));
    parts.extend(row.is_too_noisy().then(|| "too noisy".into()));
    parts.extend(row.notes.iter().cloned());
    parts
}

/// Each suite's name, with its device where there are several, and its overall change in words.
pub fn suites(report: &Report) -> impl Iterator<Item = (String, String)> {
    let mut suites: BTreeMap<String, Vec<&Row>> = BTreeMap::new();
    for (suite, row) in report.rows.iter().filter_map(|row| Some((row.suite.as_ref()?, row))) {
        let name = if report.devices.len() > 1 { format!("{suite} on {}", row.device) } else { suite.clone() };
        suites.entry(name).or_default().push(row);
    }
    suites.into_iter().filter_map(|(suite, rows)| {
        let (pct, times) = geometric_mean_pct(&rows)?;
        Some((suite, format!("{} in the geometric mean of {}", change(pct), count(times, "benchmark"))))
    })
}

/// One line about a red, for an annotation.
pub fn summary(row: &Row) -> String {
    let (before, now) = (value(row, row.baseline), value(row, row.value));
    format!("{} on {}: {before} → {now}, {}; {}", row.name, row.device, change_of(row), details(row))
}
