//! Series added up across workers and labels, into metrics.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, ensure};

use super::entry::Labels;
use super::series::{Family, Series};
use crate::results::stats::median;
use crate::results::{Better, Metric, Unit};

pub fn metrics(families: &[Family]) -> Result<Vec<Metric>> {
    let metrics: Vec<Metric> = families.iter().flat_map(family_metrics).collect();
    let mut names = HashSet::new();
    for Metric { name, value, samples, .. } in &metrics {
        ensure!(names.insert(name), "`{name}` is both given and made from labels, items or windows; rename one");
        ensure!(samples.iter().chain([value]).all(|value| value.is_finite()), "the total of `{name}` is not finite");
    }
    Ok(metrics)
}

fn family_metrics(family: &Family) -> Vec<Metric> {
    let unit = family.unit.unwrap_or(Unit::Seconds);
    let values = by_labels(family, |series| &series.values);
    let whole = total(family, &values).and_then(|samples| metric(family, family.name.clone(), samples, unit));
    let labelled = values.iter().filter(|(labels, _)| !labels.is_empty()).filter_map(|(labels, samples)| {
        let suffix: String = labels.iter().map(|(key, value)| format!("/{key}={value}")).collect();
        let piece = metric(family, format!("{}{suffix}", family.name), samples.clone(), unit)?;
        let piece = Metric { labels: (*labels).clone(), ..piece };
        Some(if whole.is_some() { Metric { parent: Some(family.name.clone()), ..piece.tracked_only() } } else { piece })
    });
    let invalid = family
        .invalid
        .map(|count| Metric::new(format!("{}/invalid", family.name), count.into(), Unit::Count).tracked_only());
    let throughput = whole.iter().flat_map(|time| throughput(family, time));
    whole.iter().cloned().chain(throughput).chain(invalid).chain(labelled).collect()
}

fn metric(family: &Family, name: String, samples: Vec<f64>, unit: Unit) -> Option<Metric> {
    let traits = &family.traits;
    Some(Metric {
        better: traits.better.unwrap_or(unit.better()),
        gated: traits.gated.unwrap_or(traits.parent.is_none()),
        parent: traits.parent.clone(),
        inconclusive: traits.inconclusive.clone(),
        ..Metric::from_samples(name, samples, unit)?
    })
}

/// The items that `time` covers, and how many that makes a second.
fn throughput(family: &Family, time: &Metric) -> Vec<Metric> {
    let Some(items) = total(family, &by_labels(family, |series| &series.items)) else { return Vec::new() };
    let rates = combine(&[&items, &time.samples], |pair| pair[0] / pair[1]);
    let rates = rates.into_iter().filter(|rate| rate.is_finite()).collect();
    let rate = Metric::from_samples(format!("{}/rate", time.name), rates, Unit::PerSecond);
    let items = Metric::from_samples(format!("{}/items", time.name), items, Unit::Count);
    rate.into_iter().chain(items).map(|metric| Metric { better: Better::Higher, ..metric.tracked_only() }).collect()
}

/// The samples of each set of labels, with shared time counted once and workers added up.
fn by_labels(family: &Family, column: fn(&Series) -> &Vec<f64>) -> BTreeMap<&Labels, Vec<f64>> {
    let mut addends: BTreeMap<&Labels, Vec<Vec<f64>>> = BTreeMap::new();
    for (source, sharers) in &family.sources {
        let copies: Vec<&Vec<f64>> = sharers.values().map(column).filter(|samples| !samples.is_empty()).collect();
        if !copies.is_empty() {
            addends.entry(&source.labels).or_default().push(combine(&copies, largest));
        }
    }
    let across_workers = if family.unit == Some(Unit::Ratio) { mean } else { sum };
    addends.into_iter().map(|(labels, addends)| (labels, combine(&addends, across_workers))).collect()
}

/// A line without labels states the total itself. Rates and ratios of different labels have no sum.
fn total(family: &Family, by_labels: &BTreeMap<&Labels, Vec<f64>>) -> Option<Vec<f64>> {
    let unlabelled = by_labels.get(&Labels::new());
    let is_stated = family.sources.keys().any(|source| source.labels.is_empty() && source.shared.is_none());
    if is_stated || !matches!(family.unit, Some(Unit::Seconds | Unit::Bytes | Unit::Count)) {
        return unlabelled.cloned();
    }
    let addends: Vec<&Vec<f64>> = by_labels.values().collect();
    (!addends.is_empty()).then(|| combine(&addends, sum))
}

/// Sample by sample where all have as many samples, and else their medians.
fn combine(series: &[impl AsRef<[f64]>], operation: fn(&[f64]) -> f64) -> Vec<f64> {
    let series: Vec<&[f64]> = series.iter().map(AsRef::as_ref).collect();
    let length = series.first().map_or(0, |samples| samples.len());
    if series.iter().any(|samples| samples.len() != length) {
        return vec![operation(&series.into_iter().filter_map(median).collect::<Vec<_>>())];
    }
    (0..length).map(|at| operation(&series.iter().map(|samples| samples[at]).collect::<Vec<_>>())).collect()
}

fn sum(values: &[f64]) -> f64 {
    values.iter().sum()
}

fn mean(values: &[f64]) -> f64 {
    sum(values) / values.len() as f64
}

fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::MIN, f64::max)
}
