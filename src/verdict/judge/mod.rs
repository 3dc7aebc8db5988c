//! Results judged: a row for each metric, and what there is to say about each device.

mod absent;
mod advice;
mod causes;
mod disturbed;
mod fleet;
mod gaps;
mod idle_rules;
mod kernels;
mod limits;
mod reach;
mod resources;
mod row;
mod serving;
mod shares;

use std::collections::{BTreeSet, HashMap, HashSet};

pub use advice::sentence;
pub use fleet::{note_cases_without_a_device, note_unreported};
pub use idle_rules::note_idle_rules;
pub use limits::{baseline, export};

use super::attribution::{Moved, explain};
use super::{BenchmarkOutcome, BrokenCase, Device, FlakyCase, Report, Row, Thresholds, UntouchedCase};
use crate::history::Timeline;
use crate::results::{
    Benchmark, BenchmarkId, BenchmarkList, CaseRecord, CaseState, Metric, Nightly, Results, Role, State, Untouched,
};
use limits::Limits;

/// A results file beside what it is judged against.
pub struct Judged<'a> {
    results: &'a Results,
    limits: Limits<'a>,
    thresholds: &'a Thresholds,
    base_thresholds: Option<Thresholds>,
    /// Cases whose definition has changed since the baseline.
    redefined: BTreeSet<&'a str>,
    list: BenchmarkList<'a>,
}

impl<'a> Judged<'a> {
    /// Results that carry their own expectations do not look at `timeline`.
    pub fn new(results: &'a Results, timeline: &'a Timeline, thresholds: &'a Thresholds) -> Self {
        let limits = Limits::new(results, timeline, thresholds);
        let is_redefined = |case: &&CaseRecord| {
            // An import names its case, but has no definition of it.
            let then =
                limits.origin.cases.get(&case.name).filter(|then| !then.is_empty() && !case.definition.is_empty());
            case.state == CaseState::Measured && then.is_some_and(|then| *then != case.definition)
        };
        let redefined = results.cases.iter().filter(is_redefined).map(|case| case.name.as_str()).collect();
        let list = BenchmarkList::of(results);
        Self { results, limits, thresholds, base_thresholds: Thresholds::before_change(results), redefined, list }
    }

    /// One for each of the results' metrics, in their order.
    pub fn rows(&self) -> Vec<Row> {
        let metrics = &self.results.metrics;
        let mut rows: Vec<Row> = metrics.iter().map(|metric| self.row(metric)).collect();
        self.doubt_if_disturbed(&mut rows);
        self.accept_shares(&mut rows);
        // A kernel that a traced program has begun to launch used to take no time.
        let is_kernel =
            |metric: &Metric| metric.parent.as_ref().is_some_and(|parent| Role::of(parent) == Role::GpuTime);
        let moved = |(metric, row): (_, &Row)| {
            Some(Moved { metric, baseline: row.baseline.or(is_kernel(metric).then_some(0.0))? })
        };
        let all: Vec<Moved> = metrics.iter().zip(&rows).filter_map(moved).collect();
        let parents: HashSet<&str> = metrics.iter().filter_map(|metric| metric.parent.as_deref()).collect();
        for (metric, row) in metrics.iter().zip(&mut rows).filter(|(_, row)| row.is_red()) {
            // Explaining searches every metric, so it is only tried where there are parts to find.
            if [&*metric.name, metric.name.trim_end_matches("/rate")].iter().any(|name| parents.contains(name)) {
                row.explanation = moved((metric, row)).and_then(|red| explain(red, &all));
            }
        }
        self.explain_kernels(&mut rows);
        resources::weigh(&mut rows);
        serving::weigh(&mut rows, &self.results.acceptances);
        metrics.iter().zip(&mut rows).for_each(|(metric, row)| self.add_cause(metric, row));
        rows
    }

    /// Whether the newest nightly measured the base commit, with the same software around it.
    pub fn history_is_of_base(&self) -> bool {
        let (origin, now) = (&self.limits.origin, &self.results.environment);
        // Shards differ in the compilers that they name.
        let is_alike = origin.environment.iter().all(|(name, then)| now.get(name).is_none_or(|now| now == then));
        let newest = origin.nightlies.first().and_then(|nightly| nightly.commit.as_ref());
        is_alike && !origin.environment.is_empty() && is_same_commit(newest, self.results.base_commit.as_ref())
    }

    /// Whether the newest nightly has a metric of this case or benchmark. `None` if no nightly has.
    pub fn was_measured(&self, name: &str) -> Option<bool> {
        let known = self.limits.known();
        let is_own =
            |metric: &str| metric.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        let last_seen = known.iter().filter(|metric| is_own(metric.name)).map(|metric| metric.last_seen).max()?;
        Some(known.iter().all(|metric| metric.last_seen <= last_seen))
    }

    fn is_optional(&self, id: &BenchmarkId) -> bool {
        self.list.case(&id.case).is_some_and(|case| case.is_optional)
    }

    /// What is broken, flaky or untouched.
    fn add_lists(&self, report: &mut Report) {
        let (results, device) = (self.results, || self.results.device.clone());
        for broken in &results.broken {
            // Every shard builds a suite.
            if results.shard.is_some()
                && report.broken.iter().any(|it| it.device == results.device && it.broken.case == broken.case)
            {
                continue;
            }
            let is_optional = self.is_optional(&self.list.owner_by_name(&format!("{}/", broken.case)));
            report.broken.push(BrokenCase { device: device(), broken: broken.clone(), is_optional });
        }
        for benchmark in results.benchmarks.iter().filter(|benchmark| benchmark.head == State::Measured) {
            let case = |flaky| FlakyCase { device: device(), case: benchmark.id.to_string(), flaky };
            report.flaky.extend(benchmark.flaky.clone().map(case));
        }
        for Untouched { case, reason, .. } in results.untouched.iter().cloned() {
            report.untouched.push(UntouchedCase { device: device(), case, reason });
        }
    }
}

/// The first may be abbreviated.
fn is_same_commit(nightly: Option<&String>, other: Option<&String>) -> bool {
    nightly.zip(other).is_some_and(|(then, now)| then.len() >= 7 && now.starts_with(then))
}

/// Adds one device's files, such as its shards, oldest first.
pub fn add_device(report: &mut Report, files: &[Judged]) {
    let Some(newest) = files.last().map(|file| file.results) else { return };
    let device = &newest.device;
    let mut rows = merged_rows(report, files);
    let mut known: HashSet<String> = rows.iter().map(|row| row.name.clone()).collect();
    let mut summary = Device::new(newest);
    for file in files {
        let absent = file.absent();
        rows.extend(absent.missing.into_iter().filter(|row| known.insert(row.name.clone())));
        summary.removed.extend(absent.removed.into_iter().chain(file.results.removed.iter().cloned()));
        file.add_lists(report);
        for benchmark in &file.list.benchmarks {
            if let CaseState::Skipped { reason } = benchmark.head.of_case() {
                summary.skipped.insert(benchmark.id.to_string(), reason);
            }
        }
    }
    // Several manifests can feed one device, and each sees the others' cases as gone.
    for case in files.iter().flat_map(|file| &file.results.cases) {
        summary.removed.remove(&case.name);
    }
    if let Some(latest) = rows.iter().filter(|row| row.value.is_some()).max_by_key(|row| row.baseline_time) {
        (summary.baseline_time, summary.baseline_age_days) = (latest.baseline_time, latest.baseline_age_days);
    }
    summary.paired =
        rows.iter().any(|row| row.paired.is_some()) || files.iter().any(|file| !file.results.untouched.is_empty());
    let outcomes = outcomes(files, &rows, newest);
    gaps::add(report, files, &rows);
    reach::add_remarks(report, device, files);
    resources::add_remarks(report, device, files, &rows);
    advice::add(report, files, &rows, &outcomes);
    report.benchmarks.extend(outcomes);
    causes::add_remarks(report, device, &rows);
    report.rows.extend(rows);
    report.devices.push(summary);
}

/// One for each benchmark that a file lists or a row belongs to. Where several files have it, the gravest counts.
fn outcomes(files: &[Judged], rows: &[Row], newest: &Results) -> Vec<BenchmarkOutcome> {
    let mut own: HashMap<&BenchmarkId, Vec<&Row>> = HashMap::new();
    rows.iter().for_each(|row| own.entry(&row.owner).or_default().push(row));
    let from_history: HashSet<&String> =
        rows.iter().filter(|row| row.is_compared_with_history()).map(|row| &row.owner.case).collect();
    // Where nothing works in the base, the fault may well be its checkout's.
    let is_compared = |it: &Benchmark| own.get(&it.id).is_some_and(|rows| rows.iter().any(|row| row.is_compared()));
    let mut listed = files.iter().flat_map(|file| &file.list.benchmarks);
    let base_works =
        listed.any(|it| it.base_failure().is_none() && (is_compared(it) || matches!(it.head, State::Untouched { .. })));
    let outcome = |benchmark: &Benchmark| {
        let needs_no_base = from_history.contains(&benchmark.id.case) || (benchmark.is_mended() && base_works);
        let rows = own.get(&benchmark.id).map_or(&[][..], Vec::as_slice);
        let is_optional = files.iter().any(|file| file.is_optional(&benchmark.id));
        BenchmarkOutcome::of(newest, benchmark, rows, needs_no_base, is_optional)
    };
    let mut outcomes: Vec<_> = files.iter().flat_map(|file| &file.list.benchmarks).filter_map(outcome).collect();
    let listed: HashSet<BenchmarkId> = outcomes.iter().map(|it| it.id.clone()).collect();
    for (&id, rows) in own.iter().filter(|(id, _)| !listed.contains(id)) {
        let head = if rows.iter().any(|row| row.value.is_some()) { State::Measured } else { State::Absent };
        outcomes.extend(outcome(&Benchmark::new(id.clone(), head)));
    }
    outcomes.sort_by(|a, b| (&a.id, a.severity, a.outcome).cmp(&(&b.id, b.severity, b.outcome)));
    outcomes.dedup_by(|later, kept| later.id == kept.id);
    outcomes
}

/// A metric in two files was measured twice, as by two compilers, and the worse counts.
fn merged_rows(report: &mut Report, files: &[Judged]) -> Vec<Row> {
    let (mut rows, mut places) = (Vec::<Row>::new(), HashMap::new());
    for row in files.iter().flat_map(|file| file.rows().into_iter().chain(file.base_only())) {
        let place = *places.entry(row.name.clone()).or_insert(rows.len());
        if let Some(earlier) = rows.get_mut(place) {
            report.note(&row.device, "Some metrics are in several files, and the worse of each counts.");
            if row.gravity() > earlier.gravity() {
                *earlier = row;
            }
        } else {
            rows.push(row);
        }
    }
    rows
}

/// The last few nightlies behind the limits of `results`, newest first.
pub fn nightlies(results: &Results, timeline: &Timeline) -> Vec<Nightly> {
    Limits::new(results, timeline, &Thresholds::default()).origin.nightlies
}
