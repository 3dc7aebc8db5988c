//! A command timed from outside.

use std::time::{Duration, Instant};

use crate::manifest::Case;
use crate::measure::process::{Job, Launcher, Plan, Usage};
use crate::results::{Failure, Measured, Metric, Outcome, Unit};

pub const WALL_TIME: &str = "wall_time";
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
    let mut sample = |fewest, most, budget| sample(launcher, job, fewest, most, budget);
    let warmup = case.warmup.unwrap_or(DEFAULT_WARMUP) as usize;
    sample(warmup, warmup, Duration::ZERO)?;
    let runs = match case.samples {
        Some(count) => sample(count as usize, count as usize, Duration::ZERO)?,
        None => sample(FEWEST_SAMPLES, MOST_SAMPLES, case.budget.unwrap_or(DEFAULT_BUDGET))?,
    };
    Ok(Measured { metrics: metrics(&runs), ..Measured::default() })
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
        runs.extend(launcher.run(&Plan::Repeat { job: job.clone(), times, within })?.runs);
    }
}

pub fn metrics(runs: &[Usage]) -> Vec<Metric> {
    let metric =
        |name, unit, part: fn(&Usage) -> f64| Metric::from_samples(name, runs.iter().map(part).collect(), unit);
    let wall = metric(WALL_TIME, Unit::Seconds, |run| run.wall);
    let cpu = metric("cpu_time", Unit::Seconds, |run| run.cpu).map(Metric::tracked_only);
    let rss = metric("peak_rss", Unit::Bytes, |run| run.peak_rss_bytes);
    let rss = rss.map(|rss| Metric { resolution: RSS_RESOLUTION_BYTES, ..rss });
    [wall, cpu, rss].into_iter().flatten().collect()
}
