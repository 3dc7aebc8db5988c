//! Where limits come from: history itself, or a file that `expectations` exported from it.

use std::collections::HashMap;

use crate::history::{Point, Timeline};
use crate::results::{
    Better, Coverage, Expectation, Expectations, Expected, Fingerprint, Metric, Origin, Results, SCHEMA, Unit,
};
use crate::verdict::limit::{self, Policy};
use crate::verdict::{ComparableHistory, Rule, Thresholds};

pub struct Limits<'a> {
    source: LimitSource<'a>,
    pub origin: Origin,
    /// Why the newest run is not comparable.
    pub mismatch: Option<String>,
    /// Comparable or not.
    pub has_history: bool,
    pub foreign_runs: usize,
}

enum LimitSource<'a> {
    History(ComparableHistory<'a>),
    Exported(HashMap<&'a str, &'a Expected>),
}

impl<'a> Limits<'a> {
    pub fn new(results: &'a Results, timeline: &'a Timeline, thresholds: &Thresholds) -> Self {
        let now = results.fingerprint.as_ref();
        let differs = |then: Option<&Fingerprint>| now?.difference(then?);
        if let Some(file) = &results.expectations {
            let mismatch = differs(file.origin.fingerprint.as_ref());
            let entries = file.metrics.iter().chain(&file.tracked).filter(|_| mismatch.is_none());
            let mut entries: HashMap<&str, &Expected> = entries.map(|entry| (&*entry.name, entry)).collect();
            for name in results.metrics.iter().map(|metric| &*metric.name) {
                let Some(former) = thresholds.rule(&results.device, name).former_name else { continue };
                let is_in_use = results.metrics.iter().any(|metric| metric.name == former);
                let entry = if is_in_use { entries.get(&*former).copied() } else { entries.remove(&*former) };
                entry.map(|entry| entries.entry(name).or_insert(entry));
            }
            let source = LimitSource::Exported(entries);
            let has_history = !file.metrics.is_empty();
            return Self { source, origin: file.origin.clone(), mismatch, has_history, foreign_runs: 0 };
        }
        let past = ComparableHistory::of(timeline, now);
        Self {
            origin: past.origin(),
            mismatch: differs(past.runs().last().and_then(|run| run.fingerprint.as_ref())),
            has_history: !timeline.runs.is_empty() || timeline.foreign_runs > 0,
            foreign_runs: timeline.foreign_runs,
            source: LimitSource::History(past),
        }
    }

    /// Exported limits were set under rules that this machine may lack, so their direction holds.
    pub fn policy<'m>(&self, metric: &'m Metric, rule: &Rule) -> Policy<'m> {
        let policy = Policy::of_metric(metric, rule);
        let exported = self.entry(&metric.name).filter(|entry| entry.unit == Some(metric.unit));
        let better = rule.better.or(exported.and_then(|entry| entry.better)).unwrap_or(policy.better);
        // A change cannot take a metric out of the gate by calling it tracked only.
        let was_gated = match &self.source {
            LimitSource::History(past) => past.points(&metric.name).next_back().is_some_and(|point| point.gated),
            LimitSource::Exported(_) => exported.is_some_and(|entry| entry.expectation.limit.is_some()),
        };
        Policy { better, gated: rule.gated.unwrap_or(metric.gated || was_gated), ..policy }
    }

    /// Whether history has it the other way round, and no rule settles which is right.
    pub fn disputes_direction(&self, policy: Policy, rule: &Rule) -> bool {
        let LimitSource::History(past) = &self.source else { return false };
        rule.better.is_none() && past.points(policy.name).next_back().is_some_and(|point| point.better != policy.better)
    }

    /// Whether history has it at all, comparable or not.
    pub fn has_any_point(&self, name: &str) -> bool {
        match &self.source {
            LimitSource::History(past) => past.points(name).next().is_some(),
            _ => self.entry(name).is_some(),
        }
    }

    fn entry(&self, name: &str) -> Option<&'a Expected> {
        let LimitSource::Exported(entries) = &self.source else { return None };
        entries.get(name).copied()
    }

    pub fn expect(&self, policy: Policy, rule: &Rule) -> Expectation {
        if let LimitSource::History(past) = &self.source {
            return limit::expect(policy, past, rule);
        }
        let without_history = || limit::hold(policy, None, rule);
        let Some(Expected { unit, better, labels, expectation, .. }) = self.entry(policy.name) else {
            return without_history();
        };
        let own_limit = expectation.limit.filter(|_| better.is_none_or(|better| better == policy.better));
        match (*unit, own_limit, expectation.baseline.zip(expectation.threshold_pct)) {
            (Some(unit), ..) if unit != policy.unit || Coverage::of(labels) != policy.coverage => {
                Expectation { note: Some(policy.how_it_differs(unit)), ..without_history() }
            }
            _ if rule.gated == Some(false) => Expectation { limit: None, threshold_pct: None, ..expectation.clone() },
            // The `lines` form leaves the limit to be worked out in the metric's own direction.
            (_, None, Some((baseline, threshold_pct))) if policy.gated => {
                let (limit, _) = limit::limit(policy.better, baseline, threshold_pct, policy.min_change);
                Expectation { limit: Some(limit), ..expectation.clone() }
            }
            _ => expectation.clone(),
        }
    }

    /// Every metric that history has, by name alone: no limit is worked out.
    pub fn known(&self) -> Vec<Known<'a>> {
        match &self.source {
            LimitSource::History(past) => {
                let known = |(name, point): (&'a str, &Point)| Known {
                    name,
                    unit: Some(point.unit),
                    better: Some(point.better),
                    gated: point.gated,
                    last_value: Some(point.value),
                    last_seen: Some(past.nightly_time(point)),
                };
                latest_points(past).map(known).collect()
            }
            LimitSource::Exported(entries) => {
                let known = |(&name, entry): (&&'a str, &&'a Expected)| Known {
                    name,
                    unit: entry.unit,
                    better: entry.better,
                    gated: entry.expectation.limit.or(entry.expectation.threshold_pct).is_some(),
                    last_value: entry.expectation.recent.last().copied().or(entry.expectation.baseline),
                    last_seen: entry.expectation.baseline_time,
                };
                let mut all: Vec<Known> = entries.iter().map(known).collect();
                all.sort_unstable_by_key(|known| known.name);
                all
            }
        }
    }
}

pub struct Known<'a> {
    pub name: &'a str,
    pub unit: Option<Unit>,
    pub better: Option<Better>,
    pub gated: bool,
    pub last_value: Option<f64>,
    pub last_seen: Option<jiff::Timestamp>,
}

fn latest_points<'a>(past: &ComparableHistory<'a>) -> impl Iterator<Item = (&'a str, &'a Point)> {
    past.timeline
        .series
        .iter()
        .filter_map(|series| Some((series.name.as_str(), past.points(&series.name).next_back()?)))
}

/// The limits for the next run on the hardware that the newest run had.
pub fn export(timeline: &Timeline, thresholds: &Thresholds) -> Expectations {
    let past = ComparableHistory::of(timeline, timeline.runs.iter().rev().find_map(|run| run.fingerprint.as_ref()));
    let expected = |(name, point): (&str, &Point)| {
        let rule = thresholds.rule(&timeline.device, name);
        let policy = Policy::of_point(name, point, &rule);
        Expected {
            device: Some(timeline.device.clone()),
            name: name.into(),
            unit: Some(policy.unit),
            better: Some(policy.better),
            labels: timeline.find(name).map(|series| series.labels.clone()).unwrap_or_default(),
            expectation: limit::expect(policy, &past, &rule),
        }
    };
    let (metrics, tracked) = latest_points(&past).map(expected).partition(|entry| entry.expectation.limit.is_some());
    Expectations { schema: SCHEMA, origin: past.origin(), metrics, tracked }
}

/// What the nightlies on the hardware of `results` say of a time that they lack.
pub fn baseline<'a>(
    results: &'a Results,
    timeline: &'a Timeline,
    thresholds: &'a Thresholds,
) -> impl Fn(&str) -> Option<Metric> {
    let limits = Limits::new(results, timeline, thresholds);
    move |name| {
        let (time, rule) = (Metric::new(name, 0.0, Unit::Seconds), thresholds.rule(&results.device, name));
        Some(Metric { value: limits.expect(limits.policy(&time, &rule), &rule).baseline?, ..time })
    }
}
