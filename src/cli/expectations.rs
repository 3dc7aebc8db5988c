//! `expectations`: the limits, for a machine that has no history.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::options::{HistoryOptions, ThresholdOptions};
use super::output_file::{self, Content};
use super::provenance::this_device;
use super::{Exit, baseline_source};
use crate::history::Store;
use crate::results::{Expectations, Expected, owning_case};
use crate::system::git::Git;
use crate::system::text_safety::one_line;
use crate::system::{console, files};
use crate::verdict::judge;

/// Export each gated metric's baseline and limit
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bench-gate expectations --device jetson --out expectations.json")]
pub struct Args {
    /// Write to this file instead of stdout
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// `lines` is NAME BASELINE THRESHOLD_PCT a line
    #[arg(long, value_enum, default_value_t = Form::Json)]
    format: Form,
    /// Print the JSON form on stdout, with --out too
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Exit 3 when there is nothing to export
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    history: HistoryOptions,
    #[command(flatten)]
    thresholds: ThresholdOptions,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Form {
    Json,
    Lines,
}

pub fn execute(args: Args) -> Result<Exit> {
    if let Some(path) = &args.out {
        output_file::check(path, Content::Expectations, [args.thresholds.path()])?;
    }
    let thresholds = args.thresholds.load()?;
    let store = args.history.fetch()?;
    let device = args.history.device.clone().map_or_else(|| choose_device(&store), Ok)?;
    let head = Git::here().and_then(|git| git.commit("HEAD"));
    let mut timeline = baseline_source::recent(&store, &device, head.as_deref(), jiff::Timestamp::now())?;
    thresholds.follow_renames(&mut timeline, &[]);
    let expectations = judge::export(&timeline, &thresholds);
    match (&args.out, args.format) {
        (Some(path), Form::Json) => files::write_atomic(path, serde_json::to_string_pretty(&expectations)? + "\n")?,
        (Some(path), Form::Lines) => {
            files::write_atomic(path, lines(&expectations).map(|line| line + "\n").collect::<String>())?
        }
        (None, Form::Lines) => lines(&expectations).for_each(console::out),
        (None, Form::Json) => {}
    }
    if args.json || (args.out.is_none() && args.format == Form::Json) {
        console::json(&expectations)?;
    }
    if expectations.metrics.is_empty() {
        console::warn(format_args!("history {} has no gated metric for `{device}`", store.location));
    }
    Ok(if expectations.metrics.is_empty() && args.strict { Exit::NoVerdict } else { Exit::Pass })
}

/// This machine if history knows it, or else history's only device.
fn choose_device(store: &Store) -> Result<String> {
    match &store.devices()?[..] {
        [only] => Ok(only.clone()),
        known if known.is_empty() || known.contains(&this_device()) => Ok(this_device()),
        known => bail!("history has several devices; choose one with --device: {}", known.join(", ")),
    }
}

/// The form has no dates, so a metric that its case no longer gives would be missing for ever.
fn lines(expectations: &Expectations) -> impl Iterator<Item = String> {
    let Expectations { origin, metrics, .. } = expectations;
    let case = |entry: &Expected| owning_case(&entry.name, |case| origin.cases.contains_key(case)).map(str::to_owned);
    let lately = origin.nightlies.last().map(|nightly| nightly.time);
    let is_recent = move |entry: &&Expected| entry.expectation.baseline_time >= lately;
    let live: HashSet<String> = metrics.iter().filter(is_recent).filter_map(case).collect();
    metrics
        .iter()
        .filter(move |entry| is_recent(entry) || case(entry).is_none_or(|case| !live.contains(&case)))
        .filter_map(line)
}

fn line(Expected { name, better, expectation, .. }: &Expected) -> Option<String> {
    let baseline = expectation.baseline?;
    if baseline == 0.0 && expectation.limit != Some(0.0) {
        console::warn(format_args!(
            "left out `{name}`: no percentage of zero gives its limit, which the JSON form has"
        ));
        return None;
    }
    // The form has no place for a budget, so it becomes the threshold.
    let budget = expectation.limit.zip(*better).filter(|_| expectation.budgeted);
    let threshold =
        budget.and_then(|(limit, better)| better.change_pct(baseline, limit)).or(expectation.threshold_pct)?;
    Some(format!("{} {baseline} {}", one_line(name), threshold.max(0.0)))
}
