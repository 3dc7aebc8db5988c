//! benchmark.js, as its `cycle` event prints with `String(event.target)`.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::{Harness, Reader};
use crate::formats::findings::{Findings, reading};
use crate::formats::number::PER_SECOND;
use crate::input::pattern;
use crate::results::Metric;

pub const HARNESS: Harness = Harness {
    advice: "print each benchmark with `.on('cycle', event => console.log(String(event.target)))`",
    reader: Reader::Text { recognises, read },
};

static RESULT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(.+) x ([0-9][0-9,]*(?:\.[0-9]+)?) ops/sec \S+% \([0-9]+ runs? sampled\)"));

fn recognises(text: &str) -> bool {
    text.contains(" ops/sec ") && text.lines().any(|line| RESULT.is_match(line))
}

fn read(text: &str, found: &mut Findings) -> Result<()> {
    found.start_run();
    for line in text.split_inclusive('\n') {
        if let Some(result) = RESULT.captures(line) {
            let rate = result[2].replace(',', "").parse().unwrap_or(f64::NAN);
            // From 100 a second it prints whole numbers, and below that hundredths.
            let resolution = if rate < 100.0 { 0.015 } else { 1.5 };
            found.add(Metric { resolution, ..reading(&result[1], "ops", rate, PER_SECOND) })?;
        } else if let Some(name) = line.trim_end_matches('\n').strip_suffix(": ") {
            // It lists an error's own properties after the colon, and a plain Error has none.
            found.fail(name.trim_start(), "it threw an error")?;
        } else if !line.ends_with('\n') && line.contains(" x ") {
            found.cut_off = true;
        }
    }
    Ok(())
}
