//! A kernel's samples as metrics. Only `gpu_time` is gated: the rest follow from it.

use std::collections::BTreeMap;

use super::protocol::{Built, Prepared, Resources};
use crate::manifest::kernel::Kernel;
use crate::results::gpu::*;
use crate::results::{Better, Metric, Unit, stats};

/// What cuda.h gives as the events' resolution.
pub const STATED_RESOLUTION_SECONDS: f64 = 0.5e-6;
/// Many GPUs' event timers step by this much.
const COARSEST_TICK_SECONDS: f64 = 1.024e-6;
/// Under the finest timers' tick, 32 ns. The driver gives times as an f32 of milliseconds.
const ROUNDING_SECONDS: f64 = 10e-9;

pub fn of(samples: Vec<f64>, kernel: &Kernel, prepared: &Prepared) -> Vec<Metric> {
    let resolution = resolution(&[&samples[..], &prepared.empty_seconds].concat());
    let Some(time) = Metric::from_samples(GPU_TIME, samples, Unit::Seconds) else { return Vec::new() };
    let times = [
        ("gpu_time_p95", time.stats.map(|stats| stats.p95)),
        ("gpu_time_p99", time.stats.map(|stats| stats.p99)),
        ("empty_launch_time", stats::median(&prepared.empty_seconds)),
    ];
    let times =
        times.into_iter().filter_map(|(name, value)| Some(Metric::new(name, value?, Unit::Seconds).tracked_only()));
    let others = rates(time.value, kernel, prepared).into_iter().chain(of_build(kernel, &prepared.built));
    std::iter::once(Metric { resolution, ..time }).chain(times).chain(others).collect()
}

/// What a launch of that many seconds achieves.
pub fn rates(seconds: f64, kernel: &Kernel, prepared: &Prepared) -> Vec<Metric> {
    let [bandwidth, flops] = [kernel.bytes, kernel.flops].map(|amount| Some(amount? / seconds));
    let share = |rate: Option<f64>, peak: Option<f64>| Some(rate? / peak?);
    let rates = [
        (BANDWIDTH, bandwidth, Unit::BytesPerSecond),
        (BANDWIDTH_SHARE, share(bandwidth, prepared.peak_bandwidth), Unit::Ratio),
        (FLOPS, flops, Unit::FlopsPerSecond),
        (FLOPS_SHARE, share(flops, kernel.peak_flops.or(prepared.peak_flops)), Unit::Ratio),
    ];
    rates
        .into_iter()
        .filter_map(|(name, value, unit)| Some(higher(name, value.filter(|it| it.is_finite())?, unit)))
        .collect()
}

/// What is known before any launch. It explains a time, and only the time is gated.
pub fn of_build(kernel: &Kernel, built: &Built) -> Vec<Metric> {
    let used = built.facts.iter().flat_map(|facts| of_resources(facts.resources, kernel.launch.geometry.shared));
    used.map(Metric::tracked_only).chain(built.occupancy.map(|share| higher(OCCUPANCY, share, Unit::Ratio))).collect()
}

pub fn of_resources(used: Resources, dynamic_shared_bytes: u32) -> Vec<Metric> {
    let mut metrics = vec![
        Metric::new(REGISTERS, used.registers.into(), Unit::Count),
        Metric::new(SHARED_BYTES, f64::from(used.static_shared_bytes) + f64::from(dynamic_shared_bytes), Unit::Bytes),
        Metric::new(STACK_BYTES, used.stack_bytes.into(), Unit::Bytes),
    ];
    metrics.extend(used.spill_bytes.map(|bytes| Metric::new(SPILL_BYTES, bytes.into(), Unit::Bytes)));
    metrics
        .extend(used.scalar_registers.map(|it| Metric::new(SCALAR_REGISTERS, it.into(), Unit::Count).tracked_only()));
    metrics
}

pub fn higher(name: &str, value: f64, unit: Unit) -> Metric {
    Metric { better: Better::Higher, ..Metric::new(name, value, unit).tracked_only() }
}

pub fn details(kernel: &Kernel, Prepared { gpu, built, .. }: &Prepared) -> BTreeMap<String, String> {
    let details = [
        ("gpu", gpu.name.clone()),
        ("driver", gpu.driver.clone()),
        ("arch", kernel.launch.code.arch.for_gpu(gpu.target.arch).to_string()),
        ("cubin", built.hash.clone()),
        (MACHINE_CODE, machine_code(built)),
        ("reference", kernel.reference.as_ref().map_or("none".into(), |reference| reference.launch.code.entry.clone())),
    ];
    let compiler = built.compiler.iter().map(|(kind, version)| (kind.to_string(), version.clone()));
    details.into_iter().map(|(key, value)| (key.to_owned(), value)).chain(compiler).collect()
}

/// The driver assembles PTX, and equal PTX alike.
pub fn machine_code(built: &Built) -> String {
    built.facts.as_ref().map_or(&built.hash, |facts| &facts.machine_code).clone()
}

/// A median can move by a whole tick of the timer with no change in the kernel, so it takes more than one to mean
/// anything. A coarse timer gives a few times off its grid too, so the smallest step between two does not show it.
fn resolution(seconds: &[f64]) -> f64 {
    let is_on_grid = |time: &&f64| {
        let ticks = **time / COARSEST_TICK_SECONDS;
        (ticks - ticks.round()).abs() * COARSEST_TICK_SECONDS < ROUNDING_SECONDS
    };
    let is_coarse = 2 * seconds.iter().filter(is_on_grid).count() > seconds.len();
    if is_coarse { 1.5 * COARSEST_TICK_SECONDS } else { STATED_RESOLUTION_SECONDS }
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
        assert_eq!(in_nanoseconds(&[12.288e-6, 12.288e-6, 12.32e-6, 13.312e-6]), 1536.0, "one is off the grid");
    }
}
