//! Undoes what github-action-benchmark did to each harness's output, to give `import`'s names.

use anyhow::Result;
use serde_json::{Value, json};

use super::{gbench, go, jmh};
use crate::formats::findings::{Findings, reading};
use crate::formats::json::{elements, number};
use crate::formats::measure::directed;
use crate::formats::number::{PER_SECOND, SECONDS, measure_of, scale};
use crate::results::{Better, Metric, Unit};

struct Bench<'a> {
    name: &'a str,
    value: f64,
    unit: &'a str,
    /// Lines of text for the chart's tooltip.
    extra: &'a str,
}

pub fn read(entry: &Value, found: &mut Findings) -> Result<()> {
    let benches = elements(&entry["benches"]).iter().filter_map(|bench| {
        let text = |key: &str| bench[key].as_str().unwrap_or_default();
        let name = Some(text("name").trim()).filter(|name| !name.is_empty())?;
        Some(Bench { name, value: number(&bench["value"])?, unit: text("unit"), extra: text("extra") })
    });
    let mut benches = benches.peekable();
    let tool = entry["tool"].as_str().filter(|tool| !tool.is_empty()).or_else(|| benches.peek().and_then(tool_of));
    match tool.unwrap_or_default() {
        "" => {
            found.note("an entry names no `tool`, so its names are kept as they are, and its units give the direction; add `\"tool\"` to get the names that `import` gives".into());
            benches.try_for_each(|bench| found.add_written(custom(&bench, ""), bench.unit, bench.extra))
        }
        "benchmarkjs" => {
            found.start_run();
            benches.try_for_each(|bench| found.add(reading(bench.name, "ops", bench.value, PER_SECOND)))
        }
        "cargo" | "julia" => in_order(benches, found),
        "go" => benches.try_for_each(|bench| golang(&bench, found)),
        "jmh" => benches.try_for_each(|bench| found.add(java(&bench))),
        "pytest" => benches.try_for_each(|bench| pytest(&bench, found)),
        "googlecpp" => googlecpp(benches, found),
        "benchmarkdotnet" => {
            found.note(means("BenchmarkDotNet"));
            in_order(benches, found)
        }
        "catch2" => {
            found.note(
                "Catch2's test cases are not in the file, so these names lack the start that `import` gives".into(),
            );
            in_order(benches, found)
        }
        tool => benches.try_for_each(|bench| found.add_written(custom(&bench, tool), bench.unit, bench.extra)),
    }
}

/// Old entries have no `tool`. The action gives each one's results a unit and a tooltip of their own.
fn tool_of(bench: &Bench) -> Option<&'static str> {
    let has = |text| bench.extra.contains(text);
    Some(match bench.unit {
        _ if has("\nforks: ") => "jmh",
        _ if has("\ncpu: ") => "googlecpp",
        _ if has("gctime=") => "julia",
        _ if has(" samples\n") && has(" iterations") => "catch2",
        unit if unit.starts_with("ns/op") => "go",
        "ns/iter" => "cargo",
        "iter/sec" => "pytest",
        "ops/sec" if has(" samples") => "benchmarkjs",
        _ => return None,
    })
}

fn means(harness: &str) -> String {
    format!("the file has {harness}'s means, and new runs give medians, which tend to be lower")
}

fn by_unit(bench: &Bench) -> Metric {
    reading(bench.name, measure_of(bench.unit), bench.value, scale(bench.unit))
}

fn custom(bench: &Bench, tool: &str) -> Metric {
    let (unit, factor) = scale(bench.unit);
    let metric = Metric::new(bench.name, bench.value * factor, unit);
    match tool {
        "customBiggerIsBetter" => Metric { better: Better::Higher, ..metric },
        "customSmallerIsBetter" => Metric { better: Better::Lower, ..metric },
        _ => directed(metric, bench.unit),
    }
}

/// The action drops the bench binary, the test case or the job, so a repeated name is another benchmark.
fn in_order<'a>(mut benches: impl Iterator<Item = Bench<'a>>, found: &mut Findings) -> Result<()> {
    found.start_run();
    benches.try_for_each(|bench| found.add(by_unit(&bench)))
}

/// `Name (package) - unit`, with both ends optional, and GOMAXPROCS moved to `extra`.
fn golang(bench: &Bench, found: &mut Findings) -> Result<()> {
    let (name, rest) = bench.name.split_once(' ').unwrap_or((bench.name, ""));
    let package = rest.strip_prefix('(').and_then(|rest| rest.split_once(')')).map_or("", |(package, _)| package);
    if package.is_empty() {
        found.note("Go's package is not in the file, and `import` starts names with it; pass it as `--case`".into());
    }
    let processors = bench.extra.lines().find_map(|line| line.strip_suffix(" procs"));
    let name = go::in_package(package, &processors.map_or(name.to_owned(), |count| format!("{name}-{count}")));
    // The unit may hold the rest of Go's line.
    let mut words = bench.unit.split_whitespace();
    let first = (bench.value, words.next().unwrap_or("ns/op"));
    let mut values = [first].into_iter().chain(go::measurements(words));
    values.try_for_each(|(value, unit)| found.add(go::metric(&name, value, unit, true)))
}

/// `method ( {"param":"1"} )`. The mode is lost, so it is the usual one for the unit.
fn java(bench: &Bench) -> Metric {
    let (method, params) =
        bench.name.strip_suffix(" )").and_then(|name| name.split_once(" ( ")).unwrap_or((bench.name, ""));
    let threads = bench.extra.lines().find_map(|line| line.strip_prefix("threads: ")?.parse().ok());
    let name = jmh::benchmark_name(method, &serde_json::from_str(params).unwrap_or_default(), threads);
    let scale = scale(bench.unit);
    reading(&name, if scale.0 == Unit::Seconds { "avgt" } else { "thrpt" }, bench.value, scale)
}

fn pytest(bench: &Bench, found: &mut Findings) -> Result<()> {
    found.note(means("pytest-benchmark"));
    found.add(reading(bench.name, "time", 1.0 / bench.value, SECONDS))?;
    found.add(reading(bench.name, "ops", bench.value, PER_SECOND).tracked_only())
}

/// The action keeps aggregates as if they were benchmarks, and errors as a time of 0.
fn googlecpp<'a>(benches: impl Iterator<Item = Bench<'a>>, found: &mut Findings) -> Result<()> {
    let timed = benches.filter(|bench| bench.value > 0.0 || bench.name.ends_with("_stddev"));
    let rows: Vec<Value> =
        timed.map(|bench| json!({"name": bench.name, "real_time": bench.value, "time_unit": bench.unit})).collect();
    gbench::read(&json!({"benchmarks": rows}), found)
}
