//! `rollup`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;

use super::options::OutputOptions;
use super::output_file::{self, Content};
use super::{Exit, results_files};
use crate::input::glob::Glob;
use crate::manifest::{self, Selection};
use crate::render::rollup::{Style, breakdowns};
use crate::results::{Results, SCHEMA};
use crate::rollup::{Breakdown, by_device};
use crate::system::{console, files};

/// Show where a model step's time goes, by op and by call site
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  bench-gate run --manifest manifests/cpu-decode.toml\n  bench-gate rollup --step '*tiny*'"
)]
pub struct Args {
    /// Results files, or folders of them [default: .bench-gate/results.json]
    results: Vec<PathBuf>,
    /// Take the schedules from this manifest, instead of those stored with the results
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Only the steps whose full name matches; `*` matches anything
    #[arg(long, value_name = "GLOB", default_value = "*")]
    step: Glob,
    /// Also write the tables to this file as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    #[command(flatten)]
    output: OutputOptions,
    /// Exit 3 when any call is not measured
    #[arg(long)]
    strict: bool,
}

pub fn execute(args: Args) -> Result<Exit> {
    if let Some(path) = &args.markdown {
        output_file::check(path, Content::Rollup, args.results.iter().chain(&args.manifest))?;
    }
    let runs = results_files::load(&args.results)?;
    let unfinished = runs.iter().any(|results| !results.finished);
    if runs.iter().any(|results| results.commit != runs[0].commit) {
        console::warn("these results are of several commits; each device's newest time for a case is used");
    }
    let mut steps = all_steps(&by_device(runs), args.manifest.clone())?;
    let example = steps.first().map(|step| step.summary.name.clone()).unwrap_or_default();
    steps.retain(|step| args.step.matches(&step.summary.name));
    ensure!(!steps.is_empty(), "--step `{}` matches no step; one is called `{example}`", args.step);

    if let Some(path) = &args.markdown {
        files::write_atomic(path, breakdowns(&steps, Style::Markdown) + "\n")?;
    }
    let shortfall = shortfall(&steps, unfinished, args.strict);
    let exit = if shortfall.is_some() { Exit::NoVerdict } else { Exit::Pass };
    let document = json!({"schema": SCHEMA, "exit_code": exit.code(), "steps": steps});
    args.output.print(document, || breakdowns(&steps, Style::Terminal))?;
    shortfall.into_iter().for_each(console::note);
    Ok(exit)
}

fn all_steps(runs: &[Results], manifest: Option<PathBuf>) -> Result<Vec<Breakdown>> {
    if manifest.is_none() {
        let steps: Vec<Breakdown> = runs.iter().flat_map(|results| Breakdown::all(results, &results.sweeps)).collect();
        ensure!(
            !steps.is_empty(),
            "these results hold no whole step; run a manifest with a [[schedule]] and no --filter on its cases, \
             or name one with --manifest"
        );
        return Ok(steps);
    }
    let manifest = manifest::load(&Selection { manifest, ..Selection::default() })?;
    ensure!(!manifest.sweeps.steps.is_empty(), "{} has no [[schedule]]", manifest.path.display());
    Ok(runs.iter().flat_map(|results| Breakdown::all(results, &manifest.sweeps)).collect())
}

/// Why success would not be honest.
fn shortfall(steps: &[Breakdown], unfinished: bool, strict: bool) -> Option<&'static str> {
    if unfinished {
        Some("These results are from a run that did not finish.")
    } else if steps.iter().all(|step| step.summary.measured_calls == 0) {
        Some("No call was measured.")
    } else if strict && steps.iter().any(|step| step.summary.partial) {
        Some("Some calls are not measured, which --strict does not allow.")
    } else {
        None
    }
}
