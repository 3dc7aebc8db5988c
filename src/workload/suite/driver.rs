//! What a harness must offer to be run benchmark by benchmark.

use std::time::Duration;

use crate::results::{Failure, Metric};
use crate::workload::Runner;

/// One side's harness, built and ready.
pub trait Driver {
    /// Named as `import` names them: a benchmark's metrics are `NAME/time` and so on.
    fn list(&mut self, runner: &mut Runner) -> Result<Vec<String>, Failure>;

    /// How many iterations fill about `slice`. Asked once a benchmark; both sides then run that many.
    fn calibrate(&mut self, runner: &mut Runner, benchmark: &str, slice: Duration) -> Result<u64, Failure>;

    /// One slice. A failure, such as a crash or a hang, breaks this benchmark alone.
    fn run(&mut self, runner: &mut Runner, benchmark: &str, iterations: u64) -> Result<Vec<Metric>, Failure>;

    /// A process that serves many slices ends here, so that the next round has a fresh one.
    fn end_round(&mut self) {}
}
