//! What the tests of compiled harnesses share. Their slowdowns are tenfold, and nothing is claimed of
//! a benchmark that did not change, so no verdict depends on luck.

use std::collections::BTreeSet;
use std::env;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{Project, Ran, finish};

/// About a nanosecond a step, which no compiler can shorten.
pub const RUST_WORK: &str =
    "pub fn work(steps: u64) -> u64 { (0..steps).fold(1, |x, step| std::hint::black_box(x ^ step)) }";

pub fn manifest(harness: &str, command: &str, keys: &str) -> String {
    format!("[[case]]\nname = 's'\nsuite = '{harness}'\ncommand = '{command}'\n{keys}\n")
}

/// For a test that plants its slowdown in a benchmark of such a library as `cargo_project` has.
pub const OWN_BENCHMARKS: &str = "same_benchmarks = false\n";

/// A library `lib` with `work` in it. `rest` ends its Cargo.toml. Dependencies are built quickly.
pub fn cargo_project(rest: &str) -> Project {
    let project = Project::new();
    project.write(".gitignore", "target\n");
    let package = "[package]\nname = 'lib'\nversion = '0.1.0'\nedition = '2021'\n";
    project.write("Cargo.toml", format!("{package}[profile.bench.package.'*']\nopt-level = 0\n{rest}"));
    project.write("src/lib.rs", RUST_WORK);
    project
}

/// Lets a command of the project's reach this machine's compilers and their caches.
pub fn with_tools(mut command: Command) -> Command {
    let home = env::home_dir().unwrap();
    for (variable, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup"), ("GOCACHE", ".cache/go-build")] {
        command.env(variable, env::var_os(variable).unwrap_or(home.join(usual).into()));
    }
    let is_needed = |name: &str| {
        ["RUSTUP_", "CARGO_HTTP_", "CARGO_REGISTR", "SSL_"].iter().any(|start| name.starts_with(start))
            || name.to_lowercase().ends_with("_proxy")
    };
    command.envs(env::vars().filter(|(name, _)| is_needed(name))).env("RUSTC_BOOTSTRAP", "1").env("CGO_ENABLED", "0");
    command
}

pub fn gate(project: &Project, line: &str) -> Ran {
    finish(&mut with_tools(project.command(line)))
}

pub fn edit(project: &Project, file: &str, from: &str, to: &str) {
    let text = project.read(file);
    assert!(text.contains(from), "no {from:?} in {file}");
    project.write(file, text.replace(from, to));
}

pub fn names(document: &Value) -> BTreeSet<String> {
    let metrics = document["metrics"].as_array().unwrap().iter();
    metrics.map(|metric| metric["name"].as_str().unwrap().to_owned()).collect()
}

/// What `import` makes of all that `line` prints.
pub fn imported(project: &Project, format: &str, line: &str) -> Value {
    let [log, results] = ["plain.log", "plain.json"].map(|name| project.outside(name));
    let quoted = |path: &Path| shlex::try_quote(path.to_str().unwrap()).unwrap().into_owned();
    finish(with_tools(project.program("sh")).args(["-c", &format!("({line}) > {} 2>&1", quoted(&log))])).exits(0);
    project.gate(&format!("import {} --format {format} --case s --out {}", quoted(&log), quoted(&results))).exits(0);
    serde_json::from_slice(&std::fs::read(results).unwrap()).unwrap()
}

#[track_caller]
pub fn assert_regressed(ran: &Ran, metric: &str, method: &str) {
    let metric = ran.metric(metric);
    assert_eq!(metric["verdict"], "regressed", "{metric}");
    assert_eq!(metric["paired"]["method"], if cfg!(target_os = "linux") { method } else { "solo" }, "{metric}");
}

/// Each broken benchmark, with why.
pub fn broken(ran: &Ran) -> Vec<(String, String)> {
    let text = |entry: &Value, key: &str| entry[key].as_str().unwrap().to_owned();
    ran.json()["broken"].as_array().unwrap().iter().map(|it| (text(it, "case"), text(it, "reason"))).collect()
}
