//! Steps and drifts, as the site shows them.

use std::collections::HashMap;

use serde::Serialize;

use super::compact;
use crate::history::Timeline;
use crate::verdict::Thresholds;
use crate::verdict::changes::{ChangeStatus, Kind, RECENT_NIGHTLIES, events, find};

#[derive(Clone, Serialize)]
pub struct Change {
    kind: Kind,
    from: i64,
    pub to: i64,
    commits: [Option<String>; 2],
    before: f32,
    after: f32,
    /// The largest that there is for a change from zero.
    pub pct: f32,
    /// How many metrics changed in the same runs, this one included.
    together: usize,
    pub standing: ChangeStatus,
    reason: Option<String>,
    /// What the nightly found by bisecting.
    culprit: Option<String>,
}

/// When the nightlies that count as recent began. A stale device thus still shows how it ended.
pub fn recent_since(timeline: &Timeline) -> i64 {
    let newest = timeline.runs.last().map_or(0, |run| run.nightly);
    let first = timeline.runs.iter().find(|run| newest - run.nightly < RECENT_NIGHTLIES);
    first.map_or(i64::MIN, |run| run.time.as_second())
}

/// Oldest first.
pub fn by_series<'a>(timeline: &'a Timeline, thresholds: &Thresholds) -> HashMap<&'a str, Vec<Change>> {
    let found = timeline.series.iter().flat_map(|series| find(timeline, series, thresholds, RECENT_NIGHTLIES));
    let mut changes: HashMap<&str, Vec<Change>> = HashMap::new();
    for event in events(timeline, found) {
        for change in &event.changes {
            let [from, to] = [change.from, change.to].map(|point| timeline.run(point));
            changes.entry(&change.series.name).or_default().push(Change {
                kind: change.kind,
                from: from.time.as_second(),
                to: to.time.as_second(),
                commits: [from, to].map(|run| run.commit.clone()),
                before: compact(change.before),
                after: compact(change.after),
                pct: compact(change.change_pct.unwrap_or(if event.worse { f64::MAX } else { f64::MIN })),
                together: event.changes.len(),
                standing: change.status,
                reason: change.reason.map(str::to_owned),
                culprit: event.culprits().find(|it| it.metric == change.series.name).map(|it| it.sentence()),
            });
        }
    }
    changes
}
