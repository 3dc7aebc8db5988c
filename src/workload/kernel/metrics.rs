//! A kernel's samples as metrics. Only `gpu_time` is gated: the rest follow from it.

use std::collections::BTreeMap;

use super::protocol::Prepared;
use crate::manifest::kernel::Kernel;
use crate::results::{Better, Metric, Unit, stats};

/// What cuda.h gives as the events' resolution.
pub const STATED_RESOLUTION_SECONDS: f64 = 0.5e-6;
/// Many GPUs' event timers step by this much.
const COARSEST_TICK_SECONDS: f64 = 1.024e-6;

pub fn of(samples: Vec<f64>, kernel: &Kernel, prepared: &Prepared) -> Vec<Metric> {
    let resolution = resolution(&[&samples[..], &prepared.empty_seconds].concat());
    let Some(time) = Metric::from_samples("gpu_time", samples, Unit::Seconds) else { return Vec::new() };
    let bandwidth = kernel.bytes.map(|bytes| bytes / time.value);
    let share = bandwidth.zip(prepared.peak_bandwidth).map(|(bandwidth, peak)| bandwidth / peak);
    let tracked = [
        ("gpu_time_p95", time.stats.map(|stats| stats.p95), Unit::Seconds, Better::Lower),
        ("gpu_time_p99", time.stats.map(|stats| stats.p99), Unit::Seconds, Better::Lower),
        ("empty_launch_time", stats::median(&prepared.empty_seconds), Unit::Seconds, Better::Lower),
        ("bandwidth", bandwidth, Unit::BytesPerSecond, Better::Higher),
        ("bandwidth_share", share, Unit::Ratio, Better::Higher),
        ("flops", kernel.flops.map(|flops| flops / time.value), Unit::FlopsPerSecond, Better::Higher),
    ];
    let tracked = tracked.into_iter().filter_map(|(name, value, unit, better)| {
        Some(Metric { better, ..Metric::new(name, value.filter(|value| value.is_finite())?, unit).tracked_only() })
    });
    std::iter::once(Metric { resolution, ..time }).chain(tracked).collect()
}

pub fn details(kernel: &Kernel, prepared: &Prepared) -> BTreeMap<String, String> {
    let gpu = &prepared.gpu;
    let details = [
        ("gpu", gpu.name.clone()),
        ("driver", gpu.driver.clone()),
        ("nvrtc", prepared.nvrtc.clone()),
        ("arch", kernel.launch.code.arch.as_ref().unwrap_or(&gpu.target.arch).to_string()),
        ("cubin", prepared.hash.clone()),
        ("reference", kernel.reference.as_ref().map_or("none".into(), |reference| reference.launch.code.entry.clone())),
    ];
    details.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

/// A median can move by a whole tick of the timer with no change in the kernel, so it takes more
/// than one to mean anything. The tick is the smallest step between two of the times.
fn resolution(seconds: &[f64]) -> f64 {
    let sorted = stats::sorted(seconds);
    let steps = sorted.windows(2).map(|neighbours| neighbours[1] - neighbours[0]).filter(|step| *step >= 1e-9);
    (1.5 * steps.fold(COARSEST_TICK_SECONDS, f64::min)).max(STATED_RESOLUTION_SECONDS)
}

#[cfg(test)]
mod tests {
    use super::resolution;

    #[test]
    fn one_tick_of_a_coarse_timer_is_within_the_resolution() {
        let in_nanoseconds = |times: &[f64]| (resolution(times) * 1e9).round();
        assert_eq!(in_nanoseconds(&[5.12e-6, 6.144e-6, 5.12e-6]), 1536.0);
        assert_eq!(in_nanoseconds(&[5.12e-6; 3]), 1536.0);
        assert_eq!(in_nanoseconds(&[5.12e-6, 5.152e-6]), 500.0);
    }
}
