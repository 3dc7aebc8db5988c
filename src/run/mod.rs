//! One run of a manifest's cases: passes over them, retries and pairs, saved as it goes. Whoever
//! drives it says which metrics are red, so measuring knows nothing of verdicts.

mod attempts;
pub mod bisect;
mod memory_check;
pub mod paired;
mod pairs;
mod progress;
mod retry;

use std::collections::HashMap;
use std::time::Instant;

use anyhow::Result;

use crate::clocks::Guard;
use crate::manifest::kernel::Arch;
use crate::manifest::{Case, Manifest, Workload};
use crate::results::{Broken, CaseRecord, CaseState, Failure, Measured, Outcome, Results, owning_case};
use crate::system::interrupt;
use crate::workload::command::{Runner, Tree};
use crate::workload::kernel;
use memory_check::MemoryCheck;
use progress::Progress;
use retry::{RETRIES, Retries};

/// Up to this many cases are saved after each one.
const SMALL_SUITE: usize = 100;
/// Saving rewrites the whole file, so a larger suite waits this multiple of the last save's time.
const SAVE_INTERVAL: u32 = 20;

pub enum Method<'a> {
    Measure(&'a Guard),
    Compile(&'a Arch),
}

pub struct Hooks<'a> {
    pub save: &'a dyn Fn(&Results) -> Result<()>,
    /// Adds the metrics that are summed from the cases' own.
    pub add_totals: &'a dyn Fn(&mut Results),
}

pub struct Suite<'a> {
    manifest: &'a Manifest,
    method: Method<'a>,
    runner: Runner,
    tree: Tree,
    /// One for each of the manifest's cases.
    slots: Vec<Slot>,
    /// Its metrics and cases are only as new as the last call of [`Suite::results`].
    results: Results,
    hooks: Hooks<'a>,
    fit: MemoryCheck,
    next_save: Instant,
}

enum Slot {
    Omitted,
    Skipped(String),
    Attempts(Vec<Measured>),
    Paired(Measured),
    Broken(Failure),
}

impl Slot {
    /// How often it has run, if it can run again.
    fn attempts(&self) -> Option<usize> {
        if let Self::Attempts(made) = self { Some(made.len()) } else { None }
    }
}

impl<'a> Suite<'a> {
    pub fn new(manifest: &'a Manifest, method: Method<'a>, results: Results, hooks: Hooks<'a>) -> Result<Self> {
        let slot = |case: &Case| match (&method, &case.workload) {
            _ if !case.selected => Slot::Omitted,
            (Method::Compile(_), Workload::Command(_)) => Slot::Omitted,
            (Method::Compile(_), Workload::Kernel(kernel)) if !kernel.is_source() => {
                Slot::Skipped("it is compiled already".into())
            }
            _ => Slot::Attempts(Vec::new()),
        };
        let slots = manifest.cases.iter().map(slot).collect();
        let (runner, tree) = (Runner::new()?, Tree::at(&manifest.root));
        let fit = MemoryCheck::new(manifest.memory_share);
        let mut suite = Self { manifest, method, runner, tree, slots, results, hooks, fit, next_save: Instant::now() };
        suite.checkpoint()?;
        Ok(suite)
    }

    /// The cases that can still be measured.
    pub fn open_cases(&self) -> Vec<usize> {
        (0..self.slots.len()).filter(|&case| self.slots[case].attempts().is_some()).collect()
    }

    /// The open cases that a metric of each name comes from.
    pub fn cases_behind(&self, metrics: Vec<String>) -> Vec<(String, usize)> {
        let places: HashMap<&str, usize> =
            self.manifest.cases.iter().enumerate().map(|(at, case)| (&*case.name, at)).collect();
        let sweeps = &self.results.sweeps;
        let is_case = |name: &str| places.contains_key(name) || sweeps.steps.iter().any(|step| step.name == name);
        let mut behind = Vec::new();
        for metric in &metrics {
            let cases = owning_case(metric, is_case).map(|owner| sweeps.cases_behind(owner)).unwrap_or_default();
            let open = cases
                .into_iter()
                .filter_map(|case| places.get(case))
                .filter(|&&at| self.slots[at].attempts().is_some());
            behind.extend(open.map(|&at| (metric.clone(), at)));
        }
        behind
    }

    /// One more attempt at each of `cases`, in fresh processes.
    pub fn pass(&mut self, activity: &str, cases: &[usize]) -> Result<()> {
        let mut progress = Progress::new(activity, cases.len());
        for &case in cases {
            progress.start(&self.manifest.cases[case].name);
            self.attempt(case);
            self.checkpoint()?;
        }
        Ok(())
    }

    /// Measures again whatever `reds` names, until each red has been. It comes after the rest of
    /// the suite, so that a retry does not share the disturbance that it checks for.
    pub fn retry(&mut self, reds: impl Fn(&Results) -> Vec<String>) -> Result<()> {
        let mut retries = Retries::default();
        loop {
            let reds = reds(self.results());
            let attempts = |case: usize| self.slots[case].attempts().unwrap_or(0);
            let due = retries.due(self.cases_behind(reds), attempts);
            if due.is_empty() {
                return Ok(());
            }
            for round in 1..=RETRIES {
                self.pass(&format!("retry {round}"), &due)?;
            }
        }
    }

    pub fn results(&mut self) -> &mut Results {
        let results = &mut self.results;
        (results.metrics, results.broken, results.cases) = (Vec::new(), Vec::new(), Vec::new());
        for (case, slot) in self.manifest.cases.iter().zip(&self.slots) {
            let (state, measured) = match slot {
                Slot::Omitted => (CaseState::Omitted, Measured::default()),
                Slot::Skipped(reason) => (CaseState::Skipped { reason: reason.clone() }, Measured::default()),
                Slot::Attempts(made) if made.is_empty() => (CaseState::Pending, Measured::default()),
                Slot::Attempts(made) => (CaseState::Measured, attempts::combine(&case.name, made)),
                Slot::Paired(measured) => {
                    (CaseState::Measured, attempts::combine(&case.name, std::slice::from_ref(measured)))
                }
                Slot::Broken(failure) => {
                    results.broken.push(Broken { case: case.name.clone(), failure: failure.clone() });
                    (CaseState::Broken, Measured::default())
                }
            };
            results.metrics.extend(measured.metrics);
            results.broken.extend(measured.broken);
            let (name, definition) = (case.name.clone(), case.definition.clone());
            results.cases.push(CaseRecord { name, state, definition, details: measured.details });
        }
        (self.hooks.add_totals)(results);
        results
    }

    pub fn finish(mut self) -> Results {
        self.results().finished = true;
        self.results
    }

    /// Whether the case can run. Before its first attempt, that takes finding out if it fits in memory.
    fn is_ready(&mut self, at: usize) -> bool {
        if self.slots[at].attempts() == Some(0)
            && matches!(self.method, Method::Measure(_))
            && let Some(reason) = self.fit.check(&self.manifest.cases[at], &mut self.runner, &self.tree)
        {
            self.slots[at] = Slot::Skipped(reason);
        }
        self.slots[at].attempts().is_some()
    }

    /// A case that fails in any attempt is broken: its earlier values could no longer be confirmed.
    fn attempt(&mut self, at: usize) {
        if self.is_ready(at) {
            match (self.measure(&self.manifest.cases[at]), &mut self.slots[at]) {
                (Ok(measured), Slot::Attempts(made)) => made.push(measured),
                (Ok(_), _) => {}
                (Err(failure), slot) => *slot = Slot::Broken(failure),
            }
        }
    }

    fn measure(&mut self, case: &Case) -> Outcome {
        let Self { runner, tree, manifest, .. } = self;
        runner.build(case, tree)?;
        match (&case.workload, &self.method) {
            (Workload::Kernel(kernel), Method::Compile(arch)) => {
                kernel::compile_only(case, kernel, &manifest.root, arch)
            }
            (Workload::Kernel(kernel), Method::Measure(guard)) => {
                runner.setup(case, tree)?;
                kernel::measure(case, kernel, &manifest.root, &guard.pinned())
            }
            (Workload::Command(command), Method::Measure(guard)) => {
                guard.watch_command(|| runner.attempt(case, command, tree))
            }
            (Workload::Command(_), Method::Compile(_)) => Err(Failure::new("is not a kernel")),
        }
    }

    fn checkpoint(&mut self) -> Result<()> {
        interrupt::yield_to_signal();
        let start = Instant::now();
        if start >= self.next_save || self.slots.len() <= SMALL_SUITE {
            (self.hooks.save)(self.results())?;
            self.next_save = start + start.elapsed() * SAVE_INTERVAL;
        }
        Ok(())
    }
}
