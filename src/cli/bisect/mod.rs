//! `bisect`.

mod text;

use anyhow::Result;
use serde::Serialize;

use super::options::{ClockOptions, OutputOptions, ThresholdOptions};
use super::pairing::PairingArgs;
use super::{Exit, provenance};
use crate::checkout::{Cache, revision};
use crate::manifest::{self, Case, Selection};
use crate::results::SCHEMA;
use crate::run::bisect::{self, Bisection, Commits, Conclusion};
use crate::run::{PairingConfig, RUN_RISK};
use crate::sample::Both;
use crate::system::console;
use crate::workload::{Runner, kernel};

/// Find the commit that made a case slower, by paired runs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bench-gate bisect v1.4.0 HEAD --filter 'sort/*'")]
pub struct Args {
    /// A commit that was still fast
    good: String,
    /// A later commit that is slow
    bad: String,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    pairing: PairingArgs,
    #[command(flatten)]
    thresholds: ThresholdOptions,
    /// The device whose threshold rules apply [default: derived from the CPU and GPU models]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    #[command(flatten)]
    clocks: ClockOptions,
    #[command(flatten)]
    output: OutputOptions,
}

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    exit_code: u8,
    good: &'a str,
    bad: &'a str,
    #[serde(flatten)]
    bisection: &'a Bisection,
}

pub fn execute(args: Args) -> Result<Exit> {
    let gpu = kernel::identify();
    let device = args.device.unwrap_or_else(|| provenance::default_device(gpu.as_ref()));
    let device_names = provenance::names_of(&device, gpu.as_ref());
    let (mut manifest, thresholds) =
        (manifest::load(&Selection { device_names, ..args.selection })?, args.thresholds.load()?);
    manifest.apply_exemptions(None);
    let git = revision::repository(&manifest.root)?;
    let (good, bad) = (revision::resolve(&git, &args.good)?, revision::resolve(&git, &args.bad)?);
    let cases: Vec<&Case> = manifest.cases.iter().filter(|case| case.selected).collect();
    kernel::preflight(&cases)?;
    let risk = RUN_RISK / cases.len().max(1) as f64;
    let config = PairingConfig { risk, ..args.pairing.config(&thresholds, &device) };

    let cache = Cache::open(&manifest)?;
    let guard = args.clocks.acquire(&manifest, gpu.as_ref())?;
    let mut commits = Commits::new(&manifest, Runner::new()?, cache, &guard);
    let ends = Both { base: good.as_str(), head: &bad };
    let progress = |commits: Both<&str>, finding: &_| console::note(text::step(commits, finding));
    let bisection = bisect::bisect(&mut commits, &git, ends, &cases, &config, &progress)?;

    let exit = match bisection.conclusion {
        Conclusion::Found | Conclusion::Ambiguous | Conclusion::SpreadOut => Exit::Regression,
        Conclusion::NoDifference => Exit::Pass,
        Conclusion::Inconclusive => Exit::NoVerdict,
    };
    let document = Document { schema: SCHEMA, exit_code: exit.code(), good: &good, bad: &bad, bisection: &bisection };
    let subject = |commit: &str| git.ask(["log", "-1", "--format=%s", commit, "--"]).unwrap_or_default();
    args.output.print(document, || text::summary(&bisection, subject))?;
    commits.notes().for_each(console::note);
    guard.release().map(|()| exit)
}
