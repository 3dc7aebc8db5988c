//! What a compiled harness must offer to be run benchmark by benchmark.

use std::path::PathBuf;
use std::time::Duration;

use crate::process::Job;
use crate::results::{Failure, Metric};
use crate::workload::Runner;
use crate::workload::repeat::Repeater;

/// One side's harness, built and ready.
pub trait Driver {
    /// Named as `import` names them: a benchmark's metrics are `NAME/time` and so on.
    fn list(&mut self, runner: &mut Runner) -> Result<Vec<String>, Failure>;

    /// How many iterations fill about `slice`.
    fn calibrate(&mut self, runner: &mut Runner, benchmark: &str, slice: Duration) -> Result<u64, Failure>;

    /// One slice. A failure, such as a crash or a hang, breaks this benchmark alone.
    fn run(&mut self, runner: &mut Runner, benchmark: &str, iterations: u64) -> Result<Vec<Metric>, Failure>;

    fn executable(&self, benchmark: &str) -> Option<PathBuf>;

    /// From now on, a process that takes longer hangs. The case's timeout holds too.
    fn set_limit(&mut self, limit: Duration);

    /// For a benchmark that calibration showed to be one thread's work, with no waiting.
    fn own_time(&self, benchmark: &str) -> Option<&dyn OwnTime>;

    /// Links the programs of these benchmarks again, in a new random order. False if it cannot.
    fn shuffle(&mut self, _runner: &mut Runner, _benchmarks: &[&str]) -> bool {
        false
    }

    fn repeater(self: Box<Self>) -> Option<Box<dyn Repeater>> {
        None
    }
}

/// Slices whose times leave out waits for a core, so that both sides can share one.
pub trait OwnTime {
    fn job(&self, benchmark: &str, iterations: u64, on_one_core: bool) -> Result<Job, Failure>;

    /// What the latest job measured.
    fn read(&self, benchmark: &str) -> Result<Vec<Metric>, Failure>;
}
