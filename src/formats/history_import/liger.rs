//! Liger-Kernel's `all_benchmark_data.csv`, whose rows each have their own time.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::{CsvOptions, Past, PastRun, check_runs};
use crate::formats::findings::Findings;
use crate::formats::harness::liger::Sheet;
use crate::formats::table::{dates, unanimous};

/// A day's rows make one run, since its scripts measure one kernel after another.
pub fn read(text: &str, options: &CsvOptions) -> Result<Past> {
    let (mut past, mut days) = (Past::default(), BTreeMap::<Date, Findings>::new());
    let Some(sheet) = Sheet::find(text)? else { return Ok(past) };
    let column = sheet.table.header.column(&["timestamp"]).context("it has no column `timestamp`")?;
    let order = options.dates.or_else(|| unanimous(sheet.rows().filter_map(|row| dates::evidence(row.cell(column)))));
    for row in sheet.rows() {
        let time = dates::parse(row.cell(column), order).with_context(|| format!("line {}", row.line))?;
        sheet.read(row, days.entry(TimeZone::UTC.to_datetime(time).date()).or_default())?;
        check_runs(days.len())?;
    }
    past.note(sheet.is_cut.then(|| "it is cut off, so only its whole rows are read".to_owned()));
    for (day, found) in days {
        let (time, parsed) = (TimeZone::UTC.to_timestamp(day.into())?, found.finish());
        past.note(parsed.notes.into_iter().chain(parsed.broken.into_iter().map(|it| it.failure.reason)));
        past.runs.push(PastRun { time, metrics: parsed.metrics, ..PastRun::default() });
    }
    Ok(past)
}
