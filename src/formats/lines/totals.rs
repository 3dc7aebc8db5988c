//! Series added up across workers and labels, into metrics.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, ensure};

use super::entry::{Labels, Source};
use super::series::{Family, Series};
use crate::formats::measure::directed;
use crate::results::stats::median;
use crate::results::{Better, Metric, Unit};

const INCOMPLETE: &str = "a part of it had only invalid GPU windows, and is left out";

/// One field of the lines, and how the sharers of one stretch of time combine in it.
#[derive(Clone, Copy)]
struct Column {
    of: fn(&Series) -> &Vec<f64>,
    across_sharers: fn(&[f64]) -> f64,
}

const VALUES: Column = Column { of: |series| &series.values, across_sharers: largest };
/// Sharers spend the same time, each on items of its own.
const ITEMS: Column = Column { of: |series| &series.items, across_sharers: sum };

pub fn metrics(families: &[Family]) -> Result<Vec<Metric>> {
    for family in families.iter().filter(|family| family.unit == Some(Unit::Seconds) && family.is_gated()) {
        let mut times = family.sources.values().flat_map(BTreeMap::values).flat_map(|series| &series.values);
        let advice = r#"check its clock, or give it `"gated": false`"#;
        ensure!(times.all(|time| *time >= 0.0), "`{}` has a negative time; {advice}", family.name);
    }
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
    let values = by_labels(family, VALUES, |_| true);
    let whole = total(family, VALUES).and_then(|samples| metric(family, family.name.clone(), samples, unit));
    let whole = whole.map(|whole| mark_incomplete(whole, family.lost().any(in_total(family))));
    let lost_labels: HashSet<&Labels> = family.lost().map(|source| &source.labels).collect();
    let labelled = values.iter().filter(|(labels, _)| !labels.is_empty()).filter_map(|(labels, samples)| {
        let suffix: String = labels.iter().map(|(key, value)| format!("/{key}={value}")).collect();
        let piece = metric(family, format!("{}{suffix}", family.name), samples.clone(), unit)?;
        let piece = Metric { labels: (*labels).clone(), ..mark_incomplete(piece, lost_labels.contains(labels)) };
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
    let stated = directed(Metric::new(&family.name, 0.0, unit), &family.spelling);
    Some(Metric {
        better: traits.better.unwrap_or(stated.better),
        is_direction_assumed: traits.better.is_none() && stated.is_direction_assumed,
        gated: family.is_gated(),
        parent: traits.parent.clone(),
        inconclusive: traits.inconclusive.clone(),
        ..Metric::from_samples(name, samples, unit)?
    })
}

/// A sum that lacks an addend would look like a win.
fn mark_incomplete(metric: Metric, is_incomplete: bool) -> Metric {
    Metric { inconclusive: metric.inconclusive.or(is_incomplete.then(|| INCOMPLETE.to_owned())), ..metric }
}

/// The items that `time` covers, and how many that makes a second.
fn throughput(family: &Family, time: &Metric) -> Vec<Metric> {
    let Some(items) = total(family, ITEMS) else { return Vec::new() };
    let rates = combine(&[&items, &time.samples], |pair| pair[0] / pair[1]);
    let rates = rates.into_iter().filter(|rate| rate.is_finite()).collect();
    let rate = Metric::from_samples(format!("{}/rate", time.name), rates, Unit::PerSecond);
    let items = Metric::from_samples(format!("{}/items", time.name), items, Unit::Count);
    let rate = rate.map(|rate| Metric { inconclusive: time.inconclusive.clone(), ..rate });
    rate.into_iter().chain(items).map(|metric| Metric { better: Better::Higher, ..metric.tracked_only() }).collect()
}

/// The samples of each set of labels, with shared time counted once and workers added up.
fn by_labels(family: &Family, column: Column, is_wanted: impl Fn(&Source) -> bool) -> BTreeMap<&Labels, Vec<f64>> {
    let mut addends: BTreeMap<&Labels, Vec<Vec<f64>>> = BTreeMap::new();
    for (source, sharers) in family.sources.iter().filter(|(source, _)| is_wanted(source)) {
        let copies: Vec<&Vec<f64>> = sharers.values().map(column.of).filter(|samples| !samples.is_empty()).collect();
        if !copies.is_empty() {
            addends.entry(&source.labels).or_default().push(combine(&copies, column.across_sharers));
        }
    }
    let across_workers = if family.unit == Some(Unit::Ratio) { mean } else { sum };
    addends.into_iter().map(|(labels, addends)| (labels, combine(&addends, across_workers))).collect()
}

/// Which sources make up the total. A line without labels states its worker's total itself, or
/// everybody's if no named worker states one. Rates and ratios of different labels have no sum.
fn in_total(family: &Family) -> impl Fn(&Source) -> bool {
    let states = |source: &Source| source.labels.is_empty() && source.shared.is_none();
    let stating: HashSet<_> =
        family.sources.keys().filter(|source| states(source)).map(|source| &source.worker).collect();
    let is_stated_for_all = stating.len() == 1 && stating.contains(&None);
    let adds_up = matches!(family.unit, Some(Unit::Seconds | Unit::Bytes | Unit::Count));
    move |source| {
        let is_covered = is_stated_for_all || stating.contains(&source.worker);
        states(source) || (!is_covered && (adds_up || source.labels.is_empty()))
    }
}

fn total(family: &Family, column: Column) -> Option<Vec<f64>> {
    let addends: Vec<Vec<f64>> = by_labels(family, column, in_total(family)).into_values().collect();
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
