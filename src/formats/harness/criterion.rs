//! Criterion.rs's console output.

use std::collections::HashMap;

use anyhow::Result;

use super::{Harness, Reader, cargo};
use crate::formats::findings::{Findings, reading};
use crate::formats::number::{measure_of, printed, scale};

pub const HARNESS: Harness = Harness {
    advice: "give it what `cargo bench` prints; criterion's `--output-format bencher` is the libtest format",
    reader: Reader::Text { recognises, read },
};

fn recognises(text: &str) -> bool {
    let started = |line: &str| line.starts_with("Benchmarking ") && line.contains(": Warming up for ");
    text.lines().any(|line| estimate(line, "time:").is_some() || started(line))
}

/// The text before `label`, and the middle of `[low unit middle unit high unit]`. The lines of a
/// `change:` block have no units, and so do not match.
fn estimate<'a>(line: &'a str, label: &str) -> Option<(&'a str, f64, &'a str)> {
    let (before, interval) = line.rsplit_once(label)?;
    let (interval, _) = interval.trim_start().strip_prefix('[')?.split_once(']')?;
    let words: Vec<&str> = interval.split_whitespace().take(7).collect();
    let [_, _, middle, unit, _, _] = words[..] else { return None };
    Some((before.trim(), printed(middle)?, unit))
}

#[derive(Default)]
struct Log<'a> {
    /// The last line that could be a name too long to share a line with its time.
    above: &'a str,
    /// The benchmark that the last time belonged to.
    timed: Option<String>,
    /// Known only when stderr is in the file.
    running: Option<&'a str>,
    shortened: HashMap<&'a str, usize>,
}

fn read(text: &str, found: &mut Findings) -> Result<()> {
    let mut log = Log::default();
    text.lines().try_for_each(|line| log.line(line, found))?;
    let last = text.trim_end().lines().last().unwrap_or_default();
    let mid_result = last.contains("time:   [") || last.trim_start().starts_with("thrpt:");
    found.cut_off |= log.running.is_some() || (mid_result && !last.contains(']'));
    Ok(())
}

impl<'a> Log<'a> {
    fn line(&mut self, line: &'a str, found: &mut Findings) -> Result<()> {
        if let Some((before, value, unit)) = estimate(line, "time:") {
            let name = self.distinct(if before.is_empty() { self.above } else { before });
            (self.above, self.running) = ("", None);
            self.timed = Some(name).filter(|name| !name.is_empty());
            if let Some(name) = &self.timed {
                found.add(reading(name, measure_of(unit), value, scale(unit)))?;
            }
        } else if let (Some((_, value, unit)), Some(name)) = (estimate(line, "thrpt:"), &self.timed) {
            found.add(reading(name, measure_of(unit), value, scale(unit)).tracked_only())?;
        } else if let Some(progress) = line.strip_prefix("Benchmarking ") {
            self.running = progress.rsplit_once(": Warming up for ").map(|(name, _)| name).or(self.running);
        } else if let Some(panic) = cargo::panic(line).filter(|_| self.running.is_some() || self.timed.is_some()) {
            found.fail(self.running.take().unwrap_or("cargo bench"), panic)?;
        } else if let Some(binary) = cargo::binary(line) {
            found.set_origin(binary);
            found.cut_off |= self.running.is_some();
            *self = Self::default();
        } else if line.starts_with("test ") && line.contains(" ... ") {
            // With `--output-format bencher`, the result is libtest's to read.
            self.running = None;
        } else if line.starts_with("error: bench failed") {
            if let Some(name) = self.running.take() {
                found.fail(name, "the bench binary died while it ran")?;
            }
        } else if !line.trim().is_empty() {
            self.above = line.trim();
        }
        Ok(())
    }

    /// Criterion cuts very long names, and two may then read the same. They run in a fixed order.
    fn distinct(&mut self, name: &'a str) -> String {
        if !name.ends_with("...") {
            return name.to_owned();
        }
        match *self.shortened.entry(name).and_modify(|seen| *seen += 1).or_insert(1) {
            1 => name.to_owned(),
            seen => format!("{name} #{seen}"),
        }
    }
}
