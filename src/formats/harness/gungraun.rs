//! What gungraun, and iai-callgrind before it, prints: a benchmark's path, and then lines `Name: NEW|OLD (change)`.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::{Harness, Reader};
use crate::formats::findings::{Findings, reading};
use crate::formats::number::COUNT;
use crate::input::pattern;
use crate::results::{INSTRUCTIONS, Metric};

pub const HARNESS: Harness = Harness {
    advice: "give what `cargo bench` prints, with its `Instructions:` lines",
    reader: Reader::Text { recognises, read },
};

static COUNT_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s+(\w[\w +]*):\s+(\d+|N/A)\|"));
static BENCHMARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\w+(?:::\w+){2,})(?: (\w+))?(?:$|[: ])"));

fn recognises(text: &str) -> bool {
    text.lines().filter_map(|line| COUNT_LINE.captures(line)).any(|found| &found[1] == "Instructions")
}

fn read(text: &str, found: &mut Findings) -> Result<()> {
    let mut benchmarks: Vec<(String, Vec<Metric>)> = Vec::new();
    let mut is_skipped = false;
    for line in text.lines() {
        if let Some(path) = BENCHMARK.captures(line) {
            let id = path.get(2).map_or(String::new(), |id| format!("/{}", id.as_str()));
            benchmarks.push((path[1].replace("::", "/") + &id, Vec::new()));
            is_skipped = false;
        }
        // Two benchmarks side by side, and each thread's and process's own counts, which come before their total.
        let heading = line.trim_start();
        is_skipped |= heading.starts_with("Comparison with") || heading.starts_with("## pid");
        is_skipped &= !heading.starts_with("## Total");
        let (Some(count), Some((name, metrics))) = (COUNT_LINE.captures(line), benchmarks.last_mut()) else { continue };
        let (Ok(value), false) = (count[2].parse(), is_skipped) else { continue };
        let measure = count[1].to_lowercase().replace([' ', '+'], "_");
        let metric = Metric { gated: measure == INSTRUCTIONS, ..reading(name, &measure, value, COUNT) };
        // Each of Valgrind's tools has a section, and two of them count instructions.
        metrics.retain(|earlier| earlier.name != metric.name);
        metrics.push(metric);
    }
    for (name, metrics) in benchmarks {
        if metrics.is_empty() {
            found.fail(&name, "it has no counts")?;
        }
        metrics.into_iter().try_for_each(|metric| found.add(metric))?;
    }
    Ok(())
}
