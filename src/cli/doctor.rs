//! `doctor`: what this machine can pin and run, and how to fix the rest.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;

use super::Exit;
use super::options::{HistoryOptions, OutputOptions};
use super::provenance::default_device;
use crate::clocks;
use crate::render::quantity::{count, short_commit};
use crate::results::{SCHEMA, Unit, amount};
use crate::system::git::{self, Git};
use crate::workload::kernel;

/// Say what this machine can pin and run, and how to fix the rest
///
/// No clock is changed. The exit code is 0 whatever is found, since few projects need all of it.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sudo bench-gate doctor")]
pub struct Args {
    #[command(flatten)]
    history: HistoryOptions,
    #[command(flatten)]
    output: OutputOptions,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    /// What was found, or what is wrong and the remedy.
    detail: String,
}

impl Check {
    fn new(name: &'static str, finding: Result<String>) -> Self {
        Self { name, ok: finding.is_ok(), detail: finding.unwrap_or_else(|error| format!("{error:#}")) }
    }
}

pub fn execute(args: Args) -> Result<Exit> {
    let mut checks = git_checks();
    checks.push(Check::new("history", history(&args.history)));
    checks.extend(hardware_checks(args.history.device));
    let line = |Check { name, ok, detail }: &Check| {
        let detail = detail.lines().map(str::trim).collect::<Vec<_>>().join(" ");
        format!("{:<4}{name:<12}{detail}", if *ok { "ok" } else { "no" })
    };
    let text = || checks.iter().map(line).collect::<Vec<_>>().join("\n");
    args.output.print(json!({"schema": SCHEMA, "checks": checks}), text)?;
    Ok(Exit::Pass)
}

fn git_checks() -> Vec<Check> {
    let mut checks = vec![Check::new("git", git::version())];
    if !checks[0].ok {
        return checks;
    }
    let outside = "none here; paired runs and history on a branch need one (`git init`), --history DIR does not";
    match Git::discover(Path::new(".")).and_then(|git| git.context(outside)) {
        Ok(git) => checks.extend([Check::new("repository", repository(&git)), Check::new("remote", remote(&git))]),
        Err(error) => checks.push(Check::new("repository", Err(error))),
    }
    checks
}

fn repository(git: &Git) -> Result<String> {
    let head = git.commit("HEAD").context("it has no commit for results to name; make one")?;
    let shallow = if git.is_shallow() { ", a shallow clone" } else { "" };
    Ok(format!("{} at {}{shallow}", git.folder().display(), short_commit(&head)))
}

/// Asked directly, since history falls back on this clone's copy when the remote is out of reach.
fn remote(git: &Git) -> Result<String> {
    let name = git.remote().context("none, so history stays in this clone; add one with `git remote add`")?;
    git.run(["ls-remote", "--", &name, "HEAD"])
        .with_context(|| format!("`{name}` cannot be read; check its URL and credentials"))?;
    Ok(format!("`{name}` can be read"))
}

fn history(options: &HistoryOptions) -> Result<String> {
    let store = options.fetch()?;
    let mut devices = Vec::new();
    for device in options.devices(&store)? {
        devices.push(format!("{} of {device}", count(store.ids(&device)?.len(), "run")));
    }
    Ok(format!("{} has {}", store.location, devices.join(", ")))
}

fn hardware_checks(device: Option<String>) -> Vec<Check> {
    let cuda = kernel::diagnose();
    let clocks = clocks::diagnose(cuda.gpu.as_ref().ok().map(|gpu| gpu.uuid.as_str()));
    let device = device.unwrap_or_else(|| default_device(cuda.gpu.as_ref().ok()));
    let gpu = cuda.gpu.map(|gpu| {
        format!("{}, {}, driver {}, {}", gpu.name, amount(gpu.total_bytes as f64, Unit::Bytes), gpu.driver, gpu.uuid)
    });
    let mut checks = vec![
        Check::new("device", Ok(format!("results from here are filed under `{device}`"))),
        Check::new("cuda", gpu.map_err(anyhow::Error::msg)),
    ];
    checks.extend(cuda.tools.map(|(name, found)| Check::new(name, found.map_err(anyhow::Error::msg))));
    checks.extend(clocks.into_iter().map(|(name, finding)| Check::new(name, finding)));
    checks
}
