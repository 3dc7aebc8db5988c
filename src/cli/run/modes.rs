//! The order in which each mode measures.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::{Args, start};
use crate::cli::baseline_source;
use crate::history::Timeline;
use crate::results::{Mode, Results, State};
use crate::run::{Base, Run, Task};
use crate::verdict::judge::{self, Judged};
use crate::verdict::{Row, Thresholds, Verdict};
use crate::workload::kernel::Profiler;

/// A nightly's value is the median of this many, so that one disturbed run sets no baseline.
const REFERENCE_ATTEMPTS: usize = 5;

pub struct Driver<'a> {
    pub args: &'a Args,
    pub run: Run<'a>,
    pub timeline: Timeline,
    pub thresholds: &'a Thresholds,
    /// With `--counters`.
    pub profiler: Option<Profiler>,
}

impl Driver<'_> {
    /// The finished results, and the history to judge them against.
    pub fn drive(mut self, mut base: Option<Base>) -> Result<(Results, Timeline)> {
        self.run.require_filtered_benchmarks()?;
        match (self.args.mode(), &mut base) {
            (Mode::Reference, _) => self.reference()?,
            (Mode::Against, Some(base)) => self.against(base)?,
            (_, Some(base)) => self.confirm(base)?,
            (_, None) => self.run.pass("measuring", &self.run.all_cases())?,
        }
        if !self.args.reference {
            self.run.retry(|results| rows(results, &mut self.timeline, self.thresholds, Row::needs_retry))?;
        }
        self.account_for_the_rest(base.as_mut());
        self.profile(base.as_ref());
        if let Some(base) = base.as_ref().filter(|_| self.args.profile == "on") {
            let reds = self.rows(|row| row.verdict == Verdict::Regressed);
            self.run.explain(reds, base);
        }
        let results = self.run.finish();
        self.thresholds.follow_renames(&mut self.timeline, std::slice::from_ref(&results));
        Ok((results, self.timeline))
    }

    fn rows(&mut self, wanted: fn(&Row) -> bool) -> Vec<Row> {
        rows(self.run.results(), &mut self.timeline, self.thresholds, wanted)
    }

    /// When all timing is over.
    fn profile(&mut self, base: Option<&Base>) {
        let reds = self.profiler.is_none().then(|| self.rows(Row::is_red));
        let tasks = self.run.kernel_cases(reds);
        if !tasks.is_empty()
            && (self.profiler.is_some() || self.args.profile == "on")
            && let Some(profiler) = self.profiler.take().or_else(|| Profiler::find().ok())
        {
            self.run.add_counters(&profiler, &tasks, base);
        }
    }

    /// Whole passes, so that a case's attempts are spread over the run.
    fn reference(&mut self) -> Result<()> {
        for pass in 1..=REFERENCE_ATTEMPTS {
            self.run.pass(&format!("pass {pass} of {REFERENCE_ATTEMPTS}"), &self.run.all_cases())?;
        }
        self.run.store_footprints();
        Ok(())
    }

    /// History is only read if the base fails, so that a paired run needs no remote.
    fn against(&mut self, base: &mut Base) -> Result<()> {
        let all = self.run.all_cases();
        self.run.pair(base, &all, all.len())?;
        let results = self.run.results();
        if results.base_failure.is_some() {
            match start::read_history(self.args, results) {
                Ok(timeline) => self.timeline = timeline,
                // The pairs that did run still count, and the rest fail for want of a verdict.
                Err(error) => results.notes.push(format!("History could not stand in for the base: {error:#}")),
            }
        }
        Ok(())
    }

    /// History may clear a case only if its last nightly measured the base. Everything else is paired.
    fn confirm(&mut self, base: &mut Base) -> Result<()> {
        let (all, most_cases) = (self.run.all_cases(), self.run.all_cases().len());
        let has_base = Judged::new(self.run.results(), &self.timeline, self.thresholds).history_is_of_base();
        let (screened, unscreened) = self.run.split_for_screening(base, all);
        if !has_base || screened.is_empty() {
            return self.run.pair(base, &self.run.all_cases(), most_cases);
        }
        self.run.pass("screening", &screened)?;
        let (suspects, cleared): (Vec<Row>, Vec<Row>) = self.rows(|_| true).into_iter().partition(Row::is_suspect);
        let tasks = self.run.cases_behind(&suspects).into_iter().chain(unscreened).chain(self.run.reopen_unfitting());
        self.run.pair(base, &Task::merged(tasks), most_cases)?;

        // A machine that is faster than on those nights hides a slowdown of the same size in what they cleared.
        let by_history: HashMap<&String, &Row> = suspects.iter().map(|row| (&row.name, row)).collect();
        let is_base_faster =
            |row: &Row| by_history.get(&row.name).is_some_and(|screened| row.has_better_base_than(screened));
        let untouched = self.run.results().benchmarks.iter().filter(|it| matches!(it.head, State::Untouched { .. }));
        let untouched: HashSet<&String> = untouched.map(|it| &it.id.case).collect();
        let has_gained_untouched = suspects.iter().any(|row| row.has_gained() && untouched.contains(&row.owner.case));
        if has_gained_untouched || self.rows(|row| row.paired.is_some()).iter().any(is_base_faster) {
            let gated: Vec<Row> = cleared.into_iter().filter(Row::could_be_red).collect();
            self.run.pair(base, &self.run.cases_behind(&gated), most_cases)?;
        }
        Ok(())
    }

    /// What follows from the base and the nightlies for cases that were not measured.
    fn account_for_the_rest(&mut self, base: Option<&mut Base>) {
        self.thresholds.follow_renames(&mut self.timeline, std::slice::from_ref(self.run.results()));
        let Results { device, commit, time, mode, fingerprint, expectations, .. } = self.run.results();
        let (mode, fingerprint, expectations) = (*mode, fingerprint.clone(), expectations.clone());
        let results =
            Results { mode, fingerprint, expectations, ..Results::new(device.clone(), commit.clone(), *time) };
        let judged = Judged::new(&results, &self.timeline, self.thresholds);
        self.run.excuse_failures(base, |name| judged.was_measured(name));

        // `--against` needs no history, and gives a step no total without one.
        let read = || {
            baseline_source::recent(
                &self.args.history.fetch()?,
                &results.device,
                results.commit.as_deref(),
                results.time,
            )
        };
        let fetched = LazyCell::new(|| (results.mode == Mode::Against).then(read).and_then(Result::ok));
        let baseline =
            LazyCell::new(|| judge::baseline(&results, fetched.as_ref().unwrap_or(&self.timeline), self.thresholds));
        self.run.complete_steps(|name| baseline(name));
    }
}

fn rows(results: &Results, timeline: &mut Timeline, thresholds: &Thresholds, wanted: fn(&Row) -> bool) -> Vec<Row> {
    thresholds.follow_renames(timeline, std::slice::from_ref(results));
    Judged::new(results, timeline, thresholds).rows().into_iter().filter(wanted).collect()
}
