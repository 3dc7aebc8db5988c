//! A command that reports its own metrics.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Runner, Tree};
use crate::formats::{self, Format};
use crate::input::text::{self, DATA_LIMIT};
use crate::manifest::{Case, CommandCase};
use crate::process::{Job, Launch, Stdout};
use crate::results::{Failure, Measured, NOTES_DETAIL, Outcome};
use crate::system::files;

impl Runner {
    /// The metrics of one process.
    pub fn report(&mut self, case: &Case, command: &CommandCase, format: Format, tree: &Tree) -> Outcome {
        let (stdout, metrics_file) = (self.scratch.path().join("stdout"), self.metrics_file());
        files::remove_if_present(&metrics_file)?;
        let output = command.output.as_ref().map(|output| tree.root.join(output));
        let _earlier = output.as_deref().map(SetAside::new).transpose()?;

        // One byte past the limit, by which the reader knows that there was more.
        let save = Stdout::Save { path: stdout.clone().into(), limit: DATA_LIMIT + 1 };
        let job = Job { stdout: save, ..self.job(case, &command.command, tree) };
        let stderr = self.launcher.run(&Launch::once(job))?.stderr;

        let (source, file) = match command.output.as_ref().zip(output) {
            Some((name, file)) => (name.display().to_string(), file),
            None if metrics_file.metadata().is_ok_and(|found| found.len() > 0) => {
                ("its BENCH_GATE_METRICS file".into(), metrics_file)
            }
            None => ("its stdout".into(), stdout),
        };
        read(&file, &source, command, format).map_err(|error| Failure { stderr, ..error.into() })
    }
}

fn read(file: &Path, source: &str, command: &CommandCase, format: Format) -> Result<Measured> {
    ensure!(file.is_file(), "did not write {source}; `output` is relative to the repository's root");
    let parse = || formats::parse(&text::read_bytes(file, DATA_LIMIT)?, format);
    let mut parsed = parse().with_context(|| format!("gave no metrics in {source}"))?;
    ensure!(!parsed.cut_off, "left {source} cut off, so some of its metrics may be lost");
    command.derive.apply(&mut parsed.metrics)?;
    let notes = (!parsed.notes.is_empty()).then(|| (NOTES_DETAIL.to_owned(), parsed.notes.join("; ")));
    Ok(Measured { metrics: parsed.metrics, broken: parsed.broken, details: notes.into_iter().collect() })
}

/// An earlier `output` file, out of the way so that it is neither read as this run's nor appended
/// to. It comes back if the run writes none: a mistyped path must not cost anybody a file.
struct SetAside {
    home: PathBuf,
    shelter: PathBuf,
}

impl SetAside {
    fn new(file: &Path) -> Result<Self> {
        let shelter = file.with_added_extension("bench-gate-earlier");
        if file.is_file() {
            fs::rename(file, &shelter).with_context(|| format!("cannot move the old {} aside", file.display()))?;
        }
        Ok(Self { home: file.to_owned(), shelter })
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        let _ = if self.home.exists() { fs::remove_file(&self.shelter) } else { fs::rename(&self.shelter, &self.home) };
    }
}
