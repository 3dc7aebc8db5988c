//! Rust's `#[bench]`. It has no option for how long to run, and takes 0.3 to 4 seconds a benchmark by
//! the clock. So that clock is made to run fast, and its figures are scaled back.

use std::time::Duration;

use super::benchmark::{self, Benchmark, Probe};
use super::program::{Call, Caller, Output, Program};
use super::stopwatch::{self, Mode, Report};
use super::{Driver, cargo};
use crate::formats::Format;
use crate::results::{Failure, Metric, Unit};
use crate::workload::repeat::Purpose;

const CLOCK_SPEEDUP: u32 = 25;
const STRETCH_SPEEDUP: u32 = 4;
/// The start of the run, and both ends of the first call.
const READINGS_TO_SIZE: u32 = 3;
/// Libtest reads the clock this often in a pass, and so often besides. Any other reading is the benchmark's own, and it
/// must not be misled.
const READINGS_OF_A_PASS: f64 = 202.0;
const OTHER_READINGS: f64 = 4.0;
/// A benchmark that never waits cannot be misled by much if it stays under this, with a dozen passes.
const MOST_READINGS: f64 = 4000.0;
/// One that waits for a deadline by the fast clock waits ever longer.
const LONGEST_FAST_PROBE: Duration = Duration::from_secs(5);

struct Libtest {
    name: String,
    clock_speedup: u32,
    stretch_speedup: u32,
}

pub static DRIVER: Driver = Driver { name: "libtest", programs: cargo::programs, list, time_factor: 1 };

fn list(caller: &mut Caller) -> benchmark::Listing {
    let output = caller.list(Call::of(&caller.program.arguments).and(["--list"]))?;
    Ok(benchmark::listed(&output)
        .map(|name| Box::new(Libtest { name: name.into(), clock_speedup: CLOCK_SPEEDUP, stretch_speedup: 1 }) as _)
        .collect())
}

impl Benchmark for Libtest {
    fn name(&self) -> &str {
        &self.name
    }

    fn probe(&mut self, caller: &mut Caller, _: Duration) -> Result<Probe, Failure> {
        let limit = caller.limit;
        (caller.limit, self.clock_speedup) = (limit.min(LONGEST_FAST_PROBE), CLOCK_SPEEDUP);
        let fast = caller.run(self.call(caller.program, 0, false), Mode::Watch).map(|output| output.report);
        caller.limit = limit;
        let reads_none = |it: &Report| it.readings % READINGS_OF_A_PASS == OTHER_READINGS;
        if fast.as_ref().is_ok_and(|it| it.as_ref().is_some_and(reads_none)) {
            self.stretch_speedup = STRETCH_SPEEDUP;
        }
        let is_unaware =
            |it: &Report| reads_none(it) || (it.readings < MOST_READINGS && !it.waits() && !it.has_helpers());
        self.clock_speedup =
            if fast.as_ref().is_ok_and(|it| it.as_ref().is_some_and(is_unaware)) { CLOCK_SPEEDUP } else { 1 };
        let report =
            fast.or_else(|_| caller.run(self.call(caller.program, 0, false), Mode::Watch).map(|it| it.report))?;
        Ok(Probe { needs_wall_time: report.is_none().then_some(super::NO_STOPWATCH), report, ..Probe::default() })
    }

    fn call(&self, program: &Program, _: u64, _: bool) -> Call {
        let kept = program.arguments.iter().filter(|word| matches!(word.as_str(), "--ignored" | "--include-ignored"));
        Call::of(kept).and(["--exact", &self.name]).with(stopwatch::clock_speedup(self.clock_speedup))
    }

    /// It may be content after one pass of 0.3 s, or go on for six. If the call by which it sizes its batches seems
    /// short and all else long, a pass takes about a second, and there are two at most.
    fn stretch(&self, program: &Program, _: u64, _: Duration, _: bool) -> Option<Call> {
        let call = self.call(program, 0, false).with(stopwatch::clock_speedup(self.stretch_speedup));
        (self.clock_speedup > 1).then(|| call.with(stopwatch::slow_at_first(READINGS_TO_SIZE)))
    }

    /// A pass has 200 readings of the clock and 300 iterations, the next twice as many, and so on for three
    /// seconds. So the clock's step decides between one pass and three.
    fn repeating(&self, program: &Program, iterations: u64, purpose: Purpose) -> Call {
        let call = self.call(program, 0, false).with(stopwatch::clock_speedup(1));
        match purpose {
            Purpose::Counting | Purpose::Allocating => {
                call.with(stopwatch::script(if iterations > 2 { 0.006 } else { 0.02 }, 0, u32::MAX))
            }
            Purpose::Sampling => call,
        }
    }

    fn iterations_made(&self, _: &Program, asked: u64) -> f64 {
        if asked > 2 { 2100.0 } else { 300.0 }
    }

    fn read(&self, _: &Program, output: &Output) -> Result<Vec<Metric>, Failure> {
        scaled_back(output, self.clock_speedup)
    }

    fn read_stretch(&self, _: &Program, output: &Output) -> Result<Vec<Metric>, Failure> {
        scaled_back(output, self.stretch_speedup)
    }
}

fn scaled_back(output: &Output, clock_speedup: u32) -> Result<Vec<Metric>, Failure> {
    if output.stdout.contains(" 0 failed; 1 ignored; 0 measured") {
        return Ok(Vec::new());
    }
    let scaled = |metric: Metric| {
        let factor = f64::from(clock_speedup).powi(if metric.unit == Unit::Seconds { -1 } else { 1 });
        Metric { value: metric.value * factor, resolution: metric.resolution * factor, ..metric }
    };
    Ok(benchmark::parse(&output.stdout, Format::Libtest, output)?.into_iter().map(scaled).collect())
}
