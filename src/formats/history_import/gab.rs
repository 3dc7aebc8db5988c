//! github-action-benchmark's `data.js`. It is parsed and never evaluated, and nothing that it says
//! about authors is kept.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::Value;

use super::{Budget, Past, PastRun, check_runs, commit_hash, gab_tools};
use crate::formats::findings::{Findings, excerpt};
use crate::formats::harness::{Harness, Reader};
use crate::formats::json::{self, Documents, elements, members, number};
use crate::results::Metric;

/// As one run's results, a `data.js` is the newest entry of each suite.
pub const NEWEST: Harness = Harness {
    advice: "expected the `data.js` that github-action-benchmark keeps in dev/bench",
    reader: Reader::Text { recognises, read: read_newest },
};

/// The action's `external-data-json-path` holds the same without the assignment.
fn body(text: &str) -> &str {
    let assigned = text.trim_start().strip_prefix("window.BENCHMARK_DATA");
    assigned.and_then(|rest| rest.trim_start().strip_prefix('=')).unwrap_or(text)
}

pub fn recognises(text: &str) -> bool {
    body(text).len() < text.len()
        || ["\"lastUpdate\"", "\"entries\"", "\"benches\""].iter().all(|key| text.contains(key))
}

fn suites(file: &Documents) -> impl Iterator<Item = (&String, &[Value])> {
    file.values.iter().flat_map(|document| members(&document["entries"])).map(|(name, runs)| (name, elements(runs)))
}

fn read_newest(text: &str, found: &mut Findings) -> Result<()> {
    let file = json::documents(body(text))?;
    found.cut_off |= file.cut_off;
    let mut owners = HashMap::new();
    for (suite, entries) in suites(&file) {
        let Some(newest) = entries.iter().max_by_key(|entry| entry["date"].as_i64()) else { continue };
        let mut entry = Findings::default();
        gab_tools::read(newest, &mut entry)?;
        for bench in elements(&newest["benches"]).iter().filter(|bench| number(&bench["value"]).is_none()) {
            found.fail(bench["name"].as_str().unwrap_or(suite), "its value is not a number")?;
        }
        for mut metric in entry.finish().metrics {
            if let Some(owner) = keep_apart(&mut metric, suite, &mut owners) {
                found.note(shared_names(&excerpt(owner), suite));
            }
            found.add(metric)?;
        }
    }
    Ok(())
}

/// Every suite, or `only` that one.
pub fn read(text: &str, only: Option<&str>) -> Result<Past> {
    let file = json::documents(body(text))?;
    let mut past = Past { runs: Vec::new(), notes: Vec::new() };
    past.note(file.cut_off.then(|| "it is cut off, so only its whole entries are read".to_owned()));
    if let Some(only) = only {
        let names: Vec<&str> = suites(&file).map(|(suite, _)| suite.as_str()).collect();
        ensure!(names.contains(&only), "it has no suite `{only}`, only: {}", names.join("; "));
    }
    let (mut owners, mut budget) = (HashMap::new(), Budget::default());
    for (suite, entries) in suites(&file).filter(|(suite, _)| only.is_none_or(|only| only == *suite)) {
        for (index, entry) in entries.iter().enumerate() {
            let mut run =
                run(entry, &mut past).with_context(|| format!("entry {} of `{}`", index + 1, excerpt(suite)))?;
            let mut shared_with = None;
            for metric in &mut run.metrics {
                shared_with = keep_apart(metric, suite, &mut owners).or(shared_with);
                budget.spend(&metric.name)?;
            }
            past.note(shared_with.map(|owner| shared_names(&excerpt(owner), suite)));
            past.runs.extend(Some(run).filter(|run| !run.metrics.is_empty()));
            check_runs(past.runs.len())?;
        }
    }
    past.runs.sort_by_key(|run| run.time);
    Ok(past)
}

/// Marks a name that an older suite has, and returns that suite. The action only appends suites.
fn keep_apart<'a>(metric: &mut Metric, suite: &'a str, owners: &mut HashMap<String, &'a str>) -> Option<&'a str> {
    let owner = *owners.entry(metric.name.clone()).or_insert(suite);
    (owner != suite).then(|| {
        metric.name = format!("{} [{suite}]", metric.name);
        owner
    })
}

fn shared_names(owner: &str, suite: &str) -> String {
    format!(
        "the suites `{owner}` and `{suite}` share names, which end in ` [{suite}]` for the second; to keep them as \
         they are, import one `--suite` at a time, each with its own `--case` or `--device`"
    )
}

fn run(entry: &Value, past: &mut Past) -> Result<PastRun> {
    let time = number(&entry["date"]).and_then(|date| Timestamp::from_millisecond(date as i64).ok());
    let time = time.or_else(|| entry["commit"]["timestamp"].as_str()?.parse().ok()).context("it has no date")?;
    let mut found = Findings::default();
    gab_tools::read(entry, &mut found)?;
    let parsed = found.finish();
    past.note(parsed.notes);
    Ok(PastRun {
        time,
        commit: entry["commit"]["id"].as_str().and_then(commit_hash),
        device: None,
        metrics: parsed.metrics,
    })
}
