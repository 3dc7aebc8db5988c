//! One device's runs in memory, arranged by metric. Plain data: building it is the only change.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use jiff::Timestamp;

use super::layout::RunId;
use super::note::Acknowledgement;
use super::stored::StoredRun;
use crate::results::{
    Acceptance, Anchored, Better, Bisected, Coverage, Environment, Fingerprint, Results, StepCause, Unit,
};

#[derive(Debug, Default)]
pub struct Timeline {
    pub device: String,
    /// Oldest first.
    pub runs: Vec<Run>,
    /// In order of name.
    pub series: Vec<Series>,
    /// The digest of each case's latest definition.
    pub definitions: BTreeMap<String, String>,
    /// Likewise of each kernel case's instructions.
    pub machine_code: BTreeMap<String, String>,
    pub acknowledgements: Vec<Acknowledgement>,
    /// Runs that were passed over because their commits are not ancestors of the tested one.
    pub foreign_runs: usize,
    /// Why git could not tell which those are.
    pub unchecked_ancestry: Option<String>,
}

#[derive(Debug)]
pub struct Run {
    pub id: RunId,
    pub time: Timestamp,
    pub commit: Option<String>,
    /// Counts up from 0. Shards and reruns of one nightly share it.
    pub nightly: usize,
    pub fingerprint: Option<Fingerprint>,
    pub environment: Environment,
    /// Those merged since the nightly before.
    pub acceptances: Vec<Acceptance>,
    /// Why it sets no baseline.
    pub excluded: Option<String>,
    pub metrics: usize,
    pub bisected: Vec<Bisected>,
    /// Equal for equal fingerprints.
    pub(super) hardware: Option<usize>,
    ci_run: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Series {
    pub name: String,
    /// As in the newest run.
    pub parent: Option<String>,
    pub labels: BTreeMap<String, String>,
    /// Oldest first, one a run, excluded runs too.
    pub points: Vec<Point>,
    /// The values as they were measured, once [`Timeline::by_ratios`] has replaced them.
    pub plain: Vec<Point>,
    /// By run, for the runs that have any.
    pub(super) anchors: Vec<(u32, Vec<Anchored>)>,
    pub(super) steps: Vec<(u32, StepCause)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub value: f64,
    pub resolution: f64,
    /// An index into `Timeline::runs`.
    pub run: u32,
    pub coverage: Coverage,
    pub unit: Unit,
    pub better: Better,
    pub gated: bool,
    /// Its value comes from a ratio to an anchor, and so holds on any machine.
    pub is_ratio: bool,
}

impl Timeline {
    pub fn empty(device: &str) -> Self {
        Self { device: device.into(), ..Self::default() }
    }

    /// The timeline that recording `device`'s part of `results` would make.
    pub fn of_results(device: &str, results: &[Results]) -> Result<Self> {
        let mut own: Vec<&Results> = results.iter().filter(|results| results.device == device).collect();
        own.sort_by_key(|results| results.time);
        let mut builder = Builder::new(device);
        for results in own.into_iter().rev() {
            builder.add_older(RunId::new(results.time, &[])?, StoredRun::of(results), None);
        }
        Ok(builder.finish())
    }

    pub fn find(&self, name: &str) -> Option<&Series> {
        self.series.binary_search_by(|series| series.name.as_str().cmp(name)).ok().map(|at| &self.series[at])
    }

    pub fn run(&self, point: &Point) -> &Run {
        &self.runs[point.run as usize]
    }

    /// `None` where it is not known, or does not matter.
    pub fn hardware(&self, point: &Point) -> Option<usize> {
        self.run(point).hardware.filter(|_| !point.is_ratio)
    }
}

impl Series {
    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    pub fn step_at(&self, point: &Point) -> Option<&StepCause> {
        self.steps.binary_search_by_key(&point.run, |(run, _)| *run).ok().map(|at| &self.steps[at].1)
    }
}

impl Run {
    /// Whether `results` would be a shard or a rerun of the same nightly.
    pub fn is_same_nightly(&self, results: &Results) -> bool {
        self.shares_nightly_of(&results.commit, results.time, &results.provenance.ci_run)
    }

    /// The same commit again, on the same day or in the same workflow run.
    fn shares_nightly(&self, other: &Self) -> bool {
        self.shares_nightly_of(&other.commit, other.time, &other.ci_run)
    }

    fn shares_nightly_of(&self, commit: &Option<String>, time: Timestamp, ci_run: &Option<String>) -> bool {
        let day = |time: Timestamp| time.as_second().div_euclid(86_400);
        let together = day(self.time) == day(time) || (self.ci_run.is_some() && self.ci_run == *ci_run);
        self.commit == *commit && if self.commit.is_some() { together } else { self.time == time }
    }
}

/// Takes runs newest first, which is how the store finds them.
pub(super) struct Builder {
    timeline: Timeline,
    positions: HashMap<String, usize>,
}

impl Builder {
    pub fn new(device: &str) -> Self {
        Self { timeline: Timeline::empty(device), positions: HashMap::new() }
    }

    pub fn add_older(&mut self, id: RunId, stored: StoredRun, excluded: Option<String>) {
        let Timeline { runs, series, definitions, machine_code, .. } = &mut self.timeline;
        let run = runs.len() as u32;
        let metrics = stored.metrics.len();
        let mut next = 0;
        for mut metric in stored.metrics {
            let coverage = Coverage::of(&metric.labels);
            // Runs nearly always list their metrics in one order, which spares a look-up.
            let guess = series.get(next).is_some_and(|series| series.name == metric.name).then_some(next);
            let at = guess.or_else(|| self.positions.get(&*metric.name).copied()).unwrap_or_else(|| {
                let name = metric.name.into_owned();
                self.positions.insert(name.clone(), series.len());
                series.push(Series { name, parent: metric.parent, labels: metric.labels, ..Series::default() });
                series.len() - 1
            });
            let (value, resolution, unit, better) = (metric.value, metric.resolution, metric.unit, metric.better);
            let gated = metric.gated;
            series[at].points.push(Point { value, resolution, run, coverage, unit, better, gated, is_ratio: false });
            metric.anchors.retain(Anchored::is_usable);
            if !metric.anchors.is_empty() {
                series[at].anchors.push((run, metric.anchors));
            }
            series[at].steps.extend(metric.step.map(|step| (run, step)));
            next = at + 1;
        }
        for (case, definition) in stored.definitions {
            definitions.entry(case).or_insert(definition);
        }
        for (case, digest) in stored.machine_code {
            machine_code.entry(case).or_insert(digest);
        }
        runs.push(Run {
            id,
            time: stored.time,
            commit: stored.commit,
            nightly: 0,
            fingerprint: stored.fingerprint,
            environment: stored.environment,
            acceptances: stored.acceptances,
            excluded,
            metrics,
            bisected: stored.bisected,
            hardware: None,
            ci_run: stored.provenance.ci_run,
        });
    }

    /// How many nightlies have been added so far.
    pub fn nightlies(&self) -> usize {
        let counted: Vec<&Run> = self.timeline.runs.iter().filter(|run| run.excluded.is_none()).collect();
        counted.chunk_by(|a, b| a.shares_nightly(b)).count()
    }

    pub fn finish(self) -> Timeline {
        let mut timeline = self.timeline;
        let runs = &mut timeline.runs;
        runs.reverse();
        let (mut nightly, mut previous) = (0, None::<usize>);
        let mut fingerprints: Vec<Fingerprint> = Vec::new();
        for at in 0..runs.len() {
            if runs[at].excluded.is_none() {
                nightly += usize::from(previous.is_some_and(|previous| !runs[previous].shares_nightly(&runs[at])));
                previous = Some(at);
            }
            runs[at].nightly = nightly;
            runs[at].hardware = runs[at].fingerprint.as_ref().map(|own| {
                fingerprints.iter().position(|known| known == own).unwrap_or_else(|| {
                    fingerprints.push(own.clone());
                    fingerprints.len() - 1
                })
            });
        }
        for series in &mut timeline.series {
            series.points.reverse();
            series.points.iter_mut().for_each(|point| point.run = runs.len() as u32 - 1 - point.run);
            series.steps.reverse();
            series.steps.iter_mut().for_each(|(run, _)| *run = runs.len() as u32 - 1 - *run);
            series.anchors.reverse();
            series.anchors.iter_mut().for_each(|(run, _)| *run = runs.len() as u32 - 1 - *run);
        }
        timeline.series.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        timeline
    }
}
