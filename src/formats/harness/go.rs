//! `go test -bench`, with or without `-json`.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde::Deserialize;

use super::{Harness, Reader};
use crate::formats::findings::{Findings, reading};
use crate::formats::measure::directed;
use crate::formats::number::{printed, scale};
use crate::results::{Better, Metric, Unit};

pub const HARNESS: Harness =
    Harness { advice: "give it what `go test -run '^$' -bench .` prints", reader: Reader::Text { recognises, read } };

fn recognises(text: &str) -> bool {
    let unwrapped = from_json(text);
    let text = unwrapped.as_deref().unwrap_or(text);
    let is_result = |line| name_and_rest(line).is_some_and(|(_, rest)| !pairs(rest).is_empty());
    text.lines().any(|line| line.starts_with("goos: ") || is_result(line))
}

/// Go's own rule for a benchmark's name, which leaves out `Benchmarking`. The `-8` of GOMAXPROCS
/// stays: it cannot be told from a name's own end, and `-cpu 1,8` needs it.
fn name_and_rest(line: &str) -> Option<(&str, &str)> {
    let is_name = !line.strip_prefix("Benchmark")?.starts_with(char::is_lowercase);
    is_name.then(|| line.split_once(char::is_whitespace).unwrap_or((line, "")))
}

/// The values and units that follow an iteration count.
fn pairs(text: &str) -> Vec<(f64, &str)> {
    let mut words = text.split_whitespace();
    match words.next().and_then(|count| count.parse::<u64>().ok()) {
        Some(1..) => measurements(words),
        _ => Vec::new(),
    }
}

pub fn measurements<'a>(mut words: impl Iterator<Item = &'a str>) -> Vec<(f64, &'a str)> {
    let pair = || Some((words.next()?.parse().ok()?, words.next().filter(|unit| printed(unit).is_none())?));
    std::iter::from_fn(pair).collect()
}

pub fn in_package(package: &str, name: &str) -> String {
    if package.is_empty() { name.to_owned() } else { format!("{package}/{name}") }
}

/// The name that Go pads and follows with a tab just before it measures, and what comes after. What
/// the benchmark printed without a newline may stand before it.
fn announcement(line: &str) -> Option<(&str, &str)> {
    let (head, rest) = line.split_once('\t')?;
    let word = head.split_whitespace().next_back()?;
    name_and_rest(&word[word.find("Benchmark")?..]).map(|(name, _)| (name, rest))
}

/// The result at the end of `text`, after whatever the benchmark printed. Go's own has `ns/op` or
/// tabs, which numbers in a log seldom do; `is_certain` waives that.
fn result(text: &str, is_certain: bool) -> Vec<(f64, &str)> {
    let words: Vec<&str> = text.split_whitespace().collect();
    match words.iter().rposition(|word| *word == "ns/op") {
        Some(at @ 2..) if pairs(text).iter().all(|(_, unit)| *unit != "ns/op") => {
            let is_counted = text.contains('\t') && words[at - 2].ends_with(|last: char| last.is_ascii_digit());
            if is_counted { measurements(words[at - 1..].iter().copied()) } else { Vec::new() }
        }
        time if time.is_some() || is_certain || text.contains('\t') => pairs(text),
        _ => Vec::new(),
    }
}

fn read(text: &str, found: &mut Findings) -> Result<()> {
    let unwrapped = from_json(text);
    let text = unwrapped.as_deref().unwrap_or(text);
    let mut package = "";
    // A benchmark that prints puts other lines between its name and its result.
    let (mut running, mut is_measuring) = (None, false);
    let mut awaits_summary = false;
    let mut pending = Pending::new();
    for whole in text.split_inclusive('\n') {
        let line = whole.trim();
        let announced = announcement(whole);
        if let Some(name) = running.filter(|_| is_measuring && (announced.is_some() || line == "PASS")) {
            found.fail(&in_package(package, name), "it started and gave no result")?;
        }
        is_measuring = announced.is_some() || (is_measuring && running.is_some());
        let started = announced.or(name_and_rest(line).filter(|_| !is_measuring));
        running = started.map(|(name, _)| name).or(running);
        let rest = started.map_or(line, |(_, rest)| rest).trim();
        let mut values = result(rest, started.is_some() && announced.is_none());
        if !whole.ends_with('\n') && !values.is_empty() && !line.ends_with("/op") && !line.ends_with("/s") {
            // The file ends inside a number, or may end inside this unit.
            values.pop_if(|(_, unit)| line.ends_with(*unit));
            found.cut_off = true;
        }
        if let Some(name) = line.strip_prefix("pkg: ").filter(|_| !is_measuring) {
            flush(&mut pending, found)?;
            package = name.trim();
        } else if let Some(name) = running.filter(|_| !values.is_empty()) {
            pending.push((in_package(package, name), values));
            running = None;
        } else if let Some((name, reason)) = failure(rest, running) {
            found.fail(&in_package(if rest.starts_with("FAIL") { "" } else { package }, name), reason)?;
            running = None;
        } else if line == "PASS" || rest.starts_with("--- SKIP") {
            running = None;
        }
        if line.starts_with("goos: ") || line == "PASS" || line == "FAIL" {
            flush(&mut pending, found)?;
        }
        match line.split_whitespace().next() {
            Some("goos:") => (awaits_summary, is_measuring) = (true, false),
            Some("PASS" | "panic:") => awaits_summary = false,
            Some(word @ ("ok" | "FAIL")) if running.is_none() && (line == "FAIL" || is_column(&line[word.len()..])) => {
                (package, awaits_summary) = ("", false);
            }
            _ => {}
        }
    }
    found.cut_off |= awaits_summary || running.is_some();
    flush(&mut pending, found)
}

/// Go sets a package's name apart from `ok` or `FAIL`, and a sentence does not.
fn is_column(rest: &str) -> bool {
    rest.starts_with('\t') || rest.starts_with("  ")
}

/// What failed, a benchmark or a whole package, and how.
fn failure<'a>(line: &'a str, running: Option<&'a str>) -> Option<(&'a str, &'a str)> {
    if let Some(failed) = line.strip_prefix("--- FAIL: ") {
        return Some((failed.split_whitespace().next()?, "it failed"));
    }
    if line.starts_with("panic: ") || line.starts_with("fatal error: ") {
        return Some((running?, line));
    }
    let package = line.strip_prefix("FAIL").filter(|rest| is_column(rest))?;
    Some((package.split_whitespace().next()?, "its package failed, so benchmarks may be missing"))
}

/// One package's results, held back until the names around each are known.
type Pending<'a> = Vec<(String, Vec<(f64, &'a str)>)>;

fn flush(pending: &mut Pending, found: &mut Findings) -> Result<()> {
    let suffixes = cpu_suffixes(&pending.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>());
    for ((name, values), suffix) in pending.drain(..).zip(suffixes) {
        found.set_origin([suffix]);
        let is_timed = values.iter().any(|(_, unit)| *unit == "ns/op");
        values.iter().try_for_each(|&(value, unit)| found.add(metric(&name, value, unit, is_timed)))?;
    }
    Ok(())
}

pub fn metric(name: &str, value: f64, unit: &str, is_timed: bool) -> Metric {
    let named = |measure| reading(name, measure, value, scale(unit));
    match unit {
        "ns/op" => named("time"),
        // Rounded down from an average, so a rare allocation makes it flicker by one.
        "B/op" => Metric { resolution: 1.5, ..named("alloc_bytes") },
        "allocs/op" => named("alloc_count"),
        "MB/s" => Metric { gated: !is_timed, ..named("bytes_per_second") },
        // A custom metric is usually the time over again, and a count has no direction.
        _ => {
            let metric = directed(named(unit), unit);
            Metric { gated: !is_timed && (metric.unit != Unit::Count || metric.better == Better::Higher), ..metric }
        }
    }
}

/// Go ends a name with `-2` at two CPUs and with nothing at one, so `keys` at two reads the same as `keys-2` at one.
/// For each line of one package's run, this is what keeps it apart from such a duplicate. Mostly nothing.
fn cpu_suffixes(names: &[&str]) -> Vec<String> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    names.iter().for_each(|name| *counts.entry(name).or_default() += 1);
    // `-count` repeats each line at once.
    let repeats = names.chunk_by(|a, b| a == b).map(<[_]>::len).min().unwrap_or(1);
    let has_one_cpu = names.iter().any(|name| split_cpus(name).is_none());
    let (mut seen, mut marks) = (HashMap::new(), Vec::new());
    for name in names {
        let earlier = *seen.entry(name).and_modify(|earlier| *earlier += 1).or_insert(0);
        // Only `keys-2-2` shows that there is a `keys-2`.
        let shared = split_cpus(name).filter(|(_, cpus)| counts.contains_key(format!("{name}-{cpus}").as_str()));
        marks.push(match shared {
            // `-cpu 1,2`, which ran both.
            Some((stem, _)) if counts.get(stem).is_some_and(|lines| 2 * lines == counts[name]) => {
                format!("#{}", earlier / repeats % 2 + 1)
            }
            // Another run may have been at one CPU.
            Some((_, cpus)) if !has_one_cpu => format!("{cpus} CPUs"),
            _ => String::new(),
        });
    }
    marks
}

fn split_cpus(name: &str) -> Option<(&str, u32)> {
    let (stem, cpus) = name.rsplit_once('-')?;
    Some((stem, cpus.parse().ok().filter(|cpus| *cpus > 1)?))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    #[serde(default)]
    package: String,
    #[serde(default)]
    output: String,
}

/// `go test -json`, turned back into what `go test` prints; `None` for any other text. Packages' events interleave,
/// and one line may come in several.
fn from_json(text: &str) -> Option<String> {
    let mut packages: BTreeMap<String, String> = BTreeMap::new();
    let events =
        text.lines().filter(|line| line.starts_with('{')).filter_map(|line| serde_json::from_str::<Event>(line).ok());
    for event in events.filter(|event| event.action == "output") {
        *packages.entry(event.package).or_default() += &event.output;
    }
    (!packages.is_empty()).then(|| packages.into_values().collect())
}
