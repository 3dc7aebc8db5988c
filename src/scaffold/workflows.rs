//! The three workflows, and the action that they install bench-gate with.

use std::collections::HashSet;
use std::path::PathBuf;

use minijinja::{Value, context};

use super::{OWN_ACTION, Runner, Scaffold, caches, quoted, render, shell_word};
use crate::manifest::DEFAULT_NAME;

const WORKFLOWS: [(&str, &str); 3] = [
    (".github/workflows/bench.yml", include_str!("templates/bench.yml")),
    (".github/workflows/bench-nightly.yml", include_str!("templates/bench-nightly.yml")),
    (".github/workflows/bench-fork.yml", include_str!("templates/bench-fork.yml")),
];

const LOCAL_EXCEPTION: &str = "zizmor: ignore[self-repository] actionlint does not know the $/ form";
const PUBLISHED_EXCEPTION: &str = "zizmor: ignore[unpinned-uses] as given to init";

pub fn files(plan: &Scaffold) -> Vec<(PathBuf, String)> {
    let values = values(plan);
    let mut files: Vec<_> = WORKFLOWS.iter().map(|(path, text)| (path.into(), render(text, &values))).collect();
    if plan.runner == Runner::Dedicated || plan.enterprise_server {
        files.push((".github/actionlint.yml".into(), render(include_str!("templates/actionlint.yml"), &values)));
    }
    if plan.action.is_none() {
        // `source` is the first input. As its default, the address stands once for all workflows.
        let source = format!("default: {}", quoted(plan.source.as_deref().unwrap_or_default()));
        files.push((OWN_ACTION.into(), include_str!("../../action.yml").replacen("default: \"\"", &source, 1)));
    }
    files
}

fn values(plan: &Scaffold) -> Value {
    let action = plan.action.clone().unwrap_or_else(|| format!("./{}", OWN_ACTION.trim_end_matches("/action.yml")));
    context! {
        dedicated => plan.runner == Runner::Dedicated,
        enterprise => plan.enterprise_server,
        submodules => plan.has_submodules,
        has_lfs => plan.has_lfs,
        setup => setup_steps(plan),
        cached => Vec::from_iter(caches::folders(&plan.findings)),
        action_exception => if action.starts_with("./") { LOCAL_EXCEPTION } else { PUBLISHED_EXCEPTION },
        action => action,
        source_input => plan.action.is_some() && plan.source.is_some(),
        source => quoted(plan.source.as_deref().unwrap_or_default()),
        helper_runner => if plan.enterprise_server { "self-hosted" } else { "ubuntu-latest" },
        devices => joined(plan.devices.iter().map(|device| quoted(device)), ", "),
        device_names => &plan.devices,
        shards => joined((1..=plan.shards).map(|index| format!("\"{index}/{}\"", plan.shards)), ", "),
        expect => joined(plan.devices.iter().map(|device| format!("--expect {device}")), " "),
        run_options => run_options(plan),
    }
}

fn run_options(plan: &Scaffold) -> String {
    let manifest = (plan.manifest != DEFAULT_NAME).then(|| format!(" --manifest {}", shell_word(&plan.manifest)));
    manifest.unwrap_or_default() + if plan.runner == Runner::Hosted { " --clocks off" } else { "" }
}

/// A dedicated runner keeps its own tools.
fn setup_steps(plan: &Scaffold) -> String {
    let tools = plan.findings.iter().filter(|_| plan.runner == Runner::Hosted).filter_map(|found| found.tools.as_ref());
    let dependencies = plan.findings.iter().filter_map(|found| found.dependencies.as_ref());
    let mut seen = HashSet::new();
    let steps = tools.chain(dependencies).filter(|step| seen.insert(*step));
    joined(steps.flat_map(|step| step.lines()).map(|line| format!("      {line}")), "\n")
}

fn joined(items: impl Iterator<Item = String>, separator: &str) -> String {
    items.collect::<Vec<_>>().join(separator)
}
