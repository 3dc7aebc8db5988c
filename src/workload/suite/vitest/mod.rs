//! vitest, driven through a reporter.

use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::worker::Helper;
use crate::manifest::Invocation;
use crate::process::Job;
use crate::results::Failure;
use crate::workload::worker;
use crate::workload::{Runner, Target};

const SOURCES: [(&str, &str); 6] = [
    ("channel.mjs", include_str!("channel.mjs")),
    ("provider.mjs", include_str!("provider.mjs")),
    ("reporter.mjs", include_str!("reporter.mjs")),
    ("runner.mjs", include_str!("runner.mjs")),
    ("skip.mjs", include_str!("skip.mjs")),
    ("turns.mjs", include_str!("turns.mjs")),
];

struct Vitest {
    job: Job,
    _folder: TempDir,
}

pub fn open(runner: &mut Runner, target: &Target, command: &[String]) -> Result<Box<dyn Helper>, Failure> {
    let folder = worker::unpack(runner, SOURCES)?;
    let mut job = target.measured.job(target.case, &Invocation::Direct(command.to_vec()));
    // npm keeps options for itself until it has seen this.
    if worker::program_name(&job.program.to_string_lossy()) == "npm" && !job.args.iter().any(|word| word == "--") {
        job.args.push("--".into());
    }
    job.args.extend(["--run".into(), format!("--reporter={}", folder.path().join("reporter.mjs").display())]);
    Ok(Box::new(Vitest { job, _folder: folder }))
}

impl Helper for Vitest {
    fn job(&self, _seed: u32) -> (Job, Value) {
        (self.job.clone(), json!({}))
    }

    fn renews_itself(&self) -> bool {
        true
    }

    fn warm_up(&self) -> Duration {
        Duration::from_millis(30)
    }
}
