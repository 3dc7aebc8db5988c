//! NVBench's `--json`, before and after schema 1.0.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use super::{Harness, Reader};
use crate::formats::findings::{Findings, reading};
use crate::formats::json::{elements, members, number, plain};
use crate::formats::number::{BYTES_PER_SECOND, PER_SECOND, SECONDS, Scale};

pub const HARNESS: Harness = Harness {
    advice: "run it with `--json FILE`, and check that not every state is skipped",
    reader: Reader::Json { recognises, read },
};

/// A measure, its tag, and its name before 1.0. The first time that a state has is gated. The
/// statistic is in the name, so that a new NVBench's median is never judged against an old mean.
const SUMMARIES: [(&str, &str, &str, Scale); 9] = [
    ("gpu_time_median", "nv/cold/time/gpu/median", "", SECONDS),
    ("gpu_time_mean", "nv/cold/time/gpu/mean", "Average GPU Time (Cold)", SECONDS),
    ("batch_gpu_time_mean", "nv/batch/time/gpu/mean", "Average GPU Time (Batch)", SECONDS),
    ("cpu_only_time_median", "nv/cpu_only/time/cpu/median", "", SECONDS),
    ("cpu_only_time_mean", "nv/cpu_only/time/cpu/mean", "", SECONDS),
    ("cpu_time_mean", "nv/cold/time/cpu/mean", "Average CPU Time (Cold)", SECONDS),
    ("items_per_second", "nv/cold/bw/item_rate", "Element Throughput", PER_SECOND),
    ("bytes_per_second", "nv/cold/bw/global/bytes_per_second", "Average Global Memory Throughput", BYTES_PER_SECOND),
    ("cpu_only_items_per_second", "nv/cpu_only/bw/item_rate", "", PER_SECOND),
];

fn recognises(record: &Value) -> bool {
    record["benchmarks"][0].get("states").is_some() || (record["benchmarks"].is_array() && record["devices"].is_array())
}

fn read(record: &Value, found: &mut Findings) -> Result<()> {
    found.start_run();
    let devices = elements(&record["devices"]).iter();
    let models: HashMap<String, &str> =
        devices.filter_map(|gpu| Some((plain(&gpu["id"]), gpu["name"].as_str()?))).collect();
    for benchmark in elements(&record["benchmarks"]) {
        let Some(name) = benchmark["name"].as_str() else { continue };
        for (axes, state) in named(&benchmark["states"], "name") {
            // `Device=0` is whichever GPU came first that day.
            let gpu = models.get(&plain(&state["device"])).map(|model| format!("gpu={model}"));
            let parts = [name, axes, gpu.as_deref().unwrap_or_default()];
            let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
            read_state(&parts.join("/"), state, found)?;
        }
    }
    Ok(())
}

/// An array's elements by their `key`, or before 1.0 an object's members.
fn named<'a>(list: &'a Value, key: &'a str) -> impl Iterator<Item = (&'a str, &'a Value)> {
    let listed = elements(list).iter().filter_map(move |element| Some((element[key].as_str()?, element)));
    listed.chain(members(list).map(|(name, member)| (name.as_str(), member)))
}

fn read_state(name: &str, state: &Value, found: &mut Findings) -> Result<()> {
    if state["is_skipped"] == true {
        // NVBench reports an exception as a skip.
        let error = state["skip_reason"].as_str().filter(|reason| reason.starts_with("Unexpected error"));
        return error.map_or(Ok(()), |error| found.fail(name, error));
    }
    let summary = |tag: &str, old_name: &str| {
        named(&state["summaries"], "tag").find(|(key, _)| *key == tag || *key == old_name).map(|(_, summary)| summary)
    };
    // Throttling can leave it so, and another of its times must not stand in.
    if summary("nv/cold/sample_size", "Number of Samples (Cold)").and_then(value_of) == Some(0.0) {
        return found.fail(name, "it has no samples");
    }
    let mut times = SUMMARIES.iter().filter(|(.., scale)| *scale == SECONDS);
    if times.find_map(|(_, tag, old_name, _)| summary(tag, old_name)).and_then(value_of).is_none() {
        return found.fail(name, "it was not skipped, and has no time");
    }
    let mut has_gated = false;
    for (measure, tag, old_name, scale) in SUMMARIES {
        let Some(value) = summary(tag, old_name).and_then(value_of) else { continue };
        let metric = reading(name, measure, value, scale);
        found.add(if has_gated || scale != SECONDS { metric.tracked_only() } else { metric })?;
        has_gated = true;
    }
    Ok(())
}

fn value_of(summary: &Value) -> Option<f64> {
    let (_, field) = named(summary.get("data").unwrap_or(summary), "name").find(|(name, _)| *name == "value")?;
    number(&field["value"])
}
