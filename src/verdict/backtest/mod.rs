//! History replayed through the function that gates, and scored with hindsight.

mod score;
mod suggestion;

use std::collections::HashMap;

use serde::Serialize;

pub use score::{SLOWDOWNS_PCT, Score};
pub use suggestion::{Suggestion, suggest};

use super::baseline::rise;
use super::disturbance::Scatter;
use super::level::Level;
use super::limit::Policy;
use super::nightlies::{costing, stretches};
use super::{Replay, Rule, Thresholds, Trial, VISIBLE_SLOWDOWN_PCT, judge};
use crate::history::{Series, Timeline};
use crate::results::{Better, stats};
use crate::system::parallel;
use score::Tally;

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
    /// How many were scored by their ratios to an anchor.
    pub anchored: usize,
    /// The gated ones, the least sensitive first.
    pub metrics: Vec<MetricScore>,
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

/// A device's history with all that does not depend on floor and k, so that trying others is cheap.
pub struct Replayed<'a> {
    pub timeline: &'a Timeline,
    series: Vec<ReplayedSeries<'a>>,
}

struct ReplayedSeries<'a> {
    series: &'a Series,
    /// Both have one for each point.
    levels: Vec<Option<Level>>,
    /// `None` where hindsight cannot tell.
    is_quiet: Vec<Option<bool>>,
}

impl<'a> Replayed<'a> {
    pub fn new(timeline: &'a Timeline, thresholds: &Thresholds) -> Self {
        let (replay, series): (_, Vec<&Series>) = (Replay::new(timeline), timeline.series.iter().collect());
        let replayed = |&series: &&'a Series| {
            let rule = thresholds.rule(&timeline.device, &series.name);
            ReplayedSeries {
                series,
                levels: replay.levels(series, &rule),
                is_quiet: hindsight(timeline, series, &rule),
            }
        };
        Self { timeline, series: parallel::map(&series, replayed) }
    }

    /// Series by series, those of ungated metrics and excluded runs too.
    pub fn trials(&self, thresholds: &Thresholds) -> impl Iterator<Item = Vec<Trial<'a>>> {
        let rule = |series: &Series| thresholds.rule(&self.timeline.device, &series.name);
        self.series.iter().map(move |it| Trial::all(it.series, &it.levels, &rule(it.series)))
    }

    /// One for each run.
    fn scatter(&self, thresholds: &Thresholds) -> Vec<Scatter> {
        let mut scatter = vec![Scatter::default(); self.timeline.runs.len()];
        for Trial { point, policy, expectation } in self.trials(thresholds).flatten() {
            if let Some((baseline, threshold_pct)) = expectation.baseline.zip(expectation.threshold_pct) {
                scatter[point.run as usize].add(policy, baseline, threshold_pct, point.value);
            }
        }
        scatter
    }
}

/// `thresholds` may differ in floor and k from those that `devices` were replayed with.
pub fn score(devices: &[Replayed], thresholds: &Thresholds) -> Backtest {
    let (mut tally, mut metrics, mut anchored) = (Tally::default(), Vec::new(), 0);
    for (device, replayed) in devices.iter().enumerate() {
        let (timeline, scatter) = (replayed.timeline, replayed.scatter(thresholds));
        let next = judge::export(timeline, thresholds).metrics;
        let next: HashMap<&str, _> = next.iter().map(|next| (&*next.name, next.expectation.threshold_pct)).collect();
        for (ReplayedSeries { series, is_quiet, .. }, trials) in replayed.series.iter().zip(replayed.trials(thresholds))
        {
            if !trials.last().is_some_and(|trial| trial.policy.gated) {
                continue;
            }
            let before = (tally.quiet_trials, tally.false_reds);
            for (trial, is_quiet) in trials.iter().zip(is_quiet) {
                if let Some(is_quiet) = is_quiet.filter(|_| trial.expectation.limit.is_some()) {
                    let run = (device, timeline.run(trial.point).nightly);
                    tally.add(run, trial, &scatter[trial.point.run as usize], is_quiet);
                }
            }
            let next = next.get(&*series.name).copied().flatten();
            let past = trials.iter().rev().filter_map(|trial| trial.expectation.threshold_pct);
            let typical = stats::median(&next.into_iter().chain(past).take(TYPICAL_THRESHOLDS).collect::<Vec<_>>());
            anchored += usize::from(series.points.iter().any(|point| point.is_ratio));
            metrics.push(MetricScore {
                device: timeline.device.clone(),
                name: series.name.clone(),
                quiet_trials: tally.quiet_trials - before.0,
                false_reds: tally.false_reds - before.1,
                smallest_detectable_pct: typical,
                threshold_pct: next,
                too_noisy: typical.is_some_and(|pct| pct > VISIBLE_SLOWDOWN_PCT),
            });
        }
    }
    let sensitivity = |metric: &MetricScore| metric.smallest_detectable_pct.unwrap_or(0.0);
    metrics.sort_by(|a, b| sensitivity(b).total_cmp(&sensitivity(a)));
    let too_noisy = metrics.iter().filter(|metric| metric.too_noisy).count();
    Backtest { score: tally.score(), too_noisy, anchored, metrics }
}

/// For each point with enough nightlies after it to tell, whether it was quiet.
fn hindsight(timeline: &Timeline, series: &Series, rule: &Rule) -> Vec<Option<bool>> {
    let mut is_quiet = vec![None; series.points.len()];
    for nights in stretches(timeline, series) {
        let Policy { better, .. } = Policy::of_point(&series.name, nights[nights.len() - 1].point, rule);
        let medians = centred_medians(better, nights.iter().map(|night| night.value).collect());
        for (night, pair) in nights[1..].iter().zip(medians.windows(2)) {
            let at = series.points.partition_point(|point| point.run < night.point.run);
            is_quiet[at] = Some(rise(pair[0], pair[1]).abs() < QUIET_MOVE);
        }
    }
    is_quiet
}

/// Of the costs, as far as they have all of their later neighbours.
fn centred_medians(better: Better, values: Vec<f64>) -> Vec<f64> {
    let costs: Vec<f64> = values.iter().copied().map(costing(better, &values)).collect();
    (0..costs.len()).map_while(|at| stats::median(costs.get(at.saturating_sub(HINDSIGHT)..=at + HINDSIGHT)?)).collect()
}
