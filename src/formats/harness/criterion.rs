//! Criterion.rs's console output.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;

use super::{Harness, Reader, cargo};
use crate::formats::findings::{Findings, reading};
use crate::formats::number::{measure_of, printed, scale};

pub const HARNESS: Harness = Harness {
    advice: "give it what `cargo bench` prints; criterion's `--output-format bencher` is the libtest format",
    reader: Reader::Text { recognises, read: |text, found| cargo::read(text, found, read) },
};

fn recognises(text: &str) -> bool {
    text.lines().any(|line| estimate(line, "time:").is_some() || warming_up(line).is_some())
}

fn warming_up(line: &str) -> Option<&str> {
    line.split_once("Benchmarking ")?.1.rsplit_once(": Warming up for ").map(|(name, _)| name)
}

/// The text before `label`, and the middle of `[low unit middle unit high unit]`. The lines of a
/// `change:` block have no units, and so do not match.
fn estimate<'a>(line: &'a str, label: &str) -> Option<(&'a str, f64, &'a str)> {
    let (before, interval) = line.rsplit_once(label)?;
    let (interval, _) = interval.trim_start().strip_prefix('[')?.split_once(']')?;
    let words: Vec<&str> = interval.split_whitespace().take(7).collect();
    let [low, _, middle, unit, high, _] = words[..] else { return None };
    let is_interval = printed(low).and(printed(high)).is_some() && unit.starts_with(char::is_alphabetic);
    is_interval.then_some((before.trim(), printed(middle)?, unit))
}

/// A `change:` block, which is in percent, may well be.
fn is_not_finite(interval: &str) -> bool {
    !interval.contains('%') && (interval.contains("NaN") || interval.contains("inf"))
}

#[derive(Default)]
struct Log<'a> {
    /// The last line that could be a name too long to share a line with its time.
    above: &'a str,
    /// The benchmark that the last time belonged to.
    timed: Option<String>,
    /// Known only when stderr is in the file.
    running: Option<&'a str>,
    /// A panic, and whose. The benchmark may have caught it, and go on to give a time.
    panic: Option<(&'a str, String)>,
    shortened: HashMap<&'a str, usize>,
}

/// Over the whole log, since a CI log can hold stdout and stderr out of order.
#[derive(Default)]
struct Progress<'a> {
    started: BTreeSet<&'a str>,
    ended: HashSet<&'a str>,
}

fn read(text: &str, found: &mut Findings) -> Result<()> {
    let mut log = Log::default();
    let mut progress = Progress::default();
    let mut binaries = cargo::Binaries::default();
    for line in text.lines() {
        if binaries.starts(line, found) {
            std::mem::take(&mut log).end(found)?;
        } else {
            log.line(line, &mut progress, found)?;
        }
    }
    let last = text.trim_end().lines().last().unwrap_or_default();
    let mid_result = last.contains("time:   [") || last.trim_start().starts_with("thrpt:");
    found.cut_off |= mid_result && !last.contains(']');
    // The last one was cut rather than lost.
    progress.ended.extend(log.running);
    log.end(found)?;
    let mut lost = progress.started.iter().filter(|name| !progress.ended.contains(*name));
    lost.try_for_each(|name| found.fail(name, "it started and gave no result"))
}

impl<'a> Log<'a> {
    fn line(&mut self, line: &'a str, progress: &mut Progress<'a>, found: &mut Findings) -> Result<()> {
        if let Some((before, value, unit)) = estimate(line, "time:") {
            let shown = if before.is_empty() { self.above } else { before };
            // What a benchmark prints ends up before its name, or between a long name and its time.
            let is_split = before.is_empty() && !progress.started.contains(shown);
            let name = self.running.filter(|running| is_split || shown.ends_with(running)).unwrap_or(shown);
            progress.ended.insert(name);
            self.panic.take_if(|(panicked, _)| *panicked == name);
            self.report_panic(found)?;
            let name = self.distinct(name);
            (self.above, self.running) = ("", None);
            self.timed = Some(name).filter(|name| !name.is_empty());
            if let Some(name) = &self.timed {
                found.add(reading(name, measure_of(unit), value, scale(unit)))?;
            }
        } else if let (Some((_, value, unit)), Some(name)) = (estimate(line, "thrpt:"), &self.timed) {
            found.add(reading(name, measure_of(unit), value, scale(unit)).tracked_only())?;
        } else if let Some(name) = warming_up(line) {
            self.report_panic(found)?;
            self.running = Some(name);
            progress.started.insert(name);
        } else if let Some(panic) = cargo::panic(line).filter(|_| self.running.is_some() || self.timed.is_some()) {
            self.panic.get_or_insert((self.running.unwrap_or("cargo bench"), panic));
        } else if let Some((before, _)) = line.rsplit_once("time:   [").filter(|(_, interval)| is_not_finite(interval))
        {
            let name = Some(before.trim()).filter(|name| !name.is_empty()).unwrap_or(self.above);
            found.fail(name, "its time is not a finite number")?;
            (self.running, self.timed) = (None, None);
        } else if let Some((name, _)) = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... ")) {
            progress.ended.extend(self.running.into_iter().chain([name.trim()]));
            // With `--output-format bencher`, the result is libtest's to read.
            self.running = None;
        } else if line.starts_with("error: bench failed") {
            self.report_panic(found)?;
            if let Some(name) = self.running.take() {
                found.fail(name, "the bench binary died while it ran")?;
            }
        } else if !line.trim().is_empty() {
            self.above = line.trim();
        }
        Ok(())
    }

    fn report_panic(&mut self, found: &mut Findings) -> Result<()> {
        let Some((name, reason)) = self.panic.take() else { return Ok(()) };
        self.running = None;
        found.fail(name, reason)
    }

    fn end(mut self, found: &mut Findings) -> Result<()> {
        self.report_panic(found)?;
        found.cut_off |= self.running.is_some();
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
