//! Go's `testing.B`.

use std::time::Duration;

use super::benchmark::{self, Benchmark, Probe, Seen, iteration_seconds};
use super::program::{Call, Caller, Output, Program};
use super::stopwatch::Mode;
use super::{Driver, go_build, go_list};
use crate::formats::Format;
use crate::results::{Failure, Metric};
use crate::workload::repeat::Purpose;

/// What `go test` gives a benchmark, and the most iterations.
const PLAIN_RUN: Duration = Duration::from_secs(1);
const MOST_ITERATIONS: u64 = 1_000_000_000;
/// A slice is this many times as long as what a benchmark prepares with its timer running.
const DILUTION: f64 = 25.0;
/// The share of a benchmark's CPU time that the runtime's own threads may use, besides its monitor.
const RUNTIME_SHARE: f64 = 0.04;

struct Go {
    /// Such as `example.com/p/BenchmarkParse/long`. Only with several values of `-cpu` does it end as Go's does, in `-8`.
    name: String,
    name_on_one_core: String,
    seen: Seen,
    pattern: String,
    processors: u32,
}

pub static DRIVER: Driver = Driver { name: "go", programs: go_build::programs, list, time_factor: 1 };

fn list(caller: &mut Caller) -> benchmark::Listing {
    let listing = go_list::list(caller)?;
    let mut benchmarks: Vec<Box<dyn Benchmark>> = Vec::new();
    for (name, seen) in &listing.names {
        // Go prints no package for files that are named one by one.
        let package = Some(&caller.program.name).filter(|package| *package != "command-line-arguments");
        let bare = package.map_or(name.clone(), |package| format!("{package}/{name}"));
        for &processors in &listing.processors {
            benchmarks.push(Box::new(Go {
                seen: *seen,
                name: if processors == 1 || listing.processors.len() == 1 {
                    bare.clone()
                } else {
                    format!("{bare}-{processors}")
                },
                name_on_one_core: bare.clone(),
                pattern: go_list::exactly(name),
                processors,
            }));
        }
    }
    Ok(benchmarks)
}

impl Go {
    fn lasting(&self, program: &Program, length: &str, processors: u32, count: u32) -> Call {
        let flags = [("bench", &*self.pattern), ("benchtime", length), ("cpu", &processors.to_string())];
        let flags = flags.map(|(name, value)| format!("-test.{name}={value}"));
        go_list::call(program, flags.into_iter().chain([format!("-test.count={count}")]))
    }
}

/// The count that stands before the time, in the last result.
fn iterations_run(printed: &str) -> Option<f64> {
    printed.rsplit_once(" ns/op")?.0.split_whitespace().nth_back(1)?.parse().ok()
}

impl Benchmark for Go {
    fn name(&self) -> &str {
        &self.name
    }

    fn seen(&self) -> Seen {
        self.seen
    }

    fn probe(&mut self, caller: &mut Caller, slice: Duration) -> Result<Probe, Failure> {
        let program = caller.program;
        // The second has nothing left to initialise. It is one iteration, and whatever else is timed.
        let output = caller.run(self.lasting(program, "1x", self.processors, 2), Mode::Wall)?;
        let metrics = self.read(program, &output)?;
        let time = metrics.iter().find(|metric| metric.name == format!("{}/time", self.name));
        let once = time.map_or(0.0, |time| time.samples.iter().copied().fold(time.value, f64::min));

        // With the collector at rest, only the benchmark's goroutines give other threads work.
        let length = format!("{}us", (slice / 8 + Duration::from_secs_f64(2.0 * once)).min(PLAIN_RUN).as_micros());
        let call =
            self.lasting(program, &length, self.processors, 1).with(("GOGC", "off")).with(("GOMEMLIMIT", "512MiB"));
        let output = caller.run(call, Mode::Watch)?;
        let count = iterations_run(&output.stdout).unwrap_or(1.0);
        let average = iteration_seconds(&self.read(program, &output)?, &output);
        let is_parallel = output.report.is_none_or(|report| report.helpers > RUNTIME_SHARE * report.cpu);
        let iteration = match output.report.filter(|_| !is_parallel) {
            Some(report) => average.min((report.cpu + report.blocked) / count),
            None => average,
        };
        let mut probe = Probe::filling(slice, iteration);
        if once > 10.0 * iteration && once * DILUTION > slice.as_secs_f64() {
            let iteration = (iteration - once / count).max(iteration / 10.0);
            probe = Probe::filling(Duration::from_secs_f64(once * DILUTION).min(PLAIN_RUN), iteration);
        }
        // Whoever gives `-cpu` wants to see what GOMAXPROCS does.
        let needs_processors = self.processors > 1 && go_list::option(program, "cpu").is_some();
        Ok(Probe { needs_wall_time: (is_parallel || needs_processors).then_some("it runs in parallel"), ..probe })
    }

    fn call(&self, program: &Program, iterations: u64, on_one_core: bool) -> Call {
        let processors = if on_one_core { 1 } else { self.processors };
        self.lasting(program, &format!("{}x", iterations.min(MOST_ITERATIONS)), processors, 1)
    }

    fn allocations_option(&self) -> Option<&'static str> {
        Some("-test.benchmem")
    }

    fn repeating(&self, program: &Program, iterations: u64, _: Purpose) -> Call {
        self.call(program, iterations, true)
    }

    fn read(&self, _: &Program, output: &Output) -> Result<Vec<Metric>, Failure> {
        // A parent whose children all skipped, or that the user's pattern left without any.
        if !output.stdout.contains('\t') && output.stdout.lines().any(|line| line == "PASS") {
            return Ok(Vec::new());
        }
        let mut metrics = benchmark::parse(&output.stdout, Format::Go, output)?;
        for metric in &mut metrics {
            let rest = metric.name.strip_prefix(&self.name_on_one_core);
            let rest = rest.map(|rest| rest.strip_prefix(&format!("-{}", self.processors)).unwrap_or(rest));
            if let Some(measure) = rest.filter(|rest| rest.starts_with('/')) {
                metric.name = format!("{}{measure}", self.name);
            }
        }
        Ok(metrics)
    }
}
