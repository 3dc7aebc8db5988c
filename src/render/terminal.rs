//! A report for a terminal or a log: the table first, and the verdict last, where the eye lands.

use std::collections::HashMap;
use std::fmt::Write;

use super::rollup::{self, Style};
use super::table::table;
use super::wording;
use crate::rollup::Findings;
use crate::system::text_safety::one_line;
use crate::verdict::{Report, Row, Verdict};

/// Past this many, rows with nothing to say are left to `--json`.
const QUIET_ROWS: usize = 500;
const WIDEST_NOTE: usize = 32;

pub fn render(report: &Report, findings: &Findings, strict: bool) -> String {
    let mut text = rows(report);
    match rollup::findings(findings, Style::Terminal, QUIET_ROWS) {
        sections if sections.is_empty() => {}
        sections => text += &format!("\n{}\n\n", sections.trim_end()),
    }
    let mut line = |line: String| {
        let _ = writeln!(text, "{}", one_line(&line));
    };
    let several = report.devices.len() > 1;
    let on = |device: &str| if several { format!(" on {device}") } else { String::new() };
    for case in &report.broken {
        line(format!("broken: {}{}: {}", case.broken.case, on(&case.device), case.broken.failure.reason));
        case.broken.failure.stderr.lines().for_each(|output| line(format!("  | {output}")));
    }
    for device in &report.devices {
        device.skipped.iter().for_each(|(case, why)| line(format!("skipped: {case}{}: {why}", on(&device.name))));
        device.removed.iter().for_each(|case| line(format!("removed from the manifest: {case}{}", on(&device.name))));
        wording::basis(device).into_iter().for_each(|basis| line(format!("{}: {basis}", device.name)));
    }
    for remark in &report.remarks {
        line(if remark.device.is_empty() {
            remark.text.clone()
        } else {
            format!("{}: {}", remark.device, remark.text)
        });
    }
    match report.rows.iter().filter(|row| row.is_too_noisy()).count() {
        0 => {}
        number => line(format!("{}.", wording::too_noisy(number))),
    }
    text + &format!("{}. {}.", wording::headline(report, strict), wording::tally(report))
}

fn rows(report: &Report) -> String {
    let is_quiet =
        |row: &Row| matches!(row.verdict, Verdict::Unchanged | Verdict::Ungated) && !row.stale && !row.is_too_noisy();
    let mut quiet = 0_usize;
    let shown = report.rows.iter().filter(|row| {
        quiet += usize::from(is_quiet(row));
        !is_quiet(row) || quiet <= QUIET_ROWS
    });
    let skipped = usize::from(report.devices.len() == 1);
    let mut footnotes = Footnotes::default();
    let cells = |row: &Row| {
        let cells = [
            row.device.clone(),
            row.name.clone(),
            wording::value(row, row.baseline),
            wording::value(row, row.value),
            wording::change_of(row),
            wording::threshold(row),
            wording::verdict(row.verdict).into(),
            footnotes.shorten(wording::details(row)),
        ];
        cells.into_iter().skip(skipped).collect()
    };
    let body: Vec<Vec<String>> = shown.map(cells).collect();
    if body.is_empty() {
        return String::new();
    }
    let header = ["device", "metric", "baseline", "now", "worse by", "threshold", "verdict", "notes"];
    let table = table(&header[skipped..], &[2, 3, 4, 5].map(|column| column - skipped), body);
    let mut text = format!("{table}\n{}", footnotes.text);
    if quiet > QUIET_ROWS {
        text += &format!("{} more unchanged or ungated metrics are in --json.\n", quiet - QUIET_ROWS);
    }
    text
}

/// Keeps the table narrow without wrapping a phrase that somebody may search a log for.
#[derive(Default)]
struct Footnotes {
    numbers: HashMap<String, usize>,
    text: String,
}

impl Footnotes {
    fn shorten(&mut self, note: String) -> String {
        if note.chars().count() <= WIDEST_NOTE {
            return note;
        }
        let next = self.numbers.len() + 1;
        let number = self.numbers.entry(note).or_insert_with_key(|note| {
            self.text += &format!("[{next}] {}\n", one_line(note));
            next
        });
        format!("[{number}]")
    }
}
