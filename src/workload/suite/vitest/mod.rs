//! vitest, driven through a reporter.

use std::time::Duration;

use serde_json::json;

use super::interpreted::{Driver, time_and_rate};
use crate::manifest::Invocation;
use crate::results::Failure;
use crate::workload::worker::{self, Worker};
use crate::workload::{Runner, Target};

pub const DRIVER: Driver =
    Driver { worker, metrics: time_and_rate, warm_up: Duration::from_millis(30), is_python: false };
/// Vite 6.4 refuses to load a file from outside the project, but leaves one in such a folder to Node.
const REPORTER: &str = "node_modules/bench-gate/reporter.mjs";
const SOURCES: [(&str, &str); 10] = [
    (REPORTER, "export { default } from '../../reporter.mjs';"),
    ("channel.mjs", include_str!("channel.mjs")),
    ("coverage.mjs", include_str!("coverage.mjs")),
    ("outline.mjs", include_str!("outline.mjs")),
    ("provider.mjs", include_str!("provider.mjs")),
    ("reporter.mjs", include_str!("reporter.mjs")),
    ("runner.mjs", include_str!("runner.mjs")),
    ("skip.mjs", include_str!("skip.mjs")),
    ("stopwatch.mjs", include_str!("stopwatch.mjs")),
    ("turns.mjs", include_str!("turns.mjs")),
];

fn worker(runner: &mut Runner, target: &Target, command: &[String]) -> Result<Worker, Failure> {
    let folder = worker::unpack(runner, SOURCES)?;
    let mut job = target.measured.job(target.case, &Invocation::Direct(command.to_vec()));
    // npm keeps options for itself until it has seen this.
    if worker::program_name(&job.program.to_string_lossy()) == "npm" && !job.args.iter().any(|word| word == "--") {
        job.args.push("--".into());
    }
    // A suite that calls a server can never be shown to be untouched.
    job.env.push(("npm_config_update_notifier".into(), "false".into()));
    job.args.push(format!("--reporter={}", folder.path().join(REPORTER).display()));
    // Vitest refuses to be told `--run` twice, and a package's script may already say it.
    job.args.push("--no-watch".into());
    let [root, shown_as] = [&target.built.root, &target.measured.shown_as].map(|path| path.to_string_lossy());
    Ok(Worker::new(runner, folder, job, json!({"root": root, "shown_as": shown_as})))
}
