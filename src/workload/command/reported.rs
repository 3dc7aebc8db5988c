//! A command that reports its own metrics. A harness's samples share one process's luck, so each
//! process gives one value, and two processes one pair.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::command_of;
use crate::formats::{self, Format};
use crate::input::text::{self, DATA_LIMIT};
use crate::manifest::CommandCase;
use crate::process::{Job, Launch, Stdout};
use crate::results::{Failure, Measured, Measurement, NOTES_DETAIL};
use crate::sample::{Both, Pace, PairedLength, Reading, Request, Session, SideFailure};
use crate::system::files;
use crate::system::set_aside::SetAside;
use crate::workload::{Runner, Target, Targets};

pub struct Reported<'a> {
    runner: &'a mut Runner,
    targets: &'a Targets<'a>,
}

impl<'a> Reported<'a> {
    pub fn open(runner: &'a mut Runner, targets: &'a Targets<'a>) -> Result<Self, SideFailure> {
        if targets.base.is_none() {
            targets.each(|target| runner.setup(target.case, &target.built))?;
        }
        let mut session = Self { runner, targets };
        targets
            .each(|target| (0..target.case.warmup.unwrap_or(0)).try_for_each(|_| session.report(target).map(drop)))?;
        Ok(session)
    }

    fn report(&mut self, target: &Target) -> Measurement {
        // The other side's process has run since this side's last.
        if self.targets.base.is_some() {
            self.runner.setup(target.case, &target.built)?;
        }
        report(self.runner, target)
    }
}

impl Session for Reported<'_> {
    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        let targets = self.targets;
        Ok(vec![Reading::of(Both::in_turn(request.order, |side| self.report(&targets[side]))?)])
    }

    fn outlives_a_crash(&self) -> bool {
        true
    }

    fn pace(&self) -> Pace {
        Pace::one_start(PairedLength::Case)
    }
}

/// The metrics of one process.
pub(super) fn report(runner: &mut Runner, target: &Target) -> Measurement {
    let (case, tree, command) = (target.case, &target.measured, command_of(target)?);
    let (stdout, metrics_file) = (runner.scratch().join("stdout"), runner.metrics_file());
    files::remove_if_present(&metrics_file)?;
    let output = command.output.as_ref().map(|output| tree.root.join(output));
    let format = command.format.unwrap_or(Format::Auto);
    let is_output = |file: &Path| read(file, "", command, format).is_ok();
    let _earlier = output.as_deref().map(|file| SetAside::new(file, is_output)).transpose()?;

    // One byte past the limit, by which the reader knows that there was more.
    let save = Stdout::Save { path: stdout.clone().into(), limit: DATA_LIMIT + 1 };
    let job = Job { stdout: save, ..runner.job(case, &command.command, tree) };
    let stderr = runner.launcher.run(&Launch::once(job))?.stderr;

    let (source, file) = match command.output.as_ref().zip(output) {
        Some((name, file)) => (name.display().to_string(), file),
        None if metrics_file.metadata().is_ok_and(|found| found.len() > 0) => {
            ("its BENCH_GATE_METRICS file".into(), metrics_file)
        }
        None => ("its stdout".into(), stdout),
    };
    read(&file, &source, command, format).map_err(|error| Failure::from(error).with_stderr(stderr))
}

fn read(file: &Path, source: &str, command: &CommandCase, format: Format) -> Result<Measured> {
    ensure!(file.is_file(), "did not write {source}; `output` is relative to the repository's root");
    let parse = || formats::parse(&text::read_bytes(file, DATA_LIMIT)?, format);
    let mut parsed = parse().with_context(|| format!("gave no metrics in {source}"))?;
    ensure!(!parsed.cut_off, "left {source} cut off, so some of its metrics may be lost");
    command.derive.apply(&mut parsed.metrics)?;
    let notes = (!parsed.notes.is_empty()).then(|| (NOTES_DETAIL.to_owned(), parsed.notes.join("; ")));
    Ok(Measured { broken: parsed.broken, details: notes.into_iter().collect(), ..Measured::of(parsed.metrics) })
}
