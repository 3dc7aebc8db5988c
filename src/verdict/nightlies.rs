//! A whole series as hindsight sees it, for finding its changes and its quiet nights.

use std::collections::BTreeMap;

use crate::history::{Point, Series, Timeline};
use crate::results::{Better, stats};

/// A median of fewer changes of hardware could be a step in the code.
const FEWEST_SWITCHES: usize = 3;

#[derive(Clone, Copy)]
pub struct Night<'a> {
    pub point: &'a Point,
    /// As on the hardware that its stretch has the most runs of.
    pub value: f64,
}

/// One point a nightly and none of excluded runs, in stretches that are comparable within themselves.
pub fn stretches<'a>(timeline: &Timeline, series: &'a Series) -> Vec<Vec<Night<'a>>> {
    let mut points: Vec<&Point> = Vec::new();
    for point in series.points.iter().filter(|point| timeline.run(point).excluded.is_none()) {
        points.pop_if(|last| timeline.run(last).nightly == timeline.run(point).nightly);
        points.push(point);
    }
    let alike = points.chunk_by(|one, next| (one.unit, one.coverage) == (next.unit, next.coverage));
    alike.flat_map(|points| across_hardware(timeline, points)).collect()
}

/// Hosted runners draw another CPU model from night to night. Models that take turns are scaled to one another,
/// and any other is followed on its own, through the others' runs.
fn across_hardware<'a>(timeline: &Timeline, points: &[&'a Point]) -> Vec<Vec<Night<'a>>> {
    let mut by_hardware: BTreeMap<_, Vec<Night>> = BTreeMap::new();
    let mut hardware = points.iter().find_map(|point| timeline.hardware(point));
    for &point in points {
        hardware = timeline.hardware(point).or(hardware);
        by_hardware.entry(hardware).or_default().push(Night { point, value: point.value });
    }
    let mut models: Vec<Vec<Night>> = by_hardware.into_values().collect();
    models.sort_by_key(|nights| std::cmp::Reverse(nights.len()));
    let mut stretches: Vec<Vec<Night>> = Vec::new();
    for nights in models {
        match stretches.iter_mut().find_map(|stretch| scale(stretch, &nights).map(|scale| (stretch, scale))) {
            Some((stretch, scale)) => {
                stretch.extend(nights.iter().map(|night| Night { value: night.value * scale, ..*night }));
                stretch.sort_by_key(|night| night.point.run);
            }
            None => stretches.push(nights),
        }
    }
    stretches
}

/// What `others` must be multiplied by to fit into `stretch`, by the nights on which one follows the other.
fn scale(stretch: &[Night], others: &[Night]) -> Option<f64> {
    let mut all: Vec<(&Night, bool)> = stretch.iter().map(|night| (night, false)).collect();
    all.extend(others.iter().map(|night| (night, true)));
    all.sort_by_key(|(night, _)| night.point.run);
    let ratio = |pair: &[(&Night, bool)]| match *pair {
        [(own, false), (other, true)] | [(other, true), (own, false)] => Some((own.value / other.value).ln()),
        _ => None,
    };
    let ratios: Vec<f64> = all.windows(2).filter_map(ratio).filter(|ratio| ratio.is_finite()).collect();
    let scale = stats::median(&ratios).filter(|_| ratios.len() >= FEWEST_SWITCHES)?.exp();
    others.iter().all(|night| (night.value * scale).is_finite()).then_some(scale)
}

/// What turns `values` into costs, where lower is better, and back: each is its own inverse. A
/// throughput is judged as the time that it implies, so that the two agree.
pub fn costing(better: Better, values: &[f64]) -> fn(f64) -> f64 {
    match better {
        Better::Lower => |value| value,
        Better::Higher if values.iter().all(|&value| value >= f64::MIN_POSITIVE) => f64::recip,
        Better::Higher => |value| 0.0 - value,
    }
}
