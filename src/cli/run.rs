//! `run`: measure, retry would-be reds, judge.

use std::path::PathBuf;

use anyhow::Result;

use super::acceptances::{self, AcceptOptions};
use super::options::{ClockOptions, DEFAULT_RESULTS, HistoryOptions, ThresholdOptions, default_path};
use super::outcome::OutcomeOptions;
use super::{Exit, basis, provenance, results_files};
use crate::clocks::Guard;
use crate::github::Actions;
use crate::history::Timeline;
use crate::manifest::kernel::Arch;
use crate::manifest::{self, Case, Manifest, Selection};
use crate::measure::cuda::{self, Gpu};
use crate::measure::suite::{Method, Suite};
use crate::proposal;
use crate::results::{Fingerprint, Mode, Results};
use crate::system::git::Git;
use crate::system::{files, machine};
use crate::verdict::judge::{self, Judged};
use crate::verdict::{Report, Row, Thresholds};

/// A nightly's value is the median of this many, so that one disturbed run sets no baseline.
const REFERENCE_ATTEMPTS: usize = 5;

/// Measure the manifest's cases, retry would-be reds, and judge
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bench-gate run                      against history
  bench-gate run --against base       paired with the merge base; needs no history
  bench-gate run --reference          a nightly, to `record` afterwards")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Where to save the results [default: .bench-gate/results.json]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Nightly mode: the median of five fresh runs, no retry, and exit 0 whatever moved
    #[arg(long)]
    reference: bool,
    /// Judge against this output of `expectations` instead of history
    #[arg(long, value_name = "FILE")]
    expectations: Option<PathBuf>,
    /// Only compile the kernels, and measure their registers, spills and shared memory; needs no GPU
    #[arg(long, requires = "arch")]
    compile_only: bool,
    /// The architecture for --compile-only, such as sm_90
    #[arg(long, requires = "compile_only")]
    arch: Option<Arch>,
    #[command(flatten)]
    accept: AcceptOptions,
    #[command(flatten)]
    history: HistoryOptions,
    #[command(flatten)]
    thresholds: ThresholdOptions,
    #[command(flatten)]
    clocks: ClockOptions,
    #[command(flatten)]
    outcome: OutcomeOptions,
}

pub fn execute(args: Args) -> Result<Exit> {
    let out = args.out.clone().unwrap_or_else(|| default_path(DEFAULT_RESULTS));
    // Before anything can fail, so that yesterday's results are never read as today's.
    files::remove_if_present(&out)?;
    let save = |results: &Results| results_files::write(&out, results);

    let manifest = manifest::load(&args.selection)?;
    let thresholds = args.thresholds.load()?;
    let gpu = if args.compile_only { None } else { cuda::identify() };
    let (mut results, timeline) = prepare(&args, &manifest, gpu.as_ref())?;

    let guard = if args.compile_only { None } else { Some(args.clocks.acquire(&manifest, gpu.as_ref())?) };
    let method = match (&args.arch, &guard) {
        (Some(arch), _) => Method::Compile(arch),
        (None, Some(guard)) => Method::Measure(guard),
        (None, None) => unreachable!("clap requires --arch with --compile-only"),
    };
    if let Some(guard) = &guard {
        describe_machine(&mut results, guard, gpu);
    }
    let mut suite = Suite::new(&manifest, method, results, &save)?;
    measure(&args, &mut suite, &timeline, &thresholds)?;
    let results = suite.finish();

    let troubles: Vec<_> =
        [save(&results).err(), guard.and_then(|guard| guard.release().err())].into_iter().flatten().collect();
    let mut report = Report::default();
    judge::add_device(&mut report, &[Judged::new(&results, &timeline, &thresholds)]);
    report.sort();
    let exit = args.outcome.exit(&report, !args.reference, &troubles);
    args.outcome.show(&report, "", exit, &troubles)
}

/// Everything that can fail for a reason other than a case does so before the measuring starts.
fn prepare(args: &Args, manifest: &Manifest, gpu: Option<&Gpu>) -> Result<(Results, Timeline)> {
    let actions = Actions::from_env()?;
    let git = Git::discover(&manifest.root)?;
    let expectations = args.expectations.as_deref().map(basis::read_expectations).transpose()?;
    let device = args.history.device.clone();
    let device = device.or_else(|| expectations.as_ref()?.metrics.first()?.device.clone());
    let device = device.or_else(|| Some(format!("compile-{}", args.arch.as_ref()?)));
    let mut results =
        provenance::start(device.unwrap_or_else(|| provenance::default_device(gpu)), git.as_ref(), &actions);

    let selected: Vec<&Case> = manifest.cases.iter().filter(|case| case.selected).collect();
    results.environment = cuda::preflight(&selected, args.arch.as_ref())?;
    results.environment.insert("os".into(), machine::os());
    results.provenance.manifest_hash = Some(manifest.hash.clone());
    (results.finished, results.shard) = (false, args.selection.shard);
    results.mode = if args.reference { Mode::Reference } else { Mode::Gate };
    results.acceptances = args.accept.accept.clone();
    if !args.compile_only {
        results.sweeps = manifest.sweeps.clone();
    }

    results.expectations = expectations;
    let timeline = match results.expectations {
        Some(_) => Timeline::empty(&results.device),
        None => read_history(args, &mut results)?,
    };
    if let Some(git) = &git {
        let nightlies = judge::nightlies(&results, &timeline);
        acceptances::read_trailers(&mut results, git, proposal::ci_base(git, &actions), &nightlies, &args.thresholds);
    }
    Ok((results, timeline))
}

fn read_history(args: &Args, results: &mut Results) -> Result<Timeline> {
    let store = args.history.fetch()?;
    let timeline = basis::recent(&store, &results.device, results.commit.as_deref(), None)?;
    results.judged_against = timeline.runs.iter().map(|run| run.id.to_string()).collect();
    if timeline.foreign_runs > 0 && !timeline.runs.is_empty() {
        let left_out = crate::render::quantity::count(timeline.foreign_runs, "run");
        results.notes.push(format!("Left out of the baseline: {left_out} of commits that this one does not contain."));
    }
    Ok(timeline)
}

fn describe_machine(results: &mut Results, guard: &Guard, gpu: Option<Gpu>) {
    results.unpinned = guard.unpinned();
    results.environment.extend(gpu.as_ref().map(|gpu| ("driver".into(), gpu.driver.clone())));
    let (cpu, cores, gpu) = (machine::cpu_model(), machine::cores(), gpu.map(|gpu| gpu.name));
    results.fingerprint = Some(Fingerprint { cpu, cores, gpu, clocks: guard.pinned() });
}

fn measure(args: &Args, suite: &mut Suite, timeline: &Timeline, thresholds: &Thresholds) -> Result<()> {
    let names = |results: &Results, wanted: fn(&Row) -> bool| -> Vec<String> {
        Judged::new(results, timeline, thresholds).rows().into_iter().filter(wanted).map(|row| row.name).collect()
    };
    if args.reference {
        // Whole passes, so that a case's attempts are spread over the run.
        return (1..=REFERENCE_ATTEMPTS)
            .try_for_each(|pass| suite.pass(&format!("pass {pass} of {REFERENCE_ATTEMPTS}"), &suite.open_cases()));
    }
    suite.pass("measuring", &suite.open_cases())?;
    suite.retry(|results| names(results, Row::is_red))
}
