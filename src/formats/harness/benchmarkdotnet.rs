//! BenchmarkDotNet's JSON exporters.

use anyhow::Result;
use serde_json::Value;

use super::{Harness, Reader};
use crate::formats::findings::{Findings, reading};
use crate::formats::json::{elements, number, samples};
use crate::formats::number::{BYTES, NANOSECONDS};
use crate::results::Metric;

pub const HARNESS: Harness = Harness {
    advice: "run it with `--exporters json`, and give the report in BenchmarkDotNet.Artifacts/results",
    reader: Reader::Json { recognises, read },
};

fn recognises(record: &Value) -> bool {
    record["Benchmarks"].is_array()
}

fn read(record: &Value, found: &mut Findings) -> Result<()> {
    found.start_run();
    for benchmark in elements(&record["Benchmarks"]) {
        let name = full_name(benchmark) + &job(benchmark).map(|job| format!("/{job}")).unwrap_or_default();
        let statistics = &benchmark["Statistics"];
        let Some(time) = number(&statistics["Median"]).or(number(&statistics["Mean"])) else {
            found.fail(&name, "it has no statistics, so it did not build or run")?;
            continue;
        };
        let samples = samples(&statistics["OriginalValues"], NANOSECONDS.1);
        // It subtracts its own overhead, and cannot tell less than half a cycle from nothing.
        found.add(Metric { samples, resolution: 0.15e-9, ..reading(&name, "time", time, NANOSECONDS) })?;
        let memory = &benchmark["Memory"];
        if let Some(bytes) =
            number(&memory["BytesAllocatedPerOperation"]).filter(|_| number(&memory["TotalOperations"]) != Some(0.0))
        {
            // An average that includes other threads' allocations, so it flickers by one.
            found.add(Metric { resolution: 1.5, ..reading(&name, "alloc_bytes", bytes, BYTES) })?;
        }
    }
    Ok(())
}

fn full_name(benchmark: &Value) -> String {
    let field = |key: &str| benchmark[key].as_str().filter(|text| !text.is_empty());
    field("FullName").map(str::to_owned).unwrap_or_else(|| {
        let path: Vec<&str> = ["Namespace", "Type", "Method"].into_iter().filter_map(field).collect();
        path.join(".") + &field("Parameters").map(|parameters| format!("({parameters})")).unwrap_or_default()
    })
}

/// From `Type.Title: Job(Settings) [Parameters]`. `None` for the default job.
fn job(benchmark: &Value) -> Option<String> {
    let display = benchmark["DisplayInfo"].as_str()?;
    let title = format!("{}: ", benchmark["MethodTitle"].as_str().unwrap_or_default());
    let (_, job) = display.split_once(&title).or(display.split_once(": "))?;
    let job = job.split(" [").next()?;
    // A job without a name gets six random letters.
    let (id, settings) = job.split_at(job.find('(').unwrap_or(job.len()));
    let is_generated =
        id.strip_prefix("Job-").is_some_and(|id| id.len() == 6 && id.bytes().all(|b| b.is_ascii_uppercase()));
    (job != "DefaultJob").then(|| format!("{}{settings}", if is_generated { "Job" } else { id }))
}
