//! One benchmark as a process of its own that repeats it, for an instrument to run.

mod activity;
mod counted;
mod meter;
mod profiled;
mod symbols;

use std::time::Duration;

use super::Runner;
use super::worker::Worker;
use crate::instrument::allocations::Allocations;
use crate::process::Job;
use crate::results::Failure;
pub use activity::{Activity, Looks};
pub use counted::{Counted, Counting};
pub use profiled::{Profiled, Profiler, executions, repeated};

/// What the process is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It must do a known amount of work, whatever the clock says.
    Counting,
    /// The same, and what the harness does once for many iterations must be done only once.
    Allocating,
    /// It should take about a second.
    Sampling,
}

pub trait Repeater {
    /// The iterations that take about `time`. It comes before any `job` of that benchmark.
    /// `None` for a program that has none, and is executed once.
    fn iterations_in(&mut self, runner: &mut Runner, benchmark: &str, time: Duration) -> Result<Option<u64>, Failure>;

    fn repeating(&self, benchmark: &str, iterations: u64, purpose: Purpose) -> Result<Job, Failure>;

    /// How many the latest counting job made of those that it was `asked` for, give or take a constant.
    fn iterations_made(&self, _benchmark: &str, asked: u64) -> Result<f64, Failure> {
        Ok(asked as f64)
    }

    /// Builds it again if that gives a profiler more to go by.
    fn add_symbols(&mut self, _: &mut Runner, _benchmark: &str) {}

    /// Of one iteration, where its runtime has a heap of its own and counts them.
    fn own_allocations(
        &self,
        _: &mut Runner,
        _benchmark: &str,
        _iterations: u64,
    ) -> Option<Result<Allocations, Failure>> {
        None
    }

    fn worker(&mut self) -> Option<&mut Worker> {
        None
    }

    /// Ends whatever process it keeps.
    fn rest(&mut self) {}
}

/// A command.
impl Repeater for Job {
    fn iterations_in(&mut self, _: &mut Runner, _: &str, _: Duration) -> Result<Option<u64>, Failure> {
        Ok(None)
    }

    fn repeating(&self, _: &str, _: u64, _: Purpose) -> Result<Job, Failure> {
        Ok(self.clone())
    }
}
