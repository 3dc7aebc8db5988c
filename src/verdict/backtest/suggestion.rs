//! The floor and k that catch the most at a wanted rate of false reds.

use serde::Serialize;

use super::score::slowed;
use super::{Backtest, Replayed};
use crate::results::Better;
use crate::system::parallel;
use crate::verdict::Thresholds;
use crate::verdict::limit::{Policy, limit_above};

const FLOORS_PCT: [f64; 10] = [1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 7.5, 10.0, 20.0];
/// In tenths. Under 2, a series with two levels would be red at its worse one.
const K_TENTHS: std::ops::RangeInclusive<u32> = 20..=100;
/// A rate can be trusted once a history is long enough to expect this many false reds at it.
const EXPECTED_REDS: f64 = 3.0;
/// Thresholds that catch fewer slowdowns of 10% are no gate.
const FEWEST_CATCHES_PCT: f64 = 100.0 / 3.0;

#[derive(Clone, Copy, Serialize)]
pub struct Suggestion {
    pub floor: f64,
    pub k: f64,
    /// False when history is too short to show the wanted rate.
    pub well_founded: bool,
}

impl Backtest {
    /// False where these thresholds would let most large slowdowns pass.
    pub fn gates(&self) -> bool {
        self.score.catches.last().and_then(|catch| catch.caught_pct).is_none_or(|pct| pct >= FEWEST_CATCHES_PCT)
    }
}

/// `None` without a quiet night, or if no floor and k in the range searched is calm enough.
/// The rules of `thresholds`, which gave `backtest`, stay as they are.
pub fn suggest(
    devices: &[Replayed],
    backtest: &Backtest,
    thresholds: &Thresholds,
    per_1000: f64,
) -> Option<Suggestion> {
    let allowed = per_1000 * backtest.score.quiet_trials as f64 / 1000.0;
    let ks: Vec<f64> = K_TENTHS.map(|tenths| f64::from(tenths) / 10.0).collect();
    let candidate = |&floor: &f64| {
        let reds = |k: f64| count_reds(devices, &thresholds.with_defaults(floor, k), |_, value| [value]);
        let k = *ks.get(ks.partition_point(|&k| reds(k) as f64 > allowed))?;
        let catches = count_reds(devices, &thresholds.with_defaults(floor, k), slowed);
        Some((catches, Suggestion { floor, k, well_founded: allowed >= EXPECTED_REDS }))
    };
    // Of equals this takes the last, whose floor is the highest.
    let best = parallel::map(&FLOORS_PCT, candidate).into_iter().flatten().max_by_key(|&(catches, _)| catches);
    best.filter(|_| backtest.score.quiet_trials > 0).map(|(_, suggestion)| suggestion)
}

/// Over the quiet nights on which floor and k have a say.
fn count_reds<const N: usize>(
    devices: &[Replayed],
    thresholds: &Thresholds,
    values: impl Fn(Better, f64) -> [f64; N],
) -> usize {
    let mut reds = 0;
    for (device, it) in devices.iter().flat_map(|device| device.series.iter().map(move |it| (device.timeline, it))) {
        let rule = thresholds.rule(&device.device, &it.series.name);
        for ((point, level), is_quiet) in it.series.points.iter().zip(&it.levels).zip(&it.is_quiet) {
            let policy = Policy::of_point(&it.series.name, point, &rule);
            let level = level.filter(|level| level.baseline != 0.0 && level.points as usize >= rule.needs_history);
            if let Some(level) = level.filter(|_| policy.gated && *is_quiet == Some(true)) {
                let (limit, _) = limit_above(policy, level, &rule);
                let is_red = |&value: &f64| !policy.better.is_worse(limit, value);
                reds += values(policy.better, point.value).into_iter().filter(is_red).count();
            }
        }
    }
    reds
}
