//! A small red must hold when both sides are linked in other orders.
//!
//! Code that only moves can cost a benchmark several percent in every pair, since all of them share the two
//! layouts. So here each pair has two fresh ones.

use std::time::{Duration, Instant};

use super::PairingConfig;
use super::stop_rules::UntilJudged;
use crate::manifest::is_under;
use crate::results::{Measured, Metric, PairedMethod, PairedVerdict, Unit, stats};
use crate::sample::{
    self, Allowance, Budget, Reading, Request, SampleCount, Sampler, Samples, Session, SideFailure, Status,
};
use crate::verdict::limit::Policy;

/// Layout alone has not been seen to cost more.
pub const SMALL_PCT: f64 = 20.0;
/// This is a second hurdle, which equal trees reach once in a hundred runs.
const RISK: f64 = 0.02;
/// The judge can call a metric unchanged with this many.
const FEWEST_LAYOUTS: usize = 3;
const TURNS: usize = 2;
const BUDGET: Budget = Budget {
    open: Allowance { time: Duration::ZERO, rounds: 10 },
    extended: Allowance { time: Duration::from_secs(45), rounds: 16 },
};

struct Shuffled<'a>(&'a mut dyn Session);

/// Replaces the pairs of each small red in `measured`, or of every speed whose size is wanted, where the session can link again.
pub fn measure_again(
    session: &mut dyn Session,
    measured: &mut Measured,
    (case, config): (&str, &PairingConfig),
    observe: &mut dyn FnMut(Status, usize),
) {
    let names = session.benchmarks();
    let small_red = |metric: &Metric| {
        let name = format!("{case}/{}", metric.name);
        let is_gated = Policy::of_metric(metric, &config.rule(&name)).gated
            && metric.unit != Unit::Count
            && metric.unit != Unit::Bytes;
        let paired = config.judge(&name, metric).filter(|_| is_gated)?;
        // A ratio as built would step with every commit that moves the code.
        let is_red = paired.verdict == PairedVerdict::Regressed;
        paired.change_pct.filter(|pct| config.measures_size || (is_red && *pct < SMALL_PCT))
    };
    let owner = |metric: &Metric| {
        (0..names.len()).filter(|&at| is_under(&metric.name, &names[at])).max_by_key(|&at| names[at].len())
    };
    let benchmarks: Vec<usize> =
        measured.metrics.iter().filter(|it| small_red(it).is_some()).filter_map(owner).collect();

    let (began, config) = (Instant::now(), PairingConfig { risk: RISK, ..*config });
    let observe = &mut |_: &Samples, status| observe(status, benchmarks.len());
    let sampler =
        Sampler { rule: &mut UntilJudged::new(case, &config), budget: BUDGET, clock: &|| began.elapsed(), observe };
    let Ok(samples) = sampler.collect(&mut Shuffled(session), Samples::new(&benchmarks, true)) else { return };
    for again in samples.measured().metrics {
        let Some(metric) = measured.metrics.iter_mut().find(|metric| metric.name == again.name) else { continue };
        let pairs = again.pairs.filter(|pairs| pairs.head.len() >= FEWEST_LAYOUTS);
        if let Some((mut pairs, pct)) = pairs.zip(small_red(metric)) {
            pairs.as_built_pct = Some(pct);
            metric.value = stats::median(&pairs.head).unwrap_or(metric.value);
            metric.pairs = Some(pairs);
        }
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
        let reading = |&benchmark: &usize| {
            let turns: Vec<_> =
                readings.iter().filter(|it| it.benchmark == benchmark).map(|it| it.sides.clone()).collect();
            Reading { benchmark, method: PairedMethod::Layouts, ..Reading::of(sample::one_pair(&turns)) }
        };
        Ok(request.benchmarks.iter().map(reading).collect())
    }

    fn usual_samples(&self) -> SampleCount {
        SampleCount::ONE_START
    }
}
