//! Columns that have no meaning of their own to us, but tell rows of one date and name apart.

use std::collections::{HashMap, HashSet};

use super::csv_layout::Layout;
use crate::formats::findings::excerpt;
use crate::formats::table::{Row, Table};

/// Bounds the work on a very wide table.
const MOST_COLUMNS: usize = 64;

/// Headings under which two runs of one benchmark differ.
#[rustfmt::skip]
const PER_RUN: &[&str] = &[
    "note", "notes", "comment", "comments", "author", "id", "run", "run_id", "attempt", "trial", "rep", "repeat",
    "repetition", "sample", "samples", "iteration", "iterations", "time", "duration", "min", "max", "mean", "median",
    "stddev", "stdev", "std", "error", "range",
];

#[derive(Default)]
pub struct Axes {
    /// Headings and their columns, in alphabetical order like a case's axes.
    columns: Vec<(String, usize)>,
    pub notes: Vec<String>,
}

impl Axes {
    pub fn find(table: &Table, layout: &Layout) -> Self {
        let mut groups: HashMap<_, Vec<&Row>> = HashMap::new();
        for row in &table.rows {
            groups.entry((run(row, layout), layout.series(row))).or_default().push(row);
        }
        groups.retain(|_, rows| rows.len() > 1);
        let per_run: Vec<usize> = PER_RUN.iter().filter_map(|heading| table.header.column(&[*heading])).collect();
        let mut axes = Self::default();
        for column in (0..table.header.width()).filter(|column| !layout.reads(*column)).take(MOST_COLUMNS) {
            if groups.values().all(|rows| rows.iter().all(|row| row.cell(column) == rows[0].cell(column))) {
                continue;
            }
            let heading = excerpt(table.header.cell(column));
            let outcome = if per_run.contains(&column) || !recurs(table, layout, column) {
                "they are taken for repeats, and give their median; if they are not, put it in their names".into()
            } else {
                axes.columns.push((heading.clone(), column));
                format!("names end in `/{heading}=VALUE`; delete the column if they are repeats")
            };
            axes.notes.push(format!("rows of one date and name differ in `{heading}`, so {outcome}"));
        }
        axes.columns.sort();
        axes
    }

    pub fn suffix(&self, row: &Row) -> String {
        let filled = self.columns.iter().filter(|(_, column)| !row.cell(*column).is_empty());
        filled.map(|(heading, column)| format!("/{heading}={}", row.cell(*column))).collect()
    }
}

fn run<'a>(row: &'a Row, layout: &Layout) -> [&'a str; 2] {
    [row.cell(layout.date), layout.commit.map_or("", |commit| row.cell(commit))]
}

/// A setting's values come again on other dates. A build number's do not, and would leave every
/// series with one point.
fn recurs(table: &Table, layout: &Layout, column: usize) -> bool {
    let series: HashSet<_> = table.rows.iter().map(|row| (layout.series(row), row.cell(column))).collect();
    let is_one_run = table.rows.iter().all(|row| run(row, layout) == run(&table.rows[0], layout));
    is_one_run || 4 * series.len() <= 3 * table.rows.len()
}
