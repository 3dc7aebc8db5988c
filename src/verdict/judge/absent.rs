//! What history has and the results do not: metrics that are missing, and cases that were removed.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Judged;
use super::limits::Known;
use crate::input::glob::Glob;
use crate::results::{Acceptance, BenchmarkId, COUNTED_BY_DETAIL, CaseState, Mode, Role, State, owning_case};
use crate::verdict::{Doubt, Row, Thresholds, Verdict};

#[derive(Default)]
pub struct Absent {
    pub missing: Vec<Row>,
    pub removed: BTreeSet<String>,
}

impl Judged<'_> {
    pub(super) fn absent(&self) -> Absent {
        let results = self.results;
        let known = self.limits.known();
        let states: HashMap<&str, &CaseState> = results.cases.iter().map(|case| (&*case.name, &case.state)).collect();
        let is_case = |name: &str| states.contains_key(name) || self.limits.origin.cases.contains_key(name);
        let mut latest_by_case = HashMap::new();
        for metric in &known {
            let latest = latest_by_case.entry(owning_case(metric.name, is_case)).or_insert(metric.last_seen);
            *latest = metric.last_seen.max(*latest);
        }
        let latest = latest_by_case.values().copied().max().flatten();
        let present: HashSet<&str> = results.metrics.iter().map(|metric| &*metric.name).collect();

        let is_on_request = |metric: &Known| match Role::of(metric.name) {
            Role::GpuCounter => !metric.gated,
            Role::Heap => {
                owning_case(metric.name, is_case).and_then(|it| self.list.case(it)).is_some_and(|it| it.can_be_counted)
            }
            _ => false,
        };
        let is_count = |name: &str| Role::of(name) == Role::Instructions;
        // Those whose own output has counts, as gungraun's does.
        let counting: HashSet<&str> =
            present.iter().filter(|name| is_count(name)).filter_map(|name| owning_case(name, is_case)).collect();

        // The base itself has said what they lack, and history is of another commit.
        let paired =
            self.list.benchmarks.iter().filter(|it| it.base == Some(State::Measured) && !self.history_is_of_base());
        let asked_the_base: HashSet<&str> = paired.map(|benchmark| &*benchmark.id.case).collect();

        let mut absent = Absent::default();
        for metric in known.iter().filter(|metric| !present.contains(metric.name) && !is_on_request(metric)) {
            let case = owning_case(metric.name, is_case);
            // A case is either timed or counted, and neither run misses the other's metrics.
            let record = case.and_then(|case| self.list.case(case));
            let is_counted = record.is_some_and(|case| case.details.contains_key(COUNTED_BY_DETAIL));
            if is_counted != is_count(metric.name) && (is_counted || case.is_some_and(|case| !counting.contains(case)))
            {
                continue;
            }
            let owner = self.list.owner_by_name(metric.name);
            let is_missing = match case.and_then(|case| states.get(case)) {
                Some(_)
                    if self
                        .list
                        .get(&owner)
                        .is_some_and(|listed| matches!(listed.head, State::Omitted | State::Untouched { .. })) =>
                {
                    false
                }
                Some(CaseState::Omitted | CaseState::Untouched) => false,
                Some(CaseState::Measured) if case.is_some_and(|case| asked_the_base.contains(case)) => false,
                // What the nightly cannot run here either is not missed.
                Some(CaseState::Skipped { .. }) => metric.last_seen == latest,
                Some(_) => metric.last_seen == latest_by_case[&case],
                // Results that list no cases stand for everything on their device.
                None if states.is_empty() => metric.last_seen == latest,
                None => {
                    if results.mode != Mode::Imported && metric.last_seen == latest {
                        let parent = metric.name.rsplit_once('/').map_or(metric.name, |(parent, _)| parent);
                        absent.removed.insert(case.unwrap_or(parent).into());
                    }
                    false
                }
            };
            absent.missing.extend(is_missing.then(|| self.missing(metric, owner, false)));
        }
        absent
    }

    /// What the base commit reported in the same run.
    pub(super) fn base_only(&self) -> impl Iterator<Item = Row> {
        self.results.base_only.iter().map(|metric| {
            let (unit, better, last_value) = (Some(metric.unit), Some(metric.better), Some(metric.value));
            self.missing(
                &Known { name: &metric.name, unit, better, gated: metric.gated, last_value, last_seen: None },
                self.list.owner(metric),
                true,
            )
        })
    }

    fn missing(&self, metric: &Known, owner: BenchmarkId, is_in_base: bool) -> Row {
        let results = self.results;
        let is_gated =
            |thresholds: &Thresholds| thresholds.rule(&results.device, metric.name).gated.unwrap_or(metric.gated);
        // What failed or lacks memory says so itself, and an unfinished one has not had its chance.
        let has_failed = self.list.get(&owner).is_some_and(|listed| matches!(listed.head, State::Failed(_)));
        let is_explained = !results.finished || has_failed;
        // The base commit has what was merged, so what it still reports is another removal.
        let applies =
            |it: &&Acceptance| it.removed && !(it.merged && is_in_base) && Glob::new(&it.metric).matches(metric.name);
        let accepted = results.acceptances.iter().find(applies).filter(|_| !has_failed).cloned();
        let is_missed = self.base_thresholds.iter().chain([self.thresholds]).any(is_gated) && !is_explained;
        Row {
            doubt: (is_missed && accepted.is_none()).then_some(Doubt::Missing),
            owner,
            accepted,
            unit: metric.unit,
            better: metric.better,
            baseline: metric.last_value,
            baseline_time: metric.last_seen,
            ..Row::new(&self.results.device, metric.name, Verdict::Missing)
        }
    }
}
