//! The order in which each mode measures.

use anyhow::Result;

use super::{Args, start};
use crate::history::Timeline;
use crate::results::{Mode, Results};
use crate::run::{Base, Run};
use crate::verdict::judge::Judged;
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
        match (self.args.mode(), &mut base) {
            (Mode::Reference, _) => self.reference()?,
            (Mode::Against, Some(base)) => self.against(base)?,
            (_, Some(base)) => self.confirm(base)?,
            (_, None) => self.run.pass("measuring", &self.run.all_cases())?,
        }
        if !self.args.reference {
            self.run.retry(|results| rows(results, &mut self.timeline, self.thresholds, Row::needs_retry))?;
        }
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
        Ok(())
    }

    /// History is only read if the base fails, so that a paired run needs no remote.
    fn against(&mut self, base: &mut Base) -> Result<()> {
        self.run.pair(base, &self.run.all_cases())?;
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

    fn confirm(&mut self, base: &mut Base) -> Result<()> {
        self.run.pass("screening", &self.run.all_cases())?;
        let suspects = self.rows(Row::is_suspect);
        let mut tasks = self.run.cases_behind(&suspects);
        tasks.extend(self.run.reopen_unfitting());
        self.run.pair(base, &tasks)
    }
}

fn rows(results: &Results, timeline: &mut Timeline, thresholds: &Thresholds, wanted: fn(&Row) -> bool) -> Vec<Row> {
    thresholds.follow_renames(timeline, std::slice::from_ref(results));
    Judged::new(results, timeline, thresholds).rows().into_iter().filter(wanted).collect()
}
