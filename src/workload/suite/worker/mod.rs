//! Benchmarks in an interpreter, whose start-up is too dear to pay for each slice.
//!
//! A helper that ships in this binary keeps the process up for a round, and answers these requests:
//!
//! | `ask` | The helper | Its answer |
//! |---|---|---|
//! | `list` | finds the benchmarks | `benchmarks` |
//! | `enter` | sets one up, and calls it once and `warm_up` times more | `pid`, `is_repeatable`; or `is_skipped` |
//! | `time` | calls it `warm_up` times, then times `calls` more | the `seconds` of a call, and whether it `slept` |
//! | `leave` | runs whatever follows the benchmark, and tears it down | nothing |
//! | `quit` | cleans up and ends | |
//!
//! Any answer may instead be a `failure` with `details`, which leaves the benchmark.

mod session;
mod side;
mod turns;

use std::time::Duration;

use serde_json::Value;

use crate::process::Job;
pub use session::Workers;

/// How one side's harness is started.
pub trait Helper {
    /// The job, and the settings for its helper. Both sides of a round get one `seed`.
    fn job(&self, seed: u32) -> (Job, Value);

    /// Shown the answer to `list`.
    fn learn(&mut self, _answer: &Value) {}

    /// Whether it makes a new process for each round by itself.
    fn renews_itself(&self) -> bool;

    /// How long a new process must call a benchmark before it is as fast as it gets.
    fn warm_up(&self) -> Duration;
}
