//! Bencher Metric Format, versions 0 and 1. The file has no units, so they come from measures' names.

use anyhow::Result;
use serde_json::Value;

use super::{Harness, Reader};
use crate::formats::findings::{Findings, reading};
use crate::formats::json::{axes, elements, members, number};
use crate::formats::measure::{Measure, directed, gated, is_spread};
use crate::formats::number::COUNT;
use crate::results::Metric;

pub const HARNESS: Harness = Harness {
    advice: r#"expected {"BENCHMARK": {"MEASURE": {"value": 1.5}}}"#,
    reader: Reader::Json { recognises, read },
};

fn recognises(record: &Value) -> bool {
    let is_benchmark = |entry: &Value| members(entry).any(|(_, measure)| measure["value"].is_number());
    members(record).any(|(_, entry)| is_benchmark(entry) || entry[0]["measures"].is_object())
}

fn read(record: &Value, found: &mut Findings) -> Result<()> {
    for (name, entry) in members(record) {
        // Without a `value`, it is something that the producer added, such as `meta`.
        let measures = members(entry).filter(|(_, values)| values.get("value").is_some_and(is_meant_as_number));
        read_measures(name, measures.collect(), found)?;
        for variant in elements(entry) {
            let name = format!("{name}{}", axes(&variant["parameters"]));
            read_measures(&name, members(&variant["measures"]).collect(), found)?;
        }
    }
    Ok(())
}

/// It may be one that the producer failed to measure.
fn is_meant_as_number(value: &Value) -> bool {
    let is_no_value = |text: &str| ["", "-", "n/a", "null", "none", "error", "failed", "timeout"].contains(&text);
    let is_written = |text: &str| text.trim().parse::<f64>().is_ok() || is_no_value(&text.trim().to_lowercase());
    value.is_null() || value.is_number() || value.as_str().is_some_and(is_written)
}

fn read_measures(name: &str, measures: Vec<(&String, &Value)>, found: &mut Findings) -> Result<()> {
    let meanings: Vec<Measure> = measures.iter().map(|(measure, _)| Measure::new(measure)).collect();
    for (((measure, values), meaning), gated) in measures.into_iter().zip(&meanings).zip(gated(&meanings)) {
        let scale = meaning.scale.unwrap_or(COUNT);
        // A measure's name is all that it has for a unit.
        let mut metric = directed(Metric { gated, ..reading(name, measure, 0.0, scale) }, measure);
        metric.is_direction_assumed &= meaning.scale.is_none();
        if gated && metric.is_direction_assumed {
            found.note_assumed_direction(measure);
        }
        let headline = ["p50", "median", "value", "mean"].into_iter().find(|key| number(&values[key]).is_some());
        match headline.and_then(|key| number(&values[key])) {
            Some(value) => found.add(Metric { value: value * scale.1, ..metric })?,
            None => found.fail(&format!("{name}/{measure}"), "it has no value")?,
        }
        for (key, value) in members(values).filter(|(key, _)| is_spread(key)) {
            if let Some(value) = number(value) {
                found.add(reading(name, &format!("{measure}/{key}"), value, scale).tracked_only())?;
            }
        }
    }
    Ok(())
}
