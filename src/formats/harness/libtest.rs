//! Rust's `#[bench]`, and the harnesses that imitate it: bencher, and criterion's bencher output.

use anyhow::Result;

use super::{Harness, Reader, cargo};
use crate::formats::findings::{Findings, reading};
use crate::formats::measure::directed;
use crate::formats::number::{measure_of, printed, rounding, scale};
use crate::results::Metric;

pub const HARNESS: Harness = Harness {
    advice: "no line is like `test NAME ... bench: 123 ns/iter (+/- 4)`; check that `cargo bench` ran a benchmark",
    reader: Reader::Text { recognises, read: |text, found| cargo::read(text, found, read) },
};

fn recognises(text: &str) -> bool {
    // A benchmark that prints puts other lines between its name and its result.
    let starts_benchmark = |line: &str| line.trim_start().starts_with("test ") && line.contains(" ...");
    text.lines().any(starts_block)
        || text.lines().skip_while(|line| !starts_benchmark(line)).any(|line| line.contains("bench:"))
}

fn starts_block(line: &str) -> bool {
    let count =
        line.trim_end().strip_prefix("running ").and_then(|rest| rest.trim_end_matches('s').strip_suffix(" test"));
    count.is_some_and(|count| count.parse::<u64>().is_ok())
}

fn read(text: &str, found: &mut Findings) -> Result<()> {
    let mut running = None;
    let mut in_block = false;
    let mut binaries = cargo::Binaries::default();
    for line in text.lines().map(str::trim) {
        let started = line.strip_prefix("test ").and_then(|rest| rest.rsplit_once(" ... ").or(rest.split_once(" ...")));
        let is_boundary = starts_block(line) || line.starts_with("test result:");
        let starts_binary = binaries.starts(line, found);
        if let Some(name) = running.take_if(|_| started.is_some() || is_boundary || starts_binary) {
            found.fail(name, "it started and gave no result")?;
        }
        running = started.map(|(name, _)| name.trim()).or(running);
        let outcome = started.map_or(line, |(_, outcome)| outcome);
        if is_boundary {
            found.cut_off |= in_block && starts_block(line);
            in_block = starts_block(line);
        } else if let Some(name) = running
            && read_outcome(name, outcome, found)?
        {
            running = None;
        }
    }
    found.cut_off |= in_block || running.is_some();
    Ok(())
}

/// Whether `text` was the end of the benchmark.
fn read_outcome(name: &str, text: &str, found: &mut Findings) -> Result<bool> {
    if text.starts_with("FAILED") {
        found.fail(name, "it failed")?;
        return Ok(true);
    }
    let result =
        text.rsplit_once("bench:").map_or(Vec::new(), |(_, result)| result.split_whitespace().take(8).collect());
    let [number, unit, ref rest @ ..] = result[..] else { return Ok(text == "ok" || text.starts_with("ignored")) };
    // A line that was cut inside its unit has no spread after it.
    let Some(value) = printed(number).filter(|_| !rest.is_empty() || unit.ends_with("/iter")) else { return Ok(false) };
    let time = directed(reading(name, measure_of(unit), value, scale(unit)), unit);
    found.add(Metric { resolution: rounding(number, scale(unit)), ..time })?;
    if let [.., "=", number, unit @ "MB/s"] = rest
        && let Some(rate) = printed(number)
    {
        found.add(reading(name, measure_of(unit), rate, scale(unit)).tracked_only())?;
    }
    Ok(true)
}
