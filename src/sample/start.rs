//! Many turns against one start of each side's process, made into one pair.
//!
//! A process can simply be lucky, in where its memory lies or what its autotuner chose. Its turns share that
//! luck, so together they are one piece of evidence.

use super::Both;
use crate::results::{Broken, Measured, Metric, Stats, stats};

/// The standard error of a start's pair. Starts differ by more than this.
const STEADY_ERROR: f64 = 0.003;
const FEWEST_TO_BE_STEADY: usize = 8;

pub type Turn = Both<Option<Measured>>;

/// The base's typical value, and the head's at the typical ratio to it, which a disturbance of both does not move.
pub fn one_pair(turns: &[Turn]) -> Turn {
    let mut pair =
        Both::from_fn(|side| typical(&turns.iter().filter_map(|turn| turn[side].as_ref()).collect::<Vec<_>>()));
    let Both { base: Some(base), head: Some(head) } = &mut pair else { return pair };
    for metric in &mut head.metrics {
        let value = |side: &Measured| Some(find(side, &metric.name)?.value).filter(|value| *value > 0.0);
        let ratio = |turn: &Turn| Some((value(turn.head.as_ref()?)? / value(turn.base.as_ref()?)?).ln());
        let ratios: Option<Vec<f64>> = turns.iter().map(ratio).collect();
        if let Some((ratios, base)) = ratios.zip(value(base)) {
            // A constant must stay exactly itself.
            if ratios.iter().any(|ratio| *ratio != ratios[0]) {
                metric.value = base * stats::trimmed_mean(&ratios).exp();
            }
        }
    }
    pair
}

/// Whether more turns would hardly sharpen this start's pair. It looks at their spread alone, so it biases nothing.
pub fn is_steady(turns: &[Turn]) -> bool {
    let Some(first) = turns.first().and_then(|turn| turn.head.as_ref().or(turn.base.as_ref())) else { return false };
    let is_known = |metric: &Metric| {
        let logarithm =
            |side: &Option<Measured>| side.as_ref().map_or(Some(0.0), |it| Some(find(it, &metric.name)?.value.ln()));
        let ratios = turns.iter().filter_map(|turn| Some(logarithm(&turn.head)? - logarithm(&turn.base)?));
        let stats = Stats::of(&ratios.filter(|ratio| ratio.is_finite()).collect::<Vec<_>>());
        stats.is_none_or(|stats| stats.stddev / (stats.count as f64).sqrt() <= STEADY_ERROR)
    };
    turns.len() >= FEWEST_TO_BE_STEADY && first.metrics.iter().filter(|metric| metric.gated).all(is_known)
}

fn find<'a>(measured: &'a Measured, name: &str) -> Option<&'a Metric> {
    measured.metrics.iter().find(|metric| metric.name == name)
}

fn typical(turns: &[&Measured]) -> Option<Measured> {
    let mut all = Measured { metrics: Vec::new(), broken: Vec::new(), details: turns.last()?.details.clone() };
    for metric in turns.iter().flat_map(|turn| &turn.metrics) {
        if find(&all, &metric.name).is_none() {
            let readings = || turns.iter().filter_map(|turn| find(turn, &metric.name));
            let value = stats::median(&readings().map(|it| it.value).collect::<Vec<_>>())?;
            let inconclusive = readings().find_map(|it| it.inconclusive.clone());
            all.metrics.push(Metric { value, inconclusive, samples: Vec::new(), stats: None, ..metric.clone() });
        }
    }
    for broken in turns.iter().flat_map(|turn| &turn.broken) {
        if all.broken.iter().all(|known: &Broken| known.case != broken.case) {
            all.broken.push(broken.clone());
        }
    }
    Some(all)
}
