//! The suite's cases measured beside the base commit.

use anyhow::Result;

use super::progress::Progress;
use super::{Method, Slot, Suite};
use crate::manifest::Workload;
use crate::results::{Bar, Clocks, Failure, Metric};
use crate::run::paired::{Compared, Pairing, Unpaired};

/// Enough of a failed build's output to show its error in one sentence.
const BASE_OUTPUT_CHARACTERS: usize = 200;

impl Suite<'_> {
    /// A paired result replaces a case's attempts. Where there is none, the case has at least one attempt.
    pub fn pair(&mut self, pairing: &mut Pairing, cases: &[usize], bar: &dyn Fn(&Metric) -> Bar) -> Result<()> {
        let clocks = if let Method::Measure(guard) = self.method { guard.pinned() } else { Clocks::default() };
        let mut progress = Progress::new("pairing", cases.len());
        for &at in cases {
            let case = &self.manifest.cases[at];
            progress.start(&case.name);
            if self.is_ready(at) {
                let mut compare = || pairing.measure(&mut self.runner, case, &clocks, cases.len(), bar);
                let compared = match (&case.workload, &self.method) {
                    (Workload::Command(_), Method::Measure(guard)) => guard.watch(compare, |both| &mut both.measured),
                    // A kernel's worker watches the GPU itself.
                    _ => compare(),
                };
                match compared {
                    Ok(Compared { measured, missing }) => {
                        self.results.base_only.extend(missing.into_iter().map(|metric| metric.in_case(&case.name)));
                        self.slots[at] = Slot::Paired(measured);
                    }
                    Err(Unpaired::Head(failure)) => self.slots[at] = Slot::Broken(failure),
                    Err(Unpaired::Base(failure)) => {
                        self.results.base_failure.get_or_insert_with(|| describe(&case.name, &failure));
                        self.results.unpaired.push(case.name.clone());
                    }
                    Err(Unpaired::New) => {}
                }
            }
            if self.slots[at].attempts() == Some(0) {
                self.attempt(at);
            }
            self.checkpoint()?;
        }
        Ok(())
    }
}

fn describe(case: &str, failure: &Failure) -> String {
    let output = failure.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    let start = output.char_indices().rev().nth(BASE_OUTPUT_CHARACTERS).map_or(0, |(at, _)| at);
    let said = if output.is_empty() { String::new() } else { format!(": {}", &output[start..]) };
    format!("{case} {}{said}", failure.reason)
}
