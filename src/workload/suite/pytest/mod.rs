//! pytest-benchmark, driven through a plugin.

mod environment;

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::worker::{self, Helper, PYTHON_MODULES};
use crate::manifest::Invocation;
use crate::process::Job;
use crate::results::Failure;
use crate::workload::{Runner, Target};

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
    let folder = worker::unpack(runner, PYTHON_MODULES.into_iter().chain([PLUGIN]))?;
    let mut job = target.measured.job(target.case, &Invocation::Direct(command.to_vec()));
    environment::protect(runner, target, &mut job)?;

    let cache = format!("cache_dir={}", folder.path().join("cache").display());
    let before_paths = job.args.iter().rposition(|word| word == "--").filter(|&at| names_pytest(&command[..=at]));
    let at = before_paths.unwrap_or(job.args.len());
    job.args.splice(at..at, ["-p", "bench_gate_pytest", "-o", &cache].map(String::from));

    let mut path = variable(&job, "PYTHONPATH").unwrap_or_default();
    path.push(if path.is_empty() { "" } else { ":" });
    path.push(folder.path());
    job.env.push(("PYTHONPATH".into(), path));
    // Without bytecode, every round would compile pytest again.
    if variable(&job, "PYTHONDONTWRITEBYTECODE").is_some() {
        job.env.push(("PYTHONDONTWRITEBYTECODE".into(), OsString::new()));
    }
    let tree = &target.built;
    let settings = json!({"root": tree.root.to_string_lossy(), "working_tree": tree.stands_for.to_string_lossy()});
    Ok(Box::new(Pytest { job, settings, _folder: folder }))
}

fn names_pytest(words: &[String]) -> bool {
    words.iter().any(|word| matches!(worker::program_name(word), "pytest" | "py.test"))
}

/// As the job will see it. An empty one counts as unset.
fn variable(job: &Job, name: &str) -> Option<OsString> {
    let own = job.env.iter().rev().find(|(key, _)| key == name).map(|(_, value)| value.clone());
    own.or_else(|| env::var_os(name)).filter(|value| !value.is_empty())
}

impl Helper for Pytest {
    fn job(&self, seed: u32) -> (Job, Value) {
        let (mut job, mut settings) = (self.job.clone(), self.settings.clone());
        // A seed decides which keys collide, so the two sides share their luck.
        if variable(&job, "PYTHONHASHSEED").is_none() {
            job.env.push(("PYTHONHASHSEED".into(), seed.to_string().into()));
        }
        settings["seed"] = seed.into();
        (job, settings)
    }

    fn learn(&mut self, restart: &Value) {
        self.settings["files"] = restart["files"].clone();
        let Ok(Restart { command: Some(command), mut env }) = Restart::deserialize(restart) else { return };
        if let Some((python, args)) = command.split_first().filter(|_| environment::only_finds_python(&self.job)) {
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
