//! The nightly history of sonos/tract: a start day, then a column a day for each metric.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::{Budget, Past, PastRun, check_runs};
use crate::formats::findings::{LONGEST_NAME, storable};
use crate::formats::tract;
use crate::results::{Metric, Unit};

#[derive(Deserialize)]
struct File {
    start_day: Date,
    metrics: BTreeMap<String, Vec<Option<f64>>>,
}

pub fn read(text: &str) -> Result<Past> {
    let file: File = serde_json::from_str(text)
        .context(r#"expected {"start_day": "YYYY-MM-DD", "metrics": {NAME: [a value or null for each day]}}"#)?;
    let mut budget = Budget::default();
    let mut days: BTreeMap<usize, Vec<Metric>> = BTreeMap::new();
    let mut unknown = Vec::new();
    for (name, values) in &file.metrics {
        let unit = tract::unit_of(name);
        unknown.extend(unit.is_none().then_some(name));
        for (day, value) in values.iter().enumerate().filter_map(|(day, value)| Some((day, (*value)?))) {
            budget.spend(name)?;
            let metric =
                Metric::new(storable(&tract::stored_name(name), LONGEST_NAME), value, unit.unwrap_or(Unit::Count));
            days.entry(day).or_default().push(metric);
            check_runs(days.len())?;
        }
    }
    let run = |(day, metrics): (usize, Vec<Metric>)| {
        let date = file.start_day.checked_add(0.days().try_days(day as i64)?)?;
        Ok(PastRun { time: TimeZone::UTC.to_timestamp(date.into())?, metrics, ..PastRun::default() })
    };
    let runs = days.into_iter().map(run).collect::<Result<_>>().context("a column's day is out of range")?;
    let note = |first| format!("{} names, such as `{first}`, give no unit and are stored as counts", unknown.len());
    Ok(Past { runs, notes: unknown.first().map(note).into_iter().collect(), is_named_by_file: true })
}
