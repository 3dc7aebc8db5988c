//! The centre of paired differences and its confidence interval: the Hodges-Lehmann estimate, and
//! the shifts that Wilcoxon's signed-rank test does not reject.
//!
//! Between equal sides, random order makes each difference as likely to have one sign as the other.
//! That is all that the test assumes, so it holds for noise of any shape.

use std::sync::LazyLock;

use statrs::distribution::{ContinuousCDF, Normal};

use crate::results::stats::{quantile, sorted};

/// Past this many pairs the normal approximation is used, which in the tails errs on the wide side.
const MOST_COUNTED_EXACTLY: usize = 60;

/// The means of every two differences, in ascending order.
pub struct WalshAverages {
    averages: Vec<f64>,
    pairs: usize,
}

impl WalshAverages {
    pub fn of(differences: &[f64]) -> Self {
        let with_later = |(at, first): (usize, &f64)| {
            let half = first / 2.0;
            differences[at..].iter().map(move |second| half + second / 2.0)
        };
        let averages: Vec<f64> = differences.iter().enumerate().flat_map(with_later).collect();
        Self { averages: sorted(&averages), pairs: differences.len() }
    }

    pub fn centre(&self) -> Option<f64> {
        quantile(&self.averages, 0.5)
    }

    /// The true centre is below this with a probability of `risk` at most.
    pub fn lower_bound(&self, risk: f64) -> Option<f64> {
        self.averages.get(rank(self.pairs, risk)?).copied()
    }

    pub fn upper_bound(&self, risk: f64) -> Option<f64> {
        self.averages.iter().rev().nth(rank(self.pairs, risk)?).copied()
    }
}

/// Even pairs that all agree prove nothing until chance would rarely make them.
pub fn fewest_pairs(risk: f64) -> usize {
    (-risk.log2()).ceil() as usize
}

/// The largest rank sum that chance stays at or below with a probability of `risk` at most.
fn rank(pairs: usize, risk: f64) -> Option<usize> {
    if let Some(chances) = CHANCES.get(pairs) {
        return chances.partition_point(|&chance| chance <= risk).checked_sub(1);
    }
    let n = pairs as f64;
    let (mean, variance) = (n * (n + 1.0) / 4.0, n * (n + 1.0) * (2.0 * n + 1.0) / 24.0);
    Some((mean + Normal::standard().inverse_cdf(risk) * variance.sqrt() - 0.5) as usize)
}

/// For each count of pairs, the chance of each rank sum or less, up to the middle one.
static CHANCES: LazyLock<Vec<Vec<f64>>> = LazyLock::new(|| {
    let mut ways = vec![0.0; MOST_COUNTED_EXACTLY * (MOST_COUNTED_EXACTLY + 1) / 4 + 1];
    ways[0] = 1.0;
    let chances = |pairs: usize| {
        for sum in (pairs..ways.len()).rev().filter(|_| pairs > 0) {
            ways[sum] += ways[sum - pairs];
        }
        let mut total = 0.0;
        let add = |count: &f64| {
            total += count / (pairs as f64).exp2();
            total
        };
        ways[..=pairs * (pairs + 1) / 4].iter().map(add).collect()
    };
    (0..=MOST_COUNTED_EXACTLY).map(chances).collect()
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_the_critical_values_of_the_signed_rank_test() {
        let one_sided = [(5, 0.025, None), (6, 0.025, Some(0)), (10, 0.025, Some(8)), (20, 0.005, Some(37))];
        for (pairs, risk, critical) in one_sided {
            assert_eq!(rank(pairs, risk), critical, "{pairs} pairs");
        }
        assert_eq!(rank(100, 0.025), Some(1954));
        assert_eq!((rank(fewest_pairs(0.001), 0.001), rank(fewest_pairs(0.001) - 1, 0.001)), (Some(0), None));
    }

    #[test]
    fn outliers_do_not_move_the_centre() {
        let averages = WalshAverages::of(&[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 900.0, 500.0]);
        assert_eq!(averages.centre(), Some(1.0));
    }
}
