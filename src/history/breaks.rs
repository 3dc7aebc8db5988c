//! Nights that no ratio leads across, as when neither the anchor nor the last nightly's commit could be measured.
//! A step there would never show, so the plain values on either side speak for it.

use std::collections::BTreeMap;

use super::{Point, Run};
use crate::results::stats;

/// How many nights on each side are looked at. A machine may drift over more.
const REACH: usize = 10;
/// Fewer on the two sides together show no scatter.
const FEWEST_NIGHTS: usize = 5;
/// Three standard errors of a median, which is 1.25 times a mean's, from a median deviation, which is 1/1.48 of a
/// standard one.
const MARGIN: f64 = 3.0 * 1.25 * 1.48;

/// Makes the parts of `line` comparable where the `plain` values show a step between them. Elsewhere they stay apart,
/// since a difference in the machines would read as a step in the ratios.
pub fn bridge(line: &mut [Point], plain: &[Point], runs: &[Run]) {
    let measured = |point: &Point| &plain[plain.partition_point(|it| it.run < point.run)];
    let mut counted: Vec<&mut Point> = line.iter_mut().filter(|it| runs[it.run as usize].excluded.is_none()).collect();
    let mut before: Vec<Point> = Vec::new();
    for part in counted.chunk_by_mut(|one, next| (one.unit, one.coverage) == (next.unit, next.coverage)) {
        let after: Vec<Point> = part.iter().take(REACH).map(|point| **point).collect();
        let is_alike = |one: &Point, other: &Point| (one.unit, one.coverage) == (other.unit, other.coverage);
        if let Some(last) = before.first().filter(|last| is_alike(measured(last), measured(&after[0])))
            && let Some(step) = step([&before, &after].map(|side| levels(side, measured, runs)))
        {
            let scale = last.value * step / after[0].value;
            for point in part.iter_mut() {
                point.coverage = last.coverage;
                point.value =
                    Some(point.value * scale).filter(|it| point.is_ratio && it.is_normal()).unwrap_or(point.value);
            }
        }
        before = part.iter().rev().take(REACH).map(|point| **point).collect();
    }
}

type Levels = BTreeMap<Option<usize>, Vec<f64>>;

/// By hardware, the logarithm of what each night would have measured of the code at the break. `side` starts there.
fn levels<'a>(side: &[Point], measured: impl Fn(&Point) -> &'a Point, runs: &[Run]) -> Levels {
    let mut levels = Levels::new();
    for point in side {
        let since_the_break = if point.is_ratio { point.value / side[0].value } else { 1.0 };
        levels
            .entry(runs[point.run as usize].hardware)
            .or_default()
            .push((measured(point).value / since_the_break).ln());
    }
    levels
}

/// The new value over the old, on the hardware that both sides have most of, if its scatter cannot account for that.
fn step([before, after]: [Levels; 2]) -> Option<f64> {
    let common = before.iter().filter_map(|(hardware, then)| Some([then, after.get(hardware)?]));
    let [then, now] = common.max_by_key(|[then, now]| then.len().min(now.len()))?;
    let (old, new) = (stats::median(then)?, stats::median(now)?);
    let deviations: Vec<f64> =
        then.iter().map(|it| it - old).chain(now.iter().map(|it| it - new)).map(f64::abs).collect();
    let margin = MARGIN * stats::median(&deviations)? * (1.0 / then.len() as f64 + 1.0 / now.len() as f64).sqrt();
    (deviations.len() >= FEWEST_NIGHTS && (new - old).abs() > margin).then(|| (new - old).exp())
}
