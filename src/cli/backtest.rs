//! `backtest`.

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::Exit;
use super::options::{HistoryOptions, ThresholdOptions, load_thresholds};
use super::output_file::{self, Content};
use crate::history::Timeline;
use crate::render::backtest::{Column, Suggested, Summary, render};
use crate::results::SCHEMA;
use crate::system::{console, files};
use crate::verdict::backtest::{Suggestion, replay, suggest};
use crate::verdict::{Thresholds, Trial};

/// Replay history through the gate: its false reds, what it would catch, and better thresholds
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bench-gate backtest --compare stricter.toml --false-reds 1")]
pub struct Args {
    /// Score this thresholds file too, side by side
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    /// Suggest a floor and k for this many false reds per 1000 metrics
    #[arg(long, value_name = "PER_1000", default_value_t = 2.0, value_parser = per_1000)]
    false_reds: f64,
    /// Write a JSON line for each metric of each run, with the limit that the earlier runs set
    #[arg(long, value_name = "FILE")]
    trials: Option<PathBuf>,
    /// Print one JSON document on stdout
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    history: HistoryOptions,
    #[command(flatten)]
    thresholds: ThresholdOptions,
}

#[derive(Serialize)]
struct TrialLine<'a> {
    device: &'a str,
    name: &'a str,
    time: Timestamp,
    value: f64,
    baseline: Option<f64>,
    limit: Option<f64>,
}

pub fn execute(args: Args) -> Result<Exit> {
    if let Some(path) = &args.trials {
        output_file::check(path, Content::Trials, args.compare.iter().chain([&args.thresholds.path()]))?;
    }
    let thresholds = args.thresholds.load()?;
    let compared = args.compare.as_deref().map(|path| load_thresholds(path).map(|other| (path, other))).transpose()?;
    let store = args.history.fetch()?;
    let timelines: Vec<Timeline> =
        args.history.devices(&store)?.iter().map(|device| store.whole(device)).collect::<Result<_>>()?;
    let (mut lines, mut written) = (Vec::new(), Ok(()));
    let backtest = replay(&timelines, &thresholds, |timeline, trial| {
        if args.trials.is_some() && written.is_ok() {
            written = write_trial(&mut lines, timeline, trial);
        }
    });
    written?;
    if let Some(path) = &args.trials {
        files::write_atomic(path, lines)?;
    }
    let column =
        |name: String, other: &Thresholds| Column { thresholds: name, backtest: replay(&timelines, other, |_, _| {}) };
    let suggested = |suggestion @ Suggestion { floor, k, .. }| Suggested {
        suggestion,
        column: column(format!("floor {floor}, k {k}"), &thresholds.with_defaults(floor, k)),
    };
    let path = args.thresholds.path();
    let name = if path.exists() { path.display().to_string() } else { "built-in".into() };
    let summary = Summary {
        schema: SCHEMA,
        compared: compared.map(|(path, other)| column(path.display().to_string(), &other)),
        wanted_false_reds_per_1000: args.false_reds,
        suggested: suggest(&backtest, &thresholds, args.false_reds).map(suggested),
        current: Column { thresholds: name, backtest },
    };
    if args.json {
        console::json(&summary)?;
    } else {
        console::out(render(&summary));
    }
    Ok(Exit::Pass)
}

fn write_trial(lines: &mut Vec<u8>, timeline: &Timeline, Trial { point, policy, expectation }: &Trial) -> Result<()> {
    let (device, name, time) = (&timeline.device, policy.name, timeline.run(point).time);
    let (value, baseline, limit) = (point.value, expectation.baseline, expectation.limit);
    serde_json::to_writer(&mut *lines, &TrialLine { device, name, time, value, baseline, limit })?;
    lines.push(b'\n');
    Ok(())
}

fn per_1000(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (0.0..=1000.0).contains(rate)).ok_or("expected a number from 0 to 1000, such as 2")
}
