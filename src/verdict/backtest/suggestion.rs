//! The floor and k that catch the most at a wanted rate of false reds.

use serde::Serialize;

use super::Backtest;
use super::score::slowed;
use crate::results::Better;
use crate::verdict::limit::{limit, threshold_pct};
use crate::verdict::{Thresholds, Trial};

const FLOORS_PCT: [f64; 10] = [1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 7.5, 10.0, 20.0];
/// In tenths. Under 2, a series with two levels would be red at its worse one.
const K_TENTHS: std::ops::RangeInclusive<u32> = 20..=100;
/// A rate can be vouched for once a history is long enough to expect this many false reds at it.
const EXPECTED_REDS: f64 = 3.0;

#[derive(Clone, Copy, Serialize)]
pub struct Suggestion {
    pub floor: f64,
    pub k: f64,
    /// False when history is too short to show the wanted rate.
    pub well_founded: bool,
}

/// Baseline and noise do not depend on thresholds, so the search need not replay history.
pub(super) struct QuietNight {
    value: f64,
    baseline: f64,
    noise_pct: f64,
    min_change: f64,
    better: Better,
}

impl QuietNight {
    /// `None` where neither floor nor k has a say.
    pub fn of(Trial { point, policy, expectation }: &Trial) -> Option<Self> {
        let baseline = expectation.baseline.filter(|&baseline| baseline != 0.0 && !expectation.budgeted)?;
        let (min_change, better) = (policy.min_change, policy.better);
        Some(Self { value: point.value, baseline, noise_pct: expectation.noise_pct?, min_change, better })
    }
}

/// `None` without a quiet night, or if no floor and k in the range searched is calm enough.
/// The rules of `thresholds` stay as they are.
pub fn suggest(backtest: &Backtest, thresholds: &Thresholds, false_reds_per_1000: f64) -> Option<Suggestion> {
    let allowed = false_reds_per_1000 * backtest.score.quiet_trials as f64 / 1000.0;
    let ks: Vec<f64> = K_TENTHS.map(|tenths| f64::from(tenths) / 10.0).collect();
    let candidate = |floor: f64| {
        let reds = |k: f64| count_reds(backtest, &thresholds.with_defaults(floor, k), |night| [night.value]);
        let k = *ks.get(ks.partition_point(|&k| reds(k) as f64 > allowed))?;
        let catches =
            count_reds(backtest, &thresholds.with_defaults(floor, k), |night| slowed(night.better, night.value));
        Some((catches, Suggestion { floor, k, well_founded: allowed >= EXPECTED_REDS }))
    };
    // Of equals this takes the last, whose floor is the highest.
    let best = FLOORS_PCT.into_iter().filter_map(candidate).max_by_key(|&(catches, _)| catches);
    best.filter(|_| backtest.score.quiet_trials > 0).map(|(_, suggestion)| suggestion)
}

fn count_reds<const N: usize>(
    backtest: &Backtest,
    thresholds: &Thresholds,
    values: impl Fn(&QuietNight) -> [f64; N],
) -> usize {
    let mut reds = 0;
    for series in &backtest.quiet {
        let rule = thresholds.rule(&series.device, &series.name);
        for night in &series.nights {
            let (limit, _) =
                limit(night.better, night.baseline, threshold_pct(&rule, night.noise_pct), night.min_change);
            reds += values(night).into_iter().filter(|&value| !night.better.is_worse(limit, value)).count();
        }
    }
    reds
}
