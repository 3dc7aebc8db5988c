//! Many turns against one start of each side's process: the one loop that takes them, and the one way in which
//! they become a pair.
//!
//! A process can simply be lucky, in where its memory lies or what its autotuner chose. Its turns share that
//! luck, so together they are one piece of evidence.

use std::time::{Duration, Instant};

use super::{Both, Reading, STRETCH, Side};
use crate::results::{Broken, Failure, Measured, Metric, PairedMethod, Stats, stats};

/// The standard error of a start's pair. Starts differ by more than this.
const STEADY_ERROR: f64 = 0.003;
const FEWEST_TO_BE_STEADY: usize = 8;

pub type Turn = Both<Option<Measured>>;

/// One benchmark in one round. A side that fails or skips drops out, and the other goes on.
#[derive(Default)]
pub struct Turns {
    /// The sides that are still in, in the order of the next turn.
    pub order: Vec<Side>,
    pub taken: Vec<Turn>,
    pub failures: Both<Option<Failure>>,
}

/// How many turns to take.
#[derive(Clone, Copy)]
pub struct TurnLimit {
    /// Taken however long they take.
    pub fewest: usize,
    /// Taken if twice the time allows.
    pub wanted: usize,
    pub most: usize,
    pub time: Duration,
    /// Before this, turns that agree do not end it.
    pub least_time: Duration,
}

impl TurnLimit {
    pub const fn exactly(count: usize) -> Self {
        Self { fewest: count, wanted: count, most: count, time: Duration::ZERO, least_time: Duration::ZERO }
    }

    /// For sides that take turns.
    pub fn stretch(sides: usize) -> Self {
        let time = STRETCH * sides as u32;
        Self { fewest: 1, wanted: 0, most: usize::MAX, time, least_time: time }
    }

    fn is_reached(&self, turns: &[Turn], elapsed: Duration) -> bool {
        // After an even number, each side has led equally often.
        let may_end = turns.len() >= self.fewest && (turns.len() == 1 || turns.len().is_multiple_of(2));
        let is_due = || match turns.len() < self.wanted {
            true => elapsed >= self.time.saturating_mul(2),
            false => elapsed >= self.time || (elapsed >= self.least_time && is_steady(turns)),
        };
        turns.len() >= self.most || (may_end && is_due())
    }
}

impl Turns {
    pub fn new(order: &[Side]) -> Self {
        Self { order: order.to_vec(), ..Self::default() }
    }

    /// Does `work` for each side that is still in. It gives `None` for a side that skips the benchmark.
    pub fn each<T>(&mut self, mut work: impl FnMut(Side) -> Result<Option<T>, Failure>) -> Both<Option<T>> {
        let mut done: Both<Option<T>> = Both::default();
        self.order.retain(|&side| {
            (done[side], self.failures[side]) =
                work(side).map_or_else(|failure| (None, Some(failure)), |it| (it, None));
            done[side].is_some()
        });
        done
    }

    pub fn fail(&mut self, side: Side, failure: Failure) {
        self.order.retain(|&other| other != side);
        self.failures[side] = Some(failure);
    }

    /// Takes turns in alternating order. A turn that says that it is the only one to count ends them.
    pub fn take(&mut self, limit: TurnLimit, mut turn: impl FnMut(&mut Self) -> (Turn, bool)) {
        let began = Instant::now();
        while !self.order.is_empty() && !limit.is_reached(&self.taken, began.elapsed()) {
            let (turn, is_only) = turn(self);
            if is_only {
                self.taken.clear();
            }
            self.taken.push(turn);
            self.order.reverse();
            // Once the head has failed, it is enough to know that the base works.
            if is_only || self.failures.head.is_some() {
                break;
            }
        }
    }

    /// Of sides that could not alternate, and each had a block of turns to itself.
    pub fn side_by_side(Both { base, head }: Both<Self>) -> Self {
        let lengths = [&base, &head].into_iter().filter(|block| !block.order.is_empty()).map(|block| block.taken.len());
        let (count, mut bases, mut heads) =
            (lengths.min().unwrap_or(0), base.taken.into_iter(), head.taken.into_iter());
        let turn = |_| Both { base: bases.next().and_then(|it| it.base), head: heads.next().and_then(|it| it.head) };
        Self {
            order: [base.order, head.order].concat(),
            taken: (0..count).map(turn).collect(),
            failures: Both { base: base.failures.base, head: head.failures.head },
        }
    }

    /// Beside another reading of the same turns, which tells of any failure.
    pub fn total_if_whole(&self, benchmark: usize) -> Option<Reading> {
        (self.failures.base.is_none() && self.failures.head.is_none()).then(|| self.total(benchmark))
    }

    /// What all the turns come to, with nothing trimmed.
    pub fn total(&self, benchmark: usize) -> Reading {
        let mean = |metric: &Metric, values: &[f64]| metric.better.mean(values.iter().copied());
        self.reading(benchmark, PairedMethod::Totals, Both::from_fn(|side| summarise(&self.taken, side, mean)))
    }

    fn reading(&self, benchmark: usize, method: PairedMethod, mut turn: Turn) -> Reading {
        let sides = Both::from_fn(|side| match self.order.contains(&side) {
            true => turn[side].take().map(Ok),
            false => self.failures[side].clone().map(Err),
        });
        Reading { benchmark, method, sides, shared_core_fitness: None }
    }

    /// All turns as one reading, or else each as a sample of its own.
    pub fn readings(mut self, benchmark: usize, method: PairedMethod, as_one: bool) -> Vec<Reading> {
        let taken = std::mem::take(&mut self.taken);
        let turns = if as_one || self.order.is_empty() { vec![one_pair(&taken)] } else { taken };
        turns.into_iter().map(|turn| self.reading(benchmark, method, turn)).collect()
    }
}

/// The base's typical value, and the head's at the typical ratio to it, which a disturbance of both does not move.
pub fn one_pair(turns: &[Turn]) -> Turn {
    let mut pair = Both::from_fn(|side| summarise(turns, side, |_, values| stats::median(values)));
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
fn is_steady(turns: &[Turn]) -> bool {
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

/// One side's turns as one, with the value that `centre` makes of each metric's.
fn summarise(turns: &[Turn], side: Side, centre: impl Fn(&Metric, &[f64]) -> Option<f64>) -> Option<Measured> {
    let turns: Vec<&Measured> = turns.iter().filter_map(|turn| turn[side].as_ref()).collect();
    let mut all = Measured { details: turns.last()?.details.clone(), ..Measured::default() };
    for metric in turns.iter().flat_map(|turn| &turn.metrics) {
        if find(&all, &metric.name).is_none() {
            let readings = || turns.iter().filter_map(|turn| find(turn, &metric.name));
            let Some(value) = centre(metric, &readings().map(|it| it.value).collect::<Vec<_>>()) else { continue };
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Unit;

    #[test]
    fn an_interrupted_turn_and_a_slower_spell_leave_the_ratio_alone() {
        let side = |value| Some(Measured::of(vec![Metric::new("time", value, Unit::Seconds)]));
        let turns = [(1.0, 1.5), (9.0, 1.5), (2.0, 3.0), (2.0, 30.0)];
        let pair = one_pair(&turns.map(|(base, head)| Both { base: side(base), head: side(head) }));
        let Both { base, head } = pair.map(|side| side.as_ref().unwrap().metrics[0].value);
        assert!(base == 2.0 && (head - 3.0).abs() < 1e-9, "{base} {head}");
    }
}
