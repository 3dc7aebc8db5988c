//! What each harness tells the driver about one of its benchmarks.

use std::time::Duration;

use super::program::{Call, Caller, Output, Program};
use super::stopwatch::Report;
use crate::formats::{self, Format};
use crate::results::{Failure, Metric, Unit};
use crate::workload::repeat::Purpose;

/// No benchmark does anything in less. It keeps iteration counts finite.
pub const SHORTEST_ITERATION: f64 = 1e-10;

pub type Listing = Result<Vec<Box<dyn Benchmark>>, Failure>;

pub trait Benchmark {
    /// As its harness's reader gives it, which need not be unique.
    fn name(&self) -> &str;

    fn seen(&self) -> Seen {
        Seen::Nothing
    }

    /// Finds out how to run it, in as little time as can be. It comes before any `call`.
    fn probe(&mut self, caller: &mut Caller, slice: Duration) -> Result<Probe, Failure>;

    /// One slice. A harness that counts time itself ignores `iterations`.
    fn call(&self, program: &Program, iterations: u64, on_one_core: bool) -> Call;

    /// One iteration with no timing, where that is quicker than the shortest slice; and what it prints if it has run.
    fn untimed(&self, _: &Program) -> Option<(Call, &'static str)> {
        None
    }

    /// A stretch with no statistics after it, where the harness has many.
    fn untimed_stretch(&self, _: &Program) -> Option<Call> {
        None
    }

    /// A stretch of `iterations`, which take about `time`. `None` where a slice is as long as it can make one.
    fn stretch(&self, program: &Program, iterations: u64, _time: Duration, on_one_core: bool) -> Option<Call> {
        Some(self.call(program, iterations, on_one_core))
    }

    /// A process that does little but repeat it.
    fn repeating(&self, program: &Program, iterations: u64, purpose: Purpose) -> Call;

    /// What makes a slice report them, where no other count can see them.
    fn allocations_option(&self) -> Option<&'static str> {
        None
    }

    /// By the latest call for counting, give or take a constant.
    fn iterations_made(&self, _: &Program, asked: u64) -> f64 {
        asked as f64
    }

    /// The metrics of every benchmark that the call ran. One that skipped itself has none.
    fn read(&self, program: &Program, output: &Output) -> Result<Vec<Metric>, Failure>;

    /// The same of a stretch, with means where the harness has a choice.
    fn read_stretch(&self, program: &Program, output: &Output) -> Result<Vec<Metric>, Failure> {
        self.read(program, output)
    }
}

/// What listing has shown of a benchmark, where that runs it.
#[derive(Clone, Copy, PartialEq)]
pub enum Seen {
    Nothing,
    Working,
    Skipping,
}

#[derive(Default)]
pub struct Probe {
    /// How many fill a slice.
    pub iterations: u64,
    /// Why it is already known not to be one thread's own work.
    pub needs_wall_time: Option<&'static str>,
    /// If the probe was a whole slice.
    pub report: Option<Report>,
}

impl Probe {
    pub fn filling(slice: Duration, iteration: f64) -> Self {
        Self { iterations: (slice.as_secs_f64() / iteration.max(SHORTEST_ITERATION)).ceil() as u64, ..Self::default() }
    }
}

pub fn parse(text: &str, format: Format, output: &Output) -> Result<Vec<Metric>, Failure> {
    let parsed = formats::parse(text.as_bytes(), format);
    let parsed = parsed.map_err(|error| Failure { stderr: output.ending(), ..error.into() })?;
    parsed.broken.into_iter().next().map_or(Ok(parsed.metrics), |broken| Err(broken.failure))
}

/// Of an iteration of the slowest benchmark in `metrics`.
pub fn slowest_time(metrics: &[Metric]) -> f64 {
    metrics.iter().filter(|metric| metric.gated && metric.unit == Unit::Seconds).map(|it| it.value).fold(0.0, f64::max)
}

/// The same, less the share that other programs are known to have taken.
pub fn iteration_seconds(metrics: &[Metric], output: &Output) -> f64 {
    let share = output.report.filter(|report| !report.has_helpers()).map_or(1.0, |report| report.undisturbed_share());
    slowest_time(metrics) * share
}

/// The names in a list like libtest's, which criterion imitates.
pub fn listed(output: &Output) -> impl Iterator<Item = &str> {
    output.stdout.lines().filter_map(|line| line.strip_suffix(": benchmark").or(line.strip_suffix(": bench")))
}
