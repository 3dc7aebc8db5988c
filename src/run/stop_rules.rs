//! When a benchmark has had enough samples: by their count and spread, or by the judge of pairs.

use std::collections::BTreeMap;
use std::time::Duration;

use super::layouts::is_final_red;
use super::{PairingConfig, vanishing};
use crate::results::{Metric, Paired, PairedMethod, PairedVerdict, stats};
use crate::sample::{
    Allowance, Budget, MetricSamples, Need, Pace, PairedLength, SampleCount, Samples, Session, StopRule, Urgency,
};
use crate::verdict::limit::Policy;
use crate::verdict::pairs::{self, Doubt, FIRST_LOOK, MOST_PAIRS, fewest_pairs};
use crate::verdict::{DEFAULT_PAIRED_FLOOR_PCT, Rule};

const FEWEST_TO_BE_STEADY: usize = 50;
/// The widest that the median's 95% interval may be, as a share of it: ±0.25%.
const STEADY_WIDTH: f64 = 0.005;
/// One tick of the finest event timers, 32 ns, with room for rounding.
const NEGLIGIBLE_SECONDS: f64 = 40e-9;
/// Of a stated budget that several benchmarks share, what is kept for the ones that get extra time.
const EXTRA_TIME_SHARE: f64 = 1.0 / 3.0;
/// The usual time, and that for a likely slowdown. A suite's benchmarks share theirs: what a decided one leaves
/// goes to the others.
const CASE_TIMES: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(40)];
const BENCHMARK_TIMES: [Duration; 2] = [Duration::from_millis(1800), Duration::from_millis(2400)];
/// Of that, for one that the change does not reach. The others get what its brief check leaves, and in a small suite
/// they get the time of this many.
const BRIEF_SHARE: f64 = 0.25;
const FEWEST_IN_FULL: usize = 5;
/// A disturbed machine is no reason to fail a job, so what would block one gets this much more, or this many starts.
const BLOCKING_TIME: Duration = Duration::from_secs(240);
const BLOCKING_STARTS: usize = 10;
/// A service's client has several gated metrics, which share the risk.
const METRICS_OF_A_POINT: f64 = 3.0;
/// A command is not green before it has had these pairs in this time, by any one row: a rare slow run needs its chance.
const ENOUGH_RUNS: [(usize, Duration); 3] =
    [(300, Duration::ZERO), (64, Duration::from_secs(2)), (0, Duration::from_secs(6))];
const SPARE_PAIRS: usize = 3;
/// Judging takes longer the more pairs there are, so it waits until they have grown by this share.
const GROWTH_BETWEEN_JUDGINGS: f64 = 0.03;

/// By the judge where there is a `config`. `samples_wanted` and `time` are the case's own.
pub fn choose<'a>(
    case: &'a str,
    (samples_wanted, time): (Option<u32>, Option<Duration>),
    config: Option<&'a PairingConfig>,
    session: &dyn Session,
    samples: &Samples,
) -> (Box<dyn StopRule + 'a>, Budget) {
    let Pace { alone, paired } = session.pace();
    let Some(config) = config else {
        let (rule, budget) = EnoughSamples::new(samples_wanted, time, alone, samples.readings.len());
        return (Box::new(rule), budget);
    };
    let rule = UntilJudged::new(case, config, paired);
    let budget = rule.budget(paired, time, samples);
    (Box::new(rule), budget)
}

/// For one side alone.
pub struct EnoughSamples(SampleCount);

impl EnoughSamples {
    /// `samples` and `budget` are the case's own.
    pub fn new(
        samples: Option<u32>,
        budget: Option<Duration>,
        usual: SampleCount,
        benchmarks: usize,
    ) -> (Self, Budget) {
        let fixed = samples.map(|count| count as usize);
        let time = budget.unwrap_or(usual.time.saturating_mul(benchmarks as u32));
        let count = SampleCount { fewest: fixed.unwrap_or(usual.fewest), most: fixed.unwrap_or(usual.most), ..usual };
        (Self(count), Budget([time, Duration::MAX, Duration::MAX].map(|time| Allowance { time, rounds: 0 })))
    }
}

impl StopRule for EnoughSamples {
    fn needs(&mut self, samples: &mut Samples) -> Vec<Need> {
        let SampleCount { fewest, most, stops_when_steady, .. } = self.0;
        let is_steady = || stops_when_steady && samples.metrics.iter().all(|metric| is_steady(&metric.values));
        let need = |(&benchmark, &taken): (&usize, &usize)| {
            let wanted = if taken < fewest || is_steady() { fewest } else { most };
            let samples = wanted.saturating_sub(taken);
            (samples > 0).then_some(Need {
                benchmark,
                urgency: if taken < fewest { Urgency::Extra } else { Urgency::Usual },
                samples,
                shared_core_helps: false,
            })
        };
        samples.readings.iter().filter_map(need).collect()
    }
}

/// The interval comes from ranks, n/2 ± 0.98 √n, so it assumes nothing of the distribution and a
/// few slow launches do not widen it.
fn is_steady(samples: &[f64]) -> bool {
    if samples.len() < FEWEST_TO_BE_STEADY {
        return false;
    }
    let sorted = stats::sorted(samples);
    let (middle, reach) = (sorted.len() / 2, (0.98 * (sorted.len() as f64).sqrt()).ceil() as usize);
    sorted[middle + reach] - sorted[middle - reach] <= (STEADY_WIDTH * sorted[middle]).max(NEGLIGIBLE_SECONDS)
}

/// For both sides.
pub struct UntilJudged<'a> {
    case: &'a str,
    config: &'a PairingConfig<'a>,
    /// One for each of the samples' metrics.
    known: Vec<Known>,
    /// Each pair is one run of a command, which has no stretches.
    has_single_runs: bool,
}

struct Known {
    rule: Rule,
    /// The count of pairs and the risk at which it was last judged, and the outcome.
    judged: (usize, f64, Option<Doubt>),
    /// If it is settled as a regression.
    red: Option<Paired>,
}

impl<'a> UntilJudged<'a> {
    pub fn new(case: &'a str, config: &'a PairingConfig, usual: PairedLength) -> Self {
        Self { case, config, known: Vec::new(), has_single_runs: matches!(usual, PairedLength::Case) }
    }

    /// `stated` is the case's own budget, over which `--budget` prevails.
    pub fn budget(&self, usual: PairedLength, stated: Option<Duration>, samples: &Samples) -> Budget {
        let (benchmarks, brief) = (samples.readings.len().max(1), samples.not_reached.len());
        let in_full =
            ((benchmarks - brief) as f64 + BRIEF_SHARE * brief as f64).max(benchmarks.min(FEWEST_IN_FULL) as f64);
        let fewest = fewest_pairs(self.config.risk / benchmarks as f64);
        let starts = pairs::fewest_starts(self.config.risk / benchmarks as f64 / METRICS_OF_A_POINT);
        let or_more = |[usual, extra]: [Duration; 2]| [usual, extra, extra.saturating_add(BLOCKING_TIME)];
        let (times, rounds) = match (self.config.budget.or(stated), usual) {
            (Some(time), _) => {
                let open = if benchmarks > 1 { time.mul_f64(1.0 - EXTRA_TIME_SHARE) } else { time };
                let [usual, extra] =
                    if let PairedLength::Rounds(usual, _) = usual { [usual, usual.max(starts)] } else { [1; 2] };
                ([open, time, time], [usual, extra, extra])
            }
            // With only the pairs that a red takes, a single disturbed one would deny a slow case its verdict.
            (None, PairedLength::Case) => (or_more(CASE_TIMES), [3 * fewest + SPARE_PAIRS; 3]),
            (None, PairedLength::Suite(factor)) => {
                let times = BENCHMARK_TIMES.map(|time| (time * factor).mul_f64(in_full));
                // Those times suit the default floor, and a smaller slowdown takes more pairs to prove.
                let is_sharp = self.config.rule(&format!("{}/", self.case)).paired_floor_pct < DEFAULT_PAIRED_FLOOR_PCT;
                let times = if is_sharp { [0, 1].map(|at| times[at].max(CASE_TIMES[at])) } else { times };
                (or_more(times), [FIRST_LOOK, fewest + SPARE_PAIRS, fewest + SPARE_PAIRS])
            }
            (None, PairedLength::Rounds(usual, most)) => {
                (or_more([Duration::ZERO; 2]), [usual, most.max(starts), BLOCKING_STARTS.max(starts)])
            }
        };
        Budget([0, 1, 2].map(|at| Allowance { time: times[at], rounds: rounds[at] }))
    }

    fn share_risk(&self, metrics: &mut [MetricSamples]) {
        let weight = |(samples, known): (&MetricSamples, &Known)| {
            let policy = Policy::of_metric(&samples.metric, &known.rule);
            samples.metric.pairs.as_ref().filter(|_| policy.gated).map_or(0.0, |pairs| pairs::weight(pairs, &policy))
        };
        let weights: Vec<f64> = metrics.iter().zip(&self.known).map(weight).collect();
        let total: f64 = weights.iter().sum();
        for (samples, weight) in metrics.iter_mut().zip(weights) {
            // What cannot be a false red still needs a risk for its interval.
            let share = if weight > 0.0 { weight / total } else { 1.0 };
            samples.metric.pairs.iter_mut().for_each(|pairs| pairs.risk = self.config.risk * share);
        }
    }
}

/// Whether a command could have slow runs that nobody has seen yet.
fn lacks_runs(metric: &Metric, spent: Duration) -> bool {
    metric.pairs.as_ref().filter(|_| metric.unit.is_speed()).is_some_and(|pairs| {
        pairs.method == PairedMethod::Alternating
            && pairs.head.iter().any(|&value| value != pairs.head[0])
            && ENOUGH_RUNS.iter().all(|&(runs, time)| pairs.head.len() < runs || spent < time)
    })
}

impl Known {
    fn doubt(&mut self, samples: &MetricSamples, config: &PairingConfig) -> Option<Doubt> {
        let Some(pairs) = &samples.metric.pairs else {
            return Some(Doubt::UNKNOWN);
        };
        let count = pairs.base.len() + pairs.shared_core.as_ref().map_or(0, |shared_core| shared_core.base.len());
        if count >= vanishing::MOST_PAIRS && vanishing::may_be_empty(&samples.metric) {
            return None;
        }
        let (then, risk, _) = self.judged;
        if count as f64 > then as f64 * (1.0 + GROWTH_BETWEEN_JUDGINGS) || pairs.risk != risk {
            let doubt = if config.measures_size { pairs::doubt_of_size } else { pairs::doubt };
            let policy = Policy::of_metric(&samples.metric, &self.rule);
            self.judged = (count, pairs.risk, doubt(pairs, &policy));
            let settled = self.judged.2.is_none().then(|| pairs::compare(&samples.metric, &policy)).flatten();
            self.red = settled.filter(|it| it.verdict == PairedVerdict::Regressed);
        }
        self.judged.2
    }
}

impl StopRule for UntilJudged<'_> {
    fn needs(&mut self, samples: &mut Samples) -> Vec<Need> {
        for unknown in &samples.metrics[self.known.len()..] {
            let rule = self.config.rule(&format!("{}/{}", self.case, unknown.metric.name));
            self.known.push(Known { rule, judged: (0, 0.0, None), red: None });
        }
        self.share_risk(&mut samples.metrics);
        // By benchmark, the doubts of its gated metrics; an entry without any has only tracked ones.
        let mut doubts: BTreeMap<usize, Vec<Option<Doubt>>> = BTreeMap::new();
        for (metric, known) in samples.metrics.iter().zip(&mut self.known).filter(|(metric, _)| metric.can_grow()) {
            let is_gated = Policy::of_metric(&metric.metric, &known.rule).gated;
            let doubt = || {
                let lacks_runs = self.has_single_runs && lacks_runs(&metric.metric, samples.spent);
                // What is settled and only waits for its runs is judged again once it has them.
                let is_waiting = lacks_runs && matches!(known.judged, (1.., _, None));
                let doubt = if is_waiting { None } else { known.doubt(metric, self.config) };
                doubt
                    .or((lacks_runs && known.red.is_none())
                        .then_some(Doubt { is_likely_change: false, ..Doubt::UNKNOWN }))
            };
            doubts.entry(metric.benchmark).or_default().extend(is_gated.then(doubt));
        }
        // The job fails whatever the others turn out to be.
        let mut reds =
            samples.metrics.iter().zip(&self.known).filter_map(|(it, known)| Some((it, known.red.as_ref()?)));
        let has_failed = !self.config.may_accept_a_red && reds.any(|(it, red)| is_final_red(&it.metric, red));
        let need = |(&benchmark, &taken): (&usize, &usize)| {
            let need = |urgency, shared_core_helps| Need { benchmark, urgency, samples: 1, shared_core_helps };
            match doubts.get(&benchmark) {
                None => (taken == 0).then(|| need(Urgency::Extra, false)),
                // What is only tracked keeps a benchmark running until it has an interval, and no longer.
                Some(gated) if gated.is_empty() => (taken < FIRST_LOOK).then(|| need(Urgency::Usual, false)),
                Some(gated) => {
                    let open = || gated.iter().flatten();
                    let urgency = open().map(|doubt| urgency(doubt, has_failed)).max().filter(|_| taken < MOST_PAIRS);
                    urgency.map(|urgency| need(urgency, open().all(|it| it.shared_core_helps)))
                }
            }
        };
        samples.readings.iter().filter_map(need).collect()
    }
}

fn urgency(doubt: &Doubt, has_failed: bool) -> Urgency {
    match doubt {
        Doubt { blocks: true, .. } if !has_failed => Urgency::Blocking,
        Doubt { blocks: true, .. } | Doubt { is_likely_change: true, .. } => Urgency::Extra,
        _ => Urgency::Usual,
    }
}
