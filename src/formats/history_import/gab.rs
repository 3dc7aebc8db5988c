//! Every entry of github-action-benchmark's `data.js`, as a run.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::Value;

use super::{Budget, Past, PastRun, check_runs, commit_hash};
use crate::formats::findings::{Findings, excerpt};
use crate::formats::harness::gab::{documents, keep_apart, shared_names, suites};
use crate::formats::harness::gab_tools;
use crate::formats::json::number;

/// Every suite, or `only` that one.
pub fn read(text: &str, only: Option<&str>) -> Result<Past> {
    let file = documents(text)?;
    let mut past = Past::default();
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

fn run(entry: &Value, past: &mut Past) -> Result<PastRun> {
    let time = number(&entry["date"]).and_then(|date| Timestamp::from_millisecond(date as i64).ok());
    let time = time.or_else(|| entry["commit"]["timestamp"].as_str()?.parse().ok()).context("it has no date")?;
    let mut found = Findings::default();
    gab_tools::read(entry, &mut found)?;
    let parsed = found.finish();
    past.note(parsed.notes);
    let commit = entry["commit"]["id"].as_str().and_then(commit_hash);
    Ok(PastRun { time, commit, metrics: parsed.metrics, ..PastRun::default() })
}
