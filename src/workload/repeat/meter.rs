//! What one iteration of a benchmark executes or allocates. It is run at two lengths, and the difference leaves
//! start-up out.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use super::{Purpose, Repeater};
use crate::instrument::allocations::{Allocations, Allocator, Stacks};
use crate::instrument::profile::Profile;
use crate::instrument::{Counter, Counting, Scope, Tool};
use crate::process::Launch;
use crate::results::Failure;
use crate::workload::Runner;
use crate::workload::worker::warm_up;

const SHORTER_BY: u64 = 16;
/// Where a worker says which calls count, no more are needed. Python has an object ready for each smaller number.
const MOST_CALLS: u64 = 128;
/// Most benchmarks are then given the same number on any machine.
const MOST_ITERATIONS: u64 = 1024;
/// A native stack takes some 30 µs, and one of Python's ten times that.
const NATIVE_SAMPLES: f64 = 30_000.0;
const PYTHON_SAMPLES: f64 = 6000.0;

/// One side of a benchmark.
pub struct Subject<'a> {
    pub runner: &'a mut Runner,
    pub repeater: &'a mut dyn Repeater,
    pub benchmark: &'a str,
    /// `None` for a program that is executed once.
    pub iterations: Option<u64>,
    pub limit: Duration,
}

impl Subject<'_> {
    pub fn instructions(&mut self, counting: &Counting) -> Result<f64, Failure> {
        if let Some(worker) = self.repeater.worker().filter(|_| counting.counter == Counter::Valgrind) {
            let (fewer, more) = lengths(self.iterations, MOST_CALLS);
            let counted = worker.under(counting)?.visit(self.benchmark, warm_up(more), |time| {
                // The first calls under the counter fill caches, and what ended before them is no part of any.
                let mut count = |calls| time(calls).and_then(|_| counting.take());
                let (_, short, long) = (count(fewer)?, count(fewer)?, count(more)?);
                Ok((long - short) / (more - fewer) as f64)
            });
            return Ok(counted.map_err(|failure| counting.explain(failure))?.unwrap_or(0.0).max(0.0));
        }
        let count = |subject: &mut Self, iterations| -> Result<(f64, f64), Failure> {
            let made = subject.run(counting, iterations, Purpose::Counting).map_err(|it| counting.explain(it));
            Ok((made?, counting.take()?))
        };
        if self.iterations.is_none() {
            return Ok(count(self, 1)?.1);
        }
        let (fewer, more) = lengths(self.iterations, u64::MAX);
        let (short, long) = (count(self, fewer)?, count(self, more)?);
        Ok(((long.1 - short.1) / beyond(long.0, short.0)?).max(0.0))
    }

    /// With where an iteration's lie among those of the process.
    pub fn allocations(&mut self, allocator: &mut Allocator) -> Result<(Allocations, Range<u64>), Failure> {
        if let Some(own) = self.repeater.own_allocations(self.runner, self.benchmark, self.longer()) {
            return Ok((own?, 0..0));
        }
        let scope = self.scope();
        if let Some(worker) = self.repeater.worker() {
            let (fewer, more) = lengths(self.iterations, MOST_CALLS);
            let counted = worker.under(allocator)?.visit(self.benchmark, warm_up(more), |time| {
                let mut count = |calls| -> Result<Allocations, Failure> {
                    let before = allocator.tally(scope)?;
                    time(calls)?;
                    Ok(allocator.tally(scope)?.since(&before))
                };
                let (_, short, long, one) = (count(fewer)?, count(fewer)?, count(more)?, count(1)?);
                let each = |long: f64, short: f64| ((long - short) / (more - fewer) as f64).max(0.0);
                let (count, bytes) = (each(long.count, short.count), each(long.bytes, short.bytes));
                Ok(Allocations { count, bytes, peak: Some(if count > 0.0 { one.peak.unwrap_or(0.0) } else { 0.0 }) })
            });
            allocator.forget_ended();
            return Ok((counted?.unwrap_or_default(), 0..u64::MAX));
        }
        let mut count = |subject: &mut Self, iterations| {
            allocator.clear();
            let made = subject.run(allocator, iterations, Purpose::Allocating);
            // Another allocator can fail beside ours, and is then the better reason.
            let tally = allocator.tally(scope)?;
            made.map(|made| (made, tally))
        };
        if self.iterations.is_none() {
            return Ok((count(self, 1)?.1.whole(), 0..u64::MAX));
        }
        let (fewer, more) = lengths(self.iterations, MOST_ITERATIONS);
        let (short, long) = (count(self, fewer)?, count(self, more)?);
        Ok(long.1.beyond(&short.1, beyond(long.0, short.0)?))
    }

    /// Of one iteration, by count or by bytes, of which it has about `total`. `root` is its tree's.
    pub fn allocation_sites(&mut self, root: &Path, weighs_bytes: bool, total: f64) -> Result<Profile, Failure> {
        let (scratch, scope) = (self.runner.scratch().to_owned(), self.scope());
        let (among, samples) = match scope {
            Scope::Iterations => (self.allocations(&mut Allocator::new(&scratch)?)?.1, NATIVE_SAMPLES),
            Scope::Command | Scope::TimedCalls => (0..u64::MAX, PYTHON_SAMPLES),
        };
        let stride = (total / samples).ceil().max(1.0) as u64;
        let allocator = Allocator::sampling(&scratch, Stacks { among, stride, weighs_bytes })?;
        let longer = self.longer();
        match self.repeater.worker() {
            Some(worker) => _ = worker.under(&allocator)?.visit(self.benchmark, warm_up(longer), |time| time(1))?,
            None => _ = self.run(&allocator, longer, Purpose::Allocating)?,
        }
        self.repeater.rest();
        Ok(allocator.profile(root, scope))
    }

    fn longer(&self) -> u64 {
        lengths(self.iterations, MOST_ITERATIONS).1
    }

    fn scope(&mut self) -> Scope {
        if self.repeater.worker().is_some() { Scope::TimedCalls } else { self.scope_of_a_process() }
    }

    fn scope_of_a_process(&self) -> Scope {
        if self.iterations.is_some() { Scope::Iterations } else { Scope::Command }
    }

    /// As a process of its own. Returns how many it made, give or take a constant.
    fn run(&mut self, tool: &dyn Tool, iterations: u64, purpose: Purpose) -> Result<f64, Failure> {
        self.repeater.rest();
        let mut job = self.repeater.repeating(self.benchmark, iterations, purpose)?;
        job.timeout = job.timeout.min(self.limit);
        let scope = self.scope_of_a_process();
        self.runner.launcher.run(&Launch::once(tool.attach(&job, scope)))?;
        self.repeater.iterations_made(self.benchmark, iterations)
    }
}

fn lengths(iterations: Option<u64>, most: u64) -> (u64, u64) {
    let iterations = iterations.unwrap_or(1).min(most);
    // Go runs a benchmark once more for any count but one.
    let fewer = (iterations / SHORTER_BY).max(2);
    (fewer, iterations.max(2 * fewer))
}

fn beyond(long: f64, short: f64) -> Result<f64, Failure> {
    let more = Some(long - short).filter(|more| *more > 0.0);
    more.ok_or_else(|| Failure::new("fixes its own number of iterations, so start-up cannot be left out"))
}
