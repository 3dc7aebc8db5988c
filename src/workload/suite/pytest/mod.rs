//! pytest-benchmark and pytest-codspeed, driven through a plugin.

use std::time::Duration;

use super::interpreted::{Driver, time_and_rate};
use crate::manifest::Invocation;
use crate::results::Failure;
use crate::workload::worker::{self, Worker};
use crate::workload::{Runner, Target, python};

pub const DRIVER: Driver =
    Driver { worker, metrics: time_and_rate, warm_up: Duration::from_millis(3), is_python: true };
const PLUGIN: [(&str, &str); 4] = [
    ("bench_gate_async.py", include_str!("bench_gate_async.py")),
    ("bench_gate_pytest.py", include_str!("bench_gate_pytest.py")),
    ("bench_gate_codspeed.py", include_str!("bench_gate_codspeed.py")),
    ("bench_gate_collection.py", include_str!("bench_gate_collection.py")),
];

fn worker(runner: &mut Runner, target: &Target, command: &[String]) -> Result<Worker, Failure> {
    let folder = worker::unpack(runner, python::MODULES.into_iter().chain(PLUGIN))?;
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
    Ok(Worker::new(runner, folder, job, settings))
}

fn names_pytest(words: &[String]) -> bool {
    words.iter().any(|word| matches!(worker::program_name(word), "pytest" | "py.test"))
}
