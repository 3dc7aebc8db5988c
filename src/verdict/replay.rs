//! History judged again, each run seeing only the runs before it.

use super::comparable_history::ComparableHistory;
use super::limit::{Policy, expect};
use super::thresholds::Thresholds;
use crate::history::{Point, Series, Timeline};
use crate::results::Expectation;

pub struct Replay<'a> {
    timeline: &'a Timeline,
    /// One for each run.
    pasts: Vec<ComparableHistory<'a>>,
}

pub struct Trial<'a> {
    pub point: &'a Point,
    pub policy: Policy<'a>,
    pub expectation: Expectation,
}

impl<'a> Replay<'a> {
    pub fn new(timeline: &'a Timeline) -> Self {
        let past = |(at, run): (usize, &crate::history::Run)| {
            ComparableHistory::before(timeline, at, run.fingerprint.as_ref())
        };
        Self { timeline, pasts: timeline.runs.iter().enumerate().map(past).collect() }
    }

    /// One for each point of `series`, those of excluded runs too.
    pub fn trials(&self, series: &'a Series, thresholds: &Thresholds) -> impl Iterator<Item = Trial<'a>> {
        let rule = thresholds.rule(&self.timeline.device, &series.name);
        series.points.iter().map(move |point| {
            let policy = Policy::of_point(&series.name, point, &rule);
            Trial { point, policy, expectation: expect(policy, &self.pasts[point.run as usize], &rule) }
        })
    }
}
