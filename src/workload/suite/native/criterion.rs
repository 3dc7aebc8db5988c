//! Criterion.rs, from 0.3 on, and its forks.
//!
//! Its options alone cannot make a slice: 0.3 takes only whole seconds, and a group's own times
//! override them. But it plans its iterations from how long the warm-up seemed to take, so a clock
//! that runs too fast in the warm-up shortens both, and the samples are still timed truly.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::benchmark::{self, Benchmark, Probe, iteration_seconds};
use super::program::{Call, Caller, Output, Program, literal};
use super::stopwatch::{self, Mode};
use super::{Driver, cargo};
use crate::formats::Format;
use crate::input::units;
use crate::results::{Failure, Metric, Unit};
use crate::workload::repeat::Purpose;

/// The fewest that criterion allows. Whatever a benchmark prepares, it prepares for each.
const SAMPLES: &str = "10";
/// How many times as long as the warm-up the measuring is.
const MEASURING: f64 = 8.0;
/// A wait for a deadline that was read from the fast clock lasts longer than this many seconds.
const SUSPECT_ITERATION: f64 = 0.1;

static COLLECTING: LazyLock<Regex> = LazyLock::new(|| {
    let line = r"Collecting (\d+) samples in estimated +([\d.]+) (\S+) \(([\d.]+)([kMB]?) iterations\)";
    Regex::new(line).expect("the pattern is valid")
});

struct Criterion {
    name: String,
    /// The words that select it, and turn plots off.
    selection: Vec<String>,
    /// From 0.4 on, times may have fractions, and there is `--quick`.
    is_modern: bool,
    pace: Pace,
    /// In seconds, once it is probed.
    slice: f64,
}

#[derive(Clone, Copy)]
struct Pace {
    /// In seconds, as criterion is told them.
    warm_up: f64,
    measuring: f64,
    clock_speedup: u32,
    /// It may take fewer than ten samples.
    is_quick: bool,
}

/// What criterion says that it is about to do.
struct Plan {
    samples: f64,
    seconds: f64,
    iterations: f64,
}

/// A plain run takes 8 s a benchmark, where other harnesses take about one.
pub static DRIVER: Driver = Driver { name: "criterion", programs: cargo::programs, list, time_factor: 2 };
/// A fork whose filters are plain text, and which plots nothing.
pub static CRITERION2: Driver = Driver { name: "criterion", programs: cargo::programs, list, time_factor: 2 };

fn list(caller: &mut Caller) -> benchmark::Listing {
    let program = caller.program;
    // Its help would say whether it knows this option, but 0.5 is built without any.
    let quick = caller.list(at_home(program).and(["--quick", "--list"])).ok();
    let is_modern = quick.is_some();
    let output = match quick.filter(|_| program.arguments.is_empty()) {
        Some(output) => output,
        None => caller.list(at_home(program).and(&program.arguments).and(["--list"]))?,
    };
    let mut shortened = HashMap::new();
    let benchmark = |title: &str| -> Box<dyn Benchmark> {
        let name = match *shortened.entry(title.to_owned()).and_modify(|seen| *seen += 1).or_insert(1) {
            seen @ 2.. if title.ends_with("...") => format!("{} #{seen}", title.trim()),
            _ => title.trim().to_owned(),
        };
        let (warm_up, measuring) = if is_modern { (0.2, 0.2) } else { (1.0, 1.0) };
        let pace = Pace { warm_up, measuring, clock_speedup: 200, is_quick: false };
        let selection = match title.rsplit_once("...") {
            _ if !std::ptr::eq(program.driver, &CRITERION2) => vec![filter(title), "--noplot".into()],
            Some((start, "")) => vec![start.into()],
            _ => vec!["--exact".into(), title.into()],
        };
        Box::new(Criterion { name, selection, is_modern, pace, slice: 0.0 })
    };
    Ok(benchmark::listed(&output).map(benchmark).collect())
}

/// The user's saved baselines are neither read nor replaced.
fn at_home(program: &Program) -> Call {
    Call::default().with(("CRITERION_HOME", &program.folder))
}

/// A filter is matched with the id, of which the title may be the start, or have a number after it.
/// Of an id with line breaks, the list and the output give only the last line.
fn filter(title: &str) -> String {
    let numbered = title.rsplit_once(" #").filter(|(_, number)| number.parse::<u32>().is_ok());
    let (id, number) = title.split_at(numbered.map_or(title.len(), |(id, _)| id.len()));
    match id.strip_suffix("...") {
        Some(start) => format!("(?m)^{}", literal(start)),
        None if number.is_empty() => format!(r"(?m)^{}\z", literal(id)),
        None => format!(r"(?m)^{}({number})?\z", literal(id)),
    }
}

impl Plan {
    /// 0.3 says it on stdout.
    fn read(output: &Output) -> Option<Self> {
        let found = COLLECTING.captures(&output.stderr).or_else(|| COLLECTING.captures(&output.stdout))?;
        let thousands = ["", "k", "M", "B"].iter().position(|suffix| *suffix == &found[5])?;
        Some(Self {
            samples: found[1].parse().ok()?,
            seconds: found[2].parse::<f64>().ok()? * units::parse(&found[3])?.1,
            iterations: found[4].parse::<f64>().ok()? * 1000_f64.powi(thousands as i32),
        })
    }
}

impl Criterion {
    fn at(&self, Pace { warm_up, measuring, clock_speedup, is_quick }: Pace, program: &Program) -> Call {
        let call = at_home(program)
            .and(&self.selection)
            .and(["--nresamples", "10"])
            .and(["--warm-up-time", &warm_up.to_string(), "--measurement-time", &measuring.to_string()])
            .with(stopwatch::warm_up_clock_speedup(clock_speedup));
        match (is_quick, self.is_modern) {
            // Any two samples then agree well enough to stop.
            (true, _) => call.and(["--quick", "--significance-level", "0.99"]),
            (false, true) => call.and(["--sample-size", SAMPLES]),
            // The first releases of 0.3 know no CRITERION_HOME.
            (false, false) => call.and(["--sample-size", SAMPLES]).with(("CARGO_TARGET_DIR", &program.folder)),
        }
    }
}

impl Benchmark for Criterion {
    fn name(&self) -> &str {
        &self.name
    }

    fn probe(&mut self, caller: &mut Caller, slice: Duration) -> Result<Probe, Failure> {
        let output = caller.run(self.call(caller.program, 0, false), Mode::Watch)?;
        let (iteration, seconds) =
            (iteration_seconds(&self.read(caller.program, &output)?, &output), slice.as_secs_f64());
        let plan = Plan::read(&output).unwrap_or(Plan { samples: 10.0, seconds: 0.0, iterations: 0.0 });
        // It is not for a benchmark that watches the clock itself, nor where the stopwatch did not load.
        let is_sped_up = plan.seconds > 10.0 * plan.iterations * iteration && iteration < SUSPECT_ITERATION;
        let is_quick = self.is_modern && plan.samples * iteration > 2.0 * seconds;
        self.slice = seconds;
        self.pace = if is_sped_up && !is_quick {
            // Only a time of the group's own makes it plan for longer than it was told and than it must.
            let fewest = plan.samples * (plan.samples + 1.0) / 2.0;
            let is_overridden = plan.seconds > 2.0 * self.pace.measuring && plan.iterations > fewest;
            let clock_speedup = (if is_overridden { plan.seconds } else { MEASURING } / seconds) as u32;
            Pace { warm_up: 1.0, measuring: MEASURING, clock_speedup, is_quick }
        } else if self.is_modern {
            Pace { warm_up: seconds / MEASURING, measuring: seconds, clock_speedup: 1, is_quick }
        } else {
            Pace { warm_up: 1.0, measuring: 1.0, clock_speedup: 1, is_quick }
        };
        // Without a time, it measures something else, by a clock of its own.
        let report = output.report.filter(|report| report.cpu + report.blocked > seconds && iteration > seconds);
        let needs_wall_time = (iteration == 0.0).then_some("it times itself");
        Ok(Probe { needs_wall_time, report, ..Probe::filling(slice, iteration) })
    }

    fn call(&self, program: &Program, _: u64, _: bool) -> Call {
        self.at(self.pace, program)
    }

    fn untimed(&self, program: &Program) -> Option<(Call, &'static str)> {
        Some((at_home(program).and(&self.selection).and(["--test"]), "Success"))
    }

    fn untimed_stretch(&self, program: &Program) -> Option<Call> {
        Some(self.repeating(program, 0, Purpose::Sampling))
    }

    fn stretch(&self, program: &Program, _: u64, time: Duration, _: bool) -> Option<Call> {
        let (Pace { clock_speedup, .. }, seconds) = (self.pace, time.as_secs_f64());
        let pace = match clock_speedup {
            2.. => {
                Pace { clock_speedup: ((f64::from(clock_speedup) * self.slice / seconds) as u32).max(1), ..self.pace }
            }
            _ if self.is_modern => {
                Pace { warm_up: seconds / MEASURING, measuring: seconds, clock_speedup, is_quick: false }
            }
            _ => return None,
        };
        Some(self.at(pace, program))
    }

    /// When profiling, it warms up for a second, and fills the rest of its time at that pace. So if the first
    /// iteration seems to take two seconds, it makes one for every two that it is given.
    fn repeating(&self, program: &Program, iterations: u64, purpose: Purpose) -> Call {
        let call = at_home(program).and(&self.selection).and(["--profile-time"]);
        match purpose {
            Purpose::Counting | Purpose::Allocating => {
                call.and([(2 * iterations).to_string()]).with(stopwatch::script(2.0, 1, 1))
            }
            // criterion2 wants more than a second, and 0.3 whole seconds.
            Purpose::Sampling => call.and([if self.is_modern { "1.01" } else { "1" }]),
        }
    }

    fn read(&self, _: &Program, output: &Output) -> Result<Vec<Metric>, Failure> {
        if output.stdout.contains("took zero time per") {
            return Ok(vec![Metric::new(format!("{}/time", self.name), 0.0, Unit::Seconds)]);
        }
        benchmark::parse(&output.stdout, Format::Criterion, output)
    }
}
