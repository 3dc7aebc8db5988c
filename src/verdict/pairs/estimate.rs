//! The centre of a series' differences, and its bounds, by the test that suits their number.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::interval::{self, WalshAverages};
use crate::results::Stats;

/// Two differences say next to nothing of their own spread.
pub const FEWEST_STARTS: usize = 3;
const FEWEST_STARTS_FOR_A_CHANGE: usize = 4;
/// Where a start is either lucky or not, as by a coin, a pair goes against the head this often. If all do, they
/// agree, and Student's t takes that for proof.
const UNLUCKY_PAIR: f64 = 0.25;

pub enum Estimate {
    Ranks(WalshAverages),
    /// Starts are too few for ranks to prove anything, and each is an average of many turns. So
    /// they get Student's t, whose interval one odd start widens instead of moving.
    Starts(Option<Stats>),
}

impl Estimate {
    pub fn centre(&self) -> Option<f64> {
        match self {
            Self::Ranks(averages) => averages.centre(),
            Self::Starts(stats) => Some(stats.as_ref()?.mean),
        }
    }

    /// The true centre is beyond each of the two with a probability of `risk` at most.
    pub fn bounds(&self, risk: f64) -> Option<(f64, f64)> {
        match self {
            Self::Ranks(averages) => averages.lower_bound(risk).zip(averages.upper_bound(risk)),
            Self::Starts(stats) => {
                let Stats { count, mean, stddev, .. } = stats.filter(|it| it.count >= FEWEST_STARTS && risk > 0.0)?;
                let t = StudentsT::new(0.0, 1.0, (count - 1) as f64).ok()?.inverse_cdf(1.0 - risk);
                let reach = t * stddev / (count as f64).sqrt();
                Some((mean - reach, mean + reach))
            }
        }
    }

    /// For bounds at `risk`, which `claims_a_change` or only rules one out.
    pub fn fewest_pairs(by_starts: bool, risk: f64, claims_a_change: bool) -> usize {
        match (by_starts, claims_a_change) {
            (true, true) => {
                FEWEST_STARTS_FOR_A_CHANGE.max(risk.max(f64::MIN_POSITIVE).log(UNLUCKY_PAIR).ceil() as usize)
            }
            (true, false) => FEWEST_STARTS,
            (false, _) => interval::fewest_pairs(risk.max(f64::MIN_POSITIVE)),
        }
    }
}
