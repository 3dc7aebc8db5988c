//! Everything that can fail for a reason other than a case, done before the measuring starts.

use anyhow::Result;

use super::Args;
use crate::checkout::revision;
use crate::cli::{acceptances, baseline_source, provenance};
use crate::clocks::Guard;
use crate::github::Actions;
use crate::history::Timeline;
use crate::manifest::kernel::Arch;
use crate::manifest::{self, Case, Manifest, Selection};
use crate::pull_request::{self, TestedChange};
use crate::render::quantity::count;
use crate::results::{Fingerprint, Mode, Results, check_device, digest};
use crate::system::git::Git;
use crate::system::machine;
use crate::verdict::judge;
use crate::workload::kernel::{self, Gpu};

pub struct Start {
    pub manifest: Manifest,
    /// With no metric yet.
    pub results: Results,
    pub timeline: Timeline,
}

impl Start {
    /// Also loads the manifest, less the cases that are not for this device.
    pub fn new(args: &Args, gpu: Option<&Gpu>) -> Result<Self> {
        let expectations = args.expectations.as_deref().map(baseline_source::read_expectations).transpose()?;
        let device = args.history.device.clone();
        let device = device.or_else(|| expectations.as_ref()?.metrics.first()?.device.clone());
        let device = device.or_else(|| args.compile_only.then(|| compiling_device(&args.arch)));
        let device = device.unwrap_or_else(|| provenance::default_device(gpu));
        let mut manifest = manifest::load(&Selection {
            compile_for: args.compile_only.then(|| args.arch.clone()),
            counts_instructions: args.instructions,
            counts_allocations: args.allocations,
            device_names: provenance::names_of(&device, gpu),
            ..args.selection.clone()
        })?;
        let (actions, git) = (Actions::from_env()?, Git::discover(&manifest.root)?);
        let mut results = Results { expectations, ..provenance::start(device, git.as_ref(), &actions) };

        let ci_base = git.as_ref().and_then(|git| pull_request::ci_base(git, &actions));
        results.base_commit = args
            .paired
            .revision()
            .map(|name| base_commit(name, &manifest, &actions, ci_base.as_deref()))
            .transpose()?;
        let change = git.and_then(|git| TestedChange::open(&git, ci_base.or(results.base_commit.clone())));
        let edit = change.as_ref().filter(|_| manifest.has_exemptions());
        let edit = edit.and_then(|change| change.before_edit(&manifest.path, results.base_commit.is_some()));
        let before = edit.as_ref().map(|(_, before)| before.as_str());
        manifest.apply_exemptions(before);
        results.notes.extend(manifest.keep_measuring(before, results.base_commit.is_some()));
        results.notes.extend(manifest.notes_on_archs());
        describe_run(&mut results, args, &manifest)?;

        let timeline = match results.mode {
            Mode::Against => Timeline::empty(&results.device),
            _ => read_history(args, &mut results)?,
        };
        if let Some(change) = change {
            let nightlies = judge::nightlies(&results, &timeline);
            acceptances::read_trailers(&mut results, change, &nightlies, &args.thresholds);
        }
        Ok(Self { manifest, results, timeline })
    }
}

/// Such as `compile-sm_90`. What is compiled is the same on every machine.
fn compiling_device(archs: &[Arch]) -> String {
    let name = archs.iter().fold("compile".to_owned(), |name, arch| format!("{name}-{arch}"));
    check_device(&name).unwrap_or_else(|_| format!("compile-{}", digest(name)))
}

/// `ci_base` is what CI says that the change is proposed on top of.
fn base_commit(name: &str, manifest: &Manifest, actions: &Actions, ci_base: Option<&str>) -> Result<String> {
    let git = revision::repository(&manifest.root)?;
    if name != "base" {
        return revision::resolve(&git, name);
    }
    let base = revision::merge_base(&git, ci_base)?;
    pull_request::require_checked_out(&git, actions, &base).map(|()| base)
}

fn describe_run(results: &mut Results, args: &Args, manifest: &Manifest) -> Result<()> {
    let selected: Vec<&Case> = manifest.cases.iter().filter(|case| case.selected).collect();
    results.environment = kernel::preflight(&selected)?;
    results.environment.insert("os".into(), machine::os());
    results.provenance.manifest_hash = Some(manifest.hash.clone());
    (results.finished, results.mode, results.shard) = (false, args.mode(), args.selection.shard);
    results.paired_floor_pct = args.paired.args.floor_pct();
    results.acceptances = args.accept.accept.clone();
    if !args.compile_only {
        results.sweeps = manifest.sweeps.clone();
    }
    Ok(())
}

pub fn describe_machine(results: &mut Results, guard: &Guard, gpu: Option<Gpu>) {
    results.unpinned = guard.unpinned();
    results.environment.extend(gpu.as_ref().map(|gpu| ("driver".into(), gpu.driver.clone())));
    let (cpu, cores, gpu) = (machine::cpu_model(), machine::cores(), gpu.map(|gpu| gpu.name));
    results.fingerprint = Some(Fingerprint { cpu, cores, gpu, clocks: guard.pinned() });
}

/// Also names the runs in `results`, so that `report` judges against the same ones.
pub fn read_history(args: &Args, results: &mut Results) -> Result<Timeline> {
    if results.expectations.is_some() {
        return Ok(Timeline::empty(&results.device));
    }
    let store = args.history.fetch()?;
    let timeline = baseline_source::recent(&store, &results.device, results.commit.as_deref(), results.time)?;
    results.judged_against = timeline.runs.iter().map(|run| run.id.to_string()).collect();
    results.history_problem = baseline_source::problem(&store, &timeline, &args.history)?;
    if !timeline.runs.is_empty() && timeline.foreign_runs > 0 {
        let runs = count(timeline.foreign_runs, "run");
        results.notes.push(format!("Left out of the baseline: {runs} of commits that this one lacks."));
    }
    let unchecked =
        |why| format!("History may hold nightlies of commits that this one lacks, since git cannot tell: {why}");
    results.notes.extend(timeline.unchecked_ancestry.as_ref().map(unchecked));
    Ok(timeline)
}
