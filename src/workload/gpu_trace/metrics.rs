//! The traces of one execution's processes, as metrics.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use anyhow::{Result, bail};

use super::records::{Launch, Process};
use crate::input::glob::Glob;
use crate::manifest::TraceCase;
use crate::results::gpu::{GPU_TIME, LAUNCHES, REGISTERS};
use crate::results::{Metric, Unit};
use crate::workload::kernel::names;

pub const PEAK_DEVICE_MEMORY: &str = "peak_device_memory";
const NAMES_SHOWN: usize = 5;

#[derive(Default)]
struct Total {
    nanoseconds: f64,
    launches: u64,
    registers: u64,
}

pub fn of(processes: &[Process], case: &TraceCase) -> Result<Vec<Metric>> {
    let (mut totals, mut busy, mut copies) = (BTreeMap::<String, Total>::new(), Vec::new(), Vec::new());
    for process in processes {
        let names = kernel_names(process);
        let chosen = chosen(process, &names, case);
        for launch in &chosen {
            let total = totals.entry(names[&launch.name].clone()).or_default();
            total.nanoseconds += (launch.span.end - launch.span.start) as f64;
            (total.launches, total.registers) = (total.launches + 1, total.registers.max(launch.registers));
        }
        busy.extend(chosen.iter().map(|launch| launch.span.clone()));
        copies.extend(&process.copies);
    }
    let busy = merged(busy);
    let Some(window) = busy.first().zip(busy.last()).map(|(first, last)| first.start..last.end) else {
        bail!("{}", why_nothing(processes, case));
    };
    if case.is_selective() {
        copies.retain(|(span, _)| span.end > window.start && span.start < window.end);
    }
    let copying = || copies.iter().map(|(span, _)| span.clone());
    let every_launch = processes.iter().flat_map(|process| &process.launches).map(|launch| launch.span.clone());
    let within =
        |span: Range<u64>| span.start.clamp(window.start, window.end)..span.end.clamp(window.start, window.end);
    let idle =
        seconds(std::slice::from_ref(&window)) - seconds(&merged(every_launch.chain(copying()).map(within).collect()));

    let tracked = |name: &str, value, unit| Metric::new(name, value, unit).tracked_only();
    let mut metrics = vec![
        Metric::new(GPU_TIME, seconds(&busy), Unit::Seconds),
        tracked(LAUNCHES, totals.values().map(|total| total.launches as f64).sum(), Unit::Count),
        tracked("copy_time", seconds(&merged(copying().collect())), Unit::Seconds),
        tracked("copy_bytes", copies.iter().map(|(_, bytes)| *bytes as f64).sum(), Unit::Bytes),
        tracked("idle_time", idle.max(0.0), Unit::Seconds),
        tracked(PEAK_DEVICE_MEMORY, peak_bytes(processes), Unit::Bytes),
    ];
    for (kernel, total) in totals {
        let time = format!("{GPU_TIME}/{kernel}");
        let counts = [(LAUNCHES, total.launches), (REGISTERS, total.registers)].map(|(name, count)| Metric {
            parent: Some(time.clone()),
            ..tracked(&format!("{time}/{name}"), count as f64, Unit::Count)
        });
        metrics
            .push(Metric { parent: Some(GPU_TIME.into()), ..tracked(&time, total.nanoseconds / 1e9, Unit::Seconds) });
        metrics.extend(counts);
    }
    Ok(metrics)
}

fn kernel_names(process: &Process) -> HashMap<u64, String> {
    let mut names = HashMap::new();
    for launch in &process.launches {
        let symbol = process.names.get(&launch.name).map_or("?", String::as_str);
        names.entry(launch.name).or_insert_with(|| names::for_metric(&names::of_source(symbol)));
    }
    names
}

/// A launch is in a range if the call that queued it was, on any thread: the GPU runs it later, and
/// PyTorch's backward pass has threads of its own.
fn chosen<'a>(process: &'a Process, names: &HashMap<u64, String>, case: &TraceCase) -> Vec<&'a Launch> {
    let ranges = case.range.as_ref().map(|wanted| {
        let wanted = Glob::new(wanted);
        let is_wanted = |key| process.names.get(key).is_some_and(|name| wanted.matches(name));
        merged(process.ranges.iter().filter(|(key, _)| is_wanted(key)).map(|(_, span)| span.clone()).collect())
    });
    let is_in_range = |launch: &Launch| {
        let queued = process.calls.get(&launch.correlation).copied().unwrap_or(launch.span.start);
        ranges.as_ref().is_none_or(|ranges| {
            ranges.get(ranges.partition_point(|range| range.end < queued)).is_some_and(|range| range.start <= queued)
        })
    };
    let is_named = |symbol: &str| case.kernels.is_empty() || case.kernels.iter().any(|it| names::matches(it, symbol));
    let is_named: HashMap<u64, bool> =
        names.keys().map(|key| (*key, process.names.get(key).is_some_and(|symbol| is_named(symbol)))).collect();
    let mut launches: Vec<&Launch> =
        process.launches.iter().filter(|it| is_named[&it.name] && is_in_range(it)).collect();
    launches.sort_by_key(|launch| launch.span.start);
    let mut seen: HashMap<u64, u32> = HashMap::new();
    launches.retain(|launch| *seen.entry(launch.name).and_modify(|seen| *seen += 1).or_insert(1) > case.skip);
    launches
}

fn why_nothing(processes: &[Process], case: &TraceCase) -> String {
    let mut launched: Vec<String> = processes.iter().flat_map(|process| kernel_names(process).into_values()).collect();
    launched.sort();
    launched.dedup();
    match (processes.len(), launched.len()) {
        (0, _) => "never started CUDA, so nothing was traced; a container or a cleared environment hides it".into(),
        (_, 0) => "launched no kernel".into(),
        (_, count) => {
            let given =
                [("`kernels`", !case.kernels.is_empty()), ("`range`", case.range.is_some()), ("`skip`", case.skip > 0)];
            let given: Vec<&str> = given.into_iter().filter_map(|(key, is_given)| is_given.then_some(key)).collect();
            let names = launched[..count.min(NAMES_SHOWN)].join(", ");
            format!("has no launch left after {}; it launched {names}", given.join(" and "))
        }
    }
}

/// In order and apart, so that work on several streams at once counts once.
fn merged(mut spans: Vec<Range<u64>>) -> Vec<Range<u64>> {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let overlaps = later.start <= earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    spans
}

fn seconds(spans: &[Range<u64>]) -> f64 {
    spans.iter().map(|span| (span.end - span.start) as f64).sum::<f64>() / 1e9
}

fn peak_bytes(processes: &[Process]) -> f64 {
    let mut changes: Vec<(u64, i64)> = processes.iter().flat_map(|process| process.memory.iter().copied()).collect();
    changes.sort_unstable();
    let add = |(held, peak): (f64, f64), &(_, bytes): &(u64, i64)| (held + bytes as f64, peak.max(held + bytes as f64));
    changes.iter().fold((0.0, 0.0), add).1
}
