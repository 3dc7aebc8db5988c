//! One results file of airspeed velocity, from its `results/MACHINE` folder.

use anyhow::Result;
use serde_json::{Map, Value};

use super::{Harness, Reader};
use crate::formats::findings::{Findings, LONGEST_NAME, reading, storable};
use crate::formats::json::{elements, members, number, plain, samples};
use crate::formats::measure::names_a_rate;
use crate::formats::number::{BYTES, SECONDS, Scale};
use crate::results::{Better, Metric, Unit};

pub const HARNESS: Harness = Harness {
    advice: "give it the file that `asv run` writes for a commit, under results/MACHINE",
    reader: Reader::Json { recognises, read },
};

pub fn recognises(record: &Value) -> bool {
    record["commit_hash"].is_string() && record["results"].is_object()
}

pub fn read(record: &Value, found: &mut Findings) -> Result<()> {
    found.set_origin(record["env_name"].as_str());
    // A row is an array, so the last of a file that is cut off may have lost its parameters.
    let whole = members(&record["results"]).count().saturating_sub(usize::from(found.cut_off));
    for (benchmark, row) in members(&record["results"]).take(whole) {
        let row = by_column(row, &record["result_columns"]);
        if metric(benchmark, 0.0).is_direction_assumed {
            found.note_assumed_direction("track_");
        }
        let Some(values) = row["result"].as_array() else {
            found.fail(benchmark, "it failed")?;
            continue;
        };
        for (at, value) in values.iter().enumerate() {
            let name = format!("{benchmark}{}", parameters(&row["params"], at));
            let samples = samples(&row["samples"][at], 1.0);
            match number(value) {
                Some(value) => found.add(Metric { samples, ..metric(&name, value) })?,
                // NaN is a combination that the benchmark's setup skipped.
                None if value == "NaN" => {}
                None => found.fail(&name, "it failed")?,
            }
        }
    }
    Ok(())
}

/// `name` has its parameters.
pub fn metric(name: &str, value: f64) -> Metric {
    let benchmark = name.split('(').next().unwrap_or(name);
    let (measure, scale) = measure(benchmark);
    let is_rate = scale.0 == Unit::Count && names_a_rate(benchmark);
    let metric = reading(name, measure, value, scale);
    Metric {
        name: storable(&metric.name, LONGEST_NAME),
        better: if is_rate { Better::Higher } else { Better::Lower },
        is_direction_assumed: scale.0 == Unit::Count && !is_rate,
        ..metric
    }
}

/// Before asv 0.5 a row was an object already, or just its value.
fn by_column(row: &Value, columns: &Value) -> Value {
    match row {
        Value::Array(cells) => {
            elements(columns).iter().map(plain).zip(cells.iter().cloned()).collect::<Map<_, _>>().into()
        }
        Value::Object(_) => row.clone(),
        value => serde_json::json!({"result": [value]}),
    }
}

/// The file has no units, and asv itself goes by how a function's name starts.
fn measure(benchmark: &str) -> (&'static str, Scale) {
    let function = benchmark.rsplit('.').next().unwrap_or_default().to_lowercase();
    let kinds = [("time", "time", SECONDS), ("peakmem", "peak_rss", BYTES), ("mem", "size", BYTES)];
    let kind = kinds.into_iter().find(|(start, ..)| function.starts_with(start));
    kind.map_or(("value", (Unit::Count, 1.0)), |(_, measure, scale)| (measure, scale))
}

/// As asv prints them, `(100, 'dense')`. The last parameter varies fastest.
fn parameters(lists: &Value, mut combination: usize) -> String {
    let mut chosen = Vec::new();
    for list in elements(lists).iter().rev().map(elements).filter(|list| !list.is_empty()) {
        chosen.insert(0, plain(&list[combination % list.len()]));
        combination /= list.len();
    }
    if chosen.is_empty() { String::new() } else { format!("({})", chosen.join(", ")) }
}
