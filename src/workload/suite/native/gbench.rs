//! Google Benchmark. Of two options with one name the later wins, so ours follow the user's.

use std::time::Duration;

use super::benchmark::{self, Benchmark, Probe, iteration_seconds};
use super::program::{self, Call, Caller, Output, Program, literal};
use super::stopwatch::{self, Mode};
use super::{Driver, SuiteBuilder, cmake};
use crate::formats::Format;
use crate::results::{Failure, Metric};
use crate::workload::repeat::Purpose;
use crate::workload::worker::program_name;

/// It aims this far beyond the time that it is given.
const OVERSHOOT: f64 = 1.4;
/// Enough to get from one iteration to a thousand.
const RUNS: u32 = 4;
const RESULTS: &str = "results.json";

struct Gbench {
    name: String,
    /// From 1.8 on it can be given a count of iterations, and a time needs its unit.
    is_modern: bool,
    slice: Duration,
}

pub static DRIVER: Driver = Driver { name: "gbench", programs, list, time_factor: 1 };

fn programs(builder: &mut SuiteBuilder, command: &[String]) -> Result<Vec<Program>, Failure> {
    let first = command.first().map_or("", String::as_str);
    let mut programs = match program_name(first) {
        "cmake" => cmake::programs(builder, command)?,
        _ => vec![builder.program(first, command.to_vec())],
    };
    builder.preload_stopwatch(&mut programs)?;
    Ok(programs)
}

fn list(caller: &mut Caller) -> benchmark::Listing {
    let program = caller.program;
    let listing = || with_own_output(program).and(["--benchmark_list_tests=true", "--benchmark_format=console"]);
    // A `main` that parses options of its own may end with an error after its help.
    let _ = caller.run(listing().and(["--help"]), Mode::Wall);
    let is_modern = program.output(String::new()).stdout.contains("<integer>x");
    // Whatever the program prints when nothing matches is no benchmark's name.
    let _ = caller.list(listing().and(["--benchmark_filter=^$"]));
    let chatter = program.output(String::new()).stdout;
    let output = caller.list(listing())?;
    let names = output.stdout.lines().filter(|line| !line.is_empty() && !chatter.lines().any(|other| other == *line));
    Ok(names.map(|name| Box::new(Gbench { name: name.into(), is_modern, slice: Duration::ZERO }) as _).collect())
}

/// The user's own `--benchmark_out` is not written over.
fn with_own_output(program: &Program) -> Call {
    let file = format!("--benchmark_out={}", program.folder.join(RESULTS).display());
    Call::of(&program.arguments).and([&file, "--benchmark_out_format=json"])
}

impl Gbench {
    fn lasting(&self, program: &Program, length: &str) -> Call {
        let filter = format!("--benchmark_filter=^{}$", literal(&self.name));
        with_own_output(program)
            .and([filter, format!("--benchmark_min_time={length}")])
            .and(["--benchmark_repetitions=1", "--benchmark_report_aggregates_only=false"])
    }

    fn seconds(&self, time: Duration) -> String {
        format!("{:.6}{}", time.as_secs_f64() / OVERSHOOT, if self.is_modern { "s" } else { "" })
    }
}

impl Benchmark for Gbench {
    fn name(&self) -> &str {
        &self.name
    }

    fn probe(&mut self, caller: &mut Caller, slice: Duration) -> Result<Probe, Failure> {
        self.slice = slice;
        let output = caller.run(self.lasting(caller.program, &self.seconds(slice / 8)), Mode::Watch)?;
        let metrics = self.read(caller.program, &output)?;
        let cpu_time = metrics.iter().filter(|metric| metric.name.contains("/cpu_time")).map(|metric| metric.value);
        let iteration = cpu_time.fold(iteration_seconds(&metrics, &output), f64::max);
        let needs_wall_time = self.name.contains("/manual_time").then_some("it times itself");
        Ok(Probe { needs_wall_time, ..Probe::filling(slice, iteration) })
    }

    fn call(&self, program: &Program, iterations: u64, _: bool) -> Call {
        let count = format!("{}x", iterations.min(1_000_000_000));
        self.lasting(program, &if self.is_modern { count } else { self.seconds(self.slice) })
    }

    fn stretch(&self, program: &Program, iterations: u64, time: Duration, _: bool) -> Option<Call> {
        Some(if self.is_modern {
            self.call(program, iterations, true)
        } else {
            self.lasting(program, &self.seconds(time))
        })
    }

    /// Before 1.8 it tries ten times as many until they take any time, which they do once the clock is let go.
    fn repeating(&self, program: &Program, iterations: u64, purpose: Purpose) -> Call {
        match purpose {
            Purpose::Sampling => self.lasting(program, &self.seconds(Duration::from_secs(1))),
            _ if self.is_modern => self.call(program, iterations, true),
            _ => {
                let earlier_runs = (iterations as f64).log10().round() as u32;
                // Each run prepares anew, which cancels out only between equally many.
                let repetitions =
                    if purpose == Purpose::Allocating { RUNS.saturating_sub(earlier_runs).max(1) } else { 1 };
                let call = self.lasting(program, "0.5").and([format!("--benchmark_repetitions={repetitions}")]);
                call.with(stopwatch::script(1000.0, 2 * earlier_runs + 1, u32::MAX))
            }
        }
    }

    fn iterations_made(&self, program: &Program, _: u64) -> f64 {
        let results: serde_json::Value = program::read(&program.folder.join(RESULTS)).parse().unwrap_or_default();
        let last = |key: &str| results["benchmarks"][0][key].as_f64().unwrap_or(0.0);
        last("iterations") * (last("repetitions").max(1.0) + if self.is_modern { 0.0 } else { 1.0 / 9.0 })
    }

    fn read(&self, program: &Program, output: &Output) -> Result<Vec<Metric>, Failure> {
        let results = program::read(&program.folder.join(RESULTS));
        let is_skipped = |results: serde_json::Value| results["benchmarks"][0]["skipped"] == true;
        match benchmark::parse(&results, Format::Gbench, output) {
            Err(_) if serde_json::from_str(&results).is_ok_and(is_skipped) => Ok(Vec::new()),
            read => read,
        }
    }
}
