//! Tools that look into a program: counters of instructions and allocations, profilers, and the comparison of its
//! code with the base's.

pub mod allocations;
pub mod code;
mod counter;
pub mod profile;

use std::path::Path;
use std::time::Duration;

use crate::process::{Job, Launch, Launcher, Stdout};
pub use counter::{Counter, Counting};

/// One that counts, and leaves what it finds in a folder.
pub trait Tool {
    fn folder(&self) -> &Path;

    fn attach(&self, job: &Job, scope: Scope) -> Job;
}

/// What of a job is of interest.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Command,
    /// Those of a compiled benchmark.
    Iterations,
    /// Those of a worker, which says when they begin and end.
    TimedCalls,
}

/// Its scheduler would otherwise let one thread spin for as long as the machine happens to allow.
const VALGRIND: [&str; 4] = ["valgrind", "--quiet", "--trace-children=yes", "--fair-sched=try"];

/// `job`, started by `tool`.
fn under(tool: &[&str], job: &Job) -> Job {
    let own = tool[1..].iter().map(|word| (*word).to_owned()).chain([job.program.to_string_lossy().into()]);
    Job { program: tool[0].into(), args: own.chain(job.args.iter().cloned()).collect(), ..job.clone() }
}

/// Takes out what makes equal programs execute different instructions, unless the case sets it itself.
fn repeatable(job: &Job) -> Job {
    // Go's collector and its preemption go by the clock, and Callgrind cannot follow the signals of the latter.
    let usual = [("PYTHONHASHSEED", "0"), ("GOMAXPROCS", "1"), ("GOGC", "off"), ("GOMEMLIMIT", "1GiB")];
    let mut job = job.clone();
    let debug = job.variable("GODEBUG").map_or(String::new(), |own| format!("{},", own.display()));
    job.env.push(("GODEBUG".into(), format!("{debug}asyncpreemptoff=1").into()));
    for (name, value) in usual {
        job.env.extend(job.variable(name).is_none().then(|| (name.into(), value.into())));
    }
    job
}

/// What `tool` writes on stderr when it runs a program that does nothing, if it can.
fn try_out(launcher: &mut Launcher, tool: &[&str], folder: &Path) -> Option<String> {
    let (timeout, stdout) = (Duration::from_secs(30), Stdout::Discard);
    let nothing =
        Job { program: "true".into(), args: Vec::new(), cwd: folder.into(), env: Vec::new(), timeout, stdout };
    Some(launcher.run(&Launch::once(under(tool, &nothing))).ok()?.stderr)
}

/// Each process of a job writes a file of its own.
fn texts_in(folder: &Path) -> impl Iterator<Item = String> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    files.filter_map(|file| Some(String::from_utf8_lossy(&std::fs::read(file.path()).ok()?).into_owned()))
}
