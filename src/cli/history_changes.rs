//! `history changes`.

use anyhow::{Result, ensure};

use super::Exit;
use super::options::{HistoryOptions, ThresholdOptions};
use crate::history::{Series, Timeline};
use crate::input::glob::Glob;
use crate::render::changes::{Listing, document, render};
use crate::system::console;
use crate::verdict::changes::{FEWEST_NIGHTLIES, RECENT_NIGHTLIES, events, find};

/// List steps and slow drift on main; exit 1 on a recent worsening that nobody has acknowledged
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bench-gate history changes 'sort/*' --device rtx-4060")]
pub struct Args {
    /// A glob over metric names
    #[arg(default_value = "*")]
    metric: Glob,
    /// A worsening is recent for this many nightlies
    #[arg(long, value_name = "NIGHTLIES", default_value_t = RECENT_NIGHTLIES)]
    recent: usize,
    /// Name every metric of each change, however many
    #[arg(long)]
    all: bool,
    /// Exit 3 when no metric has enough history to show a change
    #[arg(long)]
    strict: bool,
    /// Print one JSON document on stdout
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    thresholds: ThresholdOptions,
}

pub fn execute(args: Args, options: &HistoryOptions) -> Result<Exit> {
    let thresholds = args.thresholds.load()?;
    let store = options.fetch()?;
    let timelines: Vec<Timeline> =
        options.devices(&store)?.iter().map(|device| store.whole(device)).collect::<Result<_>>()?;
    let mut listing = Listing { events: Vec::new(), metrics: 0, too_short: 0, recent: args.recent };
    for timeline in &timelines {
        let chosen: Vec<&Series> = timeline.series.iter().filter(|series| args.metric.matches(&series.name)).collect();
        listing.metrics += chosen.len();
        listing.too_short += chosen.iter().filter(|series| series.points.len() < FEWEST_NIGHTLIES).count();
        let changes = chosen.into_iter().flat_map(|series| find(timeline, series, &thresholds, args.recent));
        listing.events.extend(events(timeline, changes));
    }
    ensure!(listing.metrics > 0, "`{}` matches no metric; `history show` lists them", args.metric);
    let exit = match listing.open().next() {
        Some(_) => Exit::Regression,
        None if args.strict && listing.too_short == listing.metrics => Exit::NoVerdict,
        None => Exit::Pass,
    };
    if args.json {
        console::json(&document(&listing, exit.code()))?;
    } else {
        console::out(render(&listing, args.all));
    }
    Ok(exit)
}
