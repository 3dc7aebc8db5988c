//! A Python op, set up and called in a worker that serves every point of its group.
//!
//! The worker, `bench_gate_op.py`, answers these requests:
//!
//! | `ask` | The worker | Its answer |
//! |---|---|---|
//! | `load` | imports the op's file | `pid` |
//! | `enter` | sets a point up, checks it if given a `reference`, and warms it up | a [`side::Entered`] |
//! | `try` | sets a point up, calls it once and leaves it | nothing |
//! | `time` | times `calls` calls | the `seconds` of one |
//! | `trace` | makes `calls` calls, each in a `window` of the GPU trace | nothing |
//! | `leave` | frees the point's memory | nothing |
//! | `quit` | ends | |
//!
//! Any answer may instead be a `failure`, which leaves the point.

mod program;
mod session;
mod side;
mod turns;

use serde_json::json;

use super::repeat::{Repeater, Script};
use super::{Runner, Target, Targets};
use crate::results::{Clocks, Failure};
use crate::sample::{Session, SideFailure};
pub use program::OpProgram;
use side::OpWorker;

/// How the reason starts when the op's own code raised an exception.
pub const RAISED: &str = "raised ";

pub fn open<'a>(
    runner: &'a mut Runner,
    targets: &'a Targets<'a>,
    clocks: &Clocks,
) -> Result<Box<dyn Session + 'a>, SideFailure> {
    targets.set_up(runner)?;
    let programs = targets.each(|target| OpProgram::new(runner, target))?;
    Ok(Box::new(session::Ops::new(targets, programs, clocks)))
}

pub fn repeater(runner: &mut Runner, target: &Target) -> Result<Box<dyn Repeater>, Failure> {
    let (program, op) = (OpProgram::new(runner, target)?, json!(target.case.op()));
    let (job, settings) = (program.job(1), program.settings.clone());
    let opening = move |_: &str| {
        // The worker's own files last as long as its program.
        let _ = &program;
        let enter = json!({"ask": "enter", "op": op, "warmup": null, "reference": null});
        vec![json!({"ask": "load", "file": op["file"]}), enter]
    };
    Ok(Box::new(Script::new(job, settings, runner.scratch(), false, Box::new(opening))?))
}

/// Sets each point up in one worker. Returns how many failed.
pub fn try_each(runner: &mut Runner, target: &Target) -> usize {
    let Ok(program) = OpProgram::new(runner, target) else { return usize::MAX };
    let (mut worker, mut failures) = (OpWorker::new(program, target.case), 0);
    for at in 0..target.case.points().len() {
        if worker.begin_start(1).and_then(|()| worker.finish_start()).is_err() {
            return usize::MAX;
        }
        failures += usize::from(worker.try_once(at).is_err());
    }
    drop(worker.quit());
    failures
}
