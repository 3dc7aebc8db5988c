//! Any table of date, name and value.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use super::csv_layout::{self, Axes, Layout, ValueColumn};
use super::{Budget, Past, PastRun, check_runs, commit_hash};
use crate::formats::findings::{Findings, LONGEST_NAME, excerpt};
use crate::formats::measure::{directed, stated_rate};
use crate::formats::number::{COUNT, Scale};
use crate::formats::table::dates::{self, DateOrder};
use crate::formats::table::numbers::{self, Decimal};
use crate::formats::table::{Row, Table, unanimous};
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
const NO_UNIT: &str = "values without a known unit are stored as counts; give them a `unit` column or `--unit`";

/// By series and column, the unit that its rows give, or `None` if they give several.
type StatedUnits<'a> = HashMap<([&'a str; 3], usize), Option<Scale>>;

#[derive(Default)]
struct Reader<'a> {
    layout: Layout,
    axes: Axes,
    stated_units: StatedUnits<'a>,
    /// The unit that each name was last written with, which a blank cell repeats.
    spellings: HashMap<String, String>,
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
    let (axes, stated_units) = (Axes::find(&table, &layout), stated_units(&table, &layout, options.decimal));
    let mut reader = Reader { layout, axes, stated_units, options, width, ..Reader::default() };
    for row in &table.rows {
        reader.row(row).with_context(|| format!("line {}", row.line))?;
    }
    Ok(reader.finish())
}

fn stated_units<'a>(table: &'a Table, layout: &Layout, decimal: Option<Decimal>) -> StatedUnits<'a> {
    let mut stated = StatedUnits::new();
    for row in &table.rows {
        for value in layout.values.iter().take(row.cells().count()) {
            let Ok((_, suffix)) = numbers::parse(row.cell(value.column), decimal) else { continue };
            let spelling = if suffix.is_empty() { row.cell(layout.unit) } else { suffix };
            if let Some(scale) = Some(spelling).filter(|spelling| !spelling.is_empty()).and_then(units::parse) {
                let known = stated.entry((layout.series(row), value.column)).or_insert(Some(scale));
                *known = known.filter(|known| *known == scale);
            }
        }
    }
    stated
}

fn is_absent(cell: &str) -> bool {
    cell.is_empty() || cell.starts_with('#') || NO_VALUE.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// A comment, a footer or a row of totals.
fn is_comment_or_total(row: &Row, date: &str) -> bool {
    let mut filled = row.cells().filter(|cell| !cell.is_empty());
    let first = filled.next().unwrap_or_default().to_lowercase();
    let sums = ["#", "total", "grand total", "subtotal", "sum", "average"].iter().any(|word| first.starts_with(word));
    !date.starts_with(|c: char| c.is_ascii_digit()) && (sums || filled.next().is_none())
}

impl Reader<'_> {
    fn row(&mut self, row: &Row) -> Result<()> {
        let date = row.cell(self.layout.date);
        let time = dates::parse(date, self.options.dates);
        if time.is_err() && is_comment_or_total(row, date) {
            self.remarks.entry("rows of comments or totals are left out").or_insert(row.line);
            return Ok(());
        }
        ensure!(
            row.width() <= self.width,
            "it has more cells than the header; put quotes round a cell with a delimiter in it"
        );
        let (time, device) = (time?, row.cell(self.layout.device));
        ensure!(device.len() <= LONGEST_NAME, "its device is longer than {LONGEST_NAME} bytes");
        let run = (time, commit_hash(row.cell(self.layout.commit)), (!device.is_empty()).then(|| device.to_owned()));
        for value in self.layout.values.iter().take(row.cells().count()) {
            if is_absent(row.cell(value.column)) {
                self.remarks.entry("cells without a value are left out").or_insert(row.line);
                continue;
            }
            let (metric, spelling, has_unit) = self.metric(row, value)?;
            if !has_unit {
                self.remarks.entry(NO_UNIT).or_insert(row.line);
            }
            self.budget.spend(&metric.name)?;
            let latest = self.spellings.entry(metric.name.clone()).or_default();
            if !spelling.is_empty() {
                *latest = spelling;
            }
            self.runs.entry(run.clone()).or_default().add_written(metric, latest, "")?;
            check_runs(self.runs.len())?;
        }
        Ok(())
    }

    /// With the unit as it was written, and whether one is known.
    fn metric(&self, row: &Row, value: &ValueColumn) -> Result<(Metric, String, bool)> {
        let written = row.cell(value.column);
        let (number, suffix) = numbers::parse(written, self.options.decimal)?;
        ensure!(
            suffix.is_empty() || units::parse(suffix).is_some(),
            "`{}` is not a number with a known unit",
            excerpt(written)
        );
        let spellings =
            [suffix, row.cell(self.layout.unit), &value.unit, self.options.unit.as_deref().unwrap_or_default()];
        let spelling = spellings.into_iter().find(|spelling| !spelling.is_empty());
        let name = self.name(row, value)?;
        let scale = match spelling {
            Some(spelling) => units::parse(spelling),
            // People write a unit once, and leave the cells below it blank.
            None => {
                let stated = self.stated_units.get(&(self.layout.series(row), value.column)).copied();
                let unclear = "it has no unit, and other rows of that name have several; fill it in, or give `--unit`";
                stated.map(|scale| scale.context(unclear)).transpose()?.or_else(|| stated_rate(&name))
            }
        };
        let (unit, factor) = scale.unwrap_or(COUNT);
        ensure!((number * factor).is_finite(), "`{}` is too large", excerpt(written));
        let better = match row.cell(self.layout.better).to_lowercase().split([' ', '_', '-']).next() {
            None | Some("") => directed(Metric::new(&name, 0.0, unit), spelling.unwrap_or_default()).better,
            Some("lower" | "smaller" | "down" | "min") => Better::Lower,
            Some("higher" | "bigger" | "up" | "max") => Better::Higher,
            Some(other) => bail!("`{}` is not a direction; write lower or higher", excerpt(other)),
        };
        let metric = Metric { better, ..Metric::new(name + &self.axes.suffix(row), number * factor, unit) };
        Ok((metric, spelling.unwrap_or_default().to_owned(), scale.is_some()))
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
        let mut past = Past { runs: Vec::new(), notes, ..Past::default() };
        past.note(self.axes.notes);
        for ((time, commit, device), found) in self.runs {
            let parsed = found.finish();
            past.note(parsed.notes);
            past.runs.push(PastRun { time, commit, device, environment: None, metrics: parsed.metrics });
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
