//! A whole series as hindsight sees it, for finding its changes and its quiet nights.

use crate::history::{Point, Series, Timeline};
use crate::results::{Better, Fingerprint};

/// One point a nightly and none of excluded runs, cut wherever neighbours are not comparable.
pub fn stretches<'a>(timeline: &Timeline, series: &'a Series) -> Vec<Vec<&'a Point>> {
    let mut stretches: Vec<Vec<&Point>> = Vec::new();
    let mut hardware: Option<&Fingerprint> = None;
    for point in series.points.iter().filter(|point| timeline.run(point).excluded.is_none()) {
        let run = timeline.run(point);
        let same_hardware = hardware.zip(run.fingerprint.as_ref()).is_none_or(|(then, now)| then == now);
        hardware = run.fingerprint.as_ref().or(hardware);
        let continues = |last: &&Point| same_hardware && (last.unit, last.coverage) == (point.unit, point.coverage);
        match stretches.last_mut().filter(|stretch| stretch.last().is_some_and(continues)) {
            Some(stretch) => {
                stretch.pop_if(|last| timeline.run(last).nightly == run.nightly);
                stretch.push(point);
            }
            None => stretches.push(vec![point]),
        }
    }
    stretches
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
