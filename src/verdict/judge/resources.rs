//! A kernel that is only compiled is red for what costs: spills, and registers or shared memory that let fewer blocks fit.

use std::collections::{BTreeMap, HashMap};

use super::kernels::movement;
use super::{Judged, sentence};
use crate::results::gpu::{OCCUPANCY, REGISTERS, SHARED_BYTES, SPILL_BYTES, STACK_BYTES};
use crate::verdict::{ChangedCode, Report, Row, Verdict};

/// What takes up a processor's room, and its name in a sentence.
const ROOM_TAKERS: [(&str, &str); 2] = [(REGISTERS, "registers"), (SHARED_BYTES, "shared memory")];

/// One kernel's, by measure.
type Figures<'a> = HashMap<String, &'a mut Row>;

pub(super) fn weigh(rows: &mut [Row]) {
    let mut kernels: BTreeMap<String, Figures> = BTreeMap::new();
    for row in rows.iter_mut().filter(|row| row.verdict != Verdict::Ungated && row.baseline.is_some()) {
        let Some((kernel, measure)) = row.name.rsplit_once('/') else { continue };
        if [REGISTERS, SHARED_BYTES, SPILL_BYTES, STACK_BYTES, OCCUPANCY].contains(&measure) {
            kernels.entry(kernel.into()).or_default().insert(measure.into(), row);
        }
    }
    for figures in kernels.values_mut().filter(|figures| figures.contains_key(REGISTERS)) {
        let is_red = |measure| figures.get(measure).is_some_and(|row| row.is_red());
        let (spills, has_more_stack) = (is_red(SPILL_BYTES), is_red(STACK_BYTES));
        if spills || has_more_stack {
            let gains = figures.values_mut().filter(|row| row.verdict == Verdict::Improved);
            gains.for_each(|row| row.set_aside(Verdict::Unchanged, "no gain, since it comes with spills".into()));
        }
        by_occupancy(figures);
        // Spills lie on the stack, and come when the registers have run out.
        for (_, row) in figures
            .iter_mut()
            .filter(|(measure, row)| spills && *measure != SPILL_BYTES && *measure != SHARED_BYTES && row.is_red())
        {
            row.set_aside(Verdict::Ungated, format!("goes with {SPILL_BYTES}"));
        }
    }
}

fn by_occupancy(figures: &mut Figures) {
    let Some(occupancy) = figures.remove(OCCUPANCY) else { return };
    let (mut cause, mut moves) = (None, Vec::new());
    for (measure, label) in ROOM_TAKERS {
        let Some(row) = figures.get_mut(measure).filter(|row| row.value != row.baseline) else { continue };
        moves.push(format!("{label} {}", movement(row)));
        let has_gained = |row: &Row| row.verdict == Verdict::Improved;
        if (row.is_red() && occupancy.is_red()) || (has_gained(row) && has_gained(occupancy)) {
            (cause, row.explanation) = (Some(measure), Some(format!("occupancy {}", movement(occupancy))));
        } else if row.is_red() {
            row.set_aside(Verdict::Unchanged, "no fewer blocks fit".into());
        } else if has_gained(row) {
            row.set_aside(Verdict::Unchanged, "no more blocks fit".into());
        }
    }
    match cause {
        Some(cause) => occupancy.set_aside(Verdict::Ungated, format!("follows from {cause}")),
        // One register more can be too many, and is under every floor.
        None if occupancy.is_red() && !moves.is_empty() => occupancy.explanation = Some(moves.join("; ")),
        None if occupancy.is_red() => occupancy.explanation = Some("its blocks have another size".into()),
        None => {}
    }
    figures.insert(OCCUPANCY.into(), occupancy);
}

/// `files` are one device's.
pub(super) fn add_remarks(report: &mut Report, device: &str, files: &[Judged], rows: &[Row]) {
    let is_new_and_spills = |row: &&Row| row.baseline.is_none() && row.value > Some(0.0);
    let spilling =
        rows.iter().filter(is_new_and_spills).filter_map(|row| row.name.strip_suffix(SPILL_BYTES)?.strip_suffix('/'));
    let spilling: Vec<&str> = spilling.collect();
    if !spilling.is_empty() {
        let subject = if spilling.len() == 1 { "A new kernel spills" } else { "New kernels spill" };
        report.note(device, format!("{subject} registers: {}.", sentence(spilling.into_iter())));
    }
    for results in files.iter().map(|file| file.results) {
        let (device, diff) = (results.device.clone(), results.machine_code_diff());
        let code = results.changed_kernels.iter().cloned();
        report.changed_kernels.extend(code.map(|kernel| ChangedCode {
            device: device.clone(),
            kernel,
            diff: diff.clone(),
        }));
        let mut measured = results.cases.iter().filter(|case| case.state == crate::results::CaseState::Measured);
        report.has_compiled |= measured.clone().any(|case| case.is_only_compiled);
        report.has_timed |= results.cases.is_empty() || measured.any(|case| !case.is_only_compiled);
    }
}
