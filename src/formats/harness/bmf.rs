//! Bencher Metric Format, versions 0 and 1. The file has no units, so they come from measures' names.

use anyhow::Result;
use serde_json::Value;

use super::{Harness, Reader};
use crate::formats::findings::{Findings, check_length, reading};
use crate::formats::json::{axes, elements, members, number};
use crate::formats::number::{BYTES, COUNT, NANOSECONDS, PER_SECOND, SECONDS, Scale, known_scale};
use crate::results::{Better, Metric, Unit};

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
        check_length(name)?;
        // Without a `value`, it is something that the producer added, such as `meta`.
        let measures = members(entry)
            .filter(|(_, values)| values.get("value").is_some_and(|v| v.is_null() || number(v).is_some()));
        read_measures(name, measures.collect(), found)?;
        for variant in elements(entry) {
            let name = format!("{name}{}", axes(&variant["parameters"]));
            read_measures(&name, members(&variant["measures"]).collect(), found)?;
        }
    }
    Ok(())
}

fn read_measures(name: &str, measures: Vec<(&String, &Value)>, found: &mut Findings) -> Result<()> {
    let is_time = |measure: &str| scale_of(measure).is_some_and(|scale| scale.0 == Unit::Seconds);
    let is_timed = measures.iter().any(|(measure, _)| is_time(measure) && !is_spread(measure));
    for (measure, values) in measures {
        let scale = scale_of(measure).unwrap_or(COUNT);
        let gated = !(is_spread(measure) || (is_timed && scale.0.better() == Better::Higher));
        if gated && scale_of(measure).is_none() {
            found.note_assumed_direction(measure);
        }
        let headline = ["p50", "median", "value", "mean"].into_iter().find(|key| number(&values[key]).is_some());
        match headline.and_then(|key| number(&values[key])) {
            Some(value) => found.add(Metric { gated, ..reading(name, measure, value, scale) })?,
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

fn words(measure: &str) -> Vec<&str> {
    measure.split(['_', '-', ' ', '(', ')', '[', ']']).filter(|word| !word.is_empty()).collect()
}

/// A percentile other than the median, or an extreme.
fn is_spread(measure: &str) -> bool {
    words(&measure.to_lowercase()).into_iter().any(|word| {
        let is_percentile = word.strip_prefix('p').is_some_and(|rank| rank != "50" && rank.parse::<f64>().is_ok());
        is_percentile || matches!(word, "min" | "max" | "stddev")
    })
}

fn scale_of(measure: &str) -> Option<Scale> {
    let lower = measure.to_lowercase();
    let is_throughput = lower.contains("throughput");
    let written = match words(measure)[..] {
        [.., amount, "per" | "Per", per] => known_scale(&format!("{amount}/{per}")),
        // `throughput_ops_ms` is operations a millisecond.
        [.., amount, per] if is_throughput => known_scale(&format!("{amount}/{per}"))
            .filter(|scale| scale.0.better() == Better::Higher)
            .or(known_scale(per).filter(|scale| scale.0.better() == Better::Higher)),
        // `min` here is a minimum, not minutes.
        [.., last] if !last.eq_ignore_ascii_case("min") => known_scale(last),
        _ => None,
    };
    written.or(match words(&lower)[..] {
        _ if is_throughput => Some(PER_SECOND),
        ["latency", ..] => Some(NANOSECONDS),
        ["file", "size"] => Some(BYTES),
        ["build", "time"] => Some(SECONDS),
        _ => None,
    })
}
