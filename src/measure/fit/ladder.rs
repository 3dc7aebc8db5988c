//! Peaks measured at doubling sizes, and what they predict for a larger one.

use crate::manifest::Growth;

/// A peak varies by a few hundred KiB between runs, and extrapolation multiplies that. Probing
/// goes on until a doubling adds this much, which keeps the error of the slope to a few percent.
const CLEAR_GROWTH: f64 = (16 << 20) as f64;

/// Sizes and their peaks in bytes, ascending.
#[derive(Default)]
pub struct Ladder(Vec<(i64, f64)>);

impl Ladder {
    pub fn add(&mut self, size: i64, peak: f64) {
        self.0.push((size, peak));
    }

    /// The next size worth probing on the way to `target`. It is never one that would not fit.
    pub fn next_size(&self, first: i64, target: i64, growth: Growth, have: f64) -> Option<i64> {
        let next = self.0.last().map_or(first, |(size, _)| size.saturating_mul(2));
        let is_clear = matches!(self.0[..], [.., (_, lower), (_, upper)] if upper - lower >= CLEAR_GROWTH);
        let fits = self.predict(next, growth).is_none_or(|need| need <= have);
        (next < target && !is_clear && fits).then_some(next)
    }

    /// Through the two largest probes. The constant term keeps what does not grow, such as a
    /// model's weights, from being multiplied.
    pub fn predict(&self, size: i64, growth: Growth) -> Option<f64> {
        let scale = |size: i64| (size as f64).powi(if growth == Growth::Quadratic { 2 } else { 1 });
        match self.0[..] {
            [] => None,
            [(_, only)] => Some(only),
            [.., (small, lower), (large, upper)] => {
                let slope = (upper - lower).max(0.0) / (scale(large) - scale(small));
                Some(upper + slope * (scale(size) - scale(large)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: f64 = (1 << 20) as f64;

    fn climb(target: i64, growth: Growth, have: f64, peak: impl Fn(f64) -> f64) -> Ladder {
        let mut ladder = Ladder::default();
        while let Some(size) = ladder.next_size(1, target, growth, have) {
            ladder.add(size, peak(size as f64));
        }
        ladder
    }

    #[test]
    fn a_fixed_cost_is_not_multiplied() {
        let linear = climb(1 << 20, Growth::Linear, f64::MAX, |n| (900.0 + n) * MIB);
        assert_eq!(linear.0.last().unwrap().0, 32);
        assert_eq!(linear.predict(4096, Growth::Linear), Some(4996.0 * MIB));
        let quadratic = climb(1 << 20, Growth::Quadratic, f64::MAX, |n| (900.0 + n * n) * MIB);
        assert_eq!(quadratic.predict(100, Growth::Quadratic), Some(10_900.0 * MIB));
    }

    #[test]
    fn noise_at_tiny_sizes_does_not_decide() {
        let noise = |n: f64| n.log2() % 2.0 * 0.3 * MIB;
        let ladder = climb(1 << 40, Growth::Linear, f64::MAX, |n| 2.0 * MIB + 8.0 * n + noise(n));
        let ratio = ladder.predict(1 << 40, Growth::Linear).unwrap() / (8_u64 << 40) as f64;
        assert!((0.97..1.03).contains(&ratio), "{ratio}");
    }

    #[test]
    fn no_probe_is_the_case_itself_or_too_large() {
        assert_eq!(climb(8, Growth::Linear, f64::MAX, |_| MIB).0.last().unwrap().0, 4);
        assert_eq!(climb(1 << 20, Growth::Linear, 7.0 * MIB, |n| n * MIB).0.last().unwrap().0, 4);
    }
}
