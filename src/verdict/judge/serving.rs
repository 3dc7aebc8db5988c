//! A server's metrics, judged together: sides that did different work have no verdict, and one slowdown is one red.

use std::collections::BTreeMap;

use super::kernels::movement;
use crate::input::glob::Glob;
use crate::results::serving::{COMPLETED, INPUT_TOKENS, Latency, OUTPUT_TOKENS, is_tail};
use crate::results::{Acceptance, Unit};
use crate::verdict::{Doubt, Row, Verdict};

/// What got worse by more than this many times as much has a cause of its own, such as a queue.
const MOST_EXPLAINED: f64 = 1.5;

pub(super) fn weigh(rows: &mut [Row], acceptances: &[Acceptance]) {
    let mut loads: BTreeMap<(String, String), Vec<&mut Row>> = BTreeMap::new();
    for row in rows.iter_mut().filter(|row| row.verdict != Verdict::Ungated) {
        let (start, _, mark) = parts(&row.name);
        loads.entry((start.into(), mark.into())).or_default().push(row);
    }
    for rows in loads.values_mut().filter(|rows| rows.iter().any(|row| latency(row).is_some())) {
        if !doubt_unequal_work(rows, acceptances) {
            fold(rows);
        }
    }
}

/// Less work makes a server look faster.
fn doubt_unequal_work(rows: &mut [&mut Row], acceptances: &[Acceptance]) -> bool {
    let differs = |row: &Row| match parts(&row.name).1 {
        // Another client's count may be of a fixed time, and differ in every run.
        COMPLETED if row.name.contains("sglang/") => row.baseline.is_some() && row.baseline != row.value,
        COMPLETED | INPUT_TOKENS | OUTPUT_TOKENS => row.is_red() || row.verdict == Verdict::Improved,
        _ => false,
    };
    let is_meant = |row: &Row| {
        acceptances
            .iter()
            .any(|it| !it.removed && (!it.merged || row.paired.is_none()) && Glob::new(&it.metric).matches(&row.name))
    };
    let Some(work) = rows.iter().find(|row| differs(row) && !is_meant(row)) else { return false };
    let note =
        format!("the work differs, with {} {}; if that is meant, accept it", parts(&work.name).1, movement(work));
    for row in rows.iter_mut().filter(|row| row.baseline.is_some() && row.budget.is_none()) {
        row.set_aside(Verdict::Inconclusive, note.clone());
        row.doubt = Some(Doubt::Untrusted);
    }
    true
}

/// A tail follows from its median or from a worse tail, and a throughput from any of them.
fn fold(rows: &mut [&mut Row]) {
    let is_rate = |row: &Row| row.unit == Some(Unit::PerSecond);
    let place = |row: &Row| (is_rate(row), is_tail(&row.name));
    rows.sort_by(|a, b| {
        place(a).cmp(&place(b)).then(b.change_pct.unwrap_or(0.0).total_cmp(&a.change_pct.unwrap_or(0.0)))
    });
    for at in 0..rows.len() {
        let (earlier, [row, ..]) = rows.split_at_mut(at) else { continue };
        let explains = |cause: &&&mut Row| {
            let is_related = match (latency(cause), is_tail(&cause.name)) {
                (None, _) => false,
                (kind, is_a_tail) => is_rate(row) || (is_tail(&row.name) && (is_a_tail || kind == latency(row))),
            };
            let explained = cause.change_pct.map(|pct| MOST_EXPLAINED * pct + row.threshold_pct.unwrap_or(0.0));
            is_related && cause.is_red() && row.change_pct.is_some() && row.change_pct <= explained
        };
        if let Some(cause) = earlier.iter().find(explains).filter(|_| row.verdict <= Verdict::Inconclusive) {
            row.set_aside(Verdict::Ungated, format!("follows from {}", parts(&cause.name).1));
        }
    }
}

fn latency(row: &Row) -> Option<Latency> {
    Latency::of(&row.name).filter(|_| row.unit == Some(Unit::Seconds))
}

/// What was measured, the metric's own name, and what tells it from its namesakes.
fn parts(name: &str) -> (&str, &str, &str) {
    let (name, mark) = name.rsplit_once(" [").filter(|(_, mark)| mark.ends_with(']')).unwrap_or((name, ""));
    let (start, measure) = name.rsplit_once('/').unwrap_or(("", name));
    (start, measure, mark)
}
