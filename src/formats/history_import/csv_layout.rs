//! Which column of a history table holds what.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};

use crate::formats::findings::excerpt;
use crate::formats::number::known_scale;
use crate::formats::table::dates::{self, DateOrder};
use crate::formats::table::numbers::{self, Decimal};
use crate::formats::table::{Row, Table};

const DATE: &[&str] =
    &["date", "timestamp", "datetime", "date_time", "run_date", "day", "datum", "fecha", "when", "time"];
const NAME: &[&str] =
    &["name", "metric_name", "benchmark_name", "benchmark", "test_name", "test", "metric", "series", "nom", "nombre"];
const VALUE: &[&str] =
    &["value", "result", "measurement", "score", "median", "mean", "wert", "valeur", "valor", "duration", "time"];

#[derive(Default)]
pub struct Layout {
    pub date: usize,
    /// `None` when each value column is a metric, named by its heading.
    pub name: Option<usize>,
    /// What was measured of the benchmark, where that has a column of its own.
    pub measure: Option<usize>,
    /// Ascending by column.
    pub values: Vec<ValueColumn>,
    pub unit: Option<usize>,
    pub better: Option<usize>,
    pub commit: Option<usize>,
    pub device: Option<usize>,
}

pub struct ValueColumn {
    pub column: usize,
    pub heading: String,
    /// From a heading like `decode (tok/s)`.
    pub unit: String,
}

impl Layout {
    pub fn reads(&self, column: usize) -> bool {
        [Some(self.date), self.name, self.measure, self.unit, self.better, self.commit, self.device]
            .contains(&Some(column))
            || self.values.binary_search_by_key(&column, |value| value.column).is_ok()
    }

    /// The cells that say which series a row adds to.
    pub fn series<'a>(&self, row: &'a Row) -> [&'a str; 3] {
        [self.device, self.name, self.measure].map(|column| row.cell(column))
    }
}

pub fn find(text: &str) -> Result<(Table, Layout)> {
    for layout in [row_a_value, column_a_metric] {
        if let Some(table) = Table::under_header(text, |row| layout(row).is_some())?
            && let Some(layout) = layout(&table.header)
        {
            return Ok((table, layout));
        }
    }
    let table = Table::under_header(text, |row| without_header(row).is_some())?;
    let found = table.and_then(|mut table| {
        table.rows.insert(0, table.header.clone());
        without_header(&table.header).map(|layout| (table, layout))
    });
    found.context("no header row names the columns `date`, `name` and `value`; add one")
}

fn optional_columns(header: &Row, date: usize) -> Layout {
    Layout {
        date,
        unit: header.column(&["unit", "units", "einheit"]),
        better: header.column(&["better", "direction"]),
        commit: header.column(&["commit", "sha", "commit_sha", "commit_hash", "revision"]),
        device: header.column(&["device"]),
        ..Layout::default()
    }
}

fn row_a_value(header: &Row) -> Option<Layout> {
    let (date, name) = (header.column(DATE)?, header.column(NAME)?);
    let value = header.column(VALUE).filter(|value| *value != date)?;
    let measure = header.column(&["metric", "measure"]).filter(|measure| *measure != name);
    let values = vec![value_column(header, value)];
    Some(Layout { name: Some(name), measure, values, ..optional_columns(header, date) })
}

fn column_a_metric(header: &Row) -> Option<Layout> {
    let layout = Layout { name: header.column(NAME), ..optional_columns(header, header.column(DATE)?) };
    let remarks = header.column(&["note", "notes", "comment", "comments", "branch"]);
    let is_value =
        |column: &usize| !layout.reads(*column) && remarks != Some(*column) && !header.cell(*column).is_empty();
    let values: Vec<ValueColumn> = (0..header.width()).filter(is_value).map(|at| value_column(header, at)).collect();
    // `Date, 2026-06-17` is a title.
    let is_header = !values.is_empty() && !header.cells().any(is_date);
    // A column of values whose names are missing is not a metric called `value`.
    let is_named = layout.name.is_some() || header.column(&["value"]).is_none();
    (is_header && is_named).then_some(Layout { values, ..layout })
}

/// Date, name, value and perhaps a unit, in that order.
fn without_header(row: &Row) -> Option<Layout> {
    let date = row.cells().position(|cell| !cell.is_empty())?;
    let is_number = |column| {
        numbers::parse(row.cell(column), Some(Decimal::Point))
            .is_ok_and(|(_, unit)| unit.is_empty() || known_scale(unit).is_some())
    };
    let values = vec![ValueColumn { column: date + 2, heading: String::new(), unit: String::new() }];
    let layout = Layout { date, name: Some(date + 1), values, unit: Some(date + 3), ..Layout::default() };
    (is_date(row.cell(date)) && !is_number(date + 1) && is_number(date + 2)).then_some(layout)
}

fn is_date(cell: &str) -> bool {
    dates::parse(cell, Some(DateOrder::Dmy)).is_ok()
}

fn value_column(header: &Row, column: usize) -> ValueColumn {
    let heading = header.cell(column);
    let split = heading.strip_suffix([')', ']']).and_then(|heading| heading.rsplit_once(['(', '[']));
    let (heading, unit) = split.filter(|(_, unit)| known_scale(unit).is_some()).unwrap_or((heading, ""));
    ValueColumn { column, heading: heading.trim().to_owned(), unit: unit.to_owned() }
}

/// Bounds the work on a very wide table.
const MOST_COLUMNS: usize = 64;

/// Headings under which two runs of one benchmark differ.
#[rustfmt::skip]
const PER_RUN: &[&str] = &[
    "note", "notes", "comment", "comments", "author", "id", "run", "run_id", "attempt", "trial", "rep", "repeat",
    "repetition", "sample", "samples", "iteration", "iterations", "time", "duration", "min", "max", "mean", "median",
    "stddev", "stdev", "std", "error", "range",
];

/// Columns that have no meaning of their own to us, but tell rows of one date and name apart.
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
    [row.cell(layout.date), row.cell(layout.commit)]
}

/// A setting's values come again on other dates. A build number's do not, and would leave every
/// series with one point.
fn recurs(table: &Table, layout: &Layout, column: usize) -> bool {
    let series: HashSet<_> = table.rows.iter().map(|row| (layout.series(row), row.cell(column))).collect();
    let is_one_run = table.rows.iter().all(|row| run(row, layout) == run(&table.rows[0], layout));
    is_one_run || 4 * series.len() <= 3 * table.rows.len()
}
