//! A run's stages: passes over a manifest's cases, retries and pairs, saved as they go.

mod anchor;
mod attempts;
mod base;
pub mod bisect;
mod comparison;
mod counters;
mod explain;
mod groups;
mod layouts;
mod memory_check;
mod new_case;
mod progress;
mod record;
mod retry;
mod stop_rules;
#[cfg(test)]
mod tests;

use anyhow::Result;

use crate::checkout::Isolation;
use crate::clocks::Guard;
use crate::manifest::{Case, Manifest, Workload};
use crate::results::Results;
use crate::sample::{Side, SideFailure, Status};
use crate::workload::{Runner, Tree};
pub use anchor::Anchoring;
pub use base::Base;
use comparison::{Attempt, Measurer};
pub use comparison::{PairingConfig, RUN_RISK};
use memory_check::MemoryCheck;
use progress::Progress;
use record::{Record, Slot};
use retry::{RETRIES, Retries};

/// A case to measure, by its place in the manifest.
pub struct Task {
    case: usize,
    /// The metrics for whose sake, so that a suite runs only their benchmarks. With none, all.
    concerning: Vec<String>,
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
        let slot = |case: &Case| match &case.workload {
            _ if !case.selected => Slot::Omitted,
            Workload::CompileOnly(files) if files.is_left_to_the_driver() => {
                Slot::Skipped("the driver assembles its PTX".into())
            }
            _ => Slot::Open { attempts: Vec::new(), paired: None },
        };
        let (runner, tree) = (Runner::new()?, Tree::at(&manifest.root));
        let record = Record::new(manifest, manifest.cases.iter().map(slot).collect(), config, results, save)?;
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
        let open = (0..self.manifest.cases.len()).filter(|&case| matches!(self.record.slots[case], Slot::Open { .. }));
        open.map(|case| Task { case, concerning: Vec::new() }).collect()
    }

    /// What to run to measure these metrics again.
    pub fn cases_behind(&self, metrics: Vec<String>) -> Vec<Task> {
        retry::by_case(self.record.cases_behind(metrics))
    }

    /// One more attempt at each of `tasks`, in fresh processes.
    pub fn pass(&mut self, activity: &str, tasks: &[Task]) -> Result<()> {
        let mut progress = Progress::new(activity, tasks.len());
        for group in self.groups(tasks) {
            self.announce(&group, &mut progress);
            self.attempt(&group, &mut progress);
            self.record.checkpoint()?;
        }
        self.record.require_filtered_benchmarks()
    }

    /// Measures again whatever `reds` names, until each red has been. It comes after the rest of
    /// the cases, so that a retry does not share the disturbance that it checks for.
    pub fn retry(&mut self, reds: impl Fn(&Results) -> Vec<String>) -> Result<()> {
        let mut retries = Retries::default();
        loop {
            let reds = reds(self.results());
            let due = retries.due(self.record.cases_behind(reds), |metric, case| self.record.attempts_at(metric, case));
            if due.is_empty() {
                return Ok(());
            }
            for round in 1..=RETRIES {
                self.pass(&format!("retry {round}"), &due)?;
            }
        }
    }

    /// Pairs take the place of a metric's attempts. A case that gets none has at least one attempt.
    pub fn pair(&mut self, base: &mut Base, tasks: &[Task]) -> Result<()> {
        let config = PairingConfig { risk: RUN_RISK / tasks.len().max(1) as f64, ..self.config };
        let mut progress = Progress::new("pairing", tasks.len());
        for group in self.groups(tasks) {
            self.announce(&group, &mut progress);
            let ready = self.ready(&group);
            if let Some(&task) = ready.first() {
                let cases: Vec<&Case> = ready.iter().map(|task| &self.manifest.cases[task.case]).collect();
                cases[0].faster_way().into_iter().for_each(|advice| progress.advise(&advice));
                let mut kept = 0;
                let observe = &mut |status: Status, benchmarks: usize, so_far: &dyn Fn() -> Attempt| {
                    progress.update(&status, benchmarks);
                    // So that an interrupted suite keeps what it had decided. The save after the case reports a failure.
                    if std::mem::replace(&mut kept, benchmarks - status.undecided) != kept && ready.len() == 1 {
                        self.record.set_pairs(task.case, Some(so_far()));
                        let _ = self.record.checkpoint();
                    }
                };
                let measurer = &mut Measurer {
                    runner: &mut self.runner,
                    isolation: &mut self.isolation,
                    guard: self.guard,
                    concerning: &task.concerning,
                    observe,
                };
                for (&&Task { case: at, .. }, outcome) in ready.iter().zip(base.compare(measurer, &cases, &config)) {
                    match outcome {
                        Ok(attempt) => self.record.set_pairs(at, attempt),
                        Err(SideFailure { side: Side::Head, failure }) => self.record.slots[at] = Slot::failed(failure),
                        Err(SideFailure { side: Side::Base, failure }) => self.record.set_base_failure(at, failure),
                    }
                }
            }
            let untried: Vec<&Task> =
                ready.into_iter().filter(|task| self.record.slots[task.case].is_untried()).collect();
            self.attempt(&untried, &mut progress);
            self.record.results.removed = base.removed_cases();
            self.record.checkpoint()?;
        }
        self.record.require_filtered_benchmarks()
    }

    pub fn results(&mut self) -> &mut Results {
        self.record.refresh()
    }

    pub fn finish(mut self) -> Results {
        self.results().finished = true;
        self.record.results
    }

    /// Those whose cases can share their processes, together.
    fn groups<'t>(&self, tasks: &'t [Task]) -> Vec<Vec<&'t Task>> {
        groups::by_key(tasks, |task| self.manifest.cases[task.case].group_key())
    }

    fn announce(&self, group: &[&Task], progress: &mut Progress) {
        let first = &self.manifest.cases[group[0].case];
        progress.start(if group.len() > 1 { first.table_name() } else { &first.name }, group.len());
    }

    /// Those that can run. Before a case's first attempt, that takes finding out if it fits in memory.
    fn ready<'t>(&mut self, tasks: &[&'t Task]) -> Vec<&'t Task> {
        let is_ready = |&&Task { case: at, .. }: &&Task| {
            if self.record.slots[at].is_untried()
                && let Some(reason) = self.memory_check.check(&self.manifest.cases[at], &mut self.runner, &self.tree)
            {
                self.record.slots[at] = Slot::Skipped(reason);
            }
            matches!(self.record.slots[at], Slot::Open { .. })
        };
        tasks.iter().copied().filter(is_ready).collect()
    }

    /// A case that fails in any attempt is broken: its earlier values could no longer be confirmed.
    fn attempt(&mut self, group: &[&Task], progress: &mut Progress) {
        let ready = self.ready(group);
        let Some(Task { concerning, .. }) = ready.first() else { return };
        let case = Case::group(&ready.iter().map(|task| &self.manifest.cases[task.case]).collect::<Vec<_>>());
        let (runner, isolation, guard) = (&mut self.runner, &mut self.isolation, self.guard);
        let observe = &mut |status, benchmarks, _: &dyn Fn() -> Attempt| progress.update(&status, benchmarks);
        let outcome = Measurer { runner, isolation, guard, concerning, observe }.alone(&case, &self.tree);
        for (task, outcome) in ready.iter().zip(groups::split(&case, outcome)) {
            match (outcome, &mut self.record.slots[task.case]) {
                (Ok(attempt), Slot::Open { attempts, .. }) => attempts.push(attempt),
                (Ok(_), _) => {}
                (Err(failed), slot) if slot.is_untried() => *slot = Slot::failed(failed.failure),
                (Err(failed), slot) => *slot = Slot::Broken(failed.failure),
            }
        }
    }
}
