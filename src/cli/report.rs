//! `report`: judge results files, and publish the outcome.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::acceptances::{self, AcceptOptions};
use super::options::{FleetOptions, HistoryOptions, ThresholdOptions};
use super::outcome::OutcomeOptions;
use super::publication::{self, PublishOptions};
use super::{Exit, baseline_source, provenance, results_files};
use crate::github::Actions;
use crate::history::{Store, Timeline};
use crate::input::values::Percent;
use crate::pull_request::{self, TestedChange};
use crate::results::{Mode, Results};
use crate::rollup::Findings;
use crate::system::console;
use crate::system::git::Git;
use crate::verdict::judge::{self, Judged};
use crate::verdict::{Report, Thresholds};

/// For all of a fork's files together.
const UNTRUSTED_LIMIT: u64 = 128 << 20;

/// Judge results files, render the outcome, and comment on the pull request
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bench-gate report --pr 2384
  bench-gate report artifacts/ --expect rtx-4060 --expect h100 --strict")]
pub struct Args {
    /// Results files, or folders of them [default: .bench-gate/results.json]
    results: Vec<PathBuf>,
    /// Compare with these results instead of history
    #[arg(long, value_name = "RESULTS")]
    baseline: Vec<PathBuf>,
    #[command(flatten)]
    fleet: FleetOptions,
    /// The files come from a fork: limit their size, and ignore the limits and acceptances in them
    #[arg(long)]
    untrusted: bool,
    /// The smallest slowdown in pairs that counts, in percent [default: as in `run`]
    #[arg(long, value_name = "PCT")]
    floor: Option<Percent>,
    #[command(flatten)]
    publish: PublishOptions,
    #[command(flatten)]
    accept: AcceptOptions,
    #[command(flatten)]
    history: HistoryOptions,
    #[command(flatten)]
    thresholds: ThresholdOptions,
    #[command(flatten)]
    outcome: OutcomeOptions,
}

pub fn execute(mut args: Args) -> Result<Exit> {
    args.publish.remove_old_markdown(args.results.iter().chain(&args.baseline).chain([&args.thresholds.path()]))?;
    let actions = Actions::from_env()?;
    args.untrusted |= provenance::follows_a_fork(&actions);
    let outcome = judge_and_publish(&args, &actions);
    let exit = *outcome.as_ref().unwrap_or(&Exit::Error);
    if let Err(error) = publication::set_outputs(&actions, exit) {
        console::warn(format_args!("{error:#}"));
    }
    outcome
}

/// One bad file or one device's unreadable history hides no other device's regression.
fn judge_and_publish(args: &Args, actions: &Actions) -> Result<Exit> {
    let thresholds = args.thresholds.load()?;
    let baseline = if args.baseline.is_empty() { None } else { Some(results_files::load(&args.baseline)?) };

    let (mut files, mut errors) = read_all(args)?;
    files.sort_by(|a, b| a.device.cmp(&b.device).then(a.time.cmp(&b.time)));
    let mut judge = DeviceJudge { args, actions, thresholds, baseline, store: None };
    let mut report = Report { is_strict: args.outcome.strict, ..Report::default() };
    judge::note_unreported(&mut report, &files, &args.fleet.expect, &args.fleet.down());
    judge::note_cases_without_a_device(&mut report, &files);
    for device in files.chunk_by_mut(|a, b| a.device == b.device) {
        let judged = judge.add(&mut report, device);
        errors.extend(judged.with_context(|| format!("cannot judge {}", device[0].device)).err());
    }
    if report.devices.is_empty() && errors.len() == 1 {
        return Err(errors.remove(0));
    }
    for error in &errors {
        report.note_unreported("", format!("Left out: {error}."));
    }
    judge::note_idle_rules(&mut report, &files, &judge.thresholds);
    report.sort();

    let findings = Findings::of(&files, &report);
    let published = args.publish.publish(&report, &findings, &files, args.outcome.strict, actions);
    errors.extend(published);
    // Annotations go to stdout, which --json keeps for its document.
    if !args.outcome.json {
        publication::annotate(actions, &report);
    }
    let exit = args.outcome.exit(&report, true, &errors);

    args.outcome.show(&report, &findings, exit, &errors)
}

fn read_all(args: &Args) -> Result<(Vec<Results>, Vec<anyhow::Error>)> {
    // A job whose every device failed has no artifact, and the report should still name them.
    let awaited = |path: &&PathBuf| !args.fleet.expect.is_empty() && !path.exists() && path.extension().is_none();
    let present: Vec<PathBuf> = args.results.iter().filter(|path| !awaited(path)).cloned().collect();
    let paths =
        if present.is_empty() && !args.results.is_empty() { Vec::new() } else { results_files::find(&present)? };
    if args.untrusted {
        let size: u64 = paths.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum();
        anyhow::ensure!(size <= UNTRUSTED_LIMIT, "a fork's results may take {} MiB in all", UNTRUSTED_LIMIT >> 20);
    }
    let (mut files, mut errors) = (Vec::new(), Vec::new());
    for path in paths {
        match results_files::read(&path) {
            Ok(results) => files.push(admit(results, args)),
            Err(error) => errors.push(error),
        }
    }
    Ok((files, errors))
}

fn admit(mut results: Results, args: &Args) -> Results {
    if args.untrusted {
        (results.acceptances, results.expectations) = (Vec::new(), None);
    }
    let has_own_floor = args.untrusted || args.thresholds.thresholds.is_some();
    results.base_thresholds.take_if(|_| has_own_floor || args.floor.is_some());
    results.paired_floor_pct = args.floor.map(|floor| floor.0).or(results.paired_floor_pct.filter(|_| !has_own_floor));
    if !args.baseline.is_empty() {
        results.expectations = None;
    }
    if let Some(device) = args.history.device.clone().filter(|device| *device != results.device) {
        (results.device, results.judged_against) = (device, Vec::new());
    }
    results.acceptances.extend(args.accept.accept.iter().cloned());
    // Nothing here shows them, and a fleet's would fill memory.
    results.metrics.iter_mut().for_each(|metric| metric.samples = Vec::new());
    results
}

struct DeviceJudge<'a> {
    args: &'a Args,
    actions: &'a Actions,
    thresholds: Thresholds,
    baseline: Option<Vec<Results>>,
    /// Opened when first needed: paired results need none.
    store: Option<Store>,
}

impl DeviceJudge<'_> {
    fn add(&mut self, report: &mut Report, files: &mut [Results]) -> Result<()> {
        // Shards name the same runs, which are then read once.
        let (mut timelines, mut places) = (Vec::new(), Vec::new());
        for at in 0..files.len() {
            let named = &files[at].judged_against;
            if at == 0 || named.is_empty() || *named != files[at - 1].judged_against {
                timelines.push(self.timeline(&mut files[at])?);
            }
            places.push(timelines.len() - 1);
        }
        timelines.iter_mut().for_each(|timeline| self.thresholds.follow_renames(timeline, files));
        for (results, &place) in files.iter_mut().zip(&places) {
            self.add_trailers(results, &timelines[place]);
        }
        let judged =
            files.iter().zip(places).map(|(results, place)| Judged::new(results, &timelines[place], &self.thresholds));
        judge::add_device(report, &judged.collect::<Vec<_>>());
        Ok(())
    }

    fn timeline(&mut self, results: &mut Results) -> Result<Timeline> {
        let device = &results.device;
        if let Some(baseline) = &self.baseline {
            let timeline = Timeline::of_results(device, baseline)?;
            anyhow::ensure!(!timeline.runs.is_empty(), "--baseline has no results of that device");
            return Ok(timeline);
        }
        if results.expectations.is_some() || (results.mode == Mode::Against && results.judged_against.is_empty()) {
            return Ok(Timeline::empty(device));
        }
        let store = match &mut self.store {
            Some(store) => store,
            unopened => unopened.insert(self.args.history.fetch()?),
        };
        let timeline = baseline_source::of_results(store, results)?;
        results.history_problem =
            baseline_source::problem(store, &timeline, &self.args.history)?.or(results.history_problem.take());
        Ok(timeline)
    }

    /// `run` has read the trailers for its own results. Imported ones get them from this checkout,
    /// and a fork's get the merged ones, which may take a fetch and so waits for a red.
    fn add_trailers(&self, results: &mut Results, timeline: &Timeline) {
        let is_red = || Judged::new(results, timeline, &self.thresholds).rows().iter().any(|row| row.is_red());
        let Some(git) = (self.args.untrusted || results.mode == Mode::Imported).then(Git::here).flatten() else {
            return;
        };
        let head = git.commit("HEAD");
        let nightlies = judge::nightlies(results, timeline);
        if self.args.untrusted && is_red() {
            results.acceptances.extend(TestedChange::open(&git, head).iter().flat_map(|main| main.merged(&nightlies)));
        } else if !self.args.untrusted && head.is_some() && head == results.commit {
            results.provenance.fork |= self.actions.pull_request().is_some_and(|pull| pull.fork);
            if let Some(change) = TestedChange::open(&git, pull_request::ci_base(&git, self.actions)) {
                acceptances::read_trailers(results, change, &nightlies, &self.args.thresholds);
            }
        }
    }
}
