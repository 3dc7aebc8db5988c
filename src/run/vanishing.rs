//! Benchmarks of under a nanosecond. An empty loop takes a cycle or two, by where it happens to lie; but so may a
//! byte's worth of real work. So they are judged like any other, and only what gives no verdict is left out.

use crate::results::{Measured, Metric, Paired, Unit, stats};
use crate::verdict::pairs::leaves_large_slowdown_open;

/// In seconds.
const EMPTY_LOOP: f64 = 1e-9;
/// Not even a byte is read in less.
const NO_LOOP: f64 = 2e-12;
/// Of its time: an empty loop's second cycle. History has no other layouts to tell that by.
const ONE_CYCLE: f64 = 0.6;
/// An empty loop that these do not decide is not worth more.
pub const MOST_PAIRS: usize = 24;

pub fn may_be_empty(metric: &Metric) -> bool {
    metric.unit == Unit::Seconds && longer_side(metric) < EMPTY_LOOP
}

fn longer_side(metric: &Metric) -> f64 {
    metric.pairs.as_ref().and_then(|pairs| stats::median(&pairs.base)).unwrap_or(0.0).max(metric.value)
}

/// `judge` gives `None` for a lone side.
pub fn point_out(measured: &mut Measured, judge: impl Fn(&Metric) -> Option<Paired>) {
    let mut notes = Vec::new();
    for metric in measured.metrics.iter_mut().filter(|metric| metric.gated && may_be_empty(metric)) {
        let paired = judge(metric);
        if paired.is_none() {
            metric.resolution = metric.resolution.max(ONE_CYCLE * metric.value);
        }
        metric.gated = longer_side(metric) >= NO_LOOP && !paired.as_ref().is_some_and(leaves_large_slowdown_open);
        notes.push(match metric.gated {
            true => format!("`{}` takes under 1 ns; see that its work is not optimised away", metric.name),
            false => format!("`{}` was optimised away (under 1 ns), so it is not gated", metric.name),
        });
    }
    notes.into_iter().for_each(|note| measured.add_note(note));
}
