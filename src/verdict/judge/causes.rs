//! What totals, profiles and other layouts say of a red, in words.

use std::collections::BTreeMap;

use super::Judged;
use crate::results::{Better, Cause, Culprit, Finding, Metric, PairedMethod};
use crate::verdict::{Report, Row};

/// Instructions that changed by less than this did not move.
const STILL_PCT: f64 = 0.25;

impl Judged<'_> {
    pub(super) fn add_cause(&self, metric: &Metric, row: &mut Row) {
        if let Some(pct) = metric.pairs.as_ref().and_then(|pairs| pairs.as_built_pct).filter(|_| !row.is_red()) {
            row.notes.push(format!("layout: {pct:+.1}% as built, which does not hold when the code is moved"));
            row.is_layout = true;
        }
        if let Some(total) = row.paired.as_ref().filter(|paired| paired.method == PairedMethod::Totals) {
            // The metric's own value is that of a typical call, which the change is not about.
            let factor = total.change_pct.map(|pct| 1.0 + pct / 100.0);
            row.value =
                factor.map(|it| if total.better == Some(Better::Higher) { total.base / it } else { total.base * it });
            row.notes.extend(total.note.clone().filter(|note| !row.notes.contains(note)));
        }
        let Some(cause) = self.results.causes.iter().find(|cause| cause.metric == metric.name).filter(|_| row.is_red())
        else {
            return;
        };
        row.explanation = row.explanation.take().or_else(|| explanation(cause));
        row.flame_graph = cause.flame_graph(&self.results.device);
        row.culprit =
            if let Finding::Function(culprit) = &cause.finding { Some(culprit.function.clone()) } else { None };
        row.notes.extend(cause.instructions_pct.map(|pct| match pct.abs() < STILL_PCT {
            true if cause.finding == Finding::Waiting => "the instruction count did not move".into(),
            true => "the instruction count did not move, so suspect memory access or code layout".into(),
            false => format!("instructions {pct:+.1}%"),
        }));
    }
}

fn explanation(cause: &Cause) -> Option<String> {
    match &cause.finding {
        Finding::Unclear => None,
        Finding::Waiting => Some("the time went to waiting, not to more work".into()),
        Finding::Function(Culprit { function, place, share_pct, is_edited, mostly_in }) => {
            let place = place.as_ref().map_or(String::new(), |place| format!(" ({place})"));
            let inner = mostly_in.as_ref().map_or(String::new(), |inner| format!(", mostly in `{inner}`"));
            let edit = if *is_edited { "; this change edits it" } else { "" };
            Some(format!("`{function}`{place} accounts for {share_pct:.0}%{inner}{edit}"))
        }
    }
}

/// Reds with one cause are one finding.
pub(super) fn add_remarks(report: &mut Report, device: &str, rows: &[Row]) {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    rows.iter().filter_map(|row| row.culprit.as_deref()).for_each(|function| *counts.entry(function).or_default() += 1);
    for (function, count) in counts.into_iter().filter(|(_, count)| *count > 1) {
        report.shared_causes.push((device.into(), format!("{count} benchmarks, all through `{function}`")));
    }
    let moved: Vec<&str> = rows.iter().filter(|row| row.is_layout).map(|row| &*row.name).collect();
    if !moved.is_empty() {
        let names = super::advice::sentence(moved.into_iter());
        let text = format!("Slower only by code layout, and so not red: {names}. Linked in other orders, it is not.");
        report.note(device, text);
    }
}
