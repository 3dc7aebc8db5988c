//! Histories that other tools kept, read into dated runs.

mod csv;
mod csv_axes;
mod csv_layout;
pub(super) mod gab;
mod gab_tools;
mod tract;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use jiff::Timestamp;

use super::clean::clean;
use super::findings::{MOST_NAME_BYTES, keep_note};
use crate::results::Metric;
pub use csv::CsvOptions;

const MOST_RUNS: usize = 100_000;
const MOST_POINTS: usize = 5_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum HistoryFormat {
    Auto,
    /// github-action-benchmark's data.js
    GabHistory,
    /// A table of date, name and value
    Csv,
    /// The nightly files of sonos/tract
    Tract,
}

pub struct Past {
    /// Oldest first, and none without metrics.
    pub runs: Vec<PastRun>,
    pub notes: Vec<String>,
}

pub struct PastRun {
    pub time: Timestamp,
    pub commit: Option<String>,
    pub device: Option<String>,
    pub metrics: Vec<Metric>,
}

/// `suite` picks one suite of a gab-history. A file without a value is an error.
pub fn parse(bytes: &[u8], format: HistoryFormat, suite: Option<&str>, options: &CsvOptions) -> Result<Past> {
    let text = clean(bytes);
    ensure!(!text.trim().is_empty(), "no results: the file is empty");
    let (name, past) = match format {
        HistoryFormat::GabHistory => ("gab-history", gab::read(&text, suite)),
        HistoryFormat::Auto if gab::recognises(&text) => ("gab-history", gab::read(&text, suite)),
        HistoryFormat::Tract => ("tract", tract::read(&text)),
        HistoryFormat::Auto if text.trim_start().starts_with('{') => ("tract", tract::read(&text)),
        HistoryFormat::Auto | HistoryFormat::Csv => ("csv", csv::read(&text, options)),
    };
    ensure!(suite.is_none() || name == "gab-history", "only gab-history has suites; leave out `--suite`");
    let past = past.with_context(|| format!("not readable as {name}"))?;
    ensure!(!past.runs.is_empty(), "no results in the {name} format");
    Ok(past)
}

impl Past {
    fn note(&mut self, notes: impl IntoIterator<Item = String>) {
        notes.into_iter().for_each(|note| keep_note(&mut self.notes, note));
    }
}

fn check_runs(count: usize) -> Result<()> {
    ensure!(count <= MOST_RUNS, "it holds more than {MOST_RUNS} runs; split it");
    Ok(())
}

/// Anything else must not reach git as a revision.
fn commit_hash(text: &str) -> Option<String> {
    let is_hash = (7..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash.then(|| text.to_ascii_lowercase())
}

/// A name is written once in a file and then held once a run, so a small file can grow large.
#[derive(Default)]
struct Budget {
    points: usize,
    name_bytes: usize,
}

impl Budget {
    fn spend(&mut self, name: &str) -> Result<()> {
        self.points += 1;
        self.name_bytes += name.len();
        ensure!(
            self.points <= MOST_POINTS && self.name_bytes <= MOST_NAME_BYTES,
            "it holds more than {MOST_POINTS} values or {} MiB of their names; split it",
            MOST_NAME_BYTES >> 20
        );
        Ok(())
    }
}
