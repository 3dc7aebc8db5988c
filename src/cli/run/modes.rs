//! The order in which each mode measures.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Args, start};
use crate::history::Timeline;
use crate::results::{Bar, Metric, Mode, Results};
use crate::run::Suite;
use crate::run::paired::Pairing;
use crate::verdict::judge::Judged;
use crate::verdict::{Row, Thresholds};

/// A nightly's value is the median of this many, so that one disturbed run sets no baseline.
const REFERENCE_ATTEMPTS: usize = 5;

pub struct Driver<'a> {
    pub args: &'a Args,
    pub suite: Suite<'a>,
    pub timeline: Timeline,
    pub thresholds: &'a Thresholds,
}

impl Driver<'_> {
    /// The finished results, and the history to judge them against.
    pub fn drive(mut self, pairing: Option<Pairing>, bar: &dyn Fn(&Metric) -> Bar) -> Result<(Results, Timeline)> {
        match (self.args.mode(), pairing) {
            (Mode::Reference, _) => self.reference()?,
            (Mode::Against, Some(mut pairing)) => self.against(&mut pairing, bar)?,
            (_, Some(mut pairing)) => self.confirm(&mut pairing, bar)?,
            (_, None) => self.suite.pass("measuring", &self.suite.open_cases())?,
        }
        if !self.args.reference {
            self.suite.retry(|results| names(results, &self.timeline, self.thresholds, Row::is_red))?;
        }
        Ok((self.suite.finish(), self.timeline))
    }

    /// Whole passes, so that a case's attempts are spread over the run.
    fn reference(&mut self) -> Result<()> {
        for pass in 1..=REFERENCE_ATTEMPTS {
            self.suite.pass(&format!("pass {pass} of {REFERENCE_ATTEMPTS}"), &self.suite.open_cases())?;
        }
        Ok(())
    }

    /// History is only read if the base fails, so that a paired run needs no remote.
    fn against(&mut self, pairing: &mut Pairing, bar: &dyn Fn(&Metric) -> Bar) -> Result<()> {
        self.suite.pair(pairing, &self.suite.open_cases(), bar)?;
        let results = self.suite.results();
        if results.base_failure.is_some() {
            match start::read_history(self.args, results) {
                Ok(timeline) => self.timeline = timeline,
                // The pairs that did run still count, and the rest fail for want of a verdict.
                Err(error) => results.notes.push(format!("History could not stand in for the base: {error:#}")),
            }
        }
        Ok(())
    }

    fn confirm(&mut self, pairing: &mut Pairing, bar: &dyn Fn(&Metric) -> Bar) -> Result<()> {
        self.suite.pass("screening", &self.suite.open_cases())?;
        let suspects = names(self.suite.results(), &self.timeline, self.thresholds, Row::is_suspect);
        let cases: BTreeSet<usize> = self.suite.cases_behind(suspects).into_iter().map(|(_, case)| case).collect();
        self.suite.pair(pairing, &Vec::from_iter(cases), bar)
    }
}

fn names(results: &Results, timeline: &Timeline, thresholds: &Thresholds, wanted: fn(&Row) -> bool) -> Vec<String> {
    Judged::new(results, timeline, thresholds).rows().into_iter().filter(wanted).map(|row| row.name).collect()
}
