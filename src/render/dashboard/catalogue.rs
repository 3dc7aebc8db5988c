//! How each metric stands today.

use std::collections::HashMap;

use serde::Serialize;

use super::changes::{self, Change};
use super::compact;
use super::points::Points;
use super::proposal::{Proposal, Proposed};
use crate::history::{Point, Series, Timeline};
use crate::results::{Better, UNMEASURED_CALLS_LABEL, Unit, owning_case};
use crate::verdict::changes::ChangeStatus;
use crate::verdict::limit::{Policy, expect};
use crate::verdict::{ComparableHistory, Replay, Thresholds, Trial, VISIBLE_SLOWDOWN_PCT};

const SPARKLINE_POINTS: usize = 45;
const SPREAD_POINTS: usize = 10;

/// Worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Worse,
    Red,
    Missing,
    Noisy,
    Better,
    Steady,
    New,
    Tracked,
    Retired,
}

#[derive(Serialize)]
pub struct Entry {
    device: String,
    pub name: String,
    pub case: String,
    pub unit: Unit,
    better: Better,
    pub status: Status,
    latest: Option<f32>,
    spread: Option<(f32, f32)>,
    pub threshold_pct: Option<f32>,
    change_pct: Option<f32>,
    parent: Option<String>,
    partial: bool,
    pub proposal: Option<Proposal>,
    pub runs_file: String,
    pub points_file: String,
    #[serde(skip)]
    pub recent: Vec<f32>,
}

/// What describing any of a device's series needs.
struct Context<'a> {
    timeline: &'a Timeline,
    thresholds: &'a Thresholds,
    replay: Replay<'a>,
    /// What the next run would be judged against.
    today: ComparableHistory<'a>,
    recent_since: i64,
    /// The last nightly that measured each case.
    last_nightly: HashMap<&'a str, usize>,
}

/// An entry and its points for each series, and for each proposed metric that has none.
pub fn describe(timeline: &Timeline, proposed: &Proposed, thresholds: &Thresholds) -> (Vec<Entry>, Vec<Points>) {
    let context = Context::new(timeline, thresholds);
    let mut changes = changes::by_series(timeline, thresholds);
    let recorded = timeline.series.iter().filter_map(|series| {
        let (entry, points) = context.describe(series, changes.remove(&*series.name).unwrap_or_default())?;
        let proposal = proposed.metrics.get(&series.name).filter(|proposal| proposal.unit == entry.unit).cloned();
        Some((Entry { proposal, ..entry }, points))
    });
    let unrecorded = proposed.metrics.iter().filter(|(name, _)| timeline.find(name).is_none());
    let unrecorded = unrecorded.map(|(name, proposal)| {
        let entry = Entry::new(timeline, name, proposal.unit, proposal.better);
        (Entry { proposal: Some(proposal.clone()), ..entry }, Points::default())
    });
    recorded.chain(unrecorded).unzip()
}

impl<'a> Context<'a> {
    fn new(timeline: &'a Timeline, thresholds: &'a Thresholds) -> Self {
        let mut last_nightly = HashMap::new();
        for series in &timeline.series {
            if let Some(point) = counted(timeline, series).next_back() {
                let last = last_nightly.entry(case_of(timeline, &series.name)).or_default();
                *last = timeline.run(point).nightly.max(*last);
            }
        }
        let newest = timeline.runs.iter().rfind(|run| run.excluded.is_none());
        let today = ComparableHistory::of(timeline, newest.and_then(|run| run.fingerprint.as_ref()));
        let recent_since = changes::recent_since(timeline);
        Self { timeline, thresholds, replay: Replay::new(timeline), today, recent_since, last_nightly }
    }

    fn describe(&self, series: &'a Series, changes: Vec<Change>) -> Option<(Entry, Points)> {
        let timeline = self.timeline;
        let last = counted(timeline, series).next_back().or(series.points.last())?;
        let rule = self.thresholds.rule(&timeline.device, &series.name);
        let subject = Policy::of_point(&series.name, last, &rule);
        // One axis cannot show two units.
        let trials = Trial::all(series, &self.replay.levels(series, &rule), &rule);
        let points = Points::new(series, trials.into_iter().filter(|trial| trial.point.unit == last.unit), changes);

        let newest_first = || counted(timeline, series).rev().filter(|point| point.unit == last.unit);
        let settled = points.changes.iter().map(|change| change.to).max().unwrap_or(i64::MIN);
        let level = newest_first().take(SPREAD_POINTS).filter(|point| timeline.run(point).time.as_second() >= settled);
        let level = level.map(|point| compact(point.value));
        let mut recent: Vec<f32> = newest_first().take(SPARKLINE_POINTS).map(|point| compact(point.value)).collect();
        recent.reverse();

        let threshold_pct = expect(subject, &self.today, &rule).threshold_pct;
        let news = points.changes.iter().filter(|change| match change.standing {
            ChangeStatus::Improved => change.to >= self.recent_since,
            standing => standing == ChangeStatus::Open,
        });
        let change_pct = news.map(|change| change.pct).reduce(f32::max);
        let entry = Entry {
            status: self.status(subject, last, &points, change_pct, threshold_pct),
            latest: recent.last().copied(),
            spread: level.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))),
            threshold_pct: threshold_pct.map(compact),
            change_pct,
            parent: series.parent.clone(),
            partial: series.labels.contains_key(UNMEASURED_CALLS_LABEL),
            recent,
            ..Entry::new(timeline, &series.name, last.unit, subject.better)
        };
        Some((entry, points))
    }

    fn status(
        &self,
        subject: Policy,
        last: &Point,
        points: &Points,
        change: Option<f32>,
        threshold: Option<f64>,
    ) -> Status {
        let run = self.timeline.run(last);
        let case_nightly = self.last_nightly.get(case_of(self.timeline, subject.name));
        match threshold {
            _ if run.time.as_second() < self.recent_since => Status::Retired,
            _ if !subject.gated => Status::Tracked,
            _ if change.is_some_and(|pct| pct > 0.0) => Status::Worse,
            _ if case_nightly.is_some_and(|&nightly| run.nightly < nightly) => Status::Missing,
            _ if run.excluded.is_none() && points.was_red(last.run) => Status::Red,
            Some(pct) if pct > VISIBLE_SLOWDOWN_PCT => Status::Noisy,
            _ if change.is_some() => Status::Better,
            Some(_) => Status::Steady,
            None => Status::New,
        }
    }
}

impl Entry {
    /// One without history.
    fn new(timeline: &Timeline, name: &str, unit: Unit, better: Better) -> Self {
        Self {
            device: timeline.device.clone(),
            name: name.into(),
            case: case_of(timeline, name).into(),
            unit,
            better,
            status: Status::New,
            latest: None,
            spread: None,
            threshold_pct: None,
            change_pct: None,
            parent: None,
            partial: false,
            proposal: None,
            runs_file: String::new(),
            points_file: String::new(),
            recent: Vec::new(),
        }
    }

    pub fn is_too_noisy(&self) -> bool {
        self.status != Status::Retired && self.threshold_pct.is_some_and(|pct| f64::from(pct) > VISIBLE_SLOWDOWN_PCT)
    }
}

fn counted<'a>(timeline: &Timeline, series: &'a Series) -> impl DoubleEndedIterator<Item = &'a Point> {
    series.points.iter().filter(|point| timeline.run(point).excluded.is_none())
}

/// Imported history names no cases, so there it is the name's first segment with its axes, or the
/// first two words of a dotted name.
fn case_of<'a>(timeline: &Timeline, name: &'a str) -> &'a str {
    owning_case(name, |case| timeline.definitions.contains_key(case)).unwrap_or_else(|| {
        let is_axis = |at: usize| name[at + 1..].split('/').next().is_some_and(|segment| segment.contains('='));
        let end = name.match_indices('/').find(|&(at, _)| !is_axis(at)).or(name.match_indices('.').nth(1));
        end.map_or(name, |(at, _)| &name[..at])
    })
}
