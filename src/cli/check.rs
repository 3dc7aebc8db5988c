//! `check`.

use anyhow::Result;
use serde_json::{Value as Json, json};

use super::Exit;
use super::options::{OutputOptions, ThresholdOptions};
use crate::manifest::{self, Case, Client, Invocation, Manifest, Need, Selection, Workload};
use crate::render::quantity::count;
use crate::results::{BenchmarkId, CallCost, SCHEMA, Step};
use crate::run::Trial;
use crate::system::console;
use crate::system::text_safety::one_line;
use crate::workload::{Runner, Tree, kernel};

/// Validate the manifest, compile its kernels and list its cases
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bench-gate check --manifest manifests/cpu.toml --filter 'sort/*'")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Also build each case, list its benchmarks and execute each briefly
    #[arg(long)]
    trial: bool,
    #[command(flatten)]
    thresholds: ThresholdOptions,
    #[command(flatten)]
    output: OutputOptions,
}

pub fn execute(args: Args) -> Result<Exit> {
    let manifest = manifest::load(&args.selection)?;
    let cases: Vec<&Case> = manifest.cases.iter().filter(|case| case.selected).collect();
    let steps: Vec<&Step> = manifest.sweeps.steps.iter().filter(|step| !step.calls.is_empty()).collect();
    if let Some(compiled) = kernel::check(&cases, &manifest.root)? {
        console::note(compiled);
    }
    if let Some(advice) = cases.iter().find_map(|case| case.faster_way()) {
        console::note(format_args!("note: {}", one_line(&advice)));
    }
    let names =
        || manifest.cases.iter().map(|case| &case.name).chain(manifest.sweeps.steps.iter().map(|step| &step.name));
    for entry in args.thresholds.load()?.entries().iter().filter(|entry| !names().any(|name| entry.could_cover(name))) {
        console::warn(format_args!("the thresholds' rule for `{}` matches no case of this manifest", entry.metric()));
    }
    let trials = if args.trial { try_all(&manifest, &cases)? } else { Vec::new() };
    if args.output.json {
        let mut document = document(&manifest, &cases, &steps);
        (0..).zip(&trials).for_each(|(at, trial)| document["cases"][at]["trial"] = trial_entry(trial));
        console::json(&document)?;
    } else {
        console::out(listing(&manifest, &cases, &steps));
        if args.trial {
            console::out(trial_listing(&cases, &trials));
        }
    }
    Ok(if trials.iter().all(Trial::works) { Exit::Pass } else { Exit::NoVerdict })
}

fn try_all(manifest: &Manifest, cases: &[&Case]) -> Result<Vec<Trial>> {
    let (mut runner, tree) = (Runner::new()?, Tree::at(&manifest.root));
    Ok(cases.iter().map(|case| Trial::of(&mut runner, case, &tree, |_| true)).collect())
}

fn trial_entry(trial: &Trial) -> Json {
    let left_out = trial.left_out.iter().filter(|part| part.failure().is_none());
    json!({
        "benchmarks": Json::from_iter(trial.benchmarks.iter().filter(|name| !name.is_empty()).cloned()),
        "left_out": Json::from_iter(left_out.map(|part| json!({"name": part.name, "reason": part.reason()}))),
        "broken": Json::from_iter(trial.failures().map(|(name, it)| json!({"name": name, "reason": it.reason, "stderr": it.stderr}))),
    })
}

fn trial_listing(cases: &[&Case], trials: &[Trial]) -> String {
    let mut lines = Vec::new();
    for (case, trial) in cases.iter().zip(trials) {
        let id = |name: &str| one_line(&BenchmarkId::new(&case.name, name).to_string());
        lines.extend(trial.benchmarks.iter().map(|name| id(name)));
        let left_out = trial.left_out.iter().filter(|part| part.failure().is_none());
        lines.extend(left_out.map(|part| format!("skipped: {}: {}", id(&part.name), one_line(part.reason()))));
        for (name, failure) in trial.failures() {
            lines.push(format!("broken: {} {}", id(name), one_line(&failure.reason)));
            lines.extend(failure.stderr.lines().map(|line| format!("  | {line}")));
        }
    }
    let ran = count(trials.iter().map(|trial| trial.benchmarks.len()).sum(), "benchmark");
    let broken = trials.iter().flat_map(Trial::failures).count();
    lines.push(if broken == 0 {
        format!("The trial passed: {ran} ran.")
    } else {
        format!("The trial failed: {ran} ran, {broken} broken.")
    });
    lines.join("\n")
}

fn document(manifest: &Manifest, cases: &[&Case], steps: &[&Step]) -> Json {
    let (root, cases) = (manifest.root.to_string_lossy(), Json::from_iter(cases.iter().map(|case| entry(case))));
    json!({"schema": SCHEMA, "root": root, "manifest_hash": manifest.hash, "cases": cases, "steps": steps})
}

/// A command is an array when it is executed directly, and a string when it goes to `sh -c`.
fn entry(case: &Case) -> Json {
    let mut entry = json!({
        "name": case.name,
        "definition": case.definition,
        "axes": case.axes,
        "build": case.build,
        "setup": case.setup,
        "env": case.env,
        "cwd": case.cwd,
        "timeout": case.timeout.as_secs_f64(),
    });
    match &case.workload {
        Workload::Command(command) => {
            entry["command"] = json!(command.command);
            entry["format"] = json!(command.format);
            if let Some(Need::Declared(bytes)) = case.memory.as_ref().map(|memory| &memory.need) {
                entry["memory"] = json!(bytes);
            }
        }
        Workload::Suite(suite) => (entry["command"], entry["suite"]) = (json!(suite.command), json!(suite.harness)),
        Workload::Trace(command, trace) => (entry["command"], entry["gpu_trace"]) = (json!(command), json!(trace)),
        Workload::Op(op) => entry["python"] = json!(op),
        Workload::Service(service) => {
            match &service.client {
                Client::Command(client) => {
                    (entry["command"], entry["format"]) = (json!(client.command), json!(client.format))
                }
                Client::Load(load) => entry["load"] = json!(load),
            }
            entry["service"] = json!(service.server);
        }
        Workload::CompileOnly(files) => entry["compile_only"] = json!(files),
        Workload::Size(files) => entry["size"] = json!(files),
        Workload::Kernel(kernel) => {
            entry["kernel"] = json!(kernel);
            entry["memory"] = json!(kernel.device_bytes());
        }
    }
    entry
}

fn listing(manifest: &Manifest, cases: &[&Case], steps: &[&Step]) -> String {
    let width = cases.iter().map(|case| case.name.chars().count()).max().unwrap_or(0).min(72);
    let mut lines: Vec<String> = cases.iter().map(|case| format!("{:width$}  {}", case.name, workload(case))).collect();
    lines.extend(steps.iter().flat_map(|step| step_lines(step)));
    let total = manifest.cases.len();
    let chosen = if cases.len() < total { format!("{} of ", cases.len()) } else { String::new() };
    lines.push(format!("The manifest is valid: {chosen}{}.", count(total, "case")));
    lines.iter().map(|line| one_line(line)).collect::<Vec<_>>().join("\n")
}

fn workload(case: &Case) -> String {
    let quoted = |word: &String| match word.chars().all(|c| c.is_alphanumeric() || "_-+=.,:/@%".contains(c)) {
        true if !word.is_empty() => word.clone(),
        _ => shlex::try_quote(word).map_or_else(|_| word.clone(), String::from),
    };
    match case.command() {
        _ if let Some(op) = case.op() => format!("{} in {}", op.call.function, op.call.file.display()),
        Some(Invocation::Direct(words)) => words.iter().map(quoted).collect::<Vec<_>>().join(" "),
        Some(Invocation::Shell(script)) => format!("sh: {script}"),
        None if let Workload::CompileOnly(files) = &case.workload => format!("compiles {}", files.sources.join(" ")),
        None if let Workload::Size(files) = &case.workload => format!("the size of {}", files.join(" ")),
        None if let Some(load) = case.service().and_then(|service| service.load()) => {
            format!("prompts of {} tokens, and answers of {}", load.input_tokens, load.output_tokens)
        }
        None => {
            let code = case.kernel().map(|kernel| &kernel.launch.code);
            code.map(|code| format!("{} in {}", code.entry, code.source.display())).unwrap_or_default()
        }
    }
}

fn step_lines(step: &Step) -> Vec<String> {
    let calls: u64 = step.calls.iter().map(|call| call.count).sum();
    let gaps = step.calls.iter().filter_map(|call| match &call.cost {
        CallCost::Gap(reason) => Some(format!("  not measured: {} × {}: {reason}", call.count, call.site)),
        CallCost::Case(_) | CallCost::Noop(_) => None,
    });
    std::iter::once(format!("step {}: {calls} calls", step.name)).chain(gaps).collect()
}
