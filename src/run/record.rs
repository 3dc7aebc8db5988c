//! What has become of each case so far, and the results file that this makes.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Result, bail};

use super::{Attempt, PairingConfig, attempts};
use crate::input::toml_file::did_you_mean;
use crate::manifest::{Manifest, matches_benchmark};
use crate::results::{Broken, CaseRecord, CaseState, Failure, Measured, Metric, Results, owning_case};
use crate::rollup;
use crate::system::interrupt;

/// Up to this many cases are saved after each one.
const FEW_CASES: usize = 100;
/// Saving rewrites the whole file, so a larger run waits this multiple of the last save's time.
const SAVE_INTERVAL: u32 = 20;
/// Enough of a failed build's output to show its error in one sentence.
const BASE_OUTPUT_CHARACTERS: usize = 200;

pub enum Slot {
    Omitted,
    Skipped(String),
    Open { attempts: Vec<Attempt>, paired: Option<Attempt> },
    Broken(Failure),
}

impl Slot {
    pub fn failed(failure: Failure) -> Self {
        if failure.why_it_will_not_fit().is_some() { Self::Skipped(failure.reason) } else { Self::Broken(failure) }
    }

    pub fn is_untried(&self) -> bool {
        matches!(self, Self::Open { attempts, paired: None } if attempts.is_empty())
    }

    /// The one that ran all that was selected.
    fn first(&self) -> Option<&Attempt> {
        let Self::Open { attempts, paired } = self else { return None };
        attempts.first().or(paired.as_ref())
    }
}

pub struct Record<'a> {
    manifest: &'a Manifest,
    /// One for each of the manifest's cases.
    pub slots: Vec<Slot>,
    /// Its metrics and cases are only as new as the last call of [`Record::refresh`].
    pub results: Results,
    /// By case: what a profiler added.
    pub counters: HashMap<usize, Vec<Metric>>,
    /// The cases that failed in the base.
    base_failures: Vec<Broken>,
    config: PairingConfig<'a>,
    save: &'a dyn Fn(&Results) -> Result<()>,
    next_save: Instant,
}

impl<'a> Record<'a> {
    pub fn new(
        manifest: &'a Manifest,
        slots: Vec<Slot>,
        config: PairingConfig<'a>,
        results: Results,
        save: &'a dyn Fn(&Results) -> Result<()>,
    ) -> Result<Self> {
        let mut record = Self {
            manifest,
            slots,
            results,
            counters: HashMap::new(),
            base_failures: Vec::new(),
            config,
            save,
            next_save: Instant::now(),
        };
        record.checkpoint()?;
        Ok(record)
    }

    pub fn set_pairs(&mut self, case: usize, attempt: Option<Attempt>) {
        if let Slot::Open { paired, .. } = &mut self.slots[case] {
            *paired = attempt;
        }
    }

    pub fn set_base_failure(&mut self, case: usize, failure: Failure) {
        self.set_pairs(case, None);
        self.base_failures.push(Broken { case: self.manifest.cases[case].name.clone(), failure });
    }

    /// How often a metric's case, or its benchmark, has run. `None` if it cannot run again.
    pub fn attempts_at(&self, metric: &str, case: usize) -> Option<usize> {
        let Slot::Open { attempts, paired } = &self.slots[case] else { return None };
        let within = metric.strip_prefix(&self.manifest.cases[case].name).and_then(|rest| rest.strip_prefix('/'));
        let covers = |attempt: &&Attempt| within.is_none_or(|metric| attempt.covers(metric));
        paired.as_ref().filter(covers).is_none().then(|| attempts.iter().filter(covers).count())
    }

    /// The cases that a metric of each name comes from, where they can run again.
    pub fn cases_behind(&self, metrics: Vec<String>) -> Vec<(String, usize)> {
        let mut behind = self.owners(metrics);
        behind.retain(|(metric, case)| self.attempts_at(metric, *case).is_some());
        behind
    }

    /// The cases that a metric of each name comes from.
    pub fn owners(&self, metrics: Vec<String>) -> Vec<(String, usize)> {
        let places: HashMap<&str, usize> =
            self.manifest.cases.iter().enumerate().map(|(at, case)| (&*case.name, at)).collect();
        let sweeps = &self.results.sweeps;
        let is_case = |name: &str| places.contains_key(name) || sweeps.steps.iter().any(|step| step.name == name);
        let mut behind = Vec::new();
        for metric in &metrics {
            let cases = owning_case(metric, is_case).map(|owner| sweeps.cases_behind(owner)).unwrap_or_default();
            let open = cases.into_iter().filter_map(|case| places.get(case));
            behind.extend(open.map(|&at| (metric.clone(), at)));
        }
        behind
    }

    /// A filter that names no case must name a benchmark, which only a built suite can tell.
    pub fn require_filtered_benchmarks(&self) -> Result<()> {
        if self.slots.iter().any(|slot| matches!(slot, Slot::Broken(_) | Slot::Skipped(_))) {
            return Ok(());
        }
        let mut names = Vec::new();
        for (case, first) in
            self.manifest.cases.iter().zip(&self.slots).filter_map(|(case, it)| Some((case, it.first()?)))
        {
            names.extend(first.benchmarks.iter().chain(&first.left_out).map(|name| format!("{}/{name}", case.name)));
        }
        let mut filters = self.manifest.benchmark_filters.iter();
        let Some(glob) = filters.find(|glob| !names.iter().any(|name| matches_benchmark(glob, name))) else {
            return Ok(());
        };
        let hint = did_you_mean(&glob.to_string(), names.iter().map(String::as_str));
        bail!("--filter `{glob}` matches no case, and no benchmark of a suite (write CASE/BENCHMARK){hint}")
    }

    pub fn refresh(&mut self) -> &mut Results {
        let results = &mut self.results;
        (results.metrics, results.broken, results.cases, results.base_only) = Default::default();
        let mut base_failures = self.base_failures.clone();
        for (case, slot) in self.manifest.cases.iter().zip(&self.slots) {
            let in_case = |name: &str| format!("{}/{name}", case.name);
            let (state, measured) = match slot {
                Slot::Omitted => (CaseState::Omitted, Measured::default()),
                Slot::Skipped(reason) => (CaseState::Skipped { reason: reason.clone() }, Measured::default()),
                Slot::Open { .. } if slot.is_untried() => (CaseState::Pending, Measured::default()),
                _ if slot.first().is_some_and(|first| first.benchmarks.is_empty() && !first.left_out.is_empty()) => {
                    (CaseState::Omitted, Measured::default())
                }
                Slot::Open { attempts, paired } => {
                    let measured = attempts::combine(&case.name, attempts, paired.as_ref());
                    if let Some(paired) = paired {
                        results
                            .base_only
                            .extend(paired.missing.iter().map(|metric| metric.clone().in_case(&case.name)));
                        let failed =
                            paired.base_broken.iter().map(|it| Broken { case: in_case(&it.case), ..it.clone() });
                        base_failures.extend(failed.filter(|it| measured.broken.iter().all(|own| own.case != it.case)));
                    }
                    (CaseState::Measured, measured)
                }
                Slot::Broken(failure) => {
                    results.broken.push(Broken { case: case.name.clone(), failure: failure.clone() });
                    (CaseState::Broken, Measured::default())
                }
            };
            results.metrics.extend(measured.metrics);
            results.broken.extend(measured.broken);
            let (name, definition) = (case.name.clone(), case.definition.clone());
            let is_suite = slot.first().is_some_and(|first| !first.benchmarks.is_empty());
            results.cases.push(CaseRecord { name, state, definition, details: measured.details, is_suite });
            // So that nobody takes what a filter left out for missing.
            let left_out = slot.first().into_iter().flat_map(|first| &first.left_out);
            results.cases.extend(left_out.map(|name| CaseRecord::new(in_case(name), CaseState::Omitted)));
        }
        for (at, case) in self.manifest.cases.iter().enumerate() {
            results
                .metrics
                .extend(self.counters.get(&at).into_iter().flatten().map(|it| it.clone().in_case(&case.name)));
        }
        results.base_failure = base_failures.first().map(describe);
        results.unpaired = base_failures.into_iter().map(|broken| broken.case).collect();
        rollup::add_totals(results, |total| self.config.judge(&total.name, total));
        results
    }

    pub fn checkpoint(&mut self) -> Result<()> {
        interrupt::yield_to_signal();
        let start = Instant::now();
        if start >= self.next_save || self.slots.len() <= FEW_CASES {
            (self.save)(self.refresh())?;
            self.next_save = start + start.elapsed() * SAVE_INTERVAL;
        }
        Ok(())
    }
}

fn describe(Broken { case, failure }: &Broken) -> String {
    let output = failure.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    let start = output.char_indices().rev().nth(BASE_OUTPUT_CHARACTERS).map_or(0, |(at, _)| at);
    let said = if output.is_empty() { String::new() } else { format!(": {}", &output[start..]) };
    format!("{case} {}{said}", failure.reason)
}
