//! How `run` and `report` end: the report on stdout, and the exit code that it calls for.

use anyhow::Result;
use serde::Serialize;

use super::Exit;
use crate::render::terminal;
use crate::results::SCHEMA;
use crate::rollup::Findings;
use crate::system::console;
use crate::verdict::{Conclusion, Report};

#[derive(clap::Args)]
pub struct OutcomeOptions {
    /// Print one JSON document on stdout instead of the table
    #[arg(long)]
    pub json: bool,
    /// Show every metric, under its full name
    #[arg(long)]
    verbose: bool,
    /// Also exit 3 for any inconclusive verdict, an unpinned clock, or having no history at all
    #[arg(long)]
    pub strict: bool,
}

impl OutcomeOptions {
    /// `errors` did not stop the judging. A regression outranks them.
    pub fn exit(&self, report: &Report, reds_count: bool, errors: &[anyhow::Error]) -> Exit {
        match if reds_count { report.conclusion(self.strict) } else { report.conclusion_besides_reds(self.strict) } {
            Conclusion::Regressed => Exit::Regression,
            _ if !errors.is_empty() => Exit::Error,
            conclusion if conclusion.passes() => Exit::Pass,
            _ => Exit::NoVerdict,
        }
    }

    pub fn show(&self, report: &Report, findings: &Findings, exit: Exit, errors: &[anyhow::Error]) -> Result<Exit> {
        #[derive(Serialize)]
        struct Document<'a> {
            schema: u32,
            exit_code: u8,
            #[serde(flatten)]
            report: &'a Report,
            #[serde(flatten)]
            findings: &'a Findings,
        }
        if self.json {
            console::json(&Document { schema: SCHEMA, exit_code: exit.code(), report, findings })?;
        } else {
            console::out(terminal::render(report, findings, self.strict, self.verbose));
        }
        errors.iter().for_each(console::error);
        Ok(exit)
    }
}
