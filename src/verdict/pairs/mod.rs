//! The judge of pairs. The stop rule, `run`, `report` and `bisect` all ask [`compare`].

mod brief;
mod estimate;
mod interval;
mod series;
mod size;
mod total;

pub use interval::fewest_pairs;
pub use series::FIRST_LOOK;
pub use size::{doubt_of_size, size};

use super::VISIBLE_SLOWDOWN_PCT;
use super::limit::Policy;
use crate::results::{BRIEF_PAIRS, Metric, Paired, PairedMethod, PairedVerdict, Pairs, Unit, reversed_pct};
use estimate::Estimate;
use series::Series;

/// An interval's cost grows with the square of the pairs.
pub const MOST_PAIRS: usize = 2000;
/// Equal programs' shares of waiting differ by this much.
const WAITING_JITTER_PCT: f64 = 0.5;
/// Of the risk that a time gets. Counts and sizes are hardly noisy, and need little.
const COUNT_WEIGHT: f64 = 0.05;

/// What more pairs could do for a metric that is not settled.
#[derive(Clone, Copy)]
pub struct Doubt {
    /// It may well be a slowdown, or a large gain.
    pub is_likely_change: bool,
    /// As it stands it would fail the job, though it may be nothing but noise.
    pub blocks: bool,
    pub shared_core_helps: bool,
}

impl Doubt {
    pub const UNKNOWN: Self = Self { is_likely_change: true, blocks: false, shared_core_helps: false };
}

/// `None` for a metric that was not paired.
pub fn compare(metric: &Metric, policy: &Policy) -> Option<Paired> {
    let Some(pairs) = &metric.pairs else { return Some(decide_again(metric.paired.clone()?, metric.value, policy)) };
    let evidence = Evidence::new(pairs, policy);
    let mut finding = match pairs.method {
        _ if let Some(cleared) = brief::cleared(pairs, policy) => cleared,
        PairedMethod::Exact => Paired { method: PairedMethod::Exact, ..evidence.alternating.exactly()? },
        _ => total::overrule(pairs, evidence.conclude()?, policy.better),
    };
    if pairs.directions_differ && !policy.states_direction && finding.verdict == PairedVerdict::Improved {
        let note = "in the base the other direction is better; say which in a rule's `better`";
        (finding.verdict, finding.interval_pct, finding.note) = (PairedVerdict::Inconclusive, None, Some(note.into()));
    }
    Some(finding)
}

/// `None` once more pairs would be a waste.
pub fn doubt(pairs: &Pairs, policy: &Policy) -> Option<Doubt> {
    if pairs.method == PairedMethod::Exact || brief::cleared(pairs, policy).is_some() {
        return None;
    } else if pairs.is_not_reached && pairs.head.len() < BRIEF_PAIRS {
        return Some(Doubt { blocks: true, ..Doubt::UNKNOWN });
    }
    let evidence = Evidence::new(pairs, policy);
    let settled = |series: &Series| series.settled().filter(|finding| !may_be_a_gain(finding));
    let by_shared_core = evidence.shared_core.as_ref().ok().map(settled);
    let shared_core_suffices = matches!(&by_shared_core, Some(Some(finding)) if !evidence.contests(finding));
    let Some(finding) = evidence.conclude() else { return Some(Doubt::UNKNOWN) };
    let totals = total::disagreements(pairs, &finding, policy.better);
    let total = totals.first().filter(|it| !it.is_of_stretches && finding.verdict != PairedVerdict::Regressed);
    match total {
        Some(total) if total.finding.verdict == PairedVerdict::Regressed => return None,
        Some(total) => {
            return Some(Doubt { blocks: total.is_likely || leaves_large_slowdown_open(&finding), ..Doubt::UNKNOWN });
        }
        None if shared_core_suffices || settled(&evidence.alternating).is_some() => return None,
        None => {}
    }
    if pairs.method == PairedMethod::Layouts {
        // The red as built stands until it is cleared. Layouts scatter too much to wait for an early look to do that.
        return Some(Doubt { is_likely_change: finding.verdict != PairedVerdict::Unchanged, ..Doubt::UNKNOWN });
    }
    let large = large_pct(&finding);
    // To stop as soon as it looks red would be to look again and again at the risk of one look.
    let is_wide_red = finding.verdict == PairedVerdict::Regressed
        && finding.interval_pct.is_some_and(|(lower, upper)| upper - lower >= large);
    Some(Doubt {
        is_likely_change: finding.change_pct.is_some_and(|pct| pct >= finding.floor_pct / 2.0 || pct <= -large / 2.0),
        blocks: is_wide_red || leaves_large_slowdown_open(&finding),
        shared_core_helps: matches!(by_shared_core, Some(None)),
    })
}

/// Whether it has had none, or they disagree with the typical pair and are not yet sure.
pub fn wants_a_stretch(pairs: &Pairs, policy: &Policy) -> bool {
    let typical = Evidence::new(pairs, policy).conclude();
    let totals = typical.map_or(Vec::new(), |typical| total::disagreements(pairs, &typical, policy.better));
    let is_red = totals.first().is_some_and(|gravest| gravest.finding.verdict == PairedVerdict::Regressed);
    !is_red
        && brief::cleared(pairs, policy).is_none()
        && (pairs.totals.is_none() || totals.iter().any(|it| it.is_of_stretches))
}

/// For a red, of a metric that has this risk.
pub fn fewest_starts(risk: f64) -> usize {
    Estimate::fewest_pairs(true, risk * (1.0 - total::RISK_SHARE) * series::LAST_LOOK_SHARE, true)
}

/// Ruling out a slowdown takes fewer pairs than showing a gain, which is held to the risk of a red.
fn may_be_a_gain(finding: &Paired) -> bool {
    let is_likely = |(change, (_, upper)): (f64, (f64, f64))| {
        change <= -finding.floor_pct && (upper <= 0.0 || change <= -large_pct(finding) / 2.0)
    };
    finding.verdict == PairedVerdict::Unchanged && finding.change_pct.zip(finding.interval_pct).is_some_and(is_likely)
}

/// How much of a case's risk a gated metric takes, beside its others. An exact one takes none.
pub fn weight(pairs: &Pairs, policy: &Policy) -> f64 {
    let share = if pairs.is_not_reached { brief::RISK_SHARE } else { 1.0 };
    share
        * match policy.unit {
            _ if Series::new(&pairs.base, &pairs.head, policy, pairs.risk).is_exact() => 0.0,
            Unit::Count | Unit::Bytes => COUNT_WEIGHT,
            _ => 1.0,
        }
}

fn large_pct(finding: &Paired) -> f64 {
    VISIBLE_SLOWDOWN_PCT.max(2.0 * finding.floor_pct)
}

/// Whether a green would not be honest.
pub fn leaves_large_slowdown_open(finding: &Paired) -> bool {
    let large = large_pct(finding);
    finding.verdict == PairedVerdict::Inconclusive && finding.interval_pct.is_none_or(|(_, upper)| upper >= large)
}

/// All three are on one scale, such as percent, on which positive is worse.
fn decide(change: f64, (lower, upper): (f64, f64), floor: f64) -> PairedVerdict {
    if lower > 0.0 && change >= floor {
        PairedVerdict::Regressed
    } else if upper < 0.0 && change <= -floor {
        PairedVerdict::Improved
    } else if upper < floor || upper <= 0.0 {
        PairedVerdict::Unchanged
    } else {
        PairedVerdict::Inconclusive
    }
}

/// For what has an interval and no pairs: a step's total, or results of format 1.
fn decide_again(mut finding: Paired, value: f64, policy: &Policy) -> Paired {
    let contradicts = |(recorded, now): (f64, f64)| recorded * now < 0.0;
    let is_reversed = match finding.better {
        Some(better) => better != policy.better,
        None => finding.change_pct.zip(policy.better.change_pct(finding.base, value)).is_some_and(contradicts),
    };
    if is_reversed {
        finding.change_pct = finding.change_pct.map(reversed_pct);
        finding.interval_pct = finding.interval_pct.map(|(lower, upper)| (reversed_pct(upper), reversed_pct(lower)));
    }
    (finding.better, finding.floor_pct) = (Some(policy.better), policy.paired_floor_at(finding.base));
    if let Some((change, interval)) = finding.change_pct.zip(finding.interval_pct) {
        finding.verdict = decide(change, interval, finding.floor_pct * (1.0 - series::ROUNDING));
    }
    finding
}

struct Evidence<'a> {
    pairs: &'a Pairs,
    alternating: Series<'a>,
    /// Or why they do not count, if that needs saying.
    shared_core: Result<Series<'a>, Option<&'a str>>,
}

impl<'a> Evidence<'a> {
    fn new(pairs: &'a Pairs, policy: &'a Policy) -> Self {
        let has_shared_core = pairs.shared_core.as_ref().is_some_and(|shared_core| !shared_core.base.is_empty());
        let risk = pairs.risk * (1.0 - total::RISK_SHARE) / if has_shared_core { 2.0 } else { 1.0 };
        let shared_core =
            pairs.shared_core.as_ref().ok_or(None).and_then(|shared_core| match &shared_core.fitness.ruled_out {
                Some(reason) => Err(Some(reason.as_str())),
                None if shared_core.fitness.waiting_gap_pct > WAITING_JITTER_PCT.max(policy.paired_floor_pct / 2.0) => {
                    Err(Some("one side waits longer than the other"))
                }
                None => Ok(Series::new(&shared_core.base, &shared_core.head, policy, risk)),
            });
        Self {
            pairs,
            alternating: Series::new(&pairs.base, &pairs.head, policy, risk).taken_by(pairs.method),
            shared_core,
        }
    }

    /// Whether alternating pairs hint at a slowdown that the shared-core pairs do not show.
    fn contests(&self, by_shared_core: &Paired) -> bool {
        matches!(by_shared_core.verdict, PairedVerdict::Unchanged | PairedVerdict::Improved)
            && self.alternating.is_suspect()
    }

    /// Alternating pairs measure the metric itself, so they prevail wherever they are sure.
    fn conclude(&self) -> Option<Paired> {
        let mut alternating = Paired { method: self.pairs.method, ..self.alternating.conclude(self.pairs.seconds)? };
        let shared_core = match &self.shared_core {
            Ok(shared_core) => shared_core,
            Err(objection) => {
                let objection = objection.map(|why| format!("not on a shared core: {why}"));
                let notes = alternating.note.take().into_iter().chain(objection);
                alternating.note = notes.reduce(|first, second| format!("{first}; {second}"));
                return Some(alternating);
            }
        };
        let is_sure = alternating.verdict == PairedVerdict::Regressed || self.alternating.settled().is_some();
        let by_shared_core = shared_core.conclude(self.pairs.seconds).filter(|found| {
            let says_less = found.verdict == PairedVerdict::Inconclusive && alternating.verdict != found.verdict;
            let has_too_few = found.interval_pct.is_none() && alternating.interval_pct.is_some();
            !is_sure && !says_less && !has_too_few && !self.contests(found)
        });
        Some(preferring(by_shared_core, alternating))
    }
}

/// The base's value is always that of the alternating pairs, which are in the metric's own terms.
fn preferring(by_shared_core: Option<Paired>, alternating: Paired) -> Paired {
    let Some(found) = by_shared_core else { return alternating };
    Paired { base: alternating.base, method: PairedMethod::SharedCoreCpuTime, ..found }
}
