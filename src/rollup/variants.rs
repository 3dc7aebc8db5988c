//! An op's implementations at each shape, beside the reference.

use serde::Serialize;

use super::lookup::Lookup;
use crate::results::{Better, Comparison, Metric, Unit};

#[derive(Debug, Serialize)]
pub struct Fastest {
    pub device: String,
    pub shape: String,
    pub fastest: String,
    pub value: f64,
    pub unit: Unit,
    pub reference: String,
    /// `None`, like the speed-up, when the reference was not measured.
    pub reference_value: Option<f64>,
    pub speedup: Option<f64>,
    /// Variants that took no part: broken, skipped, inconclusive or in another unit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unmeasured: Vec<String>,
    /// The reference first.
    pub measured: Vec<MeasuredVariant>,
}

#[derive(Debug, Serialize)]
pub struct MeasuredVariant {
    pub name: String,
    pub value: f64,
    pub speedup: Option<f64>,
    pub memory_bytes: Option<f64>,
    /// As a multiple of the reference's.
    pub memory_ratio: Option<f64>,
}

pub fn fastest(device: &str, comparison: &Comparison, lookup: &Lookup) -> Option<Fastest> {
    let trusted = |case: &str| lookup.main_metric(case).ok().filter(|metric| metric.inconclusive.is_none());
    let variants = comparison.variants.iter();
    let mut measured: Vec<(&String, &Metric)> =
        variants.clone().filter_map(|variant| Some((&variant.name, trusted(&variant.case)?))).collect();
    // The reference goes first: it sets the unit, and wins a tie.
    measured.sort_by_key(|(name, _)| **name != comparison.reference);
    let (first, first_metric) = *measured.first()?;
    let Metric { unit, better, .. } = *first_metric;
    measured.retain(|(_, metric)| (metric.unit, metric.better) == (unit, better));

    let faster = |best: (_, f64), other: (_, f64)| if better.is_worse(best.1, other.1) { other } else { best };
    let (fastest, value) = measured.iter().map(|(name, metric)| (*name, metric.value)).reduce(faster)?;
    let reference_value = (*first == comparison.reference).then_some(first_metric.value);
    let speedup = |value: f64| {
        let ratio = |reference: f64| if better == Better::Lower { reference / value } else { value / reference };
        reference_value.map(ratio).filter(|ratio| ratio.is_finite())
    };
    let memory = |name: &str| lookup.memory(&variants.clone().find(|variant| variant.name == name)?.case);
    let memory_ratio = |name: &str| Some(memory(name)? / memory(&comparison.reference)?);
    let entry = |(name, metric): &(&String, &Metric)| MeasuredVariant {
        name: (*name).clone(),
        value: metric.value,
        speedup: speedup(metric.value),
        memory_bytes: memory(name),
        memory_ratio: memory_ratio(name).filter(|ratio| ratio.is_finite()),
    };
    let absent =
        variants.clone().map(|variant| &variant.name).filter(|name| measured.iter().all(|(known, _)| known != name));
    Some(Fastest {
        device: device.to_owned(),
        shape: comparison.shape.clone(),
        fastest: fastest.clone(),
        value,
        unit,
        reference: comparison.reference.clone(),
        reference_value,
        speedup: speedup(value),
        unmeasured: absent.cloned().collect(),
        measured: measured.iter().map(entry).collect(),
    })
}
