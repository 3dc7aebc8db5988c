//! Says why GPU work got slower, from the figures that stand beside its time.

use std::collections::HashMap;

use super::Judged;
use crate::results::gpu::*;
use crate::results::{Unit, amount};
use crate::verdict::Row;

/// What is said of a kernel, in order, and of which metric it is a share of the peak.
const FIGURES: [(&str, &str, Option<&str>); 11] = [
    (REGISTERS, "registers", None),
    (SPILL_BYTES, "spills", None),
    (STACK_BYTES, "stack", None),
    (SHARED_BYTES, "shared memory", None),
    (OCCUPANCY, "occupancy", None),
    (BANDWIDTH, "bandwidth", Some(BANDWIDTH_SHARE)),
    (FLOPS, "arithmetic", Some(FLOPS_SHARE)),
    (DRAM_BYTES, "DRAM traffic", None),
    (L2_HIT_RATE, "L2 hit rate", None),
    (SM_THROUGHPUT, "SM throughput", None),
    (ACHIEVED_OCCUPANCY, "achieved occupancy", None),
];
const MOST_KERNELS_NAMED: usize = 2;

/// The figures of one kernel, or of one traced program.
struct Figures<'a> {
    owner: &'a str,
    rows: &'a HashMap<&'a str, &'a Row>,
}

impl Judged<'_> {
    pub(super) fn explain_kernels(&self, rows: &mut [Row]) {
        let by_name: HashMap<&str, &Row> = rows.iter().map(|row| (&*row.name, row)).collect();
        let mut explanations = Vec::new();
        for (at, row) in rows.iter().enumerate() {
            let Some((owner, measure)) = row.name.rsplit_once('/') else { continue };
            let figures = Figures { owner, rows: &by_name };
            match measure {
                SPILL_BYTES | STACK_BYTES if row.is_red() => {
                    let registers = || Some(format!("registers {}", movement(figures.row(REGISTERS)?)));
                    explanations.extend(figures.spilling().or_else(registers).map(|it| (at, it)));
                }
                GPU_TIME if row.is_red() => {
                    let clauses =
                        row.explanation.clone().into_iter().chain(figures.launches(rows)).chain(figures.spilling());
                    let clauses: Vec<String> =
                        clauses.chain(figures.all()).chain(self.machine_code(owner, row)).collect();
                    explanations.extend((!clauses.is_empty()).then(|| (at, clauses.join("; "))));
                }
                _ => {}
            }
        }
        explanations.into_iter().for_each(|(at, text)| rows[at].explanation = Some(text));
    }

    fn machine_code(&self, case: &str, row: &Row) -> Option<String> {
        let details = &self.list.case(case)?.details;
        let before = if row.paired.is_some() {
            details.get(BASE_MACHINE_CODE)
        } else {
            self.limits.origin.machine_code.get(case)
        };
        Some(
            if details.get(MACHINE_CODE)? == before? {
                "the machine code is the same"
            } else {
                "the machine code changed"
            }
            .into(),
        )
    }
}

impl Figures<'_> {
    fn row(&self, measure: &str) -> Option<&Row> {
        self.rows.get(&*format!("{}/{measure}", self.owner)).copied()
    }

    fn both(&self, measure: &str) -> Option<(f64, f64)> {
        self.row(measure).and_then(|row| row.baseline.zip(row.value))
    }

    fn spilling(&self) -> Option<String> {
        let ((before, now), (spilt, spills)) =
            (self.both(REGISTERS)?, self.both(SPILL_BYTES).or(self.both(STACK_BYTES))?);
        (now < before && spills > spilt).then(|| format!("it spills because its registers fell from {before} to {now}"))
    }

    fn all(&self) -> impl Iterator<Item = String> {
        FIGURES.into_iter().filter_map(|(measure, label, share)| {
            let row = self
                .row(measure)
                .filter(|_| measure != STACK_BYTES || self.both(measure).is_some_and(|(a, b)| a != b))?;
            let share = share.and_then(|share| self.row(share)).map(|share| format!(" ({} of peak)", movement(share)));
            Some(format!("{label} {}{}", movement(row), share.unwrap_or_default()))
        })
    }

    /// Of a traced program: the kernels whose launches grew most.
    fn launches(&self, rows: &[Row]) -> Vec<String> {
        let (start, end) = (format!("{}/{GPU_TIME}/", self.owner), format!("/{LAUNCHES}"));
        let more = |row: &Row| {
            let kernel = row.name.strip_prefix(&start)?.strip_suffix(&end)?;
            Some((row.value? - row.baseline.unwrap_or(0.0), kernel.to_owned())).filter(|(more, _)| *more >= 1.0)
        };
        let mut grown: Vec<(f64, String)> =
            rows.iter().filter(|_| self.both(LAUNCHES).is_some()).filter_map(more).collect();
        grown.sort_by(|a, b| b.0.total_cmp(&a.0));
        let clause = |(more, kernel): (f64, _)| {
            format!("{more:.0} more launch{} of {kernel}", if more < 1.5 { "" } else { "es" })
        };
        grown.into_iter().take(MOST_KERNELS_NAMED).map(clause).collect()
    }
}

/// `64 → 32`, or one figure where the two read the same or there is no baseline.
pub(super) fn movement(row: &Row) -> String {
    let shown = |value: f64| match row.unit {
        Some(Unit::Ratio) => format!("{:.0}%", 100.0 * value),
        unit => amount(value, unit.unwrap_or(Unit::Count)),
    };
    let mut figures: Vec<String> = row.baseline.into_iter().chain(row.value).map(shown).collect();
    figures.dedup();
    figures.join(" → ")
}
