//! A device's part of the first view, which stays small however much history there is.

use std::collections::BTreeMap;

use serde::Serialize;

use super::catalogue::{Entry, Status};
use super::changes::{self, Change};
use super::points::Points;
use super::proposal::{Proposal, Proposed};
use crate::history::Timeline;
use crate::results::Unit;
use crate::verdict::Verdict;
use crate::verdict::changes::ChangeStatus;

/// For each of the five lists, shared among the devices.
const LIST_BYTES: usize = 120_000;

#[derive(Serialize)]
pub struct Device {
    name: String,
    runs: usize,
    metrics: usize,
    last_run: Option<i64>,
    stale: bool,
    /// How many of its recent changes are for the worse and not acknowledged.
    worse: usize,
    changes: Capped<Headline<Change>>,
    /// By threshold.
    noisy: Capped<Headline<f32>>,
    proposals: Capped<(String, Proposal)>,
    /// How many gated metrics of the pull request have each.
    verdicts: Vec<(Verdict, usize)>,
    /// Cases and reasons.
    broken: Capped<(String, String)>,
    cases: Capped<(String, Status)>,
}

#[derive(Serialize)]
struct Headline<T> {
    name: String,
    unit: Unit,
    recent: Vec<f32>,
    detail: T,
}

#[derive(Serialize)]
struct Capped<T> {
    shown: Vec<T>,
    total: usize,
}

impl Device {
    pub fn new(
        timeline: &Timeline,
        entries: &[Entry],
        points: &[Points],
        proposed: &Proposed,
        stale_before: i64,
        device_count: usize,
    ) -> Self {
        let last_run = timeline.runs.iter().rfind(|run| run.excluded.is_none()).map(|run| run.time.as_second());
        let changes = recent_changes(entries, points, changes::recent_since(timeline));
        let broken = proposed.broken.iter().map(|broken| (broken.case.clone(), broken.failure.reason.clone()));
        let bytes = LIST_BYTES / device_count;
        let proposals = proposals(entries);
        let alike = proposals.chunk_by(|(_, a), (_, b)| a.verdict == b.verdict);
        Self {
            name: timeline.device.clone(),
            runs: timeline.runs.len(),
            metrics: entries.iter().filter(|entry| entry.status != Status::Retired).count(),
            last_run,
            stale: last_run.is_some_and(|time| time < stale_before),
            worse: changes.iter().filter(|headline| headline.detail.standing == ChangeStatus::Open).count(),
            changes: Capped::new(changes, bytes),
            noisy: Capped::new(noisy(entries), bytes),
            verdicts: alike.map(|alike| (alike[0].1.verdict, alike.len())).collect(),
            proposals: Capped::new(proposals, bytes),
            broken: Capped::new(broken.collect(), bytes),
            cases: Capped::new(cases(entries), bytes),
        }
    }
}

impl<T> Headline<T> {
    fn new(entry: &Entry, detail: T) -> Self {
        Self { name: entry.name.clone(), unit: entry.unit, recent: entry.recent.clone(), detail }
    }
}

impl<T: Serialize> Capped<T> {
    /// The start of `items`, which are worst first.
    fn new(items: Vec<T>, bytes: usize) -> Self {
        let (total, mut used) = (items.len(), 0);
        let fits = |item: &T| {
            // Written as it is in the file: as JSON, inside a string.
            used += serde_json::to_string(item).map_or(0, |json| json.len() + json.matches(['"', '\\']).count());
            used <= bytes
        };
        Self { shown: items.into_iter().take_while(fits).collect(), total }
    }
}

/// Tracked metrics are left out, so that one slowdown is one row.
fn recent_changes(entries: &[Entry], points: &[Points], since: i64) -> Vec<Headline<Change>> {
    let gated = entries.iter().zip(points).filter(|(entry, _)| entry.status != Status::Tracked);
    let all = gated.flat_map(|(entry, points)| points.changes.iter().map(move |change| (entry, change)));
    let mut recent: Vec<_> = all.filter(|(_, change)| change.to >= since).collect();
    recent.sort_by(|(_, a), (_, b)| a.standing.cmp(&b.standing).then(b.pct.abs().total_cmp(&a.pct.abs())));
    recent.into_iter().map(|(entry, change)| Headline::new(entry, change.clone())).collect()
}

fn noisy(entries: &[Entry]) -> Vec<Headline<f32>> {
    let noisy = entries.iter().filter(|entry| entry.is_too_noisy());
    let mut noisy: Vec<_> = noisy.filter_map(|entry| Some(Headline::new(entry, entry.threshold_pct?))).collect();
    noisy.sort_by(|a, b| b.detail.total_cmp(&a.detail));
    noisy
}

fn proposals(entries: &[Entry]) -> Vec<(String, Proposal)> {
    let all = entries.iter().filter_map(|entry| Some((entry.name.clone(), entry.proposal.clone()?)));
    let mut gated: Vec<_> = all.filter(|(_, proposal)| proposal.verdict != Verdict::Ungated).collect();
    let size = |proposal: &Proposal| proposal.pct.map_or(0.0, f64::abs);
    gated.sort_by(|(_, a), (_, b)| a.verdict.cmp(&b.verdict).then(size(b).total_cmp(&size(a))));
    gated
}

fn cases(entries: &[Entry]) -> Vec<(String, Status)> {
    let mut worst: BTreeMap<&str, Status> = BTreeMap::new();
    for entry in entries.iter().filter(|entry| entry.status != Status::Retired) {
        worst.entry(&entry.case).and_modify(|status| *status = entry.status.min(*status)).or_insert(entry.status);
    }
    let mut cases: Vec<_> = worst.into_iter().map(|(case, status)| (case.to_owned(), status)).collect();
    cases.sort_by_key(|&(_, status)| status);
    cases
}
