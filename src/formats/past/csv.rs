//! Any table of date, name and value.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use super::csv_layout::{self, Layout, ValueColumn};
use super::{Budget, Past, PastRun, check_runs, commit_hash};
use crate::formats::findings::{Findings, check_length, excerpt};
use crate::formats::number::COUNT;
use crate::formats::table::dates::{self, DateOrder};
use crate::formats::table::numbers::{self, Decimal};
use crate::formats::table::{Row, unanimous};
use crate::input::units;
use crate::results::{Better, Metric};

/// What a table may leave open.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Options for csv")]
pub struct CsvOptions {
    /// The unit of values that have none, such as ms or tok/s [default: count]
    #[arg(long)]
    pub unit: Option<String>,
    /// The decimal mark, where every value is like 1,234
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<Decimal>,
    /// The order of day and month, where every date is like 01/02/2026
    #[arg(long, value_name = "ORDER")]
    pub dates: Option<DateOrder>,
}

/// Besides an empty cell and a formula's `#DIV/0!`.
const NO_VALUE: [&str; 11] = ["-", "--", "–", "—", "n/a", "na", "nan", "null", "none", "?", "\\n"];

struct Reader {
    layout: Layout,
    options: CsvOptions,
    width: usize,
    runs: BTreeMap<(Timestamp, Option<String>, Option<String>), Findings>,
    budget: Budget,
    /// Each kind of remark, with the first line that it is true of.
    remarks: BTreeMap<&'static str, u64>,
}

pub fn read(text: &str, options: &CsvOptions) -> Result<Past> {
    if let Some(unit) = &options.unit {
        ensure!(units::parse(unit).is_some(), "`--unit {unit}` is not a unit that is known; try ms, MiB or tok/s");
    }
    let (table, layout) = csv_layout::find(text)?;
    let columns: Vec<usize> = layout.values.iter().map(|value| value.column).collect();
    let shown_order = || unanimous(table.rows.iter().filter_map(|row| dates::evidence(row.cell(layout.date))));
    let options = CsvOptions {
        unit: options.unit.clone(),
        decimal: options.decimal.or_else(|| table.decimal(&columns)),
        dates: options.dates.or_else(shown_order),
    };
    let width = table.header.width().max(layout.unit.map_or(0, |unit| unit + 1));
    let mut reader =
        Reader { layout, options, width, runs: BTreeMap::new(), budget: Budget::default(), remarks: BTreeMap::new() };
    for row in &table.rows {
        reader.row(row).with_context(|| format!("line {}", row.line))?;
    }
    Ok(reader.finish())
}

fn is_absent(cell: &str) -> bool {
    cell.is_empty() || cell.starts_with('#') || NO_VALUE.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// A comment, a footer or a row of totals.
fn is_aside(row: &Row, date: &str) -> bool {
    let mut filled = row.cells().filter(|cell| !cell.is_empty());
    let first = filled.next().unwrap_or_default().to_lowercase();
    let sums = ["#", "total", "grand total", "subtotal", "sum", "average"].iter().any(|word| first.starts_with(word));
    !date.starts_with(|c: char| c.is_ascii_digit()) && (sums || filled.next().is_none())
}

impl Reader {
    fn row(&mut self, row: &Row) -> Result<()> {
        let date = row.cell(self.layout.date);
        let time = dates::parse(date, self.options.dates);
        if time.is_err() && is_aside(row, date) {
            self.remarks.entry("rows of comments or totals are left out").or_insert(row.line);
            return Ok(());
        }
        ensure!(
            row.width() <= self.width,
            "it has more cells than the header; put quotes round a cell with a delimiter in it"
        );
        let cell = |column: Option<usize>| column.map(|column| row.cell(column)).filter(|cell| !cell.is_empty());
        let run = (time?, cell(self.layout.commit).and_then(commit_hash), cell(self.layout.device).map(str::to_owned));
        check_length(run.2.as_deref().unwrap_or_default())?;
        for value in self.layout.values.iter().take(row.cells().count()) {
            if is_absent(row.cell(value.column)) {
                self.remarks.entry("cells without a value are left out").or_insert(row.line);
                continue;
            }
            let (metric, remark) = self.metric(row, value)?;
            if let Some(remark) = remark {
                self.remarks.entry(remark).or_insert(row.line);
            }
            self.budget.spend(&metric.name)?;
            self.runs.entry(run.clone()).or_default().add(metric)?;
            check_runs(self.runs.len())?;
        }
        Ok(())
    }

    fn metric(&self, row: &Row, value: &ValueColumn) -> Result<(Metric, Option<&'static str>)> {
        let cell = |column: Option<usize>| column.map_or("", |column| row.cell(column));
        let written = row.cell(value.column);
        let (number, suffix) = numbers::parse(written, self.options.decimal)?;
        ensure!(
            suffix.is_empty() || units::parse(suffix).is_some(),
            "`{}` is not a number with a known unit",
            excerpt(written)
        );
        let spellings = [suffix, cell(self.layout.unit), &value.unit, self.options.unit.as_deref().unwrap_or_default()];
        let scale = spellings.into_iter().find(|spelling| !spelling.is_empty()).and_then(units::parse);
        let (unit, factor) = scale.unwrap_or(COUNT);
        ensure!((number * factor).is_finite(), "`{}` is too large", excerpt(written));
        let better = match cell(self.layout.better).to_lowercase().split([' ', '_', '-']).next() {
            None | Some("") => unit.better(),
            Some("lower" | "smaller" | "down" | "min") => Better::Lower,
            Some("higher" | "bigger" | "up" | "max") => Better::Higher,
            Some(other) => bail!("`{}` is not a direction; write lower or higher", excerpt(other)),
        };
        let remark = "values without a known unit are stored as counts; give them a `unit` column or `--unit`";
        Ok((
            Metric { better, ..Metric::new(self.name(row, value)?, number * factor, unit) },
            scale.is_none().then_some(remark),
        ))
    }

    fn name(&self, row: &Row, value: &ValueColumn) -> Result<String> {
        let Some(column) = self.layout.name else { return Ok(value.heading.clone()) };
        let name = row.cell(column);
        ensure!(!name.is_empty(), "its name is empty; fill in merged cells");
        let measure = self.layout.measure.map(|measure| row.cell(measure)).filter(|measure| !measure.is_empty());
        Ok(match measure.or((self.layout.values.len() > 1).then_some(&value.heading)) {
            Some(measure) => format!("{name}/{measure}"),
            None => name.to_owned(),
        })
    }

    fn finish(self) -> Past {
        let notes = self.remarks.iter().map(|(remark, line)| format!("{remark} (first on line {line})")).collect();
        let mut past = Past { runs: Vec::new(), notes };
        for ((time, commit, device), found) in self.runs {
            let parsed = found.finish();
            past.note(parsed.notes);
            past.runs.push(PastRun { time, commit, device, metrics: parsed.metrics });
        }
        past.note(same_but_for_case(&past.runs));
        past
    }
}

/// Names are kept exactly, so a typed `Decode` would quietly start a series beside `decode`.
fn same_but_for_case(runs: &[PastRun]) -> Option<String> {
    let names: BTreeSet<&str> = runs.iter().flat_map(|run| &run.metrics).map(|metric| metric.name.as_str()).collect();
    let mut seen = BTreeMap::new();
    let (one, other) = names.into_iter().find_map(|name| Some((seen.insert(name.to_lowercase(), name)?, name)))?;
    Some(format!("`{one}` and `{other}` differ only in case, and are kept apart"))
}
