//! A small red is cleared if it vanishes when both sides are linked in other orders.
//!
//! Code that only moves can cost a benchmark several percent in every pair, since all of them share the two
//! layouts. So here each pair has two fresh ones.

use std::time::{Duration, Instant};

use super::PairingConfig;
use super::stop_rules::UntilJudged;
use super::vanishing::may_be_empty;
use crate::results::{Better, Measured, Metric, Paired, PairedMethod, PairedVerdict, Pairs, Unit, reversed_pct, stats};
use crate::sample::{
    Allowance, Budget, Crashes, FormerName, Need, Pace, Reading, Request, Sampler, Samples, Session, SideFailure,
    Status, StopRule, Turns,
};
use crate::verdict::limit::Policy;
use crate::workload::Listed;

/// Layout alone seldom costs more, except in the smallest loops.
pub const SMALL_PCT: f64 = 20.0;
/// One cycle or two.
const EMPTY_LOOP_PCT: f64 = 150.0;
/// This is a second hurdle, which equal trees reach once in a hundred runs.
const RISK: f64 = 0.02;
/// The judge can call a metric unchanged with this many.
const FEWEST_LAYOUTS: usize = 3;
const TURNS: usize = 2;
/// For what looks unchanged, or has a known size; and for the rest.
const USUAL: Allowance = Allowance { time: Duration::ZERO, rounds: 12 };
const EXTRA: Allowance = Allowance { time: Duration::from_secs(120), rounds: 16 };
/// A nightly shuffles every benchmark.
const EXTRA_FOR_A_SIZE: Allowance = Allowance { time: Duration::from_secs(45), ..EXTRA };

/// If half of a red is still there after this many, and it reaches the floor, more would hardly clear it. What
/// the change does not reach gets twice as many.
const LAYOUTS_TO_HOLD: usize = 8;

struct Shuffled<'a>(&'a mut dyn Session);

struct UntilJudgedOrHeld<'a> {
    judged: UntilJudged<'a>,
    has_held: &'a dyn Fn(&Metric) -> bool,
}

/// Whether it is a red that no other layout could clear.
pub fn is_final_red(metric: &Metric, found: &Paired) -> bool {
    let is_large = found.change_pct.is_none_or(|pct| pct >= SMALL_PCT);
    found.verdict == PairedVerdict::Regressed && is_large && !is_not_reached(metric)
}

/// Then layout is the likeliest cause of any slowdown.
fn is_not_reached(metric: &Metric) -> bool {
    metric.pairs.as_ref().is_some_and(|pairs| pairs.is_not_reached)
}

/// Replaces the pairs of each small red in `measured` that other layouts decide, or of every speed whose size is
/// wanted, where the session can link again.
pub fn measure_again(
    session: &mut dyn Session,
    list: &[Listed],
    measured: &mut Measured,
    (case, config): (&str, &PairingConfig),
    former_name: FormerName,
    observe: &mut dyn FnMut(Status, usize),
) {
    let judge = |metric: &Metric| {
        let name = format!("{case}/{}", metric.name);
        let is_gated = Policy::of_metric(metric, &config.rule(&name)).gated
            && metric.unit != Unit::Count
            && metric.unit != Unit::Bytes;
        config.judge(&name, metric).filter(|_| is_gated)
    };
    let small_red = |metric: &Metric| {
        // Layout makes no call slower than another.
        let paired = judge(metric).filter(|paired| paired.method != PairedMethod::Totals)?;
        // A ratio as built would step with every commit that moves the code.
        let is_red = paired.verdict == PairedVerdict::Regressed;
        let may_be_layout = |pct: f64| pct < SMALL_PCT || may_be_empty(metric) || is_not_reached(metric);
        paired.change_pct.filter(|&pct| config.measures_size || (is_red && may_be_layout(pct)))
    };
    let owner = |metric: &Metric| list.iter().position(|listed| listed.name == metric.owner.benchmark);
    let benchmarks: Vec<usize> =
        measured.metrics.iter().filter(|it| small_red(it).is_some()).filter_map(owner).collect();

    let (began, config) = (Instant::now(), PairingConfig { risk: RISK, ..*config });
    let observe = &mut |_: &Samples, status| observe(status, benchmarks.len());
    let extra = if config.measures_size { EXTRA_FOR_A_SIZE } else { EXTRA };
    let has_held = &|shuffled: &Metric| {
        let as_built = measured.metrics.iter().find(|it| it.name == shuffled.name).and_then(small_red);
        judge(shuffled).zip(as_built).is_some_and(|(found, as_built)| {
            let is_left = found.change_pct.is_some_and(|pct| pct >= found.floor_pct.max(as_built / 2.0));
            let enough = if is_not_reached(shuffled) { 2 * LAYOUTS_TO_HOLD } else { LAYOUTS_TO_HOLD };
            !config.measures_size && found.pairs >= enough && is_left
        })
    };
    let mut sampler = Sampler {
        rule: &mut UntilJudgedOrHeld { judged: UntilJudged::new(case, &config, session.pace().paired), has_held },
        budget: Budget([USUAL, extra, extra]),
        files: &[],
        crashes: &mut Crashes::after(0, true),
        clock: &|| began.elapsed(),
        observe,
    };
    let mut samples = Samples::new(&benchmarks, Some(former_name));
    samples.not_reached = measured.metrics.iter().filter(|it| is_not_reached(it)).filter_map(owner).collect();
    let samples = sampler.collect(&mut Shuffled(session), samples);
    for again in samples.iter().flat_map(|samples| samples.measured(|_| String::new()).metrics) {
        let Some(metric) = measured.metrics.iter_mut().find(|metric| metric.name == again.name) else { continue };
        let Some(pairs) = again.pairs.filter(|pairs| pairs.head.len() >= FEWEST_LAYOUTS || pairs.is_not_reached) else {
            continue;
        };
        let Some(pct) = small_red(metric) else { continue };
        let value = stats::median(&pairs.head).unwrap_or(metric.value);
        let mut shuffled = Metric { value, pairs: Some(Pairs { as_built_pct: Some(pct), ..pairs }), ..metric.clone() };
        // A proven red does not give way to a few noisy pairs.
        let is_decided = judge(&shuffled).is_some_and(|found| found.verdict != PairedVerdict::Inconclusive);
        if is_decided || config.measures_size || (may_be_empty(metric) && pct < EMPTY_LOOP_PCT) {
            // Whatever its stretches show beyond the layout's cost still counts.
            let mut totals = metric.pairs.as_ref().and_then(|pairs| pairs.totals.clone());
            let layout = 1.0 + if metric.better == Better::Lower { pct } else { reversed_pct(pct) } / 100.0;
            totals.iter_mut().flat_map(|totals| &mut totals.head).for_each(|total| *total /= layout);
            shuffled.pairs.iter_mut().for_each(|pairs| pairs.totals.clone_from(&totals));
            *metric = shuffled;
        }
    }
}

impl StopRule for UntilJudgedOrHeld<'_> {
    fn needs(&mut self, samples: &mut Samples) -> Vec<Need> {
        let mut needs = self.judged.needs(samples);
        for held in samples.metrics.iter().filter(|it| (self.has_held)(&it.metric)) {
            needs.retain(|need| need.benchmark != held.benchmark);
        }
        needs
    }
}

impl Session for Shuffled<'_> {
    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        if !self.0.shuffle_layouts(request.benchmarks) {
            return Ok(Vec::new());
        }
        let (mut order, mut readings) = (request.order.to_vec(), Vec::new());
        for _ in 0..TURNS {
            readings.extend(self.0.sample(&Request { order: &order, ..*request })?);
            order.reverse();
        }
        let as_one = |&benchmark: &usize| {
            let mut turns = Turns::new(request.order);
            for Reading { sides, .. } in readings.iter().filter(|reading| reading.benchmark == benchmark) {
                let turn = turns.each(|side| sides[side].clone().transpose());
                turns.taken.push(turn);
            }
            turns.readings(benchmark, PairedMethod::Layouts, true)
        };
        Ok(request.benchmarks.iter().flat_map(as_one).collect())
    }

    fn pace(&self) -> Pace {
        self.0.pace()
    }
}
