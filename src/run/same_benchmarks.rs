//! Pairs in which the base runs the change's benchmarks, so that editing one neither hides a slowdown nor invents one.
//!
//! The base is tried with fewer and fewer of the head's files, and last with its own. Each try takes the benchmarks that
//! the earlier ones left open, so one that needs new code falls back alone, and one that is gone is still missed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Attempt, Measurer, PairingConfig, Spares};
use crate::checkout::{EditedBenchmarks, Overlay, Sides};
use crate::manifest::{Case, Harness, Workload};
use crate::results::{Benchmark, Failure, Metric, PairedVerdict, State};
use crate::sample::{Both, Side, SideFailure, Status};
use crate::verdict::judge::sentence;

type Outcome = Result<Attempt, SideFailure>;

/// The benchmarks that one try has settled.
pub struct Carried {
    pub overlay: Overlay,
    pub benchmarks: BTreeSet<String>,
    attempt: Attempt,
}

/// One case's tries.
pub struct SameBenchmarks<'a> {
    cases: Both<&'a Case>,
    sides: &'a Sides,
    config: &'a PairingConfig<'a>,
    pub carried: Vec<Carried>,
    pub notes: Vec<String>,
}

impl<'a> SameBenchmarks<'a> {
    pub fn new(cases: Both<&'a Case>, sides: &'a Sides, config: &'a PairingConfig<'a>) -> Self {
        Self { cases, sides, config, carried: Vec::new(), notes: Vec::new() }
    }

    pub fn compare(&mut self, measurer: &mut Measurer, edited: EditedBenchmarks) -> Outcome {
        if !edited.kept.is_empty() {
            let files = listed(&edited.kept);
            self.note(format!("the base does not get this change's {files}, where code under test may be, so the sides may do different work"));
        }
        if let Some(overlay) = edited.doubtful
            && let Ok(attempt) = self.compare_under(&overlay, measurer)
        {
            let is_red =
                |it: &&Metric| it.gated && it.paired.as_ref().is_some_and(|it| it.verdict == PairedVerdict::Regressed);
            let reds = attempt.measured.metrics.iter().filter(is_red).map(|it| it.owner.benchmark.clone());
            let benchmarks: BTreeSet<String> = reds.collect();
            if !benchmarks.is_empty() {
                self.note(format!("a slowdown shows when both sides run this change's {}", listed(&overlay.names)));
                self.carried.push(Carried { overlay, benchmarks, attempt });
            }
        }
        let Some(overlay) = edited.sure else { return self.compare_open(measurer, self.config) };
        let files = listed(&overlay.names);
        let falls_back = |what: &str, why: String| {
            format!(
                "the base's code cannot run {what}this change's {files}, so there the base keeps its own benchmarks: {why}"
            )
        };
        let mut attempt = match self.compare_under(&overlay, measurer) {
            Err(SideFailure { side: Side::Base, failure }) => {
                self.note(falls_back("", failure.summary()));
                return self.compare_open(measurer, self.config);
            }
            outcome => outcome?,
        };
        let is_unpaired = |it: &Benchmark| it.head == State::Measured && it.base != Some(State::Measured);
        let is_settled = |it: &&Benchmark| match it.head {
            State::Measured => !is_unpaired(it),
            State::Failed(_) | State::Untouched { .. } => true,
            State::Pending | State::Omitted | State::Absent | State::Skipped { .. } => false,
        };
        let benchmarks =
            BTreeSet::from_iter(attempt.benchmarks.iter().filter(is_settled).map(|it| it.id.benchmark.clone()));
        match attempt.benchmarks.iter().find(|it| is_unpaired(it)) {
            None => self.note(format!("both sides ran this change's {files}")),
            Some(first) => {
                let why = first.base_failure().map_or("is not among what it builds and runs".into(), Failure::summary);
                self.note(falls_back("all of ", format!("{} {why}", first.id.benchmark).trim_start().into()));
            }
        }
        let only_adds = overlay.only_adds;
        let is_whole = only_adds && !attempt.benchmarks.iter().any(is_unpaired);
        let has_settled = !benchmarks.is_empty();
        self.carried.push(Carried { overlay, benchmarks, attempt: attempt.clone() });
        if is_whole {
            return Ok(attempt);
        }
        match self.compare_open(measurer, &self.one_by_one()) {
            // Its code works, so it has no benchmarks of its own, or none that do.
            Err(SideFailure { side: Side::Base, failure }) if has_settled => {
                if only_adds {
                    attempt
                        .benchmarks
                        .iter_mut()
                        .filter(|it| is_unpaired(it))
                        .for_each(|it| it.base = Some(State::Absent));
                } else {
                    self.note(format!(
                        "a removed benchmark would not be missed, since in the base {}",
                        failure.summary()
                    ));
                }
                Ok(attempt)
            }
            outcome => outcome,
        }
    }

    fn compare_under(&self, overlay: &Overlay, measurer: &mut Measurer) -> Outcome {
        let root = &*self.sides.built.base.root;
        let laid = overlay.lay(root, leaves_products(self.cases.base)).map_err(|error| Side::Base.failed(error))?;
        measurer.isolation.forget_benchmarks(measurer.runner, root);
        let mut outcome = self.compare_open(measurer, &self.one_by_one());
        if let Some(package) = laid.upgraded() {
            outcome = Err(Side::Base.failed(Failure::new(format!("they need another version of {package}"))));
        }
        measurer.isolation.base_fault = None;
        measurer.isolation.forget_benchmarks(measurer.runner, root);
        // No side can be trusted after that, so it must not pass for a reason to fall back.
        laid.lift().map_err(|error| Side::Head.failed(error))?;
        outcome
    }

    /// A try settles benchmarks by name, so it must list even those of a case that is untouched as a whole.
    fn one_by_one(&self) -> PairingConfig<'a> {
        let spares = if self.config.spares == Spares::Cases { Spares::Benchmarks } else { self.config.spares };
        PairingConfig { spares, ..*self.config }
    }

    /// Measures what is not settled, and adds what is.
    fn compare_open(&self, measurer: &mut Measurer, config: &PairingConfig) -> Outcome {
        let mut head = self.cases.head.clone();
        if let Workload::Suite(suite) = &mut head.workload {
            suite.settled = self.carried.iter().flat_map(|it| it.benchmarks.iter().cloned()).collect();
        }
        let whole = |attempt| self.carried.iter().rev().fold(attempt, |attempt, earlier| earlier.add_to(attempt));
        let observe = &mut |status: Status, count: usize, so_far: &dyn Fn() -> Attempt| {
            (measurer.observe)(status, count, &|| whole(so_far()));
        };
        let mut measurer = Measurer { runner: measurer.runner, isolation: measurer.isolation, observe, ..*measurer };
        measurer.compare(Both { base: self.cases.base, head: &head }, self.sides, config).map(whole)
    }

    fn note(&mut self, text: String) {
        self.notes.push(format!("In {}, {}.", self.cases.head.table_name(), text.trim_end_matches('.')));
    }
}

impl Carried {
    fn add_to(&self, mut later: Attempt) -> Attempt {
        let is_own = |metric: &Metric| self.benchmarks.contains(&metric.owner.benchmark);
        let Attempt { measured, missing, benchmarks, .. } = &self.attempt;
        for (theirs, ours) in [(&mut later.measured.metrics, &measured.metrics), (&mut later.missing, missing)] {
            theirs.retain(|metric| !is_own(metric));
            theirs.extend(ours.iter().filter(|metric| is_own(metric)).cloned());
        }
        later.benchmarks.retain(|it| !self.benchmarks.contains(&it.id.benchmark));
        later.benchmarks.extend(benchmarks.iter().filter(|it| self.benchmarks.contains(&it.id.benchmark)).cloned());
        for (function, is_run) in &self.attempt.edited_functions {
            *later.edited_functions.entry(function.clone()).or_default() |= is_run;
        }
        later.measured.details.extend(measured.details.clone());
        later
    }
}

/// Whether a build of the manifest's own compiles its benchmarks.
fn leaves_products(case: &Case) -> bool {
    let is_compiled = |harness: Harness| !harness.is_python() && ![Harness::Vitest, Harness::Go].contains(&harness);
    case.build.is_some() && case.suite().is_some_and(|suite| is_compiled(suite.harness))
}

fn listed(files: &[PathBuf]) -> String {
    sentence(files.iter().map(|file| Path::to_str(file).unwrap_or("?")))
}
