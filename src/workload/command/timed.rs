//! A command timed from outside. Beside a base it runs in shared-core pairs where they are valid, and always in
//! alternating pairs too.

use std::time::Duration;

use super::inspection::ObservedUse;
use super::{command_of, shared_core};
use crate::process::{CAN_SHARE_A_CORE, Job, Launch, Usage};
use crate::results::{Failure, Measured, Metric, PairedMethod, SharedCoreFitness, Unit};
use crate::sample::{Both, Pace, PairedLength, Reading, Request, STRETCH, SampleCount, Session, Side, SideFailure};
use crate::workload::{Runner, Targets};

const DEFAULT_WARMUP: u32 = 1;
/// Three are the fewest of which a median can ignore one. More than the most would add to the
/// results file and not to the median's precision.
const SAMPLES: SampleCount =
    SampleCount { fewest: 3, most: 10_000, time: Duration::from_secs(1), stops_when_steady: false };
/// Runs asked for at a time: enough to hide the round trip, and too few to grow the launcher.
const BATCH: usize = 100;
/// Where libraries land decides how many of their pages are mapped, and Linux counts pages in
/// batches for each core, so equal programs differ by this much.
const RSS_RESOLUTION_BYTES: f64 = 512.0 * 1024.0;
/// Alternating pairs that come before any shared-core pair, to show what kind of program it is.
const OPENING_ALTERNATING: usize = 3;
const SHARED_CORE_PER_ALTERNATING: usize = 6;
/// Shared-core pairs by which a distortion is told from a disturbance.
const OPENING_SHARED_CORE: usize = 3;

pub struct Timed<'a> {
    runner: &'a mut Runner,
    targets: &'a Targets<'a>,
    jobs: Both<Job>,
    /// Why there will be no more shared-core pairs.
    barred: Option<String>,
    alternating: Vec<Both<Usage>>,
    shared_core: Vec<Both<Usage>>,
    /// Those of a lone side that are in no total yet.
    alone: Vec<Usage>,
}

impl<'a> Timed<'a> {
    pub fn open(runner: &'a mut Runner, targets: &'a Targets<'a>) -> Result<Self, SideFailure> {
        let command = |side: Side| command_of(&targets[side]).map_err(|failure| side.failed(failure));
        let commands = Both { base: command(Side::Base)?, head: command(Side::Head)? };
        let jobs =
            Both::from_fn(|side| runner.job(targets[side].case, &commands[side].command, &targets[side].measured));
        let (alternating, shared_core, alone) = Default::default();
        let mut timed = Self { runner, targets, jobs, barred: None, alternating, shared_core, alone };
        timed.barred = timed.warm_up(commands.base.run_together && commands.head.run_together)?.map(Into::into);
        Ok(timed)
    }

    /// Returns what rules a shared-core pair out from the start.
    fn warm_up(&mut self, may_share_a_core: bool) -> Result<Option<&'static str>, SideFailure> {
        let launcher = self.runner.launcher.pid().map_err(|error| Side::Head.failed(error))?;
        let order: &[Side] = if self.targets.base.is_some() { &[Side::Base, Side::Head] } else { &[Side::Head] };
        let mut run = |fewest: u32| {
            Both::in_turn(order, |side| {
                let mut left = self.targets[side].case.warmup.unwrap_or(DEFAULT_WARMUP).max(fewest) as usize;
                while left > 0 {
                    left -= self.repeat(side, left, Duration::MAX)?.len();
                }
                Ok(())
            })
        };
        if order.len() == 1 || !may_share_a_core || !CAN_SHARE_A_CORE {
            run(0)?;
            return Ok(Some(if may_share_a_core { "it needs Linux" } else { "the case opts out" }));
        }
        let (seen, outcome) = ObservedUse::during(launcher, || run(1));
        outcome.map(|_| shared_core::ruled_out_by(seen))
    }

    /// At least one run.
    fn repeat(&mut self, side: Side, most: usize, within: Duration) -> Result<Vec<Usage>, Failure> {
        let launch = Launch::Repeat { job: self.jobs[side].clone(), times: most.min(BATCH), within };
        Ok(self.runner.launcher.run(&launch)?.runs)
    }

    fn fitness(&self) -> SharedCoreFitness {
        let fitness = shared_core::fitness(&self.alternating);
        SharedCoreFitness { ruled_out: self.barred.clone().or(fitness.ruled_out), ..fitness }
    }

    fn is_shared_core_due(&self) -> bool {
        self.barred.is_none()
            && self.shared_core.len()
                < (self.alternating.len() + 1).saturating_sub(OPENING_ALTERNATING) * SHARED_CORE_PER_ALTERNATING
    }

    fn run_alternating(&mut self, order: &[Side]) -> Result<Both<Measured>, SideFailure> {
        let runs = Both::in_turn(order, |side| Ok(self.repeat(side, 1, Duration::ZERO)?[0]))?;
        let pair = runs.map(|run| run.unwrap_or_default());
        self.alternating.push(pair);
        Ok(pair.map(|run| metrics(run, shared_core::undisturbed_wall(run))))
    }

    /// Fails with the way in which the two copies collided.
    fn run_on_one_core(&mut self, leader: Side) -> Result<Both<Measured>, String> {
        // One copy may wait for ever for what the other holds.
        let alone = self.alternating.iter().map(|pair| pair.base.wall + pair.head.wall).fold(0.0, f64::max);
        let timeout = Duration::from_secs((5.0 * alone) as u64 + 2);
        let Both { base, head } = self.jobs.map(|job| Job { timeout, ..job.clone() });
        let reply = self.runner.launcher.run(&Launch::SharedCore(if leader == Side::Head {
            [head, base]
        } else {
            [base, head]
        }));
        let runs = reply.map_err(|failure| format!("run beside the other, one copy {}", failure.reason))?.runs;
        let pair = Both::from_fn(|side| runs[usize::from(side != leader)]);
        self.shared_core.push(pair);
        if self.shared_core.len() == OPENING_SHARED_CORE
            && shared_core::is_distorted(&self.alternating, &self.shared_core)
        {
            return Err("two copies at once disturb each other".into());
        }
        Ok(pair.map(|run| metrics(run, run.cpu)))
    }
}

impl Session for Timed<'_> {
    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        let &[leader, _] = request.order else {
            let runs = self.repeat(Side::Head, request.most, request.within).map_err(|it| Side::Head.failed(it))?;
            self.alone.extend(&runs);
            return Ok(runs.iter().map(|run| Reading::of_head(metrics(run, run.wall))).collect());
        };
        let shared_core =
            (request.shared_core_helps && self.is_shared_core_due()).then(|| self.run_on_one_core(leader));
        let (method, Both { base, head }) = match shared_core {
            Some(Ok(pair)) => (PairedMethod::SharedCoreCpuTime, pair),
            Some(Err(collision)) => {
                self.barred = Some(collision);
                self.targets.each(|target| self.runner.setup(target.case, &target.built))?;
                (PairedMethod::Alternating, self.run_alternating(request.order)?)
            }
            None => (PairedMethod::Alternating, self.run_alternating(request.order)?),
        };
        let sides = Both { base: Some(Ok(base)), head: Some(Ok(head)) };
        Ok(vec![Reading { benchmark: 0, method, sides, shared_core_fitness: Some(self.fitness()) }])
    }

    /// Beside a base, the pairs themselves give the total.
    fn stretch(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        if request.order.len() > 1 {
            return Ok(Vec::new());
        }
        let mut runs = std::mem::take(&mut self.alone);
        if runs.is_empty() {
            while runs.len() < SAMPLES.fewest || runs.iter().map(|run| run.wall).sum::<f64>() < STRETCH.as_secs_f64() {
                runs.extend(self.repeat(Side::Head, BATCH, STRETCH / 4).map_err(|it| Side::Head.failed(it))?);
            }
        }
        let mean = runs.iter().map(shared_core::undisturbed_wall).sum::<f64>() / runs.len() as f64;
        let total = Measured::of(vec![Metric::new("wall_time", mean, Unit::Seconds)]);
        Ok(vec![Reading { method: PairedMethod::Totals, ..Reading::of_head(total) }])
    }

    fn outlives_a_crash(&self) -> bool {
        true
    }

    fn pace(&self) -> Pace {
        Pace { alone: SAMPLES, paired: PairedLength::Case }
    }
}

fn metrics(run: &Usage, wall_time: f64) -> Measured {
    let metric = |name, value: Option<f64>, unit| Metric::from_samples(name, Vec::from_iter(value), unit);
    let metrics = [
        metric("wall_time", Some(wall_time), Unit::Seconds),
        metric("cpu_time", Some(run.cpu), Unit::Seconds).map(Metric::tracked_only),
        metric("peak_rss", run.peak_rss_bytes, Unit::Bytes).map(|it| Metric { resolution: RSS_RESOLUTION_BYTES, ..it }),
    ];
    Measured::of(metrics.into_iter().flatten().collect())
}
