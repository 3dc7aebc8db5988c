//! JMH's `-rf json`.

use anyhow::Result;
use serde_json::Value;

use super::{Harness, Reader};
use crate::formats::findings::{Findings, reading};
use crate::formats::json::{axes, elements, members, number, samples};
use crate::formats::number::{BYTES, Scale, scale};
use crate::results::{Better, Metric, Unit};

pub const HARNESS: Harness =
    Harness { advice: "run JMH with `-rf json -rff FILE`", reader: Reader::Json { recognises, read } };

/// Sample mode's histogram stands for millions of samples, which are thinned to about this many.
const KEPT_SAMPLES: f64 = 1000.0;

fn recognises(record: &Value) -> bool {
    record["benchmark"].is_string() && (record["primaryMetric"].is_object() || record["jmhVersion"].is_string())
}

pub fn benchmark_name(method: &str, params: &Value, threads: Option<f64>) -> String {
    let threads = threads.filter(|threads| *threads != 1.0).map(|threads| format!("/threads={threads}"));
    format!("{method}{}{}", axes(params), threads.unwrap_or_default())
}

fn read(record: &Value, found: &mut Findings) -> Result<()> {
    let Some(method) = record["benchmark"].as_str() else { return Ok(()) };
    let name = benchmark_name(method, &record["params"], number(&record["threads"]));
    found.set_origin(record["jdkVersion"].as_str());
    let mode = record["mode"].as_str().unwrap_or("score");
    let primary = &record["primaryMetric"];
    let Some((score, scale)) = score_of(primary) else {
        return found.fail(&format!("{name}/{mode}"), "its score is not a number");
    };
    found.add(Metric { samples: raw_data(primary, scale.1), ..reading(&name, mode, score, scale) })?;
    members(&record["secondaryMetrics"])
        .filter_map(|(key, secondary)| secondary_metric(&format!("{name}/{mode}"), key, secondary))
        .try_for_each(|metric| found.add(metric))
}

fn score_of(metric: &Value) -> Option<(f64, Scale)> {
    Some((number(&metric["score"])?, scale(metric["scoreUnit"].as_str()?)))
}

fn raw_data(metric: &Value, factor: f64) -> Vec<f64> {
    let mut kept: Vec<f64> = elements(&metric["rawData"]).iter().flat_map(|fork| samples(fork, factor)).collect();
    let bins = elements(&metric["rawDataHistogram"]).iter().flat_map(elements).flat_map(elements);
    let bins: Vec<(f64, f64)> =
        bins.filter_map(|bin| Some((number(&bin[0])?, number(&bin[1])?.clamp(0.0, 1e15)))).collect();
    let share = (KEPT_SAMPLES / bins.iter().map(|(_, count)| count).sum::<f64>()).min(1.0);
    let mut carry = 0.0;
    for (value, count) in bins {
        carry += count * share;
        kept.extend(std::iter::repeat_n(value * factor, carry as usize));
        carry = carry.fract();
    }
    kept
}

fn secondary_metric(name: &str, key: &str, secondary: &Value) -> Option<Metric> {
    // Older versions put a dot before a profiler's keys, and the method before that in percentiles.
    let key = key.rsplit('·').next()?;
    let (score, scale) = score_of(secondary)?;
    match key {
        // Its fraction comes from the harness's own allocations; an object is at least 16 bytes.
        "gc.alloc.rate.norm" => Some(Metric { resolution: 8.0, ..reading(name, "alloc_bytes", score, BYTES) }),
        // These come and go with whether a collection happened to run.
        _ if key.starts_with("gc.churn") || key == "gc.time" => None,
        // JMH's MB is 2^20 bytes.
        "gc.alloc.rate" => {
            let rate = reading(name, key, score, (Unit::BytesPerSecond, 1048576.0));
            Some(Metric { better: Better::Lower, ..rate.tracked_only() })
        }
        _ => Some(reading(name, key, score, scale).tracked_only()),
    }
}
