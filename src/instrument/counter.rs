//! The instructions that a job executes outside the kernel, in all its threads and children.

use std::path::Path;

use super::{VALGRIND, repeatable, texts_in, try_out, under};
use crate::process::{Job, Launch, Launcher};
use crate::results::Failure;
use crate::system::files;

/// Without scaling, the two kinds of core of a hybrid CPU add up.
const PERF_STAT: [&str; 6] = ["perf", "stat", "--no-scale", "--field-separator=;", "--event", "instructions:u"];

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

    pub fn count(self, launcher: &mut Launcher, scratch: &Path, job: &Job) -> Result<f64, Failure> {
        let folder = files::temporary_folder(scratch)?;
        let place = folder.path().display();
        let (perf_file, valgrind_file) =
            (format!("--output={place}/counts"), format!("--cachegrind-out-file={place}/%p"));
        let log = format!("--log-file={place}/%p.log");
        let tool = match self {
            Self::Hardware => [&PERF_STAT[..], &[&perf_file, "--"]].concat(),
            Self::Valgrind => [&VALGRIND[..], &["--tool=cachegrind", "--cache-sim=no", &valgrind_file, &log]].concat(),
        };
        let outcome = launcher.run(&Launch::once(under(&tool, &repeatable(job))));
        let texts: Vec<String> = texts_in(folder.path()).collect();
        if texts.iter().any(|text| text.contains("unhandled instruction")) {
            return Err(Failure::new("uses instructions that Valgrind lacks, such as AVX-512; build it without them"));
        }
        let stderr = outcome?.stderr;
        let count = texts.iter().filter_map(|text| counted(text)).reduce(|sum, more| sum + more);
        count.ok_or(Failure::new("ended without a count of its instructions").with_stderr(stderr))
    }
}

/// From Cachegrind's file, or from `perf stat`'s, which has words in place of a count that it lacks.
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
