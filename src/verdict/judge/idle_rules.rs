//! Rules that did nothing, since whoever wrote one believes that it holds.

use crate::input::values::Quantity;
use crate::results::{CaseState, Results};
use crate::verdict::{Report, Thresholds, Verdict};

/// Call it once all devices have been added.
pub fn note_idle_rules(report: &mut Report, files: &[Results], thresholds: &Thresholds) {
    let unmeasured = files.iter().flat_map(|results| &results.cases).filter(|case| case.state != CaseState::Measured);
    let unmeasured: Vec<&str> = unmeasured.map(|case| &*case.name).collect();
    let mut remarks = Vec::new();
    for entry in
        thresholds.entries().iter().filter(|entry| report.devices.iter().any(|it| entry.admits_device(&it.name)))
    {
        if report.rows.is_empty() || unmeasured.iter().any(|case| entry.could_cover(case)) {
            continue;
        }
        let covered = || report.rows.iter().filter(|row| entry.admits_device(&row.device) && entry.covers(&row.name));
        let gated = || covered().filter(|row| row.verdict != Verdict::Ungated);
        let is_idle =
            |amount: &Quantity| !gated().any(|row| row.unit.is_some_and(|unit| amount.in_unit(unit).is_some()));
        let problem = match entry.amounts().find(|(_, amount)| is_idle(amount)) {
            _ if covered().next().is_none() => {
                "matches no case or metric; check its spelling, or end it with `/*`".into()
            }
            Some((key, _)) => format!("has a `{key}` that applies to nothing: it covers no gated metric of that unit"),
            None => continue,
        };
        remarks.push(format!("The thresholds' rule for `{}` {problem}.", entry.metric()));
    }
    remarks.into_iter().for_each(|text| report.note("", text));
}
