//! Peaks measured at doubling sizes, and what they predict for a larger one.

use crate::manifest::Growth;

/// A peak varies by a few hundred KiB between runs, and extrapolation multiplies that. Probing
/// goes on until a doubling adds this much, which keeps the error of the slope to a few percent.
const CLEAR_GROWTH: f64 = (16 << 20) as f64;

/// A doubling adds four times what the last did once the square dominates, and twice before that.
/// From this ratio on, a linear term inflates the fitted square by under a tenth.
const SQUARE_DOMINATES: f64 = 3.75;

/// A command may refuse a tiny size, so a first probe that fails is tried this often, each time
/// [`RETRY_FACTOR`] times as large.
const FIRST_PROBE_TRIES: usize = 4;
const RETRY_FACTOR: i64 = 4;

#[derive(Default)]
pub struct MemoryGrowth {
    /// Sizes and their peaks in bytes, ascending.
    peaks: Vec<(i64, f64)>,
    /// The sizes whose probes failed.
    failures: Vec<i64>,
}

impl MemoryGrowth {
    pub fn add(&mut self, size: i64, peak: f64) {
        self.peaks.insert(self.peaks.partition_point(|(known, _)| *known < size), (size, peak));
    }

    pub fn fail(&mut self, size: i64) {
        self.failures.push(size);
    }

    /// The next size worth probing on the way to `target`. It is never one known not to fit.
    pub fn next_size(&self, first: i64, target: i64, growth: Growth, have: f64) -> Option<i64> {
        let is_open = |size: &i64| (1..target).contains(size) && !self.failures.contains(size);
        let Some(&(largest, peak)) = self.peaks.last() else {
            let next = self.failures.last().map_or(first, |failed| failed.saturating_mul(RETRY_FACTOR));
            return Some(next).filter(|next| is_open(next) && self.failures.len() < FIRST_PROBE_TRIES);
        };
        let fits = |size: &i64| self.predict(*size, growth).unwrap_or(peak) <= have;
        let larger =
            Some(largest.saturating_mul(2)).filter(|size| is_open(size) && fits(size) && !self.is_clear(growth));
        // One peak says nothing of growth, so with no room above it the second is taken below.
        larger.or(Some(largest / 2).filter(|size| self.peaks.len() == 1 && is_open(size)))
    }

    fn is_clear(&self, growth: Growth) -> bool {
        match (growth, &self.peaks[..]) {
            (Growth::Linear, [.., (_, lower), (_, upper)]) => upper - lower >= CLEAR_GROWTH,
            (Growth::Quadratic, [.., (_, lowest), (_, lower), (_, upper)]) => {
                upper - lower >= CLEAR_GROWTH.max(SQUARE_DOMINATES * (lower - lowest))
            }
            _ => false,
        }
    }

    /// Through the two largest probes, and `None` without two. The constant term keeps what does
    /// not grow, such as a model's weights, from being multiplied.
    pub fn predict(&self, size: i64, growth: Growth) -> Option<f64> {
        let scale = |size: i64| (size as f64).powi(if growth == Growth::Quadratic { 2 } else { 1 });
        let [.., (small, lower), (large, upper)] = self.peaks[..] else { return None };
        let slope = (upper - lower).max(0.0) / (scale(large) - scale(small));
        Some(upper + slope * (scale(size) - scale(large)))
    }

    /// What any larger size needs at the least.
    pub fn largest_peak(&self) -> Option<f64> {
        self.peaks.last().map(|(_, peak)| *peak)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: f64 = (1 << 20) as f64;

    fn climb(target: i64, growth: Growth, have: f64, peak: impl Fn(f64) -> f64) -> MemoryGrowth {
        let mut peaks = MemoryGrowth::default();
        while let Some(size) = peaks.next_size(1, target, growth, have) {
            peaks.add(size, peak(size as f64));
        }
        peaks
    }

    #[test]
    fn a_fixed_cost_is_not_multiplied() {
        let linear = climb(1 << 20, Growth::Linear, f64::MAX, |n| (900.0 + n) * MIB);
        assert_eq!(linear.peaks.last().unwrap().0, 32);
        assert_eq!(linear.predict(4096, Growth::Linear), Some(4996.0 * MIB));
        let quadratic = climb(1 << 20, Growth::Quadratic, f64::MAX, |n| (900.0 + n * n) * MIB);
        assert_eq!(quadratic.predict(100, Growth::Quadratic), Some(10_900.0 * MIB));
    }

    #[test]
    fn noise_at_tiny_sizes_does_not_decide() {
        let noise = |n: f64| n.log2() % 2.0 * 0.3 * MIB;
        let peaks = climb(1 << 40, Growth::Linear, f64::MAX, |n| 2.0 * MIB + 8.0 * n + noise(n));
        let ratio = peaks.predict(1 << 40, Growth::Linear).unwrap() / (8_u64 << 40) as f64;
        assert!((0.97..1.03).contains(&ratio), "{ratio}");
    }

    #[test]
    fn a_linear_cost_at_small_sizes_is_not_squared() {
        let peak = |n: f64| (n + n * n / 1024.0) * MIB;
        let peaks = climb(1 << 20, Growth::Quadratic, f64::MAX, peak);
        let ratio = peaks.predict(1 << 20, Growth::Quadratic).unwrap() / peak((1 << 20) as f64);
        assert!((1.0..1.1).contains(&ratio), "{ratio}");
    }

    #[test]
    fn one_peak_predicts_nothing_and_gets_a_second_below_it() {
        let mut peaks = MemoryGrowth::default();
        peaks.add(512, 512.0 * MIB);
        assert_eq!(peaks.predict(1024, Growth::Linear), None);
        assert_eq!(peaks.next_size(512, 1024, Growth::Linear, f64::MAX), Some(256));
        peaks.add(256, 256.0 * MIB);
        assert_eq!(peaks.predict(1024, Growth::Linear), Some(1024.0 * MIB));
    }

    #[test]
    fn no_probe_is_the_case_itself_or_too_large() {
        assert_eq!(climb(8, Growth::Linear, f64::MAX, |_| MIB).peaks.last().unwrap().0, 4);
        assert_eq!(climb(1 << 20, Growth::Linear, 7.0 * MIB, |n| n * MIB).peaks.last().unwrap().0, 4);
    }
}
