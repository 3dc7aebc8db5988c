//! How a device's speeds moved together from run to run, which says more of the machine than of any one of them.

use std::collections::HashMap;

use super::baseline::rise;
use crate::history::Timeline;
use crate::results::{Better, stats};

/// Fewer say nothing of their machine.
const FEWEST_SERIES: usize = 3;
const FEWEST_TO_STAND_IN: usize = 5;
const USUAL_RUNS: usize = 30;

/// Medians over a run's gated speeds, each since its last run on the same hardware. Both are fractions.
#[derive(Clone, Copy)]
pub struct CommonMove {
    series: usize,
    size: f64,
    /// Positive when worse.
    pub worsening: f64,
}

/// One for each run.
pub fn of(timeline: &Timeline) -> Vec<Option<CommonMove>> {
    let (mut moves, mut latest) = (vec![Vec::new(); timeline.runs.len()], HashMap::new());
    for series in &timeline.series {
        latest.clear();
        let speeds = series.points.iter().filter(|point| point.gated && point.unit.is_speed());
        for point in speeds.filter(|point| timeline.run(point).excluded.is_none()) {
            let earlier = latest.insert(timeline.hardware(point), point);
            if let Some(earlier) = earlier.filter(|it| (it.unit, it.coverage) == (point.unit, point.coverage)) {
                let sign = if point.better == Better::Lower { 1.0 } else { -1.0 };
                moves[point.run as usize].push(sign * rise(earlier.value, point.value));
            }
        }
    }
    let common = |moves: Vec<f64>| {
        let sizes: Vec<f64> = moves.iter().map(|moved| moved.abs()).collect();
        let series = Some(moves.len()).filter(|&series| series >= FEWEST_SERIES)?;
        Some(CommonMove { series, size: stats::median(&sizes)?, worsening: stats::median(&moves)? })
    };
    moves.into_iter().map(common).collect()
}

/// How far a typical speed has moved on one of the worse nights of late: the upper quartile.
pub fn usual_size(moves: &[Option<CommonMove>]) -> f64 {
    let newest = moves.iter().rev().take(USUAL_RUNS).flatten().filter(|it| it.series >= FEWEST_TO_STAND_IN);
    let sizes = stats::sorted(&newest.map(|it| it.size).collect::<Vec<_>>());
    sizes.get(sizes.len() * 3 / 4).copied().unwrap_or(0.0)
}
