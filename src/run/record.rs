//! What has become of each case so far, and the results file that this makes.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::Result;

use super::PairingConfig;
use super::attempts::{self, Attempt};
use super::retry::Source;
use crate::manifest::{Case, Exemption, Manifest};
use crate::results::gpu::ChangedKernel;
use crate::results::{
    Benchmark, BenchmarkId, Broken, CaseRecord, DEVICES_DETAIL, Failure, FailureKind, Metric, Results, State, Untouched,
};
use crate::rollup;
use crate::sample::Side;
use crate::system::interrupt;
use crate::verdict::Row;

/// Up to this many cases are saved after each one.
const FEW_CASES: usize = 100;
/// Saving rewrites the whole file, so a larger run waits this multiple of the last save's time.
const SAVE_INTERVAL: u32 = 20;

/// One case.
#[derive(Default)]
pub struct Slot {
    /// Why it is not measured, or not any more.
    pub ending: Option<State>,
    /// What became of it in the base, where it has no pairs to say so.
    pub base: Option<State>,
    attempts: Vec<Attempt>,
    pub paired: Option<Attempt>,
    /// What a profiler added.
    pub counters: Vec<Metric>,
    /// Its failure blocks nothing.
    pub is_optional: bool,
    /// Of an untouched case, for the steps that call it.
    pub nightly_time: Option<Metric>,
}

impl Slot {
    pub fn is_open(&self) -> bool {
        self.ending.is_none()
    }

    pub fn is_untried(&self) -> bool {
        self.is_open() && self.all().next().is_none()
    }

    pub fn attempts(&self) -> usize {
        self.attempts.len()
    }

    pub fn is_untouched(&self) -> bool {
        matches!(self.ending, Some(State::Untouched { .. }))
    }

    pub fn lacks_memory(&self) -> bool {
        matches!(&self.ending, Some(State::Failed(failure)) if failure.lacks_memory())
    }

    /// A case that fails for good in any attempt is broken: its earlier values could no longer be confirmed.
    pub fn fail(&mut self, failure: Failure) {
        let kind = if self.attempts.is_empty() { failure.kind } else { FailureKind::Other };
        self.ending = Some(State::Failed(Failure { kind, ..failure }));
    }

    pub fn add(&mut self, attempt: Attempt, is_paired: bool) {
        if let Some(Benchmark { head: untouched @ State::Untouched { .. }, .. }) = attempt.whole() {
            return self.ending = Some(untouched.clone());
        }
        match attempt.failure(Side::Head) {
            Some(failure) => {
                self.fail(failure.clone());
                self.base = attempt.whole().and_then(|whole| whole.base.clone()).or(self.base.take());
            }
            None if is_paired => self.paired = Some(attempt),
            None => self.attempts.push(attempt),
        }
    }

    fn all(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().chain(&self.paired)
    }

    /// The state of the case as a whole, and its benchmarks.
    pub fn benchmarks(&self, case: &str) -> (State, Vec<Benchmark>) {
        let whole = self.ending.clone().or(self.is_untried().then_some(State::Pending));
        let mut all = match &whole {
            Some(state) => vec![Benchmark::new(BenchmarkId::new(case, ""), state.clone())],
            None => attempts::benchmarks(case, self.all()),
        };
        let is_wanted = |benchmark: &&mut Benchmark| benchmark.head != State::Omitted;
        all.iter_mut().filter(is_wanted).for_each(|it| it.base = it.base.take().or_else(|| self.base.clone()));
        let is_left_out = all.iter().all(|benchmark| benchmark.head == State::Omitted);
        (whole.unwrap_or(if is_left_out { State::Omitted } else { State::Measured }), all)
    }
}

pub struct Record<'a> {
    manifest: &'a Manifest,
    /// One for each of the manifest's cases.
    pub slots: Vec<Slot>,
    /// Its metrics and cases are only as new as the last call of [`Record::refresh`].
    pub results: Results,
    config: PairingConfig<'a>,
    save: &'a dyn Fn(&Results) -> Result<()>,
    next_save: Instant,
}

impl<'a> Record<'a> {
    pub fn new(
        manifest: &'a Manifest,
        config: PairingConfig<'a>,
        results: Results,
        save: &'a dyn Fn(&Results) -> Result<()>,
    ) -> Result<Self> {
        let ending = |case: &Case| match case.compile_only() {
            _ if !case.selected => Some(State::Omitted),
            Some(files) if files.is_left_to_the_driver() => {
                Some(State::Skipped { reason: "the driver assembles its PTX".into() })
            }
            _ => None,
        };
        let slot =
            |case| Slot { ending: ending(case), is_optional: case.exemption == Exemption::Optional, ..Slot::default() };
        let slots = manifest.cases.iter().map(slot).collect();
        let mut record = Self { manifest, slots, results, config, save, next_save: Instant::now() };
        record.checkpoint()?;
        Ok(record)
    }

    /// How often a benchmark has run. `None` if it cannot run again.
    pub fn attempts_at(&self, Source { case, benchmark, .. }: &Source) -> Option<usize> {
        let slot = Some(&self.slots[*case]).filter(|slot| slot.is_open())?;
        let covers = |attempt: &&Attempt| attempt.covers(benchmark);
        slot.paired.as_ref().filter(covers).is_none().then(|| slot.attempts.iter().filter(covers).count())
    }

    /// Where the metrics of `rows` come from. A step's total comes from all the cases that it calls.
    pub fn sources(&self, rows: &[Row]) -> Vec<Source> {
        let places: HashMap<&str, usize> = self.manifest.cases.iter().map(|case| &*case.name).zip(0..).collect();
        let mut sources = Vec::new();
        for Row { name, owner, .. } in rows {
            for case in self.results.sweeps.cases_behind(&owner.case) {
                let benchmark = if case == owner.case { &*owner.benchmark } else { "" };
                sources.extend(places.get(case).map(|&case| Source {
                    metric: name.clone(),
                    case,
                    benchmark: benchmark.into(),
                }));
            }
        }
        sources
    }

    pub fn refresh(&mut self) -> &mut Results {
        let results = &mut self.results;
        (results.metrics, results.cases, results.benchmarks, results.base_only, results.untouched) = Default::default();
        results.changed_kernels.clear();
        for (function, is_run) in self.slots.iter().flat_map(|slot| &slot.paired).flat_map(|it| &it.edited_functions) {
            *results.edited_functions.entry(function.clone()).or_default() |= is_run;
        }
        for (case, slot) in self.manifest.cases.iter().zip(&self.slots) {
            let owned = |metric: Metric| {
                let owner = BenchmarkId::new(&case.name, &metric.owner.benchmark);
                Metric { owner, ..metric.in_case(&case.name) }
            };
            let (state, benchmarks) = slot.benchmarks(&case.name);
            let mut record = CaseRecord {
                definition: case.definition.clone(),
                is_optional: slot.is_optional,
                can_be_counted: case.workload.can_be_counted(),
                is_only_compiled: case.is_only_compiled(),
                ..CaseRecord::new(case.name.clone(), state.of_case())
            };
            if state == State::Measured {
                let measured = attempts::combine(&slot.attempts, slot.paired.as_ref());
                results.metrics.extend(measured.metrics.into_iter().chain(slot.counters.clone()).map(owned));
                results.base_only.extend(slot.paired.iter().flat_map(|paired| paired.missing.clone()).map(owned));
                for kernel in slot.paired.iter().flat_map(|paired| &paired.measured.changed_kernels) {
                    let name = BenchmarkId::new(&case.name, &kernel.name).to_string();
                    results.changed_kernels.push(ChangedKernel { name, ..kernel.clone() });
                }
                (record.details, record.is_suite) = (measured.details, case.suite().is_some());
            }
            for Benchmark { id, head, .. } in &benchmarks {
                if let State::Untouched { reason } = head.clone() {
                    results.untouched.push(Untouched {
                        case: id.to_string(),
                        reason,
                        nightly: slot.nightly_time.clone(),
                    });
                }
            }
            if case.exemption == Exemption::OtherDevices {
                record.details.insert(DEVICES_DETAIL.into(), case.devices.join(", "));
            }
            results.cases.push(record);
            results.benchmarks.extend(benchmarks);
        }
        let broken = |it: &Benchmark| Some(Broken { case: it.id.to_string(), failure: it.head.breakage()?.clone() });
        results.broken = results.benchmarks.iter().filter_map(broken).collect();
        results.base_failure = results.benchmarks.iter().find_map(Benchmark::base_failure_summary);
        let unpaired = results.benchmarks.iter().filter(|it| it.base_failure().is_some());
        results.unpaired = unpaired.map(|it| it.id.to_string()).collect();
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
