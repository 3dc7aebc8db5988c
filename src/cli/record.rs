//! `record`: results into history.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;

use super::options::HistoryOptions;
use super::{Exit, provenance, results_files};
use crate::github::Actions;
use crate::history::Recorded;
use crate::input::text;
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
    /// Print one JSON document on stdout
    #[arg(long)]
    json: bool,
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
    let mut recorded = Recorded::default();
    for path in &paths {
        if runs.iter().map(|run: &Results| run.metrics.len()).sum::<usize>() >= METRICS_AT_ONCE {
            recorded += store.record(&std::mem::take(&mut runs))?;
        }
        match admit(path, &args, &actions) {
            Ok(Some(results)) => runs.push(results),
            Ok(None) if exit == Exit::Pass => exit = Exit::NoVerdict,
            Ok(None) => {}
            Err(error) => {
                console::error(&error);
                exit = Exit::Error;
            }
        }
    }
    recorded += store.record(&runs)?;
    if args.push {
        store.push()?;
    }
    if args.json {
        console::json(
            &json!({"schema": SCHEMA, "exit_code": exit.code(), "added": recorded.added, "known": recorded.known, "pushed": args.push}),
        )?;
    } else {
        let known = if recorded.known > 0 { format!("; {} there already", recorded.known) } else { String::new() };
        let pushed = if args.push { "; pushed" } else { "" };
        console::out(format_args!("Recorded {} in {}{known}{pushed}.", count(recorded.added, "run"), store.location));
    }
    Ok(exit)
}

/// `None` for a run that has nothing to keep.
fn admit(path: &Path, args: &Args, actions: &Actions) -> Result<Option<Results>> {
    let mut results = results_files::read(path, text::DATA_LIMIT)?;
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
    if !results.finished || results.metrics.iter().all(|metric| metric.inconclusive.is_some()) {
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
