//! A report's rows as tables for a terminal, with whatever they would all repeat said once.

use std::collections::HashMap;

use comfy_table::{ColumnConstraint, ContentArrangement};

use super::quantity::count;
use super::table::table;
use super::wording;
use crate::results::{PairedMethod, Unit, common_prefix};
use crate::system::text_safety::one_line;
use crate::verdict::{Report, Row, Verdict};

const WIDTH: u16 = 120;
/// Past this many, rows with nothing to say are left to `--verbose`.
const QUIET_ROWS: usize = 500;
const WIDEST_NOTE: usize = 18;
/// A shorter one costs less than a table of its own.
const LONG_PREFIX: usize = 12;

/// Rows of one device whose names start alike.
struct Group<'a> {
    device: &'a str,
    prefix: &'a str,
    rows: Vec<&'a Row>,
}

pub fn render(report: &Report, verbose: bool) -> String {
    let shown = if verbose { report.rows.iter().collect() } else { worth_showing(report) };
    let mut footnotes = Footnotes::default();
    let mut text = String::new();
    for group in groups(&shown, verbose) {
        let on = (report.devices.len() > 1).then(|| format!("on {}", group.device));
        let heading = [Some(group.prefix.to_owned()).filter(|prefix| !prefix.is_empty()), on];
        text += &group.render(heading.into_iter().flatten().collect::<Vec<_>>().join(" "), &mut footnotes);
    }
    for (suite, mean) in wording::suites(report) {
        text += &(one_line(&format!("{suite}: {mean}")) + "\n");
    }
    text += &footnotes.text;
    match report.rows.len() - shown.len() {
        0 => text,
        hidden => format!("{text}--verbose shows {}, tracked only or unchanged.\n", count(hidden, "more metric")),
    }
}

fn worth_showing(report: &Report) -> Vec<&Row> {
    let has_gated = report.rows.iter().any(|row| row.verdict != Verdict::Ungated);
    let is_one_of_many =
        |row: &Row| row.suite.is_some() || row.paired.as_ref().is_some_and(|it| it.method == PairedMethod::Exact);
    let mut quiet = 0;
    let is_shown = |row: &&Row| match row.verdict {
        Verdict::Ungated if has_gated => false,
        // Such as each benchmark's allocations, or each kernel's registers.
        Verdict::Unchanged if is_one_of_many(row) && row.unit != Some(Unit::Seconds) && row.value == row.baseline => {
            false
        }
        Verdict::Unchanged | Verdict::Ungated if !row.stale && !row.is_too_noisy() => {
            quiet += 1;
            quiet <= QUIET_ROWS
        }
        _ => true,
    };
    report.rows.iter().filter(is_shown).collect()
}

/// In the order of each one's worst row.
fn groups<'a>(rows: &[&'a Row], full_names: bool) -> Vec<Group<'a>> {
    let case = |row: &'a Row| (&*row.device, row.suite.as_deref().or(row.name.split('/').next()));
    let mut names: HashMap<_, Vec<&str>> = HashMap::new();
    rows.iter().for_each(|row| names.entry(case(row)).or_default().push(&row.name));
    let prefix = |(case, names): (_, Vec<&'a str>)| {
        let prefix = if names.len() > 1 && !full_names { common_prefix(names.into_iter()) } else { "" };
        (case, prefix)
    };
    let prefixes: HashMap<_, &str> = names.into_iter().map(prefix).collect();
    let (mut groups, mut places) = (Vec::<Group>::new(), HashMap::new());
    for &row in rows {
        let prefix = prefixes[&case(row)];
        let prefix = if prefix.len() >= LONG_PREFIX || row.suite.is_some() { prefix } else { "" };
        let place = *places.entry((&row.device, prefix)).or_insert(groups.len());
        groups.extend((place == groups.len()).then(|| Group { device: &row.device, prefix, rows: Vec::new() }));
        groups[place].rows.push(row);
    }
    groups
}

impl Group<'_> {
    fn render(&self, heading: String, footnotes: &mut Footnotes) -> String {
        let cells = |cell: &dyn Fn(&Row) -> String| -> Vec<String> { self.rows.iter().map(|row| cell(row)).collect() };
        let mut notes: Vec<Vec<String>> = self.rows.iter().map(|row| wording::notes(row, false)).collect();
        let mut shared = if notes.len() > 1 { notes[0].clone() } else { Vec::new() };
        shared.retain(|note| notes.iter().all(|own| own.contains(note)));
        notes.iter_mut().for_each(|own| own.retain(|note| !shared.contains(note)));
        let mut thresholds = cells(&wording::threshold);
        if thresholds.len() > 1
            && self.rows[0].threshold_pct.is_some()
            && thresholds.iter().all(|it| *it == thresholds[0])
        {
            shared.insert(0, format!("threshold {}", thresholds[0]));
            thresholds.clear();
        }
        let mut columns = vec![
            ("metric", cells(&|row| row.name[self.prefix.len()..].to_owned())),
            ("baseline", cells(&|row| wording::value(row, row.baseline))),
            ("now", cells(&|row| wording::value(row, row.value))),
            ("worse by", cells(&wording::change_of)),
            ("threshold", thresholds),
            ("pairs", cells(&|row| row.paired.as_ref().map_or(String::new(), |paired| paired.pairs.to_string()))),
            ("× anchor", cells(&|row| row.anchor.as_ref().map_or(String::new(), |it| format!("{:.3}", it.ratio)))),
            ("verdict", cells(&|row| wording::verdict(row.verdict).into())),
            ("notes", notes.into_iter().map(|own| footnotes.shorten(own.join("; "))).collect()),
        ];
        columns.retain(|(_, cells)| cells.iter().any(|cell| !cell.is_empty() && cell != wording::UNKNOWN));
        let header: Vec<&str> = columns.iter().map(|(title, _)| *title).collect();
        let numeric: Vec<usize> =
            (0..header.len()).filter(|&at| !["metric", "verdict", "notes"].contains(&header[at])).collect();
        let body = (0..self.rows.len()).map(|at| columns.iter().map(|(_, cells)| cells[at].clone()).collect());
        let mut table = table(&header, &numeric, body);
        // Only a name may wrap.
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(WIDTH);
        for column in table.column_iter_mut().skip(1) {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
        let shared = if shared.is_empty() { String::new() } else { format!("In every row: {}.", shared.join("; ")) };
        let parts = [one_line(&heading), table.to_string(), one_line(&shared)];
        parts.into_iter().filter(|part| !part.is_empty()).map(|part| part + "\n").collect()
    }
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
