//! History replayed through the function that gates, and scored with hindsight.

mod score;
mod suggestion;

use std::collections::HashMap;

use serde::Serialize;

pub use score::{SLOWDOWNS_PCT, Score};
pub use suggestion::{Suggestion, suggest};

use super::baseline::rise;
use super::limit::{Policy, is_red};
use super::nightlies::{costing, stretches};
use super::{Replay, Thresholds, Trial, VISIBLE_SLOWDOWN_PCT, judge};
use crate::history::{Series, Timeline};
use crate::results::{Better, stats};
use score::Tally;
use suggestion::QuietNight;

/// A night is quiet when the median of it and this many on each side...
const HINDSIGHT: usize = 3;
/// ...has moved by less than this since the night before.
const QUIET_MOVE: f64 = 0.02;
/// A metric's smallest detectable change is the median of this many of its newest thresholds.
const TYPICAL_THRESHOLDS: usize = 30;

#[derive(Serialize)]
pub struct Backtest {
    #[serde(flatten)]
    pub score: Score,
    /// How many metrics could not have shown a slowdown of [`VISIBLE_SLOWDOWN_PCT`].
    pub too_noisy: usize,
    /// The gated ones, the least sensitive first.
    pub metrics: Vec<MetricScore>,
    #[serde(skip)]
    quiet: Vec<QuietSeries>,
}

#[derive(Serialize)]
pub struct MetricScore {
    pub device: String,
    pub name: String,
    pub quiet_trials: usize,
    pub false_reds: usize,
    pub smallest_detectable_pct: Option<f64>,
    /// What the next run would get.
    pub threshold_pct: Option<f64>,
    pub too_noisy: bool,
}

/// What a search for other thresholds needs of one metric.
struct QuietSeries {
    device: String,
    name: String,
    nights: Vec<QuietNight>,
}

/// Shows `observe` every trial, those of ungated metrics and excluded runs too.
pub fn replay(timelines: &[Timeline], thresholds: &Thresholds, mut observe: impl FnMut(&Timeline, &Trial)) -> Backtest {
    let (mut tally, mut metrics, mut quiet) = (Tally::default(), Vec::new(), Vec::new());
    for (device, timeline) in timelines.iter().enumerate() {
        let replay = Replay::new(timeline);
        let next = judge::export(timeline, thresholds).metrics;
        let next: HashMap<&str, _> = next.iter().map(|next| (&*next.name, next.expectation.threshold_pct)).collect();
        for series in &timeline.series {
            let trials: Vec<Trial> = replay.trials(series, thresholds).collect();
            trials.iter().for_each(|trial| observe(timeline, trial));
            let Some(newest) = trials.last().filter(|trial| trial.policy.gated) else { continue };
            let mut quiet_trials = Vec::new();
            for (run, is_quiet) in hindsight(timeline, series, newest.policy) {
                let trial = &trials[trials.partition_point(|trial| trial.point.run < run)];
                if trial.expectation.limit.is_some() {
                    tally.add((device, timeline.run(trial.point).nightly), trial, is_quiet);
                    quiet_trials.extend(is_quiet.then_some(trial));
                }
            }
            let next = next.get(&*series.name).copied().flatten();
            metrics.push(MetricScore::new(timeline, series, &trials, &quiet_trials, next));
            let nights = quiet_trials.into_iter().filter_map(QuietNight::of).collect();
            quiet.push(QuietSeries { device: timeline.device.clone(), name: series.name.clone(), nights });
        }
    }
    let sensitivity = |metric: &MetricScore| metric.smallest_detectable_pct.unwrap_or(0.0);
    metrics.sort_by(|a, b| sensitivity(b).total_cmp(&sensitivity(a)));
    let too_noisy = metrics.iter().filter(|metric| metric.too_noisy).count();
    Backtest { score: tally.score(), too_noisy, metrics, quiet }
}

/// Each run with enough nightlies after it to tell whether it was quiet, and whether it was.
fn hindsight(timeline: &Timeline, series: &Series, Policy { better, .. }: Policy) -> Vec<(u32, bool)> {
    let mut nights = Vec::new();
    for points in stretches(timeline, series) {
        let levels = levels(better, points.iter().map(|point| point.value).collect());
        let is_quiet = |pair: &[f64]| rise(pair[0], pair[1]).abs() < QUIET_MOVE;
        nights.extend(points[1..].iter().zip(levels.windows(2)).map(|(point, pair)| (point.run, is_quiet(pair))));
    }
    nights
}

/// The centred medians of the costs, as far as they have all of their later neighbours.
fn levels(better: Better, values: Vec<f64>) -> Vec<f64> {
    let costs: Vec<f64> = values.iter().copied().map(costing(better, &values)).collect();
    (0..costs.len()).map_while(|at| stats::median(costs.get(at.saturating_sub(HINDSIGHT)..=at + HINDSIGHT)?)).collect()
}

impl MetricScore {
    fn new(timeline: &Timeline, series: &Series, trials: &[Trial], quiet: &[&Trial], next: Option<f64>) -> Self {
        let newest_first =
            next.into_iter().chain(trials.iter().rev().filter_map(|trial| trial.expectation.threshold_pct));
        let smallest_detectable_pct = stats::median(&newest_first.take(TYPICAL_THRESHOLDS).collect::<Vec<_>>());
        let was_red = |trial: &&&Trial| is_red(&trial.expectation, trial.policy.better, trial.point.value);
        Self {
            device: timeline.device.clone(),
            name: series.name.clone(),
            quiet_trials: quiet.len(),
            false_reds: quiet.iter().filter(was_red).count(),
            smallest_detectable_pct,
            threshold_pct: next,
            too_noisy: smallest_detectable_pct.is_some_and(|pct| pct > VISIBLE_SLOWDOWN_PCT),
        }
    }
}
