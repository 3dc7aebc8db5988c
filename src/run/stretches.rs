//! Each benchmark also runs for about a second in one process, which shows rare stalls and costs that come late.
//!
//! One such stretch is enough if it agrees with the benchmark's typical sample. Otherwise more are taken.

use std::collections::BTreeMap;
use std::time::Duration;

use super::PairingConfig;
use super::layouts::is_final_red;
use crate::sample::{
    Allowance, Budget, MetricSamples, Need, Pace, Reading, Request, Sampler, Samples, Session, SideFailure, StopRule,
    Urgency,
};
use crate::verdict::limit::Policy;
use crate::verdict::pairs;

/// For stretches after the first. No total that is still undecided after the most of them is much worse.
const TIME: Duration = Duration::from_secs(120);
/// Enough for a red, should a change slow every benchmark of a suite.
const TIME_OF_EACH: Duration = Duration::from_secs(20);
const MOST_STRETCHES: usize = 24;

struct Stretches<'a>(&'a mut dyn Session);

struct UntilTotalsAgree<'a> {
    case: &'a str,
    /// `None` for one side alone.
    config: Option<&'a PairingConfig<'a>>,
}

/// Goes on from the `samples` that `sampler` has collected.
pub fn add<'s>(
    sampler: Sampler,
    session: &mut dyn Session,
    samples: Samples<'s>,
    (case, config): (&str, Option<&PairingConfig>),
) -> Result<Samples<'s>, SideFailure> {
    let (benchmarks, spent, began) = (samples.readings.len().max(1), samples.spent, (sampler.clock)());
    let time = config.and_then(|config| config.budget).unwrap_or_default().max(TIME) + TIME_OF_EACH * benchmarks as u32;
    let mut sampler = Sampler {
        rule: &mut UntilTotalsAgree { case, config },
        budget: Budget::flat(Allowance { time, rounds: MetricSamples::LONE_STRETCHES }),
        clock: &|| (sampler.clock)() - began,
        files: sampler.files,
        crashes: sampler.crashes,
        observe: sampler.observe,
    };
    let mut samples = sampler.collect(&mut Stretches(session), samples)?;
    // Advice on a budget goes by it, and stretches are outside the budget.
    samples.spent = spent;
    Ok(samples)
}

impl UntilTotalsAgree<'_> {
    /// `None` if its benchmark is red already, and will stay so whatever the layout.
    fn wants_one(&self, samples: &MetricSamples) -> Option<bool> {
        let metric = &samples.metric;
        let Some(config) = self.config else { return Some(metric.gated && samples.wants_a_lone_stretch()) };
        let rule = config.rule(&format!("{}/{}", self.case, metric.name));
        let policy = Policy::of_metric(metric, &rule);
        let Some(pairs) = metric.pairs.as_ref().filter(|_| policy.gated && metric.unit.is_speed()) else {
            return Some(false);
        };
        let is_red = pairs::compare(metric, &policy).is_some_and(|found| is_final_red(metric, &found));
        (!is_red).then(|| pairs::wants_a_stretch(pairs, &policy))
    }
}

impl StopRule for UntilTotalsAgree<'_> {
    fn needs(&mut self, samples: &mut Samples) -> Vec<Need> {
        let mut metrics: BTreeMap<usize, Vec<&MetricSamples>> = BTreeMap::new();
        samples.metrics.iter().for_each(|metric| metrics.entry(metric.benchmark).or_default().push(metric));
        let need = |(benchmark, metrics): (usize, Vec<&MetricSamples>)| {
            let taken = metrics.iter().map(|metric| metric.totals.len()).max()?;
            let can_give = samples.readings.contains_key(&benchmark)
                && samples.stretches.get(&benchmark).is_none_or(|&asked| asked == taken);
            let wanted = Some(metrics).filter(|_| can_give && taken < MOST_STRETCHES)?;
            let wanted: Vec<bool> = wanted.into_iter().map(|metric| self.wants_one(metric)).collect::<Option<_>>()?;
            let need = Need { benchmark, urgency: Urgency::Usual, samples: 1, shared_core_helps: false };
            wanted.contains(&true).then_some(need)
        };
        metrics.into_iter().filter_map(need).collect()
    }
}

impl Session for Stretches<'_> {
    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        self.0.stretch(request)
    }

    fn pace(&self) -> Pace {
        self.0.pace()
    }

    fn outlives_a_crash(&self) -> bool {
        self.0.outlives_a_crash()
    }

    fn programs(&self, benchmarks: &[usize]) -> Vec<std::path::PathBuf> {
        self.0.programs(benchmarks)
    }
}
