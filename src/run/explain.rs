//! The stage after the verdict: the worst reds are profiled on both sides, to find the function behind each.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::layouts::SMALL_PCT;
use super::progress::Progress;
use super::retry::Source;
use super::{Base, Run, groups};
use crate::checkout::{Laid, changed_files};
use crate::instrument::profile::{Comparison, Profile, Sources, interpreter};
use crate::manifest::Case;
use crate::results::{Cause, Failure, Finding, PairedMethod, Role, Unit};
use crate::sample::{Both, Side};
use crate::verdict::Row;
use crate::workload::repeat::{Activity, Profiled, Profiler};
use crate::workload::{self, Target, Targets};

/// For all of a run's reds.
const BUDGET: Duration = Duration::from_secs(90);
const MOST_REDS: usize = 12;
/// CPU time or instructions that grew by less than this share of the slowdown do not explain it.
const LITTLE: f64 = 0.35;
/// How far the busy shares of equal programs differ.
const BUSY_JITTER: f64 = 0.03;

impl Run<'_> {
    /// A profiler that fails leaves a note, and the verdict as it is.
    pub fn explain(&mut self, mut reds: Vec<Row>, base: &Base) {
        // What allocated nothing has no ratio.
        let is_worse = |red: &Row| red.change_pct > Some(0.0) || Role::of(&red.name) == Role::Heap;
        reds.retain(|red| red.paired.is_some() && red.explanation.is_none() && is_worse(red));
        reds.sort_by(|one, other| other.change_pct.unwrap_or(0.0).total_cmp(&one.change_pct.unwrap_or(0.0)));
        let owned = reds.iter().filter_map(|red| match self.record.sources(std::slice::from_ref(red))[..] {
            [Source { case: at, .. }] if can_be_profiled(&self.manifest.cases[at], red) => Some((at, red)),
            _ => None,
        });
        let owned: Vec<(usize, &Row)> = owned.take(MOST_REDS).collect();
        let (deadline, mut progress) = (Instant::now() + BUDGET, Progress::new("profiling", owned.len()));
        // A service's points share their server's code, and each start is slow.
        let mut served = BTreeSet::new();
        for reds in groups::by_key(owned, |(at, _)| Some(*at)).into_iter().take_while(|_| Instant::now() < deadline) {
            let case = &self.manifest.cases[reds[0].0];
            if case.service().is_some() && !served.insert(case.group_key()) {
                continue;
            }
            progress.start(&case.name, reds.len());
            if let Err(Failure { reason, .. }) = self.explain_as_paired(reds, base, deadline) {
                let notes = &mut self.record.results.notes;
                if !notes.iter().any(|note| note.ends_with(&reason)) {
                    notes.push(format!("{} was not profiled: {reason}", case.name));
                }
            }
        }
    }

    /// With the benchmark files in the base that it had for each of one case's `reds`.
    fn explain_as_paired(&mut self, reds: Vec<(usize, &Row)>, base: &Base, deadline: Instant) -> Result<(), Failure> {
        let at = reds[0].0;
        let case = &self.manifest.cases[at];
        let trees = self.record.slots[at].paired.as_ref().and_then(|paired| paired.trees.clone());
        let Some((trees, (theirs, _))) = trees.zip(base.side_of(case)).filter(|_| base.has_carried()) else {
            return self.explain_case(at, &reds, base, deadline);
        };
        let (tree, overlay) = (&trees.built.base, |red: &Row| base.overlay_of(case, &red.owner.benchmark));
        for reds in groups::by_key(reds, |(_, red)| Some(overlay(red).map(|it| &it.names))) {
            let laid = overlay(reds[0].1).map(|it| it.lay(&tree.root, false)).transpose()?;
            self.isolation.forget_benchmarks(&mut self.runner, &tree.root);
            let explained =
                self.runner.build(&theirs, tree).and_then(|()| self.explain_case(at, &reds, base, deadline));
            laid.map(Laid::lift).transpose()?;
            explained?;
        }
        Ok(())
    }

    fn explain_case(
        &mut self,
        at: usize,
        reds: &[(usize, &Row)],
        base: &Base,
        deadline: Instant,
    ) -> Result<(), Failure> {
        let (case, paired) = (&self.manifest.cases[at], self.record.slots[at].paired.as_ref());
        let (Some(trees), Some((theirs, _))) = (paired.and_then(|paired| paired.trees.clone()), base.side_of(case))
        else {
            return Ok(());
        };
        let target = |side: Side, case| Target {
            case,
            built: trees.built[side].clone(),
            measured: trees.measured[side].clone(),
        };
        let targets = Targets { head: target(Side::Head, case), base: Some(target(Side::Base, &theirs)) };
        let roots = Both { base: &*trees.built.base.root, head: &*trees.built.head.root };
        let sources = Sources { roots, changed: &changed_files(roots.base, roots.head)? };
        let mut profiler = Profiler::open(&mut self.runner, targets, deadline).map_err(|failed| failed.failure)?;
        profiler.sees_extensions = sources.has_compiled_change();
        let mut done = BTreeSet::new();
        for (_, red) in reds {
            if Instant::now() >= profiler.deadline {
                break;
            }
            let benchmark = &red.owner.benchmark;
            let is_heap = Role::of(&red.name) == Role::Heap;
            let by_bytes = is_heap && red.unit == Some(Unit::Bytes);
            // The peak is explained by the bytes.
            if !done.insert((benchmark, is_heap, by_bytes)) {
                continue;
            } else if is_heap {
                let total = red.value.unwrap_or(0.0);
                let profiles = profiler.allocation_sites(benchmark, by_bytes, total)?;
                self.record.results.causes.push(allocation_cause(&red.name, profiles, &sources));
                continue;
            }
            let (pct, method) = (red.change_pct.unwrap_or(0.0), red.paired.as_ref().map(|paired| paired.method));
            let is_count = method == Some(PairedMethod::Counts);
            let may_be_layout = pct < SMALL_PCT && method != Some(PairedMethod::Layouts);
            let profiled = profiler.profile(benchmark, is_count, may_be_layout && !is_count)?;
            let cause = cause(&red.name, pct / 100.0, is_count, &profiled, &sources);
            self.record.results.causes.push(cause);
        }
        Ok(())
    }
}

fn can_be_profiled(case: &Case, red: &Row) -> bool {
    let is_speed = match Role::of(&red.name) {
        Role::Instructions => true,
        Role::Heap => case.workload.can_be_counted(),
        Role::GpuTime | Role::GpuCounter | Role::Server => false,
        Role::Other => {
            matches!(red.unit, Some(Unit::Seconds | Unit::PerSecond | Unit::BytesPerSecond))
        }
    };
    is_speed && red.owner.case == case.name && workload::can_be_profiled(case)
}

/// The profiles were taken at different moments, so their scale comes from the pairs, which measured `change`.
fn cause(metric: &str, change: f64, is_count: bool, profiled: &Profiled, sources: &Sources) -> Cause {
    let Profiled { profiles, extensions, activity, cpu_ratio, instruction_ratio } = profiled;
    let busier = Some(activity.head.busy / activity.base.busy)
        .filter(|ratio| ratio.is_finite() && (ratio - 1.0).abs() > BUSY_JITTER && !is_count);
    let by_pairs = (1.0 + change) * busier.unwrap_or(1.0).min(1.0);
    let ratio = match instruction_ratio.filter(|_| profiles.head.samples.is_none()) {
        Some(ratio) => ratio,
        None => cpu_ratio.filter(|ratio| (1.0 + LITTLE * change..by_pairs).contains(ratio)).unwrap_or(by_pairs),
    };
    let names_a_function = |native: &Comparison| matches!(native.finding(sources), Finding::Function(_));
    let native = extensions.as_ref().map(|profiles| Comparison { profiles, ratio }).filter(names_a_function);
    let comparison = native.unwrap_or(Comparison { profiles, ratio });
    let is_more_work = is_count || instruction_ratio.is_some_and(|ratio| ratio - 1.0 >= LITTLE * change);
    let finding = if went_to_waiting(activity, change) && !is_more_work {
        Finding::Waiting
    } else if ratio - 1.0 < LITTLE * change / 2.0 || (by_pairs - 1.0 < LITTLE * change && !is_more_work) {
        Finding::Unclear
    } else {
        comparison.finding(sources)
    };
    let instructions_pct = instruction_ratio.filter(|_| !is_count).map(|ratio| 100.0 * (ratio - 1.0));
    Cause { metric: metric.into(), finding, instructions_pct, stacks: comparison.stacks() }
}

fn allocation_cause(metric: &str, mut profiles: Both<Profile>, sources: &Sources) -> Cause {
    // A side that allocates nothing needs a total to compare with.
    profiles.base = interpreter::within(profiles.base, 0.01 * profiles.head.total(), "[nothing]");
    let comparison = Comparison { profiles: &profiles, ratio: profiles.head.total() / profiles.base.total() };
    let mut finding = comparison.finding(sources);
    if let Finding::Function(culprit) = &mut finding {
        culprit.place = comparison.grown_line(&culprit.function, sources).or(culprit.place.take());
        // It is always an allocator.
        culprit.mostly_in = None;
    }
    Cause { metric: metric.into(), finding, instructions_pct: None, stacks: comparison.stacks() }
}

/// Whether the head was seen to wait longer, by enough for most of the slowdown.
fn went_to_waiting(Both { base, head }: &Both<Activity>, change: f64) -> bool {
    let whole = |it: &Activity| it.working + it.waiting;
    let longer = head.waiting - base.waiting;
    // By shares, since a harness that runs for a set time does less work on the slower side.
    let explained = (1.0 + change) * head.waiting / whole(head) - base.waiting / whole(base);
    longer > BUSY_JITTER * whole(base) && longer > head.working - base.working && explained >= (1.0 - LITTLE) * change
}
