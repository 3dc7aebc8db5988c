//! A run's stages: passes over a manifest's cases, retries and pairs, saved as they go.

mod allocations;
mod attempts;
mod base;
pub mod bisect;
mod comparison;
mod counters;
mod explain;
mod filters;
mod groups;
mod layouts;
mod memory_check;
mod new_case;
mod nightly;
mod progress;
mod quarantine;
mod record;
mod renames;
mod retry;
mod same_benchmarks;
mod stop_rules;
mod stretches;
#[cfg(test)]
mod tests;
mod trial;
mod vanishing;

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use crate::checkout::{Cache, Isolation};
use crate::clocks::Guard;
use crate::manifest::{Case, Manifest};
use crate::results::gpu::GPU_TIME;
use crate::results::{Metric, Results, State};
use crate::sample::{Side, SideFailure, Status};
use crate::verdict::Row;
use crate::workload::{Runner, Tree};
use attempts::Attempt;
pub use base::Base;
use comparison::Measurer;
pub use comparison::{PairingConfig, RUN_RISK, Spares};
use memory_check::MemoryCheck;
pub use nightly::NightlyPairs;
use progress::Progress;
use record::Record;
use retry::{RETRIES, Retries};
pub use trial::Trial;

/// A case to measure, by its place in the manifest.
pub struct Task {
    case: usize,
    /// The only benchmarks of a suite that are wanted. With none, all are.
    only: Vec<String>,
}

impl Task {
    /// One for each case, with all that any of them wants.
    pub fn merged(tasks: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut cases: BTreeMap<usize, Vec<String>> = BTreeMap::new();
        for Self { case, only } in tasks {
            cases.entry(case).or_default().extend(if only.is_empty() { vec![String::new()] } else { only });
        }
        cases.into_iter().map(|(case, only)| Self { case, only }).collect()
    }
}

pub struct Run<'a> {
    manifest: &'a Manifest,
    guard: &'a Guard,
    config: PairingConfig<'a>,
    runner: Runner,
    isolation: Isolation,
    tree: Tree,
    memory_check: MemoryCheck,
    record: Record<'a>,
}

impl<'a> Run<'a> {
    pub fn new(
        manifest: &'a Manifest,
        guard: &'a Guard,
        config: PairingConfig<'a>,
        results: Results,
        save: &'a dyn Fn(&Results) -> Result<()>,
    ) -> Result<Self> {
        let (runner, tree) = (Runner::new()?, Tree::at(&manifest.root));
        let record = Record::new(manifest, config, results, save)?;
        Ok(Self {
            manifest,
            guard,
            config,
            runner,
            isolation: Isolation::default(),
            tree,
            memory_check: MemoryCheck::new(manifest.memory_share),
            record,
        })
    }

    /// Every case that can still be measured.
    pub fn all_cases(&self) -> Vec<Task> {
        let open = (0..self.manifest.cases.len()).filter(|&case| self.record.slots[case].is_open());
        open.map(|case| Task { case, only: Vec::new() }).collect()
    }

    /// What to run to measure these metrics again.
    pub fn cases_behind(&self, rows: &[Row]) -> Vec<Task> {
        let mut sources = self.record.sources(rows);
        sources.retain(|source| self.record.attempts_at(source).is_some());
        retry::by_case(sources)
    }

    /// Those that history may clear, and the rest: kernels, for which comparing the two builds is cheaper and surer,
    /// cases whose benchmarks are not those that history measured, and suites that are known to be untouched.
    pub fn split_for_screening(&mut self, base: &mut Base, tasks: Vec<Task>) -> (Vec<Task>, Vec<Task>) {
        tasks.into_iter().partition(|task| {
            let case = &self.manifest.cases[task.case];
            let run = (&mut self.runner, &mut self.isolation);
            let is_kernel = case.kernel().is_some() || case.is_only_compiled();
            !(is_kernel
                || base.has_other_benchmarks(case, &self.config)
                || (case.suite().is_some() && base.is_known_untouched(case, run, &self.config)))
        })
    }

    /// Gives untouched cases their times by `nightly`, where a step calls them beside a case that is touched.
    /// It is not asked unless one does.
    pub fn complete_steps(&mut self, nightly: impl Fn(&str) -> Option<Metric>) {
        let Record { slots, results: Results { sweeps, .. }, .. } = &mut self.record;
        let cases = || self.manifest.cases.iter().map(|case| &*case.name);
        let untouched = cases().zip(&*slots).filter(|(_, slot)| slot.is_untouched()).map(|(case, _)| case).collect();
        let touched_steps = sweeps.steps.iter().filter(|step| !step.is_untouched(&untouched));
        let called: HashSet<&str> = touched_steps.flat_map(|step| step.cases()).collect();
        for (case, slot) in cases().zip(slots).filter(|(case, slot)| slot.is_untouched() && called.contains(case)) {
            let metric = sweeps.main_metrics.get(case).map_or(GPU_TIME, String::as_str);
            slot.nightly_time = nightly(&format!("{case}/{metric}"));
        }
    }

    /// Opens the cases that lacked memory again, since only the base can say whether they used to fit.
    pub fn reopen_unfitting(&mut self) -> Vec<Task> {
        let lacking = self.record.slots.iter_mut().enumerate().filter(|(_, slot)| slot.lacks_memory());
        lacking.filter_map(|(case, slot)| slot.ending.take().map(|_| Task { case, only: Vec::new() })).collect()
    }

    /// One more attempt at each of `tasks`, in fresh processes.
    pub fn pass(&mut self, activity: &str, tasks: &[Task]) -> Result<()> {
        let mut progress = Progress::new(activity, tasks.len());
        for group in self.groups(tasks) {
            self.announce(&group, &mut progress);
            self.attempt(&group, &mut progress);
            self.record.checkpoint()?;
        }
        Ok(())
    }

    /// Measures again whatever `reds` names, until each red has been. It comes after the rest of
    /// the cases, so that a retry does not share the disturbance that it checks for.
    pub fn retry(&mut self, mut reds: impl FnMut(&Results) -> Vec<Row>) -> Result<()> {
        let mut retries = Retries::default();
        loop {
            let reds = reds(self.results());
            let due = retries.due(self.record.sources(&reds), |source| self.record.attempts_at(source));
            if due.is_empty() {
                return Ok(());
            }
            for round in 1..=RETRIES {
                self.pass(&format!("retry {round}"), &due)?;
            }
        }
    }

    /// Pairs take the place of a metric's attempts. A case that gets none has at least one attempt.
    /// The run's risk is divided among `most_cases`, which are all that it may come to pair.
    pub fn pair(&mut self, base: &mut Base, tasks: &[Task], most_cases: usize) -> Result<()> {
        // One report holds all the shards, so they share its risk.
        let shards = self.record.results.shard.map_or(1, |shard| usize::from(shard.count));
        let config = PairingConfig { risk: RUN_RISK / (shards * most_cases.max(1)) as f64, ..self.config };
        let mut progress = Progress::new("pairing", tasks.len());
        for group in self.groups(tasks) {
            self.announce(&group, &mut progress);
            let ready = self.ready(&group);
            if let Some(&task) = ready.first() {
                let cases: Vec<&Case> = ready.iter().map(|task| &self.manifest.cases[task.case]).collect();
                cases[0].faster_way().into_iter().for_each(|advice| progress.advise(&advice));
                let (mut kept, worked_before) = (0, self.record.slots[task.case].attempts());
                let observe = &mut |status: Status, benchmarks: usize, so_far: &dyn Fn() -> Attempt| {
                    progress.update(&status, benchmarks);
                    // So that an interrupted suite keeps what it had decided. The save after the case reports a failure.
                    if std::mem::replace(&mut kept, benchmarks - status.undecided) != kept && ready.len() == 1 {
                        self.record.slots[task.case].paired = Some(so_far());
                        let _ = self.record.checkpoint();
                    }
                };
                let measurer = &mut Measurer {
                    runner: &mut self.runner,
                    isolation: &mut self.isolation,
                    guard: self.guard,
                    only: &task.only,
                    worked_before,
                    observe,
                };
                for (&&Task { case: at, .. }, outcome) in ready.iter().zip(base.compare(measurer, &cases, &config)) {
                    let slot = &mut self.record.slots[at];
                    slot.paired = None;
                    match outcome {
                        Ok(Some(attempt)) => slot.add(attempt, true),
                        Ok(None) => slot.base = Some(State::Absent),
                        Err(SideFailure { side: Side::Head, failure }) => slot.fail(failure),
                        Err(SideFailure { side: Side::Base, failure }) => slot.base = Some(State::Failed(failure)),
                    }
                }
            }
            let untried: Vec<&Task> =
                ready.into_iter().filter(|task| self.record.slots[task.case].is_untried()).collect();
            self.attempt(&untried, &mut progress);
            self.record.results.removed = base.removed_cases();
            self.record.results.notes.append(&mut base.notes);
            self.record.checkpoint()?;
        }
        // What lacks memory has not been paired, yet it matters whether it fits in the base.
        let mut check = MemoryCheck::new(self.manifest.memory_share);
        for (case, slot) in self.manifest.cases.iter().zip(&mut self.record.slots) {
            if slot.base.is_none() && slot.lacks_memory() {
                slot.base = Some(base.fit(case, &mut check, &mut self.runner, &config));
            }
        }
        Ok(())
    }

    /// So that a change to the documents need not find out what each suite reads.
    pub fn store_footprints(&mut self) {
        let slots = self.manifest.cases.iter().zip(&self.record.slots);
        let suites: Vec<&Case> =
            slots.filter(|(case, slot)| case.suite().is_some() && slot.is_open()).map(|it| it.0).collect();
        if let Some(cache) = suites.first().and_then(|_| Cache::open(self.manifest).ok()) {
            for case in suites {
                self.isolation.store_footprint(&mut self.runner, case, &self.tree, &cache);
            }
        }
    }

    pub fn results(&mut self) -> &mut Results {
        self.record.refresh()
    }

    pub fn finish(mut self) -> Results {
        self.record.results.notes.extend(self.isolation.notes());
        self.results().finished = true;
        self.record.results
    }

    /// Those whose cases can share their processes, together.
    fn groups<'t>(&self, tasks: &'t [Task]) -> Vec<Vec<&'t Task>> {
        groups::by_key(tasks, |task| self.manifest.cases[task.case].group_key())
    }

    fn announce(&mut self, group: &[&Task], progress: &mut Progress) {
        let first = &self.manifest.cases[group[0].case];
        progress.start(if group.len() > 1 { first.table_name() } else { &first.name }, group.len());
        self.runner.on_build = Some(progress.on_build());
    }

    /// Those that can run. Before a case's first attempt, that takes finding out if it fits in memory.
    fn ready<'t>(&mut self, tasks: &[&'t Task]) -> Vec<&'t Task> {
        let is_ready = |&&Task { case: at, .. }: &&Task| {
            let slot = &mut self.record.slots[at];
            if slot.is_untried()
                && let Err(failure) = self.memory_check.check(&self.manifest.cases[at], &mut self.runner, &self.tree)
            {
                slot.fail(failure);
            }
            slot.is_open()
        };
        tasks.iter().copied().filter(is_ready).collect()
    }

    fn attempt(&mut self, group: &[&Task], progress: &mut Progress) {
        let ready = self.ready(group);
        let Some(Task { only, case: first }) = ready.first() else { return };
        let worked_before = self.record.slots[*first].attempts();
        let case = Case::group(&ready.iter().map(|task| &self.manifest.cases[task.case]).collect::<Vec<_>>());
        let (runner, isolation, guard) = (&mut self.runner, &mut self.isolation, self.guard);
        let observe = &mut |status, benchmarks, _: &dyn Fn() -> Attempt| progress.update(&status, benchmarks);
        let outcome = Measurer { runner, isolation, guard, only, worked_before, observe }.alone(&case, &self.tree);
        for (task, outcome) in ready.iter().zip(groups::split(&case, outcome)) {
            let slot = &mut self.record.slots[task.case];
            match outcome {
                Ok(attempt) => slot.add(attempt, false),
                Err(failed) => slot.fail(failed.failure),
            }
        }
    }
}
