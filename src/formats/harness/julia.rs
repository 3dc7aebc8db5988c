//! What Julia's `BenchmarkTools.save` writes: versions, and then a list of `[TYPE, FIELDS]`.

use anyhow::Result;
use serde_json::Value;

use super::{Harness, Reader};
use crate::formats::findings::{Findings, reading};
use crate::formats::json::{elements, members, number, samples};
use crate::formats::number::{BYTES, NANOSECONDS};
use crate::results::{Metric, Unit, stats};

pub const HARNESS: Harness = Harness {
    advice: "save the results of `run(suite)`, or their `median`, with `BenchmarkTools.save(\"results.json\", results)`",
    reader: Reader::Json { recognises, read },
};

fn kind(saved: &Value) -> &str {
    saved[0].as_str().unwrap_or_default().trim_start_matches("BenchmarkTools.")
}

fn recognises(record: &Value) -> bool {
    matches!(kind(&record[0]), "BenchmarkGroup" | "Trial" | "TrialEstimate")
}

fn read(record: &Value, found: &mut Findings) -> Result<()> {
    found.start_run();
    elements(record).iter().try_for_each(|saved| read_saved("", saved, found))
}

fn read_saved(path: &str, saved: &Value, found: &mut Findings) -> Result<()> {
    let (name, fields) = (path.strip_prefix('/').unwrap_or("benchmark"), &saved[1]);
    match kind(saved) {
        "BenchmarkGroup" => {
            members(&fields["data"]).try_for_each(|(key, saved)| read_saved(&format!("{path}/{key}"), saved, found))
        }
        "Trial" | "TrialEstimate" => {
            let samples = samples(&fields["times"], 1.0);
            let Some(time) = stats::median(&samples).or(number(&fields["time"])) else {
                return found.fail(name, "it has no time");
            };
            let samples = samples.iter().map(|time| time * NANOSECONDS.1).collect();
            found.add(Metric { samples, ..reading(name, "time", time, NANOSECONDS) })?;
            let allocations = [("memory", "alloc_bytes", BYTES), ("allocs", "alloc_count", (Unit::Count, 1.0))];
            allocations
                .into_iter()
                .filter_map(|(key, measure, scale)| Some(reading(name, measure, number(&fields[key])?, scale)))
                .try_for_each(|metric| found.add(metric))
        }
        _ => Ok(()),
    }
}
