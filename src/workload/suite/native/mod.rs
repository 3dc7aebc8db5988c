//! The driver of every harness that is compiled into an executable. Each slice is a fresh process.

mod benchmark;
mod cargo;
pub mod criterion;
pub mod divan;
pub mod gbench;
pub mod go;
mod go_build;
mod go_list;
pub mod libtest;
mod names;
mod program;
mod relink;
mod stopwatch;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;

use super::driver::{Driver, OwnTime};
use crate::manifest::Invocation;
use crate::process::{CAN_SHARE_A_CORE, Job};
use crate::results::{Failure, Metric};
use crate::system::files;
use crate::workload::command::inspection::ObservedUse;
use crate::workload::repeat::{Purpose, Repeater};
use crate::workload::{Runner, Target};
use benchmark::{Benchmark, Lister, Probe};
use names::Naming;
use program::{Caller, Output, Program, build_step};
use stopwatch::{Mode, Report};

/// A disturbance can look like waiting, but seldom this often in a row.
const WATCHES: usize = 3;

/// A benchmark that waits for a scripted clock would wait for ever.
const LONGEST_REPEATING: Duration = Duration::from_secs(180);

struct Native {
    programs: Vec<Program>,
    lister: Lister,
    entries: HashMap<String, Entry>,
    limit: Duration,
}

struct Entry {
    program: usize,
    benchmark: Box<dyn Benchmark>,
    naming: Naming,
    /// One thread does all its work and never waits, so its own time is its wall time.
    has_own_time: bool,
}

/// Where the programs of one side come from, and how they are started.
struct SuiteBuilder<'a> {
    runner: &'a mut Runner,
    target: &'a Target<'a>,
    folder: PathBuf,
}

impl<'a> SuiteBuilder<'a> {
    fn new(runner: &'a mut Runner, target: &'a Target<'a>) -> Result<Self, Failure> {
        let folder = tempfile::tempdir_in(runner.scratch()).context("cannot create a temporary folder")?.keep();
        files::hand_back(&folder);
        Ok(Self { runner, target, folder })
    }

    fn build(&mut self, subject: &str, words: Vec<String>) -> Result<String, Failure> {
        build_step(self.runner, subject, self.build_job(words), &self.folder)
    }

    fn build_job(&self, words: Vec<String>) -> Job {
        self.target.built.job(self.target.case, &Invocation::Direct(words))
    }

    /// `command` is the executable, and then what the user gives it.
    fn program(&self, name: &str, command: Vec<String>) -> Program {
        let mut job = self.target.measured.job(self.target.case, &Invocation::Direct(command));
        let arguments = std::mem::take(&mut job.args);
        Program { job, name: name.into(), arguments, folder: self.folder.join("run"), recipe: None }
    }

    /// A path that a build tool gave, as a measured process is to reach it.
    fn as_measured(&self, path: &str) -> PathBuf {
        let within = std::path::Path::new(path).strip_prefix(&self.target.built.root);
        within.map_or(path.into(), |within| self.target.measured.shown_as.join(within).components().collect())
    }

    /// A harness that is linked with a C compiler has one at hand. Without it, times are wall times.
    fn preload_stopwatch(&mut self, programs: &mut [Program]) -> Result<(), Failure> {
        let (compile, library) = stopwatch::preload_recipe(&self.folder)?;
        if CAN_SHARE_A_CORE && self.build("cc", compile).is_ok() {
            programs.iter_mut().for_each(|program| program.job.prepend("LD_PRELOAD", [library.clone()]));
        }
        Ok(())
    }
}

fn driver(programs: Vec<Program>, lister: Lister) -> Box<dyn Driver> {
    Box::new(Native { programs, lister, entries: HashMap::new(), limit: Duration::MAX })
}

impl Native {
    fn find(&self, benchmark: &str) -> Result<(&Entry, &Program), Failure> {
        let entry = self.entries.get(benchmark).ok_or_else(|| Failure::new("is not in the suite"))?;
        Ok((entry, &self.programs[entry.program]))
    }
}

impl Entry {
    fn read(&self, program: &Program, output: &Output) -> Result<Vec<Metric>, Failure> {
        self.naming.pick(self.benchmark.read(program, output)?)
    }

    /// Watches whole slices, until it is plain whether the benchmark's own time can stand for it.
    fn watch(&self, caller: &mut Caller, probe: &Probe) -> Result<bool, Failure> {
        let mut seen = probe.report;
        for _ in 0..WATCHES {
            let call = self.benchmark.call(caller.program, probe.iterations, true);
            let report: Option<Report> = match seen.take() {
                Some(report) => Some(report),
                None => caller.run(call, Mode::Watch)?.report,
            };
            match report {
                Some(report) if report.has_helpers() || report.blocked > report.cpu => break,
                Some(report) if report.waits() => {}
                report => return Ok(report.is_some()),
            }
        }
        Ok(false)
    }
}

impl Driver for Native {
    fn list(&mut self, runner: &mut Runner) -> Result<Vec<String>, Failure> {
        let mut found = Vec::new();
        for (place, program) in self.programs.iter().enumerate() {
            let listed = (self.lister)(&mut Caller { runner, program, limit: self.limit });
            let reason = |failure: &Failure| format!("asked for its benchmarks, `{}` {}", program.name, failure.reason);
            let listed = listed.map_err(|failure| Failure { reason: reason(&failure), ..failure })?;
            found.extend(listed.into_iter().map(|benchmark| (place, benchmark)));
        }
        let places: Vec<_> = found.iter().map(|(place, benchmark)| (*place, benchmark.name())).collect();
        let namings = names::settle(&places, &self.programs);
        let keys: Vec<String> = namings.iter().map(Naming::key).collect();
        let entry = |((program, benchmark), naming)| Entry { program, benchmark, naming, has_own_time: false };
        self.entries = keys.iter().cloned().zip(found.into_iter().zip(namings).map(entry)).collect();
        Ok(keys)
    }

    fn calibrate(&mut self, runner: &mut Runner, benchmark: &str, slice: Duration) -> Result<u64, Failure> {
        let entry = self.entries.get_mut(benchmark).ok_or_else(|| Failure::new("is not in the suite"))?;
        let caller = &mut Caller { runner, program: &self.programs[entry.program], limit: self.limit };
        let (seen, probe) = ObservedUse::during(caller.runner.launcher.pid()?, || entry.benchmark.probe(caller, slice));
        let probe = probe?;
        // Waiting for a GPU is spinning, which looks like work.
        entry.has_own_time = CAN_SHARE_A_CORE && !seen.gpu && !probe.needs_wall_time && entry.watch(caller, &probe)?;
        Ok(probe.iterations.max(1))
    }

    fn run(&mut self, runner: &mut Runner, benchmark: &str, iterations: u64) -> Result<Vec<Metric>, Failure> {
        let (entry, program) = self.find(benchmark)?;
        let call = entry.benchmark.call(program, iterations, false);
        entry.read(program, &Caller { runner, program, limit: self.limit }.run(call, Mode::Wall)?)
    }

    fn executable(&self, benchmark: &str) -> Option<PathBuf> {
        self.find(benchmark).ok().map(|(_, Program { job, .. })| PathBuf::from(&job.cwd).join(&job.program))
    }

    fn set_limit(&mut self, limit: Duration) {
        self.limit = limit;
    }

    fn own_time(&self, benchmark: &str) -> Option<&dyn OwnTime> {
        self.entries.get(benchmark).filter(|entry| entry.has_own_time).map(|_| self as _)
    }

    fn shuffle(&mut self, runner: &mut Runner, benchmarks: &[&str]) -> bool {
        let places: BTreeSet<usize> =
            benchmarks.iter().filter_map(|name| Some(self.entries.get(*name)?.program)).collect();
        places.into_iter().all(|place| relink::shuffle(&mut self.programs[place], runner).is_some())
    }

    fn repeater(self: Box<Self>) -> Option<Box<dyn Repeater>> {
        Some(self)
    }
}

impl Repeater for Native {
    fn benchmarks(&mut self, runner: &mut Runner) -> Result<Vec<String>, Failure> {
        self.list(runner)
    }

    fn iterations_in(&mut self, runner: &mut Runner, benchmark: &str, time: Duration) -> Result<Option<u64>, Failure> {
        let entry = self.entries.get_mut(benchmark).ok_or_else(|| Failure::new("is not in the suite"))?;
        let caller = &mut Caller { runner, program: &self.programs[entry.program], limit: self.limit };
        Ok(Some(entry.benchmark.probe(caller, time)?.iterations.max(1)))
    }

    fn repeating(&self, benchmark: &str, iterations: u64, purpose: Purpose) -> Result<Job, Failure> {
        let (entry, program) = self.find(benchmark)?;
        program.prepare(entry.benchmark.repeating(program, iterations, purpose), Mode::Wall, LONGEST_REPEATING)
    }

    fn iterations_made(&self, benchmark: &str, asked: u64) -> Result<f64, Failure> {
        let (entry, program) = self.find(benchmark)?;
        Ok(entry.benchmark.iterations_made(program, asked))
    }

    fn add_symbols(&mut self, runner: &mut Runner, benchmark: &str) {
        self.entries.get(benchmark).and_then(|entry| relink::add_symbols(&mut self.programs[entry.program], runner));
    }
}

impl OwnTime for Native {
    fn job(&self, benchmark: &str, iterations: u64, on_one_core: bool) -> Result<Job, Failure> {
        let (entry, program) = self.find(benchmark)?;
        program.prepare(entry.benchmark.call(program, iterations, on_one_core), Mode::Own, self.limit)
    }

    fn read(&self, benchmark: &str) -> Result<Vec<Metric>, Failure> {
        let (entry, program) = self.find(benchmark)?;
        entry.read(program, &program.output(String::new()))
    }
}
