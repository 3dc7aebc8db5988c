//! Summaries of samples.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    pub count: usize,
    pub min: f64,
    pub mean: f64,
    /// With n − 1 degrees of freedom; 0 for a single sample.
    pub stddev: f64,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
    pub max: f64,
}

impl Stats {
    pub fn of(samples: &[f64]) -> Option<Self> {
        let sorted = sorted(samples);
        let count = sorted.len() as f64;
        let mean: f64 = sorted.iter().map(|sample| sample / count).sum();
        // `hypot` keeps the sum of squares from overflowing, which JSON could not store.
        let spread = sorted.iter().fold(0.0, |sum: f64, sample| sum.hypot(sample - mean));
        Some(Self {
            count: sorted.len(),
            min: *sorted.first()?,
            mean,
            stddev: (spread / (count - 1.0).max(1.0).sqrt()).min(f64::MAX),
            p50: quantile(&sorted, 0.5)?,
            p95: quantile(&sorted, 0.95)?,
            p99: quantile(&sorted, 0.99)?,
            max: *sorted.last()?,
        })
    }
}

pub fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

pub fn median(values: &[f64]) -> Option<f64> {
    quantile(&sorted(values), 0.5)
}

/// The mean of the middle half. Medians of a coarse timer would mostly tie, and hide a change under one tick.
pub fn trimmed_mean(values: &[f64]) -> f64 {
    let (sorted, quarter) = (sorted(values), (values.len() + 1) / 4);
    let middle = &sorted[quarter..sorted.len() - quarter];
    middle.iter().sum::<f64>() / middle.len() as f64
}

/// Interpolates between neighbours of an ascending slice.
pub fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    let position = share * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    let weight = position.fract();
    Some(if below == above { below } else { below * (1.0 - weight) + above * weight })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summarises_samples_in_any_order() {
        let stats = Stats::of(&[4.0, 1.0, 3.0, 2.0]).unwrap();
        assert_eq!((stats.count, stats.min, stats.mean, stats.p50, stats.max), (4, 1.0, 2.5, 2.5, 4.0));
        assert!((stats.stddev - (5.0_f64 / 3.0).sqrt()).abs() < 1e-12);
        assert!((stats.p95 - 3.85).abs() < 1e-12);
        assert_eq!(Stats::of(&[]), None);
    }
}
