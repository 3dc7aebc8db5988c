//! `history list` and `history show`.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Exit;
use super::options::{HistoryOptions, OutputOptions};
use crate::history::{Point, Run, RunId, Series, Timeline};
use crate::input::glob::Glob;
use crate::render::quantity::{change, short_commit, sparkline};
use crate::render::table::table;
use crate::results::{SCHEMA, amount};
use crate::system::console;

const TREND_POINTS: usize = 30;

/// List the recorded runs, oldest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bench-gate history list --device rtx-4060 --last 10")]
pub struct ListArgs {
    /// Only each device's newest N runs
    #[arg(long, value_name = "N")]
    last: Option<usize>,
    #[command(flatten)]
    output: OutputOptions,
}

/// Show one metric's points, the trends of several, or one run's metrics
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bench-gate history show 'sort/*'\n  bench-gate history show 2026-06-17")]
pub struct ShowArgs {
    /// A glob over metric names, or a run's id, date or commit
    #[arg(default_value = "*", value_name = "METRIC|RUN")]
    what: String,
    /// Only each metric's newest N points
    #[arg(long, value_name = "N")]
    last: Option<usize>,
    #[command(flatten)]
    output: OutputOptions,
}

pub fn list(args: ListArgs, options: &HistoryOptions) -> Result<Exit> {
    let store = options.fetch()?;
    let devices = if store.devices()?.is_empty() { Vec::new() } else { options.devices(&store)? };
    let timelines = devices.iter().map(|device| store.whole(device)).collect::<Result<Vec<_>>>()?;
    let runs = timelines
        .iter()
        .flat_map(|timeline| newest(&timeline.runs, args.last).iter().map(move |run| (&timeline.device, run)));
    if args.output.json {
        let entry = |(device, run): (&String, &Run)| {
            json!({"id": run.id.to_string(), "device": device, "time": run.time, "commit": run.commit, "metrics": run.metrics,
                "fingerprint": run.fingerprint, "environment": run.environment, "excluded": run.excluded})
        };
        console::json(&json!({"schema": SCHEMA, "runs": runs.map(entry).collect::<Vec<_>>()}))?;
    } else if timelines.is_empty() {
        console::out(format_args!("History {} is empty.", store.location));
    } else {
        let cells = |(device, run): (&String, &Run)| {
            let (metrics, digest) = (run.metrics.to_string(), run.id.digest().into());
            vec![device.clone(), when(run), commit(run), metrics, digest, exclusion(run)]
        };
        console::out(table(&["device", "time (UTC)", "commit", "metrics", "run", "notes"], &[3], runs.map(cells)));
    }
    Ok(Exit::Pass)
}

struct Shown<'a> {
    timeline: &'a Timeline,
    series: &'a Series,
    points: Vec<&'a Point>,
}

pub fn show(args: ShowArgs, options: &HistoryOptions) -> Result<Exit> {
    let store = options.fetch()?;
    let timelines = options.devices(&store)?.iter().map(|device| store.whole(device)).collect::<Result<Vec<_>>>()?;
    let glob = Glob::new(&args.what);
    let mut shown = select(&timelines, args.last, |series, _| glob.matches(&series.name));
    if shown.is_empty() {
        shown = select(&timelines, args.last, |_, run| names_run(&args.what, &run.id, run.commit.as_deref()));
    }
    ensure!(!shown.is_empty(), "`{}` matches no metric and no run; `history show` lists the metrics", args.what);
    match &shown[..] {
        _ if args.output.json => {
            console::json(&json!({"schema": SCHEMA, "metrics": shown.iter().map(Shown::json).collect::<Vec<_>>()}))?
        }
        [only] => {
            console::out(format_args!("{} on {}\n{}", only.series.name, only.timeline.device, only.points_table()))
        }
        several => console::out(table(
            &["device", "metric", "points", "latest", "at (UTC)", "trend"],
            &[2, 3],
            several.iter().filter_map(Shown::overview),
        )),
    }
    Ok(Exit::Pass)
}

/// Whether `text` is the run's id, its date, or the start of its digest or of its commit.
pub fn names_run(text: &str, id: &RunId, commit: Option<&str>) -> bool {
    let starts = |whole: &str| text.len() >= 7 && whole.starts_with(text);
    text == id.to_string() || text == id.date() || starts(id.digest()) || commit.is_some_and(starts)
}

fn select(timelines: &[Timeline], last: Option<usize>, wanted: impl Fn(&Series, &Run) -> bool) -> Vec<Shown<'_>> {
    let mut shown = Vec::new();
    for (timeline, series) in
        timelines.iter().flat_map(|timeline| timeline.series.iter().map(move |series| (timeline, series)))
    {
        let points: Vec<&Point> = series.points.iter().filter(|point| wanted(series, timeline.run(point))).collect();
        if !points.is_empty() {
            shown.push(Shown { timeline, series, points: newest(&points, last).to_vec() });
        }
    }
    shown
}

impl Shown<'_> {
    fn json(&self) -> Value {
        let point = |point: &&Point| {
            let run = self.timeline.run(point);
            json!({"run": run.id.to_string(), "time": run.time, "commit": run.commit, "value": point.value,
                "unit": point.unit, "better": point.better, "excluded": run.excluded})
        };
        json!({"device": self.timeline.device, "name": self.series.name, "points": self.points.iter().map(point).collect::<Vec<_>>()})
    }

    fn points_table(&self) -> comfy_table::Table {
        let cells = |(at, point): (usize, &&Point)| {
            let run = self.timeline.run(point);
            let before = at.checked_sub(1).map(|before| self.points[before]).filter(|before| before.unit == point.unit);
            let moved = before.and_then(|before| point.better.change_pct(before.value, point.value));
            let moved = moved.map(change).unwrap_or_default();
            vec![when(run), commit(run), amount(point.value, point.unit), moved, exclusion(run)]
        };
        table(
            &["time (UTC)", "commit", "value", "worse by", "notes"],
            &[2, 3],
            self.points.iter().enumerate().map(cells),
        )
    }

    fn overview(&self) -> Option<Vec<String>> {
        let latest = self.points.last()?;
        let trend: Vec<f64> = newest(&self.points, Some(TREND_POINTS)).iter().map(|point| point.value).collect();
        Some(vec![
            self.timeline.device.clone(),
            self.series.name.clone(),
            self.points.len().to_string(),
            amount(latest.value, latest.unit),
            when(self.timeline.run(latest)),
            sparkline(&trend),
        ])
    }
}

fn newest<T>(items: &[T], count: Option<usize>) -> &[T] {
    &items[count.map_or(0, |count| items.len().saturating_sub(count))..]
}

fn when(run: &Run) -> String {
    run.time.strftime("%Y-%m-%d %H:%M").to_string()
}

fn commit(run: &Run) -> String {
    run.commit.as_deref().map(short_commit).unwrap_or_default()
}

fn exclusion(run: &Run) -> String {
    run.excluded.as_ref().map_or(String::new(), |reason| format!("excluded: {reason}"))
}
