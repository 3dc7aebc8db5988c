//! How far a series strays when nothing has changed.

use super::series::{local_level, rise};

/// After this many nightlies an improvement is believed, and a lone spike or step is forgotten.
pub const CONFIRMATION: usize = 5;
/// A move or a peak is far out when it exceeds a step by this much...
pub const FAR_MARGIN: f64 = 0.05;
/// ...and the third highest peak this many times. Three spikes are a habit, and so they are noise.
const FAR_PEAKS: f64 = 6.0;
/// What peaks and moves count for.
const PEAK_SHARE: f64 = 0.90;
const MOVE_SHARE: f64 = 0.53;
/// The age at which a nightly weighs half as much as the newest.
const HALF_WEIGHT_AGE: f64 = 10.0;
/// A short history has not shown its worst yet: with this many points, the noise is doubled.
const SHORT: f64 = 4.0;

/// Two kinds of scatter, added: peaks above the local level, which are what turns a gate red, and
/// `moves` between neighbours, which show a series that wanders. A step makes no peak and one move.
pub fn noise(costs: &[f64], moves: &[f64], step: f64) -> f64 {
    let local: Vec<f64> = (0..costs.len()).map(|at| local_level(costs, at)).collect();
    let peaks: Vec<f64> = local.iter().zip(costs).map(|(&level, &cost)| rise(level, cost).max(0.0)).collect();
    let far = (step + FAR_MARGIN).max(FAR_PEAKS * third_highest(&peaks));
    let lone_step = (far / 2.0).max(third_highest(moves));
    let is_old = |at: usize| at + CONFIRMATION < costs.len();
    let is_forgotten = |at: usize| is_old(at) && peaks[at] > far;
    let peak = |at: usize| match peaks[at] {
        peak if peak > far => 0.0,
        // Past halfway, the higher an old peak is the less it counts.
        peak if is_old(at) => peak.min(far - peak),
        peak => peak,
    };
    let move_to = |at: usize| {
        let Some(from) = at.checked_sub(1) else { return 0.0 };
        let cost = |at: usize| if is_forgotten(at) { local[at] } else { costs[at] };
        let moved = if is_forgotten(from) || is_forgotten(at) { rise(cost(from), cost(at)).abs() } else { moves[from] };
        // The moves of a fresh spike count in full, since spikes come in bursts.
        let most = far.max(peaks[from]).max(peaks[at]);
        if is_old(at) && moved > lone_step { 0.0 } else { moved.min(most) }
    };
    // The fourth power heeds the rare high peak more than the many low ones.
    let peaks = pooled(costs.len(), |at| peak(at).powi(4)).sqrt().sqrt();
    let moves = pooled(costs.len(), |at| move_to(at).powi(2)).sqrt();
    (PEAK_SHARE * peaks + MOVE_SHARE * moves) * (1.0 + SHORT / costs.len() as f64)
}

/// A mean whose weights fall so slowly that it pools a fortnight's window with a month's and a quarter's.
fn pooled(points: usize, term: impl Fn(usize) -> f64) -> f64 {
    let (sum, weights) = (0..points).rev().enumerate().fold((0.0, 0.0), |(sum, weights), (age, at)| {
        let weight = 1.0 / (age as f64 + HALF_WEIGHT_AGE);
        (sum + weight * term(at), weights + weight)
    });
    sum / weights
}

fn third_highest(sizes: &[f64]) -> f64 {
    let (mut first, mut second, mut third) = (0.0_f64, 0.0_f64, 0.0);
    for &size in sizes {
        if size > third {
            (first, second, third) = (first.max(size), second.max(size.min(first)), size.min(second));
        }
    }
    third
}
