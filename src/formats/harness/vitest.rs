//! `vitest bench --outputJson`, and from vitest 5 its JSON reporter.

use anyhow::Result;
use serde_json::Value;

use super::{Harness, Reader};
use crate::formats::findings::{Findings, reading};
use crate::formats::json::{elements, number};
use crate::formats::number::{PER_SECOND, Scale};
use crate::results::Unit;

const MILLISECONDS: Scale = (Unit::Seconds, 1e-3);

pub const HARNESS: Harness = Harness {
    advice: "run `vitest bench --run --outputJson FILE`; from vitest 5, `--reporter json --outputFile FILE`",
    reader: Reader::Json { recognises, read },
};

fn recognises(record: &Value) -> bool {
    let has_benchmarks = |test: &Value| test["benchmarks"].is_array();
    record["files"][0]["groups"].is_array()
        || elements(&record["testResults"])
            .iter()
            .any(|file| elements(&file["assertionResults"]).iter().any(has_benchmarks))
}

fn read(record: &Value, found: &mut Findings) -> Result<()> {
    found.start_run();
    for group in sorted(&record["files"], "filepath").into_iter().flat_map(|file| elements(&file["groups"])) {
        for benchmark in elements(&group["benchmarks"]) {
            let name = format!("{} > {}", text(&group["fullName"]), text(&benchmark["name"]));
            // Vitest 1 has no median.
            let time = number(&benchmark["median"]).or(number(&benchmark["mean"]));
            add(&name, time, number(&benchmark["hz"]), found)?;
        }
    }
    sorted(&record["testResults"], "name").into_iter().try_for_each(|file| read_tests(file, found))
}

/// Only its absolute path names the file, so the last part of that stands for it.
fn read_tests(file: &Value, found: &mut Findings) -> Result<()> {
    let file_name = text(&file["name"]).rsplit(['/', '\\']).next().unwrap_or_default();
    if file["status"] == "failed" && elements(&file["assertionResults"]).is_empty() {
        found.fail(file_name, text(&file["message"]))?;
    }
    for test in elements(&file["assertionResults"]) {
        let titles = elements(&test["ancestorTitles"]).iter().chain([&test["title"]]).map(text);
        let test_name = [file_name].into_iter().chain(titles).collect::<Vec<_>>().join(" > ");
        if test["status"] == "failed" {
            found.fail(&test_name, text(&test["failureMessages"][0]).lines().next().unwrap_or("it failed"))?;
        }
        let tasks = elements(&test["benchmarks"]).iter().flat_map(|group| elements(&group["tasks"]));
        // One from the store is an earlier run's.
        for task in tasks.filter(|task| task["fromStore"] != true) {
            let name = format!("{test_name} > {}", text(&task["name"]));
            add(&name, number(&task["latency"]["p50"]), number(&task["throughput"]["mean"]), found)?;
        }
    }
    Ok(())
}

fn add(name: &str, time: Option<f64>, rate: Option<f64>, found: &mut Findings) -> Result<()> {
    let Some(time) = time else { return found.fail(name, "it has no time") };
    found.add(reading(name, "time", time, MILLISECONDS))?;
    rate.map_or(Ok(()), |rate| found.add(reading(name, "ops", rate, PER_SECOND).tracked_only()))
}

/// Vitest orders files by how long they last took, and duplicate names must keep their numbers.
fn sorted<'a>(files: &'a Value, path: &str) -> Vec<&'a Value> {
    let mut files: Vec<&Value> = elements(files).iter().collect();
    files.sort_by_key(|file| text(&file[path]));
    files
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
