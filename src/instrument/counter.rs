//! The instructions that a job executes outside the kernel, in all its threads and children.

use std::fs;
use std::path::Path;

use anyhow::Context;
use tempfile::TempDir;

use super::{Scope, Tool, VALGRIND, repeatable, texts_in, try_out, under};
use crate::process::{Job, Launcher};
use crate::results::Failure;
use crate::system::files;

/// Without scaling, the two kinds of core of a hybrid CPU add up.
const PERF_STAT: [&str; 6] = ["perf", "stat", "--no-scale", "--field-separator=;", "--event", "instructions:u"];

const REQUESTS: (&str, &[u8]) = ("requests.so", include_bytes!(concat!(env!("OUT_DIR"), "/callgrind_request.so")));
const COUNTS: &str = "counts";
const LOGS: &str = "logs";

/// A counter, with a place for its counts.
pub struct Counting {
    pub counter: Counter,
    folder: TempDir,
}

/// The two count differently, so their figures are never compared.
#[derive(Clone, Copy, PartialEq)]
pub enum Counter {
    Hardware,
    Valgrind,
}

impl Counter {
    pub fn find(launcher: &mut Launcher, scratch: &Path) -> Result<Self, Failure> {
        let wanted = std::env::var("BENCH_GATE_COUNTER").unwrap_or_default();
        let allows = |counter: Self| wanted.is_empty() || wanted == counter.name();
        if allows(Self::Hardware) && try_out(launcher, &PERF_STAT, scratch).and_then(|said| counted(&said)).is_some() {
            Ok(Self::Hardware)
        } else if allows(Self::Valgrind) && try_out(launcher, &["valgrind", "--tool=none"], scratch).is_some() {
            Ok(Self::Valgrind)
        } else {
            let choice =
                if wanted.is_empty() { "" } else { ", and set BENCH_GATE_COUNTER to `valgrind` or `hardware`" };
            Err(Failure::new(format!(
                "nothing here can count instructions; run `sudo apt-get install valgrind`{choice}"
            )))
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Hardware => "hardware",
            Self::Valgrind => "valgrind",
        }
    }
}

impl Counting {
    pub fn new(counter: Counter, scratch: &Path) -> Result<Self, Failure> {
        let folder = files::temporary_folder(scratch)?;
        let write = || {
            fs::write(folder.path().join(REQUESTS.0), REQUESTS.1)?;
            [COUNTS, LOGS].iter().try_for_each(|name| files::create_folder(&folder.path().join(name)))
        };
        write().context("cannot write the counter's files; check TMPDIR")?;
        Ok(Self { counter, folder })
    }

    /// What has been counted since the last call.
    pub fn take(&self) -> Result<f64, Failure> {
        let count = self.drain(COUNTS).iter().filter_map(|text| counted(text)).reduce(|sum, more| sum + more);
        count.ok_or_else(|| self.explain(Failure::new("ended without a count of its instructions")))
    }

    /// With the cause, if the counter is that. It also drops what was counted.
    pub fn explain(&self, failure: Failure) -> Failure {
        let is_unsupported = self.drain(LOGS).iter().any(|text| text.contains("unhandled instruction"));
        self.drain(COUNTS);
        let unsupported =
            || Failure::new("uses instructions that Valgrind lacks, such as AVX-512; build it without them");
        if is_unsupported { unsupported() } else { failure }
    }

    /// The texts of the files in that folder, which are then removed.
    fn drain(&self, name: &str) -> Vec<String> {
        let folder = self.folder().join(name);
        let texts = texts_in(&folder).collect();
        fs::read_dir(folder).into_iter().flatten().flatten().for_each(|file| drop(fs::remove_file(file.path())));
        texts
    }
}

impl Tool for Counting {
    fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn attach(&self, job: &Job, scope: Scope) -> Job {
        let (mut job, place) = (repeatable(job), self.folder().display());
        let name = if scope == Scope::TimedCalls { "callgrind" } else { "cachegrind" };
        let [tool, output, log] = [
            format!("--tool={name}"),
            format!("--{name}-out-file={place}/{COUNTS}/%p"),
            format!("--log-file={place}/{LOGS}/%p"),
        ];
        if scope == Scope::TimedCalls {
            // Until the worker asks, Valgrind only translates, which is several times quicker.
            job.env.push(("VALGRIND_OPTS".into(), "--callgrind:instr-atstart=no".into()));
            job.env.push(("BENCH_GATE_CALLGRIND".into(), self.folder().join(REQUESTS.0).into()));
        }
        match self.counter {
            Counter::Hardware => {
                under(&[&PERF_STAT[..], &[&format!("--output={place}/{COUNTS}/all"), "--"]].concat(), &job)
            }
            Counter::Valgrind => under(&[&VALGRIND[..], &[&tool, "--cache-sim=no", &output, &log]].concat(), &job),
        }
    }
}

/// From Valgrind's file, or from `perf stat`'s, which has words in place of a count that it lacks.
fn counted(text: &str) -> Option<f64> {
    let of_perf =
        |line: &'_ str| line.split_once(';').filter(|(_, rest)| rest.contains("instructions"))?.0.parse().ok();
    let count =
        |line: &str| line.strip_prefix("summary: ").and_then(|count| count.trim().parse().ok()).or(of_perf(line));
    text.lines().filter_map(count).reduce(|sum: f64, more| sum + more).filter(|sum| *sum > 0.0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn perf_counts_add_up_over_kinds_of_core_and_a_virtual_machine_has_none() {
        let hybrid =
            "# started on Monday\n\n700;;cpu_core/instructions:u/;9;90.00;;\n42;;cpu_atom/instructions:u/;1;10.00;;\n";
        assert_eq!(super::counted(hybrid), Some(742.0));
        assert_eq!(super::counted("<not supported>;;instructions:u;0;100.00;;"), None);
        assert_eq!(super::counted("0;;instructions:u;512;100.00;;"), None);
    }
}
