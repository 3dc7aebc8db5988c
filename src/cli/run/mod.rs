//! `run`: measure, retry would-be reds, judge.

mod modes;
mod start;

use std::path::PathBuf;

use anyhow::{Result, anyhow};

use super::acceptances::AcceptOptions;
use super::options::{ClockOptions, DEFAULT_RESULTS, HistoryOptions, ThresholdOptions, default_path};
use super::outcome::OutcomeOptions;
use super::output_file::{self, Content};
use super::pairing::PairedOptions;
use super::{Exit, results_files};
use crate::manifest::kernel::Arch;
use crate::manifest::{self, Selection};
use crate::results::{Mode, Results};
use crate::rollup::Findings;
use crate::run::{Base, NightlyPairs, PairingConfig, Run, Spares};
use crate::verdict::judge::{self, Judged};
use crate::verdict::{Report, Thresholds};
use crate::workload::kernel::{self, Profiler};
use modes::Driver;
use start::Start;

/// Run the benchmarks and check for regressions
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bench-gate run                        against history
  bench-gate run --against base         paired with the merge base; needs no history
  bench-gate run --reference            a nightly, to `record` afterwards
  bench-gate run --reference --anchor   a nightly that compares across machines")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Where to save the results [default: .bench-gate/results.json]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Nightly mode: the median of five fresh runs, and exit 0 whatever moved. A step is paired and bisected
    #[arg(long, conflicts_with_all = ["against", "confirm"])]
    reference: bool,
    /// Judge against this output of `expectations` instead of history
    #[arg(long, value_name = "FILE")]
    expectations: Option<PathBuf>,
    /// Only compile the kernels and Triton ops, and measure their registers, spills and shared memory; needs no GPU
    #[arg(long)]
    compile_only: bool,
    /// The architectures for --compile-only, such as sm_80,sm_90,gfx942 [default: each case's `arch`, or sm_90]
    #[arg(long, requires = "compile_only", value_delimiter = ',')]
    arch: Vec<Arch>,
    /// Profile every kernel case with Nsight Compute, and not only those that regressed
    #[arg(long, conflicts_with = "compile_only")]
    counters: bool,
    /// Count instructions instead of timing, for every command and suite that allows it
    #[arg(long, conflicts_with = "compile_only")]
    instructions: bool,
    /// Also count the heap allocations of every command and suite that allows it
    #[arg(long, conflicts_with = "compile_only")]
    allocations: bool,
    /// `off` skips the profiles and hardware counters that explain regressions
    #[arg(long, env = "BENCH_GATE_PROFILE", value_parser = ["on", "off"], default_value = "on", hide_env_values = true)]
    profile: String,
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
    #[command(flatten)]
    paired: PairedOptions,
}

impl Args {
    fn mode(&self) -> Mode {
        match (&self.paired.against, &self.paired.confirm) {
            (Some(_), _) => Mode::Against,
            (_, Some(_)) => Mode::Confirm,
            _ if self.reference => Mode::Reference,
            _ => Mode::Gate,
        }
    }
}

pub fn execute(args: Args) -> Result<Exit> {
    let out = args.out.clone().unwrap_or_else(|| default_path(DEFAULT_RESULTS));
    let inputs = [
        args.selection.manifest.clone().unwrap_or_else(|| default_path(manifest::DEFAULT_NAME)),
        args.thresholds.path(),
    ];
    // Before anything can fail, so that yesterday's results are never read as today's.
    output_file::clear(&out, Content::Results, inputs.iter().chain(&args.expectations))?;
    let thresholds = args.thresholds.load()?;
    let gpu = if args.compile_only { None } else { kernel::identify() };
    let Start { manifest, mut results, timeline } = Start::new(&args, gpu.as_ref())?;
    let base = results.base_commit.clone().map(|commit| Base::new(commit, &manifest).with_same_benchmarks());

    let profiler =
        args.counters.then(Profiler::find).transpose().map_err(|problem| anyhow!("--counters: {problem}"))?;
    let guard = args.clocks.acquire(&manifest, gpu.as_ref())?;
    if !manifest.times_nothing() {
        start::describe_machine(&mut results, &guard, gpu);
    }
    let device = results.device.clone();
    let base_thresholds = Thresholds::before_change(&results);
    let may_accept_a_red = results.acceptances.iter().any(|it| !it.merged);
    let config = PairingConfig {
        base_thresholds: base_thresholds.as_ref(),
        may_accept_a_red,
        ..args.paired.args.config(&thresholds, &device)
    };
    let save = |results: &Results| results_files::write(&out, results);
    let spares = if args.paired.all { Spares::Nothing } else { Spares::Cases };
    let run = Run::new(&manifest, &guard, PairingConfig { spares, ..config }, results, &save)?;
    let (mut results, timeline) =
        Driver { args: &args, run, timeline, thresholds: &thresholds, profiler }.drive(base)?;
    if args.reference {
        let profiles = args.profile == "on";
        let pairs = NightlyPairs { manifest: &manifest, guard: &guard, config, timeline: &timeline, profiles };
        // Each stage may take long, and a job that is cut short keeps the stages before it.
        save(&results)?;
        if args.paired.anchor {
            pairs.add_ratios(&mut results);
            save(&results)?;
        }
        let steps = pairs.settle_steps(&mut results);
        save(&results)?;
        pairs.find_culprits(&mut results, steps);
    }

    let troubles: Vec<_> = [
        save(&results),
        results_files::write_flame_graphs(&out, &results),
        results_files::write_machine_code_diff(&out, &results),
        guard.release(),
    ]
    .into_iter()
    .filter_map(Result::err)
    .collect();
    if !args.outcome.json && !args.outcome.strict {
        // The guard said so at the start, and once is enough.
        results.unpinned.clear();
    }
    let mut report = Report { is_strict: args.outcome.strict, ..Report::default() };
    judge::add_device(&mut report, &[Judged::new(&results, &timeline, &thresholds)]);
    judge::note_idle_rules(&mut report, std::slice::from_ref(&results), &thresholds);
    judge::note_cases_without_a_device(&mut report, std::slice::from_ref(&results));
    report.sort();
    let exit = args.outcome.exit(&report, !args.reference, &troubles);
    args.outcome.show(&report, &Findings::of([&results], &report), exit, &troubles)
}
