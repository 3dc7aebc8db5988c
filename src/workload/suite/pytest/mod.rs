//! pytest-benchmark, driven through a plugin.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use super::worker::Helper;
use crate::manifest::Invocation;
use crate::process::Job;
use crate::results::Failure;
use crate::workload::{Runner, Target, python, worker};

const PLUGIN: (&str, &str) = ("bench_gate_pytest.py", include_str!("bench_gate_pytest.py"));

struct Pytest {
    job: Job,
    settings: Value,
    _folder: TempDir,
}

/// What the first process tells of itself.
#[derive(Deserialize)]
struct Restart {
    command: Option<Vec<String>>,
    env: BTreeMap<String, String>,
}

pub fn open(runner: &mut Runner, target: &Target, command: &[String]) -> Result<Box<dyn Helper>, Failure> {
    let folder = worker::unpack(runner, python::MODULES.into_iter().chain([PLUGIN]))?;
    let mut job = target.measured.job(target.case, &Invocation::Direct(command.to_vec()));
    let settings = python::prepare(runner, target, &mut job)?;

    let cache = format!("cache_dir={}", folder.path().join("cache").display());
    let before_paths = job.args.iter().rposition(|word| word == "--").filter(|&at| names_pytest(&command[..=at]));
    let at = before_paths.unwrap_or(job.args.len());
    job.args.splice(at..at, ["-p", "bench_gate_pytest", "-o", &cache].map(String::from));

    let mut path = job.variable("PYTHONPATH").unwrap_or_default();
    path.push(if path.is_empty() { "" } else { ":" });
    path.push(folder.path());
    job.env.push(("PYTHONPATH".into(), path));
    Ok(Box::new(Pytest { job, settings, _folder: folder }))
}

fn names_pytest(words: &[String]) -> bool {
    words.iter().any(|word| matches!(worker::program_name(word), "pytest" | "py.test"))
}

impl Helper for Pytest {
    fn job(&self, seed: u32) -> (Job, Value) {
        let mut settings = self.settings.clone();
        settings["seed"] = seed.into();
        (python::seeded(&self.job, seed), settings)
    }

    fn learn(&mut self, restart: &Value) {
        self.settings["files"] = restart["files"].clone();
        let Ok(Restart { command: Some(command), mut env }) = Restart::deserialize(restart) else { return };
        if let Some((python, args)) = command.split_first().filter(|_| python::only_finds_python(&self.job)) {
            env.remove("PYTHONHASHSEED");
            (self.job.program, self.job.args) = (python.into(), args.to_vec());
            self.job.env.extend(env.into_iter().map(|(name, value)| (name, value.into())));
        }
    }

    fn renews_itself(&self) -> bool {
        false
    }

    fn warm_up(&self) -> Duration {
        Duration::from_millis(3)
    }
}
