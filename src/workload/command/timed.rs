//! A command timed from outside.

use std::time::{Duration, Instant};

use crate::manifest::Case;
use crate::process::{Job, Launch, Launcher, Usage};
use crate::results::{Failure, Measured, Metric, Outcome, Unit};

pub const DEFAULT_WARMUP: u32 = 1;
const DEFAULT_BUDGET: Duration = Duration::from_secs(1);
/// The fewest of which a median can ignore one.
const FEWEST_SAMPLES: usize = 3;
/// Within a time budget. More would add to the results file and not to the median's precision.
const MOST_SAMPLES: usize = 10_000;
/// Runs asked for at a time: enough to hide the round trip, and too few to grow the launcher.
const BATCH: usize = 100;
/// Where libraries land decides how many of their pages are mapped, and Linux counts pages in
/// batches for each core, so equal programs differ by this much.
const RSS_RESOLUTION_BYTES: f64 = 512.0 * 1024.0;

pub fn attempt(launcher: &mut Launcher, case: &Case, job: &Job) -> Outcome {
    repeat(launcher, job, case.warmup.unwrap_or(DEFAULT_WARMUP) as usize)?;
    let runs = match case.samples {
        Some(count) => repeat(launcher, job, count as usize)?,
        None => sample(launcher, job, FEWEST_SAMPLES, MOST_SAMPLES, case.budget.unwrap_or(DEFAULT_BUDGET))?,
    };
    Ok(Measured { metrics: metrics(&runs).map(Vec::from).unwrap_or_default(), ..Measured::default() })
}

pub fn repeat(launcher: &mut Launcher, job: &Job, times: usize) -> Result<Vec<Usage>, Failure> {
    sample(launcher, job, times, times, Duration::ZERO)
}

fn sample(
    launcher: &mut Launcher,
    job: &Job,
    fewest: usize,
    most: usize,
    budget: Duration,
) -> Result<Vec<Usage>, Failure> {
    let (began, mut runs) = (Instant::now(), Vec::new());
    loop {
        let (wanted, within) = match budget.saturating_sub(began.elapsed()) {
            _ if runs.len() < fewest => (fewest, Duration::MAX),
            left if runs.len() < most && !left.is_zero() => (most, left),
            _ => return Ok(runs),
        };
        let times = BATCH.min(wanted - runs.len());
        runs.extend(launcher.run(&Launch::Repeat { job: job.clone(), times, within })?.runs);
    }
}

/// `wall_time`, `cpu_time` and `peak_rss`; `None` without a run.
pub fn metrics(runs: &[Usage]) -> Option<[Metric; 3]> {
    let metric = |name, unit, part: fn(&Usage) -> Option<f64>| {
        Metric::from_samples(name, runs.iter().filter_map(part).collect(), unit)
    };
    Some([
        metric("wall_time", Unit::Seconds, |run| Some(run.wall))?,
        metric("cpu_time", Unit::Seconds, |run| Some(run.cpu))?.tracked_only(),
        Metric { resolution: RSS_RESOLUTION_BYTES, ..metric("peak_rss", Unit::Bytes, |run| run.peak_rss_bytes)? },
    ])
}
