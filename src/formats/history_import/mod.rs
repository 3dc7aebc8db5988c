//! Histories that other tools kept, read into dated runs.

pub mod asv;
mod csv;
mod csv_layout;
mod gab;
mod liger;
mod tract;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use jiff::Timestamp;

use super::clean::clean;
use super::findings::{MOST_NAME_BYTES, MOST_NAME_MIB, keep_note};
use super::harness;
use crate::input::stray_bytes;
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
    /// airspeed velocity's results folder, or files of it
    Asv,
    /// Liger-Kernel's all_benchmark_data.csv
    Liger,
}

#[derive(Default)]
pub struct Past {
    /// Oldest first, and none without metrics.
    pub runs: Vec<PastRun>,
    pub notes: Vec<String>,
    /// Its tool keeps a file for each device, named after it.
    pub is_named_by_file: bool,
}

#[derive(Default, PartialEq)]
pub struct PastRun {
    pub time: Timestamp,
    pub commit: Option<String>,
    pub device: Option<String>,
    /// asv's name for the Python and the packages.
    pub environment: Option<String>,
    pub metrics: Vec<Metric>,
}

/// `suite` picks one suite of a gab-history. A file without a value is an error.
pub fn parse(bytes: &[u8], format: HistoryFormat, suite: Option<&str>, options: &CsvOptions) -> Result<Past> {
    let text = clean(bytes);
    stray_bytes::refuse(&text, |text| read(text, format, suite, options).ok().map(|past| past.runs))?;
    read(&text, format, suite, options)
}

fn read(text: &str, format: HistoryFormat, suite: Option<&str>, options: &CsvOptions) -> Result<Past> {
    ensure!(!text.trim().is_empty(), "no results: the file is empty");
    let is_json = text.trim_start().starts_with('{');
    let (name, past) = match format {
        HistoryFormat::GabHistory => ("gab-history", gab::read(text, suite)),
        HistoryFormat::Auto if harness::gab::recognises(text) => ("gab-history", gab::read(text, suite)),
        HistoryFormat::Asv => ("asv", asv::read(text)),
        HistoryFormat::Auto if is_json && text.contains("\"commit_hash\"") => ("asv", asv::read(text)),
        HistoryFormat::Tract => ("tract", tract::read(text)),
        HistoryFormat::Auto if is_json => ("tract", tract::read(text)),
        HistoryFormat::Liger => ("liger", liger::read(text, options)),
        HistoryFormat::Auto if harness::liger::recognises(text) => ("liger", liger::read(text, options)),
        HistoryFormat::Auto | HistoryFormat::Csv => ("csv", csv::read(text, options)),
    };
    ensure!(suite.is_none() || name == "gab-history", "only gab-history has suites; leave out `--suite`");
    let mut past = past.with_context(|| format!("not readable as {name}"))?;
    ensure!(!past.runs.is_empty(), "no results in the {name} format");
    // asv keeps a file for a commit that did not build, too.
    past.runs.retain(|run| !run.metrics.is_empty());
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
            "it holds more than {MOST_POINTS} values or {MOST_NAME_MIB} MiB of their names; split it"
        );
        Ok(())
    }
}
