//! Google Benchmark's JSON.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use serde_json::Value;

use super::{Harness, Reader};
use crate::formats::findings::{Findings, reading};
use crate::formats::json::{elements, members, number};
use crate::formats::measure::directed;
use crate::formats::number::{BYTES, BYTES_PER_SECOND, COUNT, PER_SECOND, scale};

pub const HARNESS: Harness = Harness {
    advice: "run it with `--benchmark_format=json` or `--benchmark_out=FILE`",
    reader: Reader::Json { recognises, read },
};

/// Any other number in a row is a user's counter.
const BOOKKEEPING: [&str; 10] = [
    "name",
    "run_name",
    "label",
    "real_time",
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
];

fn recognises(record: &Value) -> bool {
    let first = &record["benchmarks"][0];
    let is_row = ["real_time", "run_type", "cpu_time"].iter().any(|key| first.get(key).is_some());
    is_row || (record["benchmarks"].is_array() && record["context"].get("num_cpus").is_some())
}

pub fn read(record: &Value, found: &mut Findings) -> Result<()> {
    let executable = record["context"]["executable"].as_str().unwrap_or_default();
    let executable = executable.rsplit(['/', '\\']).next().unwrap_or_default();
    let rows = elements(&record["benchmarks"]);
    let names: HashSet<&str> = rows.iter().filter_map(|row| row["name"].as_str()).collect();
    let (mut usable, mut seen) = (Vec::new(), HashMap::new());
    let mut instances: HashMap<&str, BTreeSet<Instance>> = HashMap::new();
    for row in rows {
        let Some((name, aggregate)) = identify(row, &names) else { continue };
        let earlier =
            *seen.entry((name, aggregate, index(row, "repetition_index"))).and_modify(|n| *n += 1).or_insert(0);
        let instance = instance(row, earlier);
        instances.entry(name).or_default().insert(instance);
        // The repetitions themselves if the file has them, else their median, else their mean.
        let preference = [None, Some("median"), Some("mean")].iter().position(|kind| *kind == aggregate);
        if row["error_occurred"] == true {
            found.fail(name, row["error_message"].as_str().unwrap_or("it reported an error"))?;
        } else if row["skipped"] != true {
            usable.extend(preference.map(|preference| ((name, instance), preference, row)));
        }
    }
    let mut best = HashMap::new();
    for &(benchmark, preference, _) in &usable {
        best.entry(benchmark).and_modify(|best| *best = preference.min(*best)).or_insert(preference);
    }
    usable.retain(|(benchmark, preference, _)| best[benchmark] == *preference);
    // A filter shifts the indexes and interleaving shuffles the rows, but neither changes a rank.
    let ranks: HashMap<_, _> =
        instances.into_iter().flat_map(|(name, all)| all.into_iter().map(move |one| (name, one)).zip(1..)).collect();
    usable.into_iter().try_for_each(|(benchmark, _, row)| {
        found.set_origin([executable, &format!("#{}", ranks[&benchmark])]);
        read_row(benchmark.0, row, found)
    })
}

/// Tells apart benchmarks that were registered under one name, in the order of that.
type Instance = (u64, u64);

/// `earlier` counts the rows that were the same repetition or aggregate of this name.
fn instance(row: &Value, earlier: u64) -> Instance {
    match index(row, "family_index") {
        Some(family) => (family, index(row, "per_family_instance_index").unwrap_or(0)),
        None if row.get("repetitions").is_some() && row.get("repetition_index").is_some() => (0, earlier),
        None => (0, 0),
    }
}

fn index(row: &Value, key: &str) -> Option<u64> {
    number(&row[key]).map(|index| index as u64)
}

/// A row's benchmark, and which aggregate it is.
fn identify<'a>(row: &'a Value, names: &HashSet<&str>) -> Option<(&'a str, Option<&'a str>)> {
    let name = row["name"].as_str()?;
    let split = name.rsplit_once('_');
    match (row["run_type"].as_str(), split) {
        (Some("aggregate"), Some((start, suffix))) => {
            Some((row["run_name"].as_str().unwrap_or(start), row["aggregate_name"].as_str().or(Some(suffix))))
        }
        // Before 2019 only the suffix told, and a benchmark may itself be called `rolling_mean`.
        (None, Some((start, suffix))) => {
            let is_repeated = |name: &str| names.contains(format!("{name}_stddev").as_str());
            let summarises = matches!(suffix, "mean" | "median") && names.contains(start) && !is_repeated(name);
            let is_aggregate =
                summarises || matches!(suffix, "BigO" | "RMS") || (is_repeated(start) && !is_repeated(name));
            Some(if is_aggregate { (start, Some(suffix)) } else { (name, None) })
        }
        _ => Some((name, None)),
    }
}

fn read_row(name: &str, row: &Value, found: &mut Findings) -> Result<()> {
    let time = scale(row["time_unit"].as_str().unwrap_or("ns"));
    let Some(real_time) = number(&row["real_time"]) else { return found.fail(name, "its time is not a number") };
    if number(&row["iterations"]) == Some(0.0) {
        return found.fail(name, "it ran no iteration");
    }
    found.add(reading(name, "time", real_time, time))?;
    for (key, value) in members(row) {
        let Some(value) = number(value) else { continue };
        let metric = match key.as_str() {
            key if BOOKKEEPING.contains(&key) => continue,
            "cpu_time" => reading(name, key, value, time),
            "bytes_per_second" => reading(name, key, value, BYTES_PER_SECOND),
            "items_per_second" => reading(name, key, value, PER_SECOND),
            "max_bytes_used" => reading(name, key, value, BYTES),
            _ => directed(reading(name, &format!("counters/{key}"), value, COUNT), key),
        };
        found.add(metric.tracked_only())?;
    }
    Ok(())
}
