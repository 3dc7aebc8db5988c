//! The order in which each mode measures.

use anyhow::Result;

use super::{Args, start};
use crate::history::Timeline;
use crate::results::{Mode, Results};
use crate::run::{Base, Run};
use crate::verdict::judge::Judged;
use crate::verdict::{Row, Thresholds};

/// A nightly's value is the median of this many, so that one disturbed run sets no baseline.
const REFERENCE_ATTEMPTS: usize = 5;

pub struct Driver<'a> {
    pub args: &'a Args,
    pub run: Run<'a>,
    pub timeline: Timeline,
    pub thresholds: &'a Thresholds,
}

impl Driver<'_> {
    /// The finished results, and the history to judge them against.
    pub fn drive(mut self, base: Option<Base>) -> Result<(Results, Timeline)> {
        match (self.args.mode(), base) {
            (Mode::Reference, _) => self.reference()?,
            (Mode::Against, Some(mut base)) => self.against(&mut base)?,
            (_, Some(mut base)) => self.confirm(&mut base)?,
            (_, None) => self.run.pass("measuring", &self.run.all_cases())?,
        }
        if !self.args.reference {
            self.run.retry(|results| names(results, &self.timeline, self.thresholds, Row::needs_retry))?;
        }
        Ok((self.run.finish(), self.timeline))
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
        let suspects = names(self.run.results(), &self.timeline, self.thresholds, Row::is_suspect);
        self.run.pair(base, &self.run.cases_behind(suspects))
    }
}

fn names(results: &Results, timeline: &Timeline, thresholds: &Thresholds, wanted: fn(&Row) -> bool) -> Vec<String> {
    Judged::new(results, timeline, thresholds).rows().into_iter().filter(wanted).map(|row| row.name).collect()
}
