//! Several attempts at one case, made into one value a metric.

use std::collections::HashMap;

use super::Attempt;
use crate::results::{Broken, Measured, Metric, Stats, stats};

/// Each metric's pairs, or else its median over the attempts that have it, under its full name.
pub fn combine(case: &str, attempts: &[Attempt], paired: Option<&Attempt>) -> Measured {
    let is_paired = |metric: &str| paired.is_some_and(|paired| paired.covers(metric));
    let alone = attempts.iter().flat_map(|attempt| &attempt.measured.metrics).filter(|metric| !is_paired(&metric.name));
    let (mut readings, mut places) = (Vec::<Vec<&Metric>>::new(), HashMap::new());
    for metric in alone.chain(paired.iter().flat_map(|paired| &paired.measured.metrics)) {
        let place = *places.entry(&metric.name).or_insert(readings.len());
        readings.resize_with(readings.len().max(place + 1), Vec::new);
        readings[place].push(metric);
    }
    let mut broken: Vec<Broken> = Vec::new();
    for failed in attempts.iter().chain(paired).flat_map(|attempt| &attempt.measured.broken) {
        let case = format!("{case}/{}", failed.case);
        if broken.iter().all(|known| known.case != case) {
            broken.push(Broken { case, failure: failed.failure.clone() });
        }
    }
    let combined = |readings: &Vec<&Metric>| {
        let name = &readings.first()?.name;
        let tries = if is_paired(name) { 1 } else { attempts.iter().filter(|attempt| attempt.covers(name)).count() };
        Some(median(readings, tries)?.in_case(case))
    };
    let details = attempts.iter().chain(paired).flat_map(|attempt| attempt.measured.details.clone()).collect();
    Measured { metrics: readings.iter().filter_map(combined).collect(), broken, details }
}

fn median(readings: &[&Metric], attempts: usize) -> Option<Metric> {
    let unit = readings.first()?.unit;
    let trusted: Vec<&Metric> =
        readings.iter().copied().filter(|reading| reading.unit == unit && reading.inconclusive.is_none()).collect();
    // One reading cannot confirm itself, however many attempts were made.
    let doubt = (trusted.len() < attempts.min(2)).then(|| {
        let given = readings.iter().find_map(|reading| reading.inconclusive.clone());
        given.unwrap_or_else(|| format!("only 1 of {attempts} attempts reported it"))
    });
    let used = if trusted.is_empty() { &readings[..1] } else { &trusted[..] };
    let values: Vec<f64> = used.iter().map(|reading| reading.value).collect();
    let value = stats::median(&values)?;
    let typical = used.iter().min_by(|a, b| (a.value - value).abs().total_cmp(&(b.value - value).abs()))?;
    let samples: Vec<f64> = used.iter().flat_map(|reading| &reading.samples).copied().collect();
    let stats = if used.len() > 1 { Stats::of(&samples).or(typical.stats) } else { typical.stats };
    Some(Metric { value, attempts: values, inconclusive: doubt, stats, samples, ..(*typical).clone() })
}
