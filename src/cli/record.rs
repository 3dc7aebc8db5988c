//! `record`: results into history.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;

use super::options::{HistoryOptions, OutputOptions};
use super::{Exit, provenance, results_files};
use crate::github::Actions;
use crate::render::quantity::count;
use crate::results::{Results, SCHEMA};
use crate::system::console;

/// Two machines' clocks may differ by this much without anybody needing to know.
const CLOCK_SLACK: jiff::SignedDuration = jiff::SignedDuration::from_mins(10);

/// Many files are recorded in several goes, which bounds the memory.
const METRICS_AT_ONCE: usize = 100_000;

/// Append results to history
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bench-gate run --reference && bench-gate record --push")]
pub struct Args {
    /// Results files, or folders of them [default: .bench-gate/results.json]
    results: Vec<PathBuf>,
    /// Push the history branch afterwards
    #[arg(long)]
    push: bool,
    /// Record results of a tree with uncommitted changes
    #[arg(long)]
    allow_dirty: bool,
    /// Record results of a pull request or a merge queue; a fork's never are
    #[arg(long)]
    allow_pull_request: bool,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    history: HistoryOptions,
}

/// One bad file loses none of the others.
pub fn execute(args: Args) -> Result<Exit> {
    let actions = Actions::from_env()?;
    let mut store = args.history.open()?;
    if args.push {
        store.check_pushable()?;
    }
    let paths = results_files::find(&args.results)?;
    let (mut runs, mut exit) = (Vec::new(), if paths.is_empty() { Exit::NoVerdict } else { Exit::Pass });
    let (mut offered, mut added) = (0, 0);
    for path in &paths {
        if runs.iter().map(|run: &Results| run.metrics.len()).sum::<usize>() >= METRICS_AT_ONCE {
            offered += runs.len();
            added += store.record(&std::mem::take(&mut runs))?;
        }
        match admit(path, &args, &actions) {
            Ok(Some(results)) if results.is_idle_shard() => {}
            Ok(Some(results)) => runs.push(results),
            Ok(None) if exit == Exit::Pass => exit = Exit::NoVerdict,
            Ok(None) => {}
            Err(error) => {
                console::error(&error);
                exit = Exit::Error;
            }
        }
    }
    added += store.record(&runs)?;
    let known = offered + runs.len() - added;
    if args.push {
        store.push()?;
    }
    let document =
        json!({"schema": SCHEMA, "exit_code": exit.code(), "added": added, "known": known, "pushed": args.push});
    args.output.print(document, || {
        let known = if known > 0 { format!("; {known} there already") } else { String::new() };
        let pushed = if args.push { "; pushed" } else { "" };
        format!("Recorded {} in {}{known}{pushed}.", count(added, "run"), store.location)
    })?;
    Ok(exit)
}

/// `None` for a run that has nothing to keep.
fn admit(path: &Path, args: &Args, actions: &Actions) -> Result<Option<Results>> {
    let mut results = results_files::read(path)?;
    let (name, made) = (path.display(), &results.provenance);
    let fork = made.fork || actions.pull_request().is_some_and(|pull| pull.fork) || provenance::follows_a_fork(actions);
    ensure!(!fork, "{name} comes from a fork, whose numbers never enter history");
    ensure!(
        args.allow_pull_request || !(made.proposed || provenance::is_proposed(actions)),
        "{name} is a pull request's run, which would become everyone's baseline; to mean that, add --allow-pull-request"
    );
    ensure!(
        args.allow_dirty || !made.dirty,
        "{name} was measured with uncommitted changes; commit them and run again, or add --allow-dirty"
    );
    let is_empty = results.metrics.iter().all(|metric| metric.inconclusive.is_some()) && !results.is_idle_shard();
    if !results.finished || is_empty {
        let why = if results.finished { "has no metric to keep" } else { "is unfinished" };
        console::warn(format_args!("{name} {why}, and was not recorded"));
        return Ok(None);
    }
    if results.time > jiff::Timestamp::now() + CLOCK_SLACK {
        console::warn(format_args!(
            "{name} is dated {}, and sets no baseline before then; check that machine's clock",
            results.time
        ));
    }
    for broken in &results.broken {
        console::warn(format_args!("{name}: `{}` was broken; the other cases are recorded", broken.case));
    }
    results.device = args.history.device.clone().unwrap_or(results.device);
    Ok(Some(results))
}
