//! `init`: from a repository with no gate to one with a manifest, thresholds and workflows.

use std::env;
use std::path::{Component, Path};

use anyhow::{Context, Result};

use super::Exit;
use crate::input::text;
use crate::manifest::DEFAULT_NAME;
use crate::render::quantity::count;
use crate::scaffold::{self, Finding, OWN_ACTION, Runner, Scaffold};
use crate::system::git::Git;
use crate::system::text_safety::one_line;
use crate::system::{console, files};
use crate::workload::kernel;

/// Find and try this repository's benchmarks, and write a manifest, thresholds and workflows
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bench-gate init --runner dedicated --device rtx-4060 --device h100")]
pub struct Args {
    /// What the benchmarks run on [default: hosted, or dedicated where there are CUDA programs]
    #[arg(long)]
    runner: Option<Runner>,
    /// A runner's label, which is also its name in history (repeatable) [default: ubuntu-latest, or bench]
    #[arg(long = "device", value_name = "LABEL", value_parser = label)]
    devices: Vec<String>,
    /// How many jobs share each device's cases
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=256))]
    shards: u16,
    /// The manifest's path from the repository's root
    #[arg(long, value_name = "FILE", default_value = DEFAULT_NAME, value_parser = path_inside)]
    manifest: String,
    /// Where CI installs bench-gate from: GIT_URL[#REVISION], URL.tar.gz#SHA256 or a folder
    /// [default: where `cargo install --git` got this binary]
    #[arg(long)]
    source: Option<String>,
    /// Use this published action, such as OWNER/bench-gate@REF, instead of a copy
    #[arg(long, value_name = "USES", value_parser = action)]
    action: Option<String>,
    /// Write workflows for GitHub Enterprise Server, which has older artifacts and no hosted runners
    #[arg(long)]
    enterprise_server: bool,
    /// Only write: do not build, list or run the benchmarks, and so mend nothing
    #[arg(long)]
    no_trial: bool,
}

pub fn execute(args: Args) -> Result<Exit> {
    let here = env::current_dir().context("cannot find the current folder")?;
    let git = Git::discover(&here)?;
    let root = git.as_ref().map_or(&*here, Git::folder);
    let plan = plan(args, root)?;
    plan.findings.iter().for_each(|finding| describe(&plan, finding));
    if plan.findings.is_empty() {
        console::out(
            "Found no benchmarks: no Cargo benches, pytest, Go, Google Benchmark, vitest, or CUDA or Triton kernels",
        );
    }
    let mut other_workflows = Vec::new();
    for (path, content) in plan.files() {
        let (file, name) = (root.join(&path), path.display());
        if files::write_new(&file, content.as_bytes()).with_context(|| format!("cannot write {name}"))? {
            console::out(format_args!("Wrote {name}"));
        } else if holds(&file, &content) {
            console::out(format_args!("Kept the existing {name}, which is up to date"));
        } else {
            console::out(format_args!("Kept the existing {name}, which differs from what these options would write"));
            // actionlint's settings are shared with the repository's other workflows.
            if path.starts_with(".github/workflows") || path == Path::new(OWN_ACTION) {
                other_workflows.push(name.to_string());
            }
        }
    }
    if other_workflows.is_empty() {
        console::out("\nNext:");
        for (number, step) in (1..).zip(next_steps(&plan, git.as_ref())) {
            console::out(format_args!("  {number}. {step}"));
        }
    } else {
        console::out("\nThese options were not applied to the files that differ, because init overwrites nothing.");
        console::out(format_args!("To apply them, delete these and run init again: {}", other_workflows.join(" ")));
    }
    Ok(Exit::Pass)
}

fn describe(plan: &Scaffold, finding: &Finding) {
    let obstacle = plan.obstacle(finding).map(|obstacle| format!("; left as a comment, because {obstacle}"));
    let tried = finding.trial.as_ref().map(|trial| format!("; {} ran", count(trial.benchmarks, "benchmark")));
    console::out(format_args!("Found {}: {}{}", finding.name, finding.origin, obstacle.or(tried).unwrap_or_default()));
    let left_out = finding.omissions.iter().chain(finding.trial.iter().flat_map(|trial| &trial.left_out));
    let left_out = left_out.map(|it| format!("  Left out {}", one_line(it)));
    let failures = finding.trial.iter().flat_map(|trial| &trial.failures);
    let failures = failures.map(|it| format!("  Broken: {}", it.replace('\n', "\n    | ")));
    for (lines, most) in [(Vec::from_iter(left_out), 10), (Vec::from_iter(failures), 3)] {
        lines.iter().take(most).for_each(console::out);
        if lines.len() > most {
            console::out(format_args!("  and {} more; `bench-gate check --trial` lists all", lines.len() - most));
        }
    }
}

fn plan(args: Args, root: &Path) -> Result<Scaffold> {
    if let Some(source) = &args.source {
        scaffold::check_source(source).context("invalid value for --source")?;
    }
    let findings = scaffold::detect(root, !args.no_trial, kernel::nvcc)?;
    let needs_gpu = findings.iter().any(|finding| finding.needs_gpu);
    let runner = args.runner.unwrap_or(if needs_gpu { Runner::Dedicated } else { Runner::Hosted });
    let usual_device = if runner == Runner::Hosted && !args.enterprise_server { "ubuntu-latest" } else { "bench" };
    let mut devices = if args.devices.is_empty() { vec![usual_device.into()] } else { args.devices };
    devices.sort();
    devices.dedup();
    // A published action brings its own sources.
    let source = args.source.or_else(|| scaffold::installed_from().filter(|_| args.action.is_none()));
    let Args { shards, manifest, action, enterprise_server, .. } = args;
    let has_submodules = root.join(".gitmodules").is_file();
    let has_lfs = has_lfs(root);
    Ok(Scaffold {
        runner,
        devices,
        shards,
        manifest,
        source,
        action,
        enterprise_server,
        has_submodules,
        has_lfs,
        findings,
    })
}

/// Whether any .gitattributes, a submodule's or one not yet added included, gives files to Git LFS.
fn has_lfs(root: &Path) -> bool {
    let list = |which| Git::at(root).ask(["ls-files", "-z", "--exclude-standard", which, "--", "*.gitattributes"]);
    let listed: String = ["--recurse-submodules", "--others"].into_iter().filter_map(list).collect();
    listed.split('\0').chain([".gitattributes"]).map(|path| root.join(path)).filter(|file| file.is_file()).any(|file| {
        let rules = text::read(&file, text::CONFIG_LIMIT).unwrap_or_default();
        rules.lines().any(|rule| !rule.starts_with('#') && rule.contains("filter=lfs"))
    })
}

fn holds(file: &Path, content: &str) -> bool {
    file.is_file() && text::read(file, text::CONFIG_LIMIT).is_ok_and(|found| found.lines().eq(content.lines()))
}

fn next_steps(plan: &Scaffold, git: Option<&Git>) -> Vec<String> {
    let option = if plan.manifest == DEFAULT_NAME { String::new() } else { format!(" --manifest {}", plan.manifest) };
    let mut steps = Vec::new();
    match git {
        None => steps.push("Make this folder a repository with a first commit: git init".into()),
        Some(git) if git.commit("HEAD").is_none() => steps.push("Make a first commit, to compare with".into()),
        Some(_) => {}
    }
    for finding in &plan.findings {
        if let Some(trial) = finding.trial.as_ref().filter(|trial| !trial.failures.is_empty()) {
            let advice = trial.advice.as_deref().unwrap_or("mend what is named above, or the case's `command`");
            let name = &finding.name;
            steps.push(format!("The case {name} does not work yet: {advice}. Then: bench-gate check --trial{option}"));
        }
    }
    let first = if plan.needs_stand_in() { "Replace the stand-in case in" } else { "Look over" };
    steps.push(format!(
        "{first} {}, then compare your working tree with its last commit: bench-gate run --against HEAD{option}",
        plan.manifest
    ));
    if plan.source.is_none() && plan.action.is_none() {
        steps.push(format!("Say where CI installs bench-gate from: set the default of `source` in {OWN_ACTION}"));
    }
    if plan.runner == Runner::Dedicated {
        steps.push(format!(
            "Label a self-hosted runner {}, and run `bench-gate doctor` on it",
            plan.devices.join(", one ")
        ));
        steps.push("Pinning its clocks needs root: see the note on sudo in .github/workflows/bench.yml".into());
        steps.push("If you take forks' pull requests, give the environment fork-benchmarks required reviewers".into());
    }
    steps.push("Commit these files, open a pull request, and make the job `report` a required check".into());
    steps
}

// These values are written into workflows, where they must stay text.

fn label(text: &str) -> Result<String, &'static str> {
    let plain = text.starts_with(|first: char| first.is_ascii_alphanumeric()) && is_made_of(text, "-_.");
    plain.then(|| text.into()).ok_or("a label has letters, digits, `-`, `_` and `.`")
}

fn action(text: &str) -> Result<String, &'static str> {
    let plain = is_made_of(text, "-_./@") && (text.starts_with("./") || text.find('@').is_some_and(|at| at > 0));
    plain.then(|| text.into()).ok_or("write OWNER/REPOSITORY@REF, or ./FOLDER")
}

fn path_inside(text: &str) -> Result<String, &'static str> {
    let inside = Path::new(text).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    (inside && is_made_of(text, "-_./+ ")).then(|| text.into()).ok_or("write a plain path from the repository's root")
}

fn is_made_of(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|character| character.is_alphanumeric() || punctuation.contains(character))
}
