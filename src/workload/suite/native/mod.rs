//! The driver of every harness that is compiled into an executable. Each slice is a fresh process.

mod benchmark;
mod builder;
mod cargo;
mod cmake;
mod cmake_links;
pub mod criterion;
pub mod divan;
pub mod gbench;
pub mod go;
mod go_build;
mod go_list;
mod go_packages;
pub mod libtest;
mod names;
mod program;
mod reach;
mod relink;
mod session;
mod stopwatch;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context as _;

use super::command_of;
use crate::instrument::allocations::Allocations;
use crate::process::{CAN_SHARE_A_CORE, Job};
use crate::results::{Failure, Metric};
use crate::sample::{Both, Session, Side, SideFailure};
use crate::system::files;
use crate::workload::command::inspection::ObservedUse;
use crate::workload::repeat::{Purpose, Repeater};
use crate::workload::{Context, Difference, Kind, LeftOut, Listing, Reach, Runner, Target, Targets, Tried, Why};
use benchmark::{Benchmark, Probe, Seen};
use builder::SuiteBuilder;
pub use cargo::launch::describe as describe_launch;
pub use cargo::{ANY as CARGO, OTHER_HARNESS};
pub use cmake::{NO_TARGETS, UNCOMPILED};
use names::Naming;
use program::{Caller, Output, Program};
use stopwatch::{Mode, Report};

/// A disturbance can look like waiting, but seldom this often in a row.
const WATCHES: usize = 3;

/// A benchmark that waits for a scripted clock would wait for ever.
const LONGEST_REPEATING: Duration = Duration::from_secs(180);

const SEVERAL_THREADS: &str = "it has several threads";
const WAITS: &str = "it waits";
const NO_STOPWATCH: &str = "bench-gate's clock could not be put into it, which takes Linux, and `cc` and a dynamic \
     executable, or a Go toolchain that was installed rather than downloaded";

/// What each harness offers.
pub struct Driver {
    name: &'static str,
    programs: fn(&mut SuiteBuilder, &[String]) -> Result<Vec<Program>, Failure>,
    list: fn(&mut Caller) -> benchmark::Listing,
    /// How many times a suite's usual time a paired benchmark gets.
    time_factor: u32,
}

struct Compiled {
    driver: &'static Driver,
    sides: Both<Option<Native>>,
}

/// One side's harness, built.
struct Native {
    programs: Vec<Program>,
    entries: HashMap<String, Entry>,
    /// What gave no program.
    left_out: Vec<LeftOut>,
}

struct Entry {
    program: usize,
    benchmark: Box<dyn Benchmark>,
    naming: Naming,
}

/// How to run a benchmark on one side.
#[derive(Clone, Copy)]
struct Plan {
    /// How many fill a slice.
    iterations: u64,
    /// A process that takes longer hangs.
    limit: Duration,
    /// Why its own time, which leaves out waits for a core, cannot stand for its wall time.
    needs_wall_time: Option<&'static str>,
}

pub fn kind(driver: &'static Driver) -> Box<dyn Kind> {
    Box::new(Compiled { driver, sides: Both::default() })
}

impl Kind for Compiled {
    fn prepare(&mut self, runner: &mut Runner, side: Side, target: &Target) -> Result<(), Failure> {
        runner.setup(target.case, &target.built)?;
        let folder = files::temporary_folder(runner.scratch())?.keep();
        runner.building(target.case, &target.built, |runner| {
            let mut builder = SuiteBuilder { runner, target, folder, driver: self.driver, left_out: Vec::new() };
            let programs = (self.driver.programs)(&mut builder, command_of(target)?)?;
            self.sides[side] = Some(Native { programs, entries: HashMap::new(), left_out: builder.left_out });
            Ok(())
        })
    }

    fn list(&mut self, runner: &mut Runner, side: Side, _: &Target, limit: Duration) -> Result<Listing, Failure> {
        let (Native { programs, entries, left_out }, mut found) = (self.sides.get(side)?, Vec::new());
        let mut left_out = left_out.clone();
        for (place, program) in programs.iter().enumerate() {
            match (program.driver.list)(&mut Caller { runner, program, limit }) {
                Ok(listed) => found.extend(listed.into_iter().map(|benchmark| (place, benchmark))),
                Err(failure) => {
                    let failure =
                        Failure { reason: format!("cannot list its benchmarks: it {}", failure.reason), ..failure };
                    if programs.len() == 1 {
                        return Err(Failure { reason: format!("`{}` {}", program.name, failure.reason), ..failure });
                    }
                    left_out.push(LeftOut::failed(&program.name, failure));
                }
            }
        }
        let skipping = found.extract_if(.., |(_, benchmark)| benchmark.seen() == Seen::Skipping);
        left_out
            .extend(skipping.map(|(_, benchmark)| LeftOut { name: benchmark.name().into(), why: Why::SkipsItself }));
        let places: Vec<_> = found.iter().map(|(place, benchmark)| (*place, benchmark.name())).collect();
        let namings = names::settle(&places, programs);
        let keys: Vec<String> = namings.iter().map(Naming::key).collect();
        let with_any: BTreeSet<String> = places.iter().map(|(place, _)| programs[*place].name.clone()).collect();
        let entry = |((program, benchmark), naming)| Entry { program, benchmark, naming };
        *entries = keys.iter().cloned().zip(found.into_iter().zip(namings).map(entry)).collect();
        Ok(Listing { names: keys, left_out, programs: Vec::from_iter(with_any) })
    }

    fn try_each(&mut self, runner: &mut Runner, side: Side, _: &Target, benchmarks: &[String]) -> Tried {
        let native = &*self.sides.get(side)?;
        let untried = benchmarks
            .iter()
            .filter(|name| native.find(name).is_ok_and(|(it, _)| it.benchmark.seen() != Seen::Working));
        Ok(untried.filter_map(|name| LeftOut::after(name, native.try_once(runner, name))).collect())
    }

    fn reach(
        &mut self,
        runner: &mut Runner,
        targets: &Targets,
        difference: &Difference,
        names: &[String],
    ) -> Result<Reach, String> {
        reach::find(self, runner, targets, difference, names)
    }

    fn open<'a>(&'a mut self, context: Context<'a>) -> Result<Box<dyn Session + 'a>, SideFailure> {
        Ok(Box::new(session::Slices::new(self, context)))
    }

    fn can_be_profiled(&self) -> bool {
        true
    }

    fn repeater(&mut self, side: Side) -> Result<&mut dyn Repeater, Failure> {
        Ok(self.sides.get(side)?)
    }

    fn programs(&self) -> Vec<PathBuf> {
        self.sides.base.iter().chain(&self.sides.head).flat_map(|it| &it.programs).map(Program::file).collect()
    }
}

impl Native {
    fn find(&self, benchmark: &str) -> Result<(&Entry, &Program), Failure> {
        let entry = self.entries.get(benchmark).ok_or_else(|| Failure::new("is not in the suite"))?;
        Ok((entry, &self.programs[entry.program]))
    }

    fn probe(&mut self, runner: &mut Runner, name: &str, slice: Duration, limit: Duration) -> Result<Probe, Failure> {
        let entry = self.entries.get_mut(name).ok_or_else(|| Failure::new("is not in the suite"))?;
        let probe =
            entry.benchmark.probe(&mut Caller { runner, program: &self.programs[entry.program], limit }, slice)?;
        Ok(Probe { iterations: probe.iterations.max(1), ..probe })
    }

    fn calibrate(
        &mut self,
        runner: &mut Runner,
        name: &str,
        slice: Duration,
        limit: Duration,
    ) -> Result<Plan, Failure> {
        let (seen, probe) = ObservedUse::during(runner.launcher.pid()?, || self.probe(runner, name, slice, limit));
        let (probe, (entry, program)) = (probe?, self.find(name)?);
        let needs_wall_time = match probe.needs_wall_time {
            _ if !CAN_SHARE_A_CORE => Some("it needs Linux"),
            // Waiting for a GPU is spinning, which looks like work.
            _ if seen.gpu => Some("it uses a GPU"),
            Some(reason) => Some(reason),
            None => entry.watch(&mut Caller { runner, program, limit }, &probe)?,
        };
        Ok(Plan { iterations: probe.iterations, limit, needs_wall_time })
    }

    /// Whether it runs, rather than skip itself.
    fn try_once(&self, runner: &mut Runner, name: &str) -> Result<bool, Failure> {
        let (entry, program) = self.find(name)?;
        let mut caller = Caller { runner, program, limit: Duration::MAX };
        match entry.benchmark.untimed(program) {
            Some((call, sign)) => Ok(caller.run(call, Mode::Wall)?.stdout.contains(sign)),
            None => {
                Ok(!entry.read(program, &caller.run(entry.benchmark.call(program, 1, false), Mode::Wall)?)?.is_empty())
            }
        }
    }

    /// Links the programs of these benchmarks again, in a new random order. False if it cannot.
    fn shuffle<'n>(&mut self, runner: &mut Runner, benchmarks: impl Iterator<Item = &'n str>) -> bool {
        let places: BTreeSet<usize> = benchmarks.filter_map(|name| Some(self.entries.get(name)?.program)).collect();
        places.into_iter().all(|place| relink::shuffle(&mut self.programs[place], runner).is_some())
    }
}

impl Entry {
    fn read(&self, program: &Program, output: &Output) -> Result<Vec<Metric>, Failure> {
        self.naming.pick(self.benchmark.read(program, output)?)
    }

    /// Watches whole slices, until it is plain whether the benchmark needs wall time, and why.
    fn watch(&self, caller: &mut Caller, probe: &Probe) -> Result<Option<&'static str>, Failure> {
        let mut seen = probe.report;
        for _ in 0..WATCHES {
            let call = self.benchmark.call(caller.program, probe.iterations, true);
            let report: Option<Report> = match seen.take() {
                Some(report) => Some(report),
                None => caller.run(call, Mode::Watch)?.report,
            };
            match report {
                None => return Ok(Some(NO_STOPWATCH)),
                Some(report) if report.has_helpers() => return Ok(Some(SEVERAL_THREADS)),
                Some(report) if report.blocked > report.cpu => break,
                Some(report) if report.waits() => {}
                Some(_) => return Ok(None),
            }
        }
        Ok(Some(WAITS))
    }
}

impl Repeater for Native {
    fn iterations_in(&mut self, runner: &mut Runner, benchmark: &str, time: Duration) -> Result<Option<u64>, Failure> {
        Ok(Some(self.probe(runner, benchmark, time, Duration::MAX)?.iterations))
    }

    fn repeating(&self, benchmark: &str, iterations: u64, purpose: Purpose) -> Result<Job, Failure> {
        let (entry, program) = self.find(benchmark)?;
        program.prepare(entry.benchmark.repeating(program, iterations, purpose), Mode::Wall, LONGEST_REPEATING)
    }

    fn iterations_made(&self, benchmark: &str, asked: u64) -> Result<f64, Failure> {
        let (entry, program) = self.find(benchmark)?;
        Ok(entry.benchmark.iterations_made(program, asked))
    }

    fn own_allocations(
        &self,
        runner: &mut Runner,
        name: &str,
        iterations: u64,
    ) -> Option<Result<Allocations, Failure>> {
        let (entry, program) = self.find(name).ok()?;
        let call = entry.benchmark.call(program, iterations, true).and([entry.benchmark.allocations_option()?]);
        let output = Caller { runner, program, limit: Duration::MAX }.run(call, Mode::Wall);
        Some(output.and_then(|output| entry.read(program, &output)).and_then(|metrics| {
            let value = |measure| Some(metrics.iter().find(|metric| metric.name.ends_with(measure))?.value);
            let (count, bytes) = value("/alloc_count").zip(value("/alloc_bytes")).context("it does not report them")?;
            Ok(Allocations { count, bytes, peak: None })
        }))
    }

    fn add_symbols(&mut self, runner: &mut Runner, benchmark: &str) {
        self.entries.get(benchmark).and_then(|entry| relink::add_symbols(&mut self.programs[entry.program], runner));
    }
}
