//! Whether a step since the night before is the code's or the machine's, settled by pairs with that night's commit.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::{NightlyPairs, counterparts, failure_of};
use crate::history::{Point, Series, Timeline};
use crate::results::gpu::MACHINE_CODE;
use crate::results::{
    Acceptance, Anchored, Better, Coverage, Metric, Paired, PairedVerdict, Results, StepCause, reversed_pct,
};
use crate::run::{PairingConfig, Run, groups};
use crate::system::console;
use crate::system::git::is_hash;
use crate::verdict::judge::Judged;
use crate::verdict::limit::{self, Policy};
use crate::verdict::{Row, Verdict, settled};

/// For so many nights after a disturbance, the machine may yet return to its old speed.
const UNSURE_NIGHTS: usize = 3;

/// A metric to pair.
struct Suspect<'a> {
    /// Its row against history.
    row: Row,
    /// The commit of the last nightly that has it.
    since: &'a str,
    /// That of the nightly before, if the two differ and were not paired.
    earlier: Option<&'a str>,
    /// Positive when worse. `None` if it has not moved, though that may hide a step.
    moved_pct: Option<f64>,
}

/// A step that the pairs have confirmed.
pub struct Confirmed {
    /// For a gain, with its direction reversed, so that every step is a slowdown to `bisect`.
    pub metric: Metric,
    pub is_gain: bool,
    pub since: String,
    /// In that direction.
    pub change_pct: f64,
    pub explanation: Option<String>,
}

impl Confirmed {
    /// `None` for what is only tracked.
    fn new(metric: &Metric, row: &Row, since: &str) -> Option<Self> {
        let (is_gain, better, pct) = (row.verdict == Verdict::Improved, row.better?, row.change_pct.unwrap_or(0.0));
        (is_gain || row.is_red()).then(|| Self {
            metric: Metric { better: if is_gain { better.reversed() } else { better }, ..metric.clone() },
            is_gain,
            since: since.into(),
            change_pct: if is_gain { reversed_pct(pct) } else { pct },
            explanation: row.explanation.clone(),
        })
    }

    /// As reports give it: positive when worse.
    pub fn worsening_pct(&self) -> f64 {
        if self.is_gain { reversed_pct(self.change_pct) } else { self.change_pct }
    }
}

impl NightlyPairs<'_> {
    /// Gives each metric that moved its cause, where the pairs show one.
    pub fn settle_steps<'s>(&'s self, results: &mut Results) -> Vec<Confirmed> {
        let Some(head) = results.commit.clone().filter(|_| !results.provenance.dirty) else { return Vec::new() };
        let (mut suspects, mut causes, mut confirmed) = (self.suspects(results), HashMap::new(), Vec::new());
        while !suspects.is_empty() {
            for group in groups::by_key(&suspects, |suspect| Some(suspect.since)) {
                let since = group[0].since;
                if head.starts_with(since) {
                    let moved = group.iter().filter(|suspect| suspect.moved_pct.is_some());
                    causes.extend(moved.map(|it| (it.row.name.clone(), StepCause::Machine { since: since.into() })));
                } else if let Err(error) = self.pair_with(since, &group, results, &mut causes, &mut confirmed) {
                    results.notes.push(unmeasured(since, &format!("{error:#}")));
                }
            }
            // A fast machine may have hidden last night's step, which then shows tonight.
            suspects.retain(|suspect| matches!(causes.get(&suspect.row.name), Some(StepCause::Machine { .. })));
            let earlier = |suspect: Suspect<'s>| Some(Suspect { since: suspect.earlier?, earlier: None, ..suspect });
            suspects = suspects.into_iter().filter_map(earlier).collect();
        }
        results.metrics.iter_mut().for_each(|metric| metric.step = causes.remove(&metric.name));
        confirmed
    }

    fn suspects(&self, results: &Results) -> Vec<Suspect<'_>> {
        let rows = Judged::new(results, self.timeline, self.config.thresholds).rows();
        let machine_code: HashMap<&String, &String> =
            results.cases.iter().filter_map(|case| Some((&case.name, case.details.get(MACHINE_CODE)?))).collect();
        let suspect = |(metric, row): (&Metric, Row)| {
            let policy = Policy::of_metric(metric, &self.config.rule(&metric.name));
            let series = self.timeline.find(&metric.name).filter(|_| policy.gated && metric.inconclusive.is_none())?;
            let nights = self.last_nights(series, metric, results);
            let last = *nights.first()?;
            let then = self.timeline.run(last);
            let commit = |point: &Point| self.timeline.run(point).commit.as_deref().filter(|commit| is_hash(commit));
            let since = commit(last)?;
            let earlier = nights.get(1).and_then(|before| commit(before));
            let earlier = earlier.filter(|earlier| *earlier != since && series.step_at(last).is_none());
            let (moved_pct, may_hide_a_step) = match ratios(series, last, since, metric) {
                Some((before, now)) => (moved_ratio(policy, &before, now, metric), false),
                None => {
                    // A real step may land just as a disturbance ends.
                    let was_disturbed = nights.iter().any(|night| settled::is_machines(series, night));
                    let baseline = row.baseline.filter(|_| was_disturbed);
                    let moved = baseline.into_iter().chain([last.value]).find_map(|it| moved(policy, it, metric.value));
                    let is_new = |(name, now)| then.environment.get(name).is_some_and(|then| then != now);
                    let is_other_machine = then.fingerprint.is_some() && then.fingerprint != results.fingerprint;
                    (moved, was_disturbed || is_other_machine || results.environment.iter().any(is_new))
                }
            };
            let code = machine_code.get(&row.owner.case).zip(self.timeline.machine_code.get(&row.owner.case));
            let is_rebuilt = code.is_some_and(|(now, then)| *now != then);
            (moved_pct.is_some() || may_hide_a_step || is_rebuilt).then_some(Suspect { row, since, earlier, moved_pct })
        };
        results.metrics.iter().zip(rows).filter_map(suspect).collect()
    }

    /// Its newest few points, the newest first, but for those that tonight's will replace.
    fn last_nights<'s>(&self, series: &'s Series, metric: &Metric, results: &Results) -> Vec<&'s Point> {
        let is_earlier = |point: &&Point| {
            let run = self.timeline.run(point);
            run.excluded.is_none() && !run.is_same_nightly(results)
        };
        let is_alike = |point: &&Point| point.unit == metric.unit && point.coverage == Coverage::of(&metric.labels);
        series.points.iter().rev().filter(is_earlier).take_while(is_alike).take(UNSURE_NIGHTS).collect()
    }

    fn pair_with(
        &self,
        since: &str,
        suspects: &[&Suspect],
        results: &mut Results,
        causes: &mut HashMap<String, StepCause>,
        confirmed: &mut Vec<Confirmed>,
    ) -> Result<()> {
        console::note(format_args!("pairing with the previous nightly's commit, {since:.9}"));
        let rows: Vec<Row> = suspects.iter().map(|suspect| suspect.row.clone()).collect();
        let config = PairingConfig { spares: crate::run::Spares::UntouchedKernels, ..self.config };
        let (mut run, _) = self.pair(since, |run: &Run| run.cases_behind(&rows), config, results)?;
        let tonight: HashMap<&str, &Metric> = results.metrics.iter().map(|metric| (&*metric.name, metric)).collect();
        run.complete_steps(|name| tonight.get(name).map(|metric| Metric::new(name, metric.value, metric.unit)));
        let mut pairs = run.finish();
        // To these pairs, what was merged since that night is the change under test.
        let merged = results.acceptances.iter().filter(|it| !it.in_history && !it.removed);
        pairs.acceptances = merged.map(|it| Acceptance { merged: false, ..it.clone() }).collect();
        let no_history = Timeline::empty(&results.device);
        let judged = Judged::new(&pairs, &no_history, self.config.thresholds).rows();
        let judged: HashMap<&str, &Row> = judged.iter().map(|row| (&*row.name, row)).collect();
        let counterpart = counterparts(&pairs);
        let paired = |name: &str| counterpart(tonight.get(name)?).and_then(|_| judged.get(name)?.paired.as_ref());
        let untouched: HashSet<&str> = pairs.untouched.iter().map(|it| &*it.case).collect();

        let (mut changed_cases, mut shares) = (HashSet::new(), Vec::new());
        for Suspect { row, moved_pct, .. } in suspects {
            let is_untouched = pairs.sweeps.cases_behind(&row.owner.case).iter().all(|case| untouched.contains(case));
            let found = paired(&row.name);
            if found.is_some_and(has_changed) {
                changed_cases.insert(&row.owner);
            } else if moved_pct.is_some_and(|pct| is_untouched || found.is_some_and(|found| refutes(found, pct))) {
                causes.insert(row.name.clone(), StepCause::Machine { since: since.into() });
            }
        }
        // With the other metrics of those benchmarks, which are what explains the next change.
        let baselines: HashMap<&str, f64> = rows.iter().filter_map(|row| Some((&*row.name, row.baseline?))).collect();
        for metric in &results.metrics {
            let Some(found) = paired(&metric.name).filter(|found| has_changed(found)) else { continue };
            let row = judged[&*metric.name];
            if !changed_cases.contains(&row.owner) {
                continue;
            }
            let seen = baselines.get(&*metric.name).map(|baseline| metric.value / baseline);
            causes.insert(metric.name.clone(), StepCause::Code { since: since.into(), ratio: ratio(found, seen) });
            confirmed.extend(Confirmed::new(metric, row, since));
            // History cannot work out a total's accepted share, so it is stored as an acceptance of its own.
            let share = row.accepted.clone().filter(|it| pairs.acceptances.iter().all(|own| own.metric != it.metric));
            shares.extend(share.map(|share| Acceptance { merged: true, ..share }));
        }
        results.acceptances.extend(shares);
        results.notes.extend(failure_of(&pairs).map(|why| unmeasured(since, &why)));
        Ok(())
    }
}

fn unmeasured(since: &str, why: &str) -> String {
    format!("A step since {since:.9} is not settled, since the two commits could not be paired: {why}")
}

/// By the floor, and not by the threshold, which one bad night widens for a week.
fn moved(policy: Policy, from: f64, to: f64) -> Option<f64> {
    let is_gain = |from, to| limit::is_gain(policy, from, to, policy.floor_pct);
    (is_gain(from, to) || is_gain(to, from)).then(|| policy.better.change_pct(from, to).unwrap_or(f64::MAX))
}

/// Last night's and tonight's, to one anchor.
fn ratios<'m>(series: &Series, last: &Point, since: &str, metric: &'m Metric) -> Option<(Anchored, &'m Anchored)> {
    let now = metric.anchors.first()?;
    let measured = series.anchors_at(last).iter().find(|then| then.commit == now.commit).cloned();
    Some((measured.or((now.commit == since).then(|| Anchored::itself(since)))?, now))
}

fn moved_ratio(policy: Policy, before: &Anchored, now: &Anchored, metric: &Metric) -> Option<f64> {
    let is_clear = now.interval.0 > before.interval.1 || now.interval.1 < before.interval.0;
    let change_pct = policy.better.change_pct(before.ratio, now.ratio)?;
    (is_clear && change_pct.abs() >= policy.paired_floor_at(metric.value)).then_some(change_pct)
}

fn has_changed(found: &Paired) -> bool {
    matches!(found.verdict, PairedVerdict::Regressed | PairedVerdict::Improved)
}

/// `unchanged` rules out only a slowdown, and a noisy machine may rule out much less.
fn refutes(found: &Paired, moved_pct: f64) -> bool {
    let Some((lower, upper)) = found.interval_pct else { return false };
    match moved_pct > 0.0 {
        true if found.verdict == PairedVerdict::Unchanged => found.change_pct < Some(moved_pct / 2.0),
        true => upper < moved_pct / 2.0,
        false => lower > moved_pct / 2.0,
    }
}

/// Pairs stop once they have a verdict, so the step `seen` in the nightlies is the sharper size, if they allow it.
fn ratio(found: &Paired, seen: Option<f64>) -> Option<f64> {
    let of = |pct: f64| if found.better == Some(Better::Higher) { 100.0 / (100.0 + pct) } else { 1.0 + pct / 100.0 };
    let is_allowed =
        |seen: &f64| found.interval_pct.is_some_and(|(lower, upper)| (seen - of(lower)) * (seen - of(upper)) <= 0.0);
    seen.filter(is_allowed)
        .or(found.change_pct.map(of))
        .filter(|ratio| found.base > 0.0 && *ratio > 0.0 && ratio.is_finite())
}
