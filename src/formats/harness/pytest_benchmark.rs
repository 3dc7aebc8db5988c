//! pytest-benchmark's `--benchmark-json` and saved runs.

use anyhow::Result;
use serde_json::Value;

use super::{Harness, Reader};
use crate::formats::findings::{Findings, reading};
use crate::formats::json::{elements, number, samples};
use crate::formats::number::{PER_SECOND, SECONDS};
use crate::results::Metric;

pub const HARNESS: Harness = Harness {
    advice: "run pytest with `--benchmark-json FILE`, and without `--benchmark-disable` or xdist",
    reader: Reader::Json { recognises, read },
};

fn recognises(record: &Value) -> bool {
    record["benchmarks"][0]["stats"].is_object()
        || (record["benchmarks"].is_array() && record["machine_info"].is_object())
}

fn read(record: &Value, found: &mut Findings) -> Result<()> {
    found.set_origin(record["machine_info"]["python_version"].as_str());
    found.start_run();
    for benchmark in elements(&record["benchmarks"]) {
        let Some(name) = benchmark["fullname"].as_str().or(benchmark["name"].as_str()) else { continue };
        let stats = &benchmark["stats"];
        let time = number(&stats["median"]).or(number(&stats["mean"]));
        let Some(time) = time.filter(|_| number(&stats["rounds"]) != Some(0.0)) else {
            found.fail(name, "it has no time")?;
            continue;
        };
        found.add(Metric { samples: samples(&stats["data"], 1.0), ..reading(name, "time", time, SECONDS) })?;
        if let Some(ops) = number(&stats["ops"]) {
            found.add(reading(name, "ops", ops, PER_SECOND).tracked_only())?;
        }
    }
    Ok(())
}
