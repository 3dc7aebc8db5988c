//! What every Python worker needs: its own tree's code, and the user's environment left as it is.

mod environment;

use std::ffi::OsString;

use serde_json::{Value, json};

use super::{Runner, Target};
use crate::process::Job;
use crate::results::Failure;
pub use environment::only_finds_python;

/// As names and texts.
pub const MODULES: [(&str, &str); 4] = [
    ("bench_gate_instrument.py", include_str!("bench_gate_instrument.py")),
    ("bench_gate_reach.py", include_str!("bench_gate_reach.py")),
    ("bench_gate_worker.py", include_str!("bench_gate_worker.py")),
    ("bench_gate_imports.py", include_str!("bench_gate_imports.py")),
];

/// Readies `job` to be started many times, and returns the settings of the import hook.
pub fn prepare(runner: &mut Runner, target: &Target, job: &mut Job) -> Result<Value, Failure> {
    environment::protect(runner, target, job)?;
    // Without bytecode, every start would compile each library again.
    if job.variable("PYTHONDONTWRITEBYTECODE").is_some() {
        job.env.push(("PYTHONDONTWRITEBYTECODE".into(), OsString::new()));
    }
    let [root, shown_as, working_tree] =
        [&target.built.root, &target.measured.shown_as, &target.built.stands_for].map(|path| path.to_string_lossy());
    Ok(json!({"root": root, "shown_as": shown_as, "working_tree": working_tree}))
}

/// A seed decides which keys collide, so the two sides of a round get the same, and share their luck.
pub fn seeded(job: &Job, seed: u32) -> Job {
    let mut job = job.clone();
    if job.variable("PYTHONHASHSEED").is_none() {
        job.env.push(("PYTHONHASHSEED".into(), seed.to_string().into()));
    }
    job
}
