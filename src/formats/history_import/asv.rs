//! airspeed velocity's results: a file for each commit, machine and environment.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::{Past, PastRun, commit_hash};
use crate::formats::findings::Findings;
use crate::formats::harness::asv;
use crate::formats::json::number;
use crate::formats::json_text;
use crate::results::digest;

/// The files of a results folder that hold no results.
pub const DESCRIPTIONS: [&str; 2] = ["benchmarks.json", "machine.json"];
/// In characters. With a digest it must fit the 80 bytes of a device's name.
const LONGEST_DEVICE: usize = 60;

/// A run is dated by its commit, since asv is often run on old ones.
pub fn read(text: &str) -> Result<Past> {
    let (file, mut past) = (json_text::documents(text)?, Past::default());
    anyhow::ensure!(!file.cut_off, "it is cut off; restore it, or move it away");
    for record in file.values.iter().filter(|record| asv::recognises(record)) {
        let time = number(&record["date"]).and_then(|date| Timestamp::from_millisecond(date as i64).ok());
        let mut found = Findings::default();
        asv::read(record, &mut found)?;
        let parsed = found.finish();
        past.note(parsed.notes);
        past.runs.push(PastRun {
            time: time.context("it has no date")?,
            commit: record["commit_hash"].as_str().and_then(commit_hash),
            device: record["params"]["machine"].as_str().map(str::to_owned),
            environment: record["env_name"].as_str().map(str::to_owned),
            metrics: parsed.metrics,
        });
    }
    Ok(past)
}

/// Two environments of one machine do not compare, so each becomes a device.
pub fn keep_environments_apart(runs: &mut [PastRun]) {
    let pairs: BTreeSet<_> = runs.iter().filter_map(|run| run.device.clone().zip(run.environment.clone())).collect();
    for run in runs {
        if let Some((machine, environment)) = run.device.as_ref().zip(run.environment.as_ref())
            && pairs.iter().filter(|(other, _)| other == machine).count() > 1
        {
            let name = format!("{machine}-{environment}");
            let kept = &name[..name.floor_char_boundary(LONGEST_DEVICE)];
            run.device = Some(if kept == name { name.clone() } else { format!("{kept}-{}", digest(&name)) });
        }
    }
}
