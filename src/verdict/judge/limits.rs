//! Where limits come from: history itself, or a file that `expectations` exported from it.

use std::collections::HashMap;

use crate::history::{Point, Timeline};
use crate::results::{
    Better, Coverage, Expectation, Expectations, Expected, Fingerprint, Origin, Results, SCHEMA, Unit,
};
use crate::verdict::limit::{self, Subject};
use crate::verdict::{Past, Rule, Thresholds};

pub struct Limits<'a> {
    source: Source<'a>,
    pub origin: Origin,
    /// Why the newest run is not comparable.
    pub mismatch: Option<String>,
    /// Comparable or not.
    pub has_history: bool,
    pub foreign_runs: usize,
}

enum Source<'a> {
    History(Past<'a>),
    Exported(HashMap<&'a str, &'a Expected>),
}

impl<'a> Limits<'a> {
    pub fn new(results: &'a Results, timeline: &'a Timeline) -> Self {
        let now = results.fingerprint.as_ref();
        let differs = |then: Option<&Fingerprint>| now?.difference(then?);
        if let Some(file) = &results.expectations {
            let mismatch = differs(file.origin.fingerprint.as_ref());
            let entries = file.metrics.iter().chain(&file.tracked).filter(|_| mismatch.is_none());
            let source = Source::Exported(entries.map(|entry| (entry.name.as_str(), entry)).collect());
            let has_history = !file.metrics.is_empty();
            return Self { source, origin: file.origin.clone(), mismatch, has_history, foreign_runs: 0 };
        }
        let past = Past::of(timeline, now);
        Self {
            origin: past.origin(),
            mismatch: differs(past.runs().last().and_then(|run| run.fingerprint.as_ref())),
            has_history: !timeline.runs.is_empty() || timeline.foreign_runs > 0,
            foreign_runs: timeline.foreign_runs,
            source: Source::History(past),
        }
    }

    pub fn expect(&self, subject: Subject, rule: &Rule) -> Expectation {
        let entry = match &self.source {
            Source::History(past) => return limit::expect(subject, past, rule),
            Source::Exported(entries) => {
                entries.get(subject.name).or_else(|| entries.get(rule.former_name.as_deref()?))
            }
        };
        let without_history = || limit::from_values(subject, &[], rule);
        let Some(Expected { unit, labels, expectation, .. }) = entry else { return without_history() };
        match (*unit, expectation.limit, expectation.baseline.zip(expectation.threshold_pct)) {
            (Some(unit), ..) if unit != subject.unit || Coverage::of(labels) != subject.coverage => {
                Expectation { note: Some(subject.how_it_differs(unit)), ..without_history() }
            }
            // The `lines` form leaves the limit to be worked out in the metric's own direction.
            (_, None, Some((baseline, threshold_pct))) if subject.gated => {
                let (limit, _) = limit::limit(subject.better, baseline, threshold_pct, subject.min_change);
                Expectation { limit: Some(limit), ..expectation.clone() }
            }
            _ => expectation.clone(),
        }
    }

    /// Every metric that history has, by name alone: no limit is worked out.
    pub fn known(&self) -> Vec<Known<'a>> {
        match &self.source {
            Source::History(past) => {
                let known = |(name, point): (&'a str, &Point)| Known {
                    name,
                    unit: Some(point.unit),
                    better: Some(point.better),
                    last_value: Some(point.value),
                    last_seen: Some(past.nightly_time(point)),
                };
                latest_points(past).map(known).collect()
            }
            Source::Exported(entries) => {
                let known = |entry: &&'a Expected| Known {
                    name: &entry.name,
                    unit: entry.unit,
                    better: entry.better,
                    last_value: entry.expectation.recent.last().copied().or(entry.expectation.baseline),
                    last_seen: entry.expectation.baseline_time,
                };
                let mut all: Vec<Known> = entries.values().map(known).collect();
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
    pub last_value: Option<f64>,
    pub last_seen: Option<jiff::Timestamp>,
}

fn latest_points<'a>(past: &Past<'a>) -> impl Iterator<Item = (&'a str, &'a Point)> {
    past.timeline
        .series
        .iter()
        .filter_map(|series| Some((series.name.as_str(), past.points(&series.name).next_back()?)))
}

/// The limits for the next run on the hardware that the newest run had.
pub fn export(timeline: &Timeline, thresholds: &Thresholds) -> Expectations {
    let past = Past::of(timeline, timeline.runs.iter().rev().find_map(|run| run.fingerprint.as_ref()));
    let expected = |(name, point): (&str, &Point)| {
        let rule = thresholds.rule(&timeline.device, name);
        let subject = Subject::of_point(name, point, &rule);
        Expected {
            device: Some(timeline.device.clone()),
            name: name.into(),
            unit: Some(subject.unit),
            better: Some(subject.better),
            labels: timeline.find(name).map(|series| series.labels.clone()).unwrap_or_default(),
            expectation: limit::expect(subject, &past, &rule),
        }
    };
    let (metrics, tracked) = latest_points(&past).map(expected).partition(|entry| entry.expectation.limit.is_some());
    Expectations { schema: SCHEMA, origin: past.origin(), metrics, tracked }
}
