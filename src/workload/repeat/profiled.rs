//! Both sides of one benchmark under the best profiler that there is for its code.

use std::mem;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::counted::WORK;
use super::meter::Subject;
use super::{Activity, Looks, Purpose, symbols};
use crate::instrument::profile::{Profile, callgrind, interpreter, perf};
use crate::process::{Job, Launch, Usage};
use crate::results::Failure;
use crate::sample::{Both, Side, SideFailure};
use crate::workload::command::undisturbed_wall;
use crate::workload::worker::protocol::Timed;
use crate::workload::{Prepared, Runner, Targets, service};

pub(super) const SAMPLING_TIME: Duration = Duration::from_secs(1);
/// A program whose Python or JavaScript ran for this share of its CPU time is profiled as that.
const INTERPRETED_SHARE: f64 = 0.4;
/// How many times slower a program runs under Valgrind, at worst.
const VALGRIND_SLOWDOWN: f64 = 60.0;
const MOST_EXECUTIONS: usize = 300;
const NO_PROFILER: &str =
    "there is no profiler here; install `perf` (with kernel.perf_event_paranoid at 2 or less) or `valgrind`";
/// Executes its arguments as often as the first of them says.
const REPEAT: &str = r#"left=$1; shift; while [ "$left" -gt 0 ]; do "$@" || exit; left=$((left - 1)); done"#;

#[derive(Default)]
pub struct Profiled {
    pub profiles: Both<Profile>,
    /// Of a Python benchmark, where the change edits compiled code: its time in the project's own modules.
    pub extensions: Option<Both<Profile>>,
    pub activity: Both<Activity>,
    /// The head's CPU time over the base's, for a program whose metric may cover only a part of it.
    pub cpu_ratio: Option<f64>,
    /// Likewise for instructions.
    pub instruction_ratio: Option<f64>,
}

/// Profiles the benchmarks of one case.
pub struct Profiler<'a> {
    runner: &'a mut Runner,
    prepared: Prepared<'a>,
    scratch: PathBuf,
    pub deadline: Instant,
    has_added_symbols: bool,
    /// Whether a Python benchmark is worth a native profile too.
    pub sees_extensions: bool,
}

impl<'a> Profiler<'a> {
    /// It builds and prepares again, since later cases and shuffled layouts may have replaced what was measured.
    pub fn open(runner: &'a mut Runner, targets: Targets<'a>, deadline: Instant) -> Result<Self, SideFailure> {
        targets.each(|target| runner.build(target.case, &target.built))?;
        let mut prepared = Prepared::all(runner, targets, &[])?;
        prepared.list(runner, &|_| None)?;
        Ok(Self {
            scratch: runner.scratch().into(),
            runner,
            prepared,
            deadline,
            has_added_symbols: false,
            sees_extensions: false,
        })
    }

    /// `by_instructions` prefers counting them to sampling, and `counts` asks for their ratio in any case.
    pub fn profile(&mut self, benchmark: &str, by_instructions: bool, counts: bool) -> Result<Profiled, Failure> {
        if self.prepared.targets.head.case.service().is_some() {
            return service::profile(self.runner, &self.prepared.targets);
        }
        let iterations = self.iterations(benchmark)?;
        let sampled = iterations.map_or(1, |count| (count as f64 * SAMPLING_TIME.div_duration_f64(WORK)) as u64);
        let mut found = Profiled::default();
        let plain = both(|side| self.run_plainly(side, benchmark, sampled, &mut found))?;
        let reports_itself = self.prepared.targets.head.case.reports_itself();
        found.cpu_ratio = reports_itself.then(|| plain.head.0.cpu / plain.base.0.cpu);
        // In the faster side, starting the interpreter may outweigh the code.
        if plain.base.1 || plain.head.1 {
            // The sampler's thread is ready all the time, and holds up the others whenever it loses its core.
            found.activity = both(|side| self.watch_interpreted(side, benchmark, sampled, plain[side].2))?;
            if self.sees_extensions && perf::is_usable(&mut self.runner.launcher, &self.scratch) {
                let record = |it: &mut Self| both(|side| it.in_extensions(side, benchmark, sampled, plain[side].0.cpu));
                found.extensions = record(self).ok();
                if found.extensions.as_ref().is_some_and(|it| it.head.is_stripped) && self.add_symbols() {
                    found.extensions = record(self).ok();
                }
            }
            return Ok(found);
        }
        found.profiles = Both::default();

        let longest = if iterations.is_some() { WORK.as_secs_f64() } else { plain.base.0.cpu.max(plain.head.0.cpu) };
        let has_time = |profiler: &Self| 2.0 * VALGRIND_SLOWDOWN * longest < profiler.time_left().as_secs_f64();
        let has_perf = perf::is_usable(&mut self.runner.launcher, &self.scratch);
        if (by_instructions || !has_perf)
            && has_time(self)
            && callgrind::is_usable(&mut self.runner.launcher, &self.scratch)
        {
            found.profiles = both(|side| {
                let job = self.job(side, benchmark, iterations.unwrap_or(1).max(2), Purpose::Counting)?;
                callgrind::record(&mut self.runner.launcher, &self.scratch, &job)
            })?;
            found.instruction_ratio = Some(found.profiles.head.total() / found.profiles.base.total());
        } else if has_perf {
            found.profiles = both(|side| {
                let Usage { wall, cpu, .. } = plain[side].0;
                let times = if iterations.is_some() { 1 } else { executions(wall) };
                let job = repeated(self.job(side, benchmark, sampled, Purpose::Sampling)?, times);
                perf::record(&mut self.runner.launcher, &self.scratch, &job, cpu * times as f64, &[])
            })?;
            found.instruction_ratio =
                (counts && !reports_itself && has_time(self)).then(|| self.count(benchmark, iterations)).flatten();
        } else if found.activity.head.busy > 0.9 * found.activity.base.busy {
            return Err(Failure::new(if has_time(self) {
                NO_PROFILER
            } else {
                "it runs too long for Valgrind; install `perf`"
            }));
        }
        Ok(found)
    }

    /// What one execution used, whether it is interpreted, and for a worker the CPU time of what it timed.
    /// `found` gets the profile of its interpreted code.
    fn run_plainly(
        &mut self,
        side: Side,
        benchmark: &str,
        iterations: u64,
        found: &mut Profiled,
    ) -> Result<(Usage, bool, Option<f64>), Failure> {
        let (sampler, mut job) =
            (interpreter::Sampler::new(&self.scratch)?, self.job(side, benchmark, iterations, Purpose::Sampling)?);
        sampler.attach(&mut job);
        let (looks, executions, usage) = self.watch(job)?;
        let is_worker = self.timed(side).is_some();
        let (profile, cpu) = (sampler.take(is_worker), usage.cpu * executions as f64);
        let is_interpreted = is_worker || profile.total() > INTERPRETED_SHARE * cpu;
        let timed_cpu = is_worker.then(|| profile.total() / executions as f64);
        found.activity[side] = looks.activity(executions, usage.cpu, usage.wall);
        found.profiles[side] =
            if is_worker { profile } else { interpreter::within(profile, cpu, "[outside the interpreter]") };
        Ok((usage, is_interpreted, timed_cpu))
    }

    fn watch_interpreted(
        &mut self,
        side: Side,
        benchmark: &str,
        iterations: u64,
        timed_cpu: Option<f64>,
    ) -> Result<Activity, Failure> {
        let job = self.job(side, benchmark, iterations, Purpose::Sampling)?;
        let (looks, executions, usage) = self.watch(job)?;
        let timed = self.timed(side).map(|timed| timed.seconds * iterations as f64);
        Ok(looks.activity(executions, timed_cpu.unwrap_or(usage.cpu), timed.unwrap_or(usage.wall)))
    }

    /// With how many executions there were, and their average.
    fn watch(&mut self, job: Job) -> Result<(Looks, usize, Usage), Failure> {
        let launch = Launch::Repeat { job, times: MOST_EXECUTIONS, within: SAMPLING_TIME * 3 / 4 };
        let (looks, reply) = Looks::during(|| self.runner.launcher.run(&launch));
        let runs = reply?.runs;
        let mean = |of: fn(&Usage) -> f64| runs.iter().map(of).sum::<f64>() / runs.len() as f64;
        Ok((looks, runs.len(), Usage { cpu: mean(|run| run.cpu), wall: mean(undisturbed_wall), ..Usage::default() }))
    }

    /// Once. Like any build, it takes none of the time for profiles.
    fn add_symbols(&mut self) -> bool {
        let (began, targets) = (Instant::now(), &self.prepared.targets);
        let is_built = !mem::replace(&mut self.has_added_symbols, true)
            && targets.each(|target| symbols::build_with_them(self.runner, target)).is_ok();
        self.deadline += began.elapsed();
        is_built
    }

    /// `cpu` is about what one execution takes.
    fn in_extensions(&mut self, side: Side, benchmark: &str, iterations: u64, cpu: f64) -> Result<Profile, Failure> {
        let job = self.job(side, benchmark, iterations, Purpose::Sampling)?;
        let root = &self.prepared.targets[side].built.root;
        let profile = perf::record_extensions(&mut self.runner.launcher, &self.scratch, &job, cpu, root)?;
        let timed = self.timed(side).map(|timed| timed.undisturbed.unwrap_or(timed.seconds) * iterations as f64);
        Ok(interpreter::within(profile, timed.unwrap_or(cpu), "[the interpreter]"))
    }

    /// Of one iteration, which has about `total`, by count or by bytes.
    pub fn allocation_sites(&mut self, benchmark: &str, by_bytes: bool, total: f64) -> Result<Both<Profile>, Failure> {
        let iterations = self.iterations(benchmark)?.map(|count| count.min(1 << 30).next_power_of_two());
        both(|side| {
            let (root, limit) = (self.prepared.targets[side].built.root.clone(), self.time_left());
            self.subject(side, benchmark, iterations, limit)?.allocation_sites(&root, by_bytes, total)
        })
    }

    /// For a worker, whose start-up is no part of the benchmark: what its latest job timed.
    fn timed(&mut self, side: Side) -> Option<Timed> {
        self.prepared.kind.repeater(side).ok()?.worker()?.scripted_turn().ok()?
    }

    /// The fewer of those that fill [`WORK`].
    fn iterations(&mut self, benchmark: &str) -> Result<Option<u64>, Failure> {
        let Both { base, head } = both(|side| {
            let repeater = self.prepared.kind.repeater(side)?;
            repeater.add_symbols(self.runner, benchmark);
            let fitting = repeater.iterations_in(self.runner, benchmark, WORK);
            repeater.rest();
            fitting
        })?;
        Ok(base.into_iter().chain(head).min())
    }

    fn subject<'s>(
        &'s mut self,
        side: Side,
        benchmark: &'s str,
        iterations: Option<u64>,
        limit: Duration,
    ) -> Result<Subject<'s>, Failure> {
        Ok(Subject { runner: self.runner, repeater: self.prepared.kind.repeater(side)?, benchmark, iterations, limit })
    }

    fn count(&mut self, benchmark: &str, iterations: Option<u64>) -> Option<f64> {
        let (counting, limit) = (self.runner.counting().ok()?, self.time_left() / 4);
        let counts = both(|side| self.subject(side, benchmark, iterations, limit)?.instructions(&counting));
        counts.ok().map(|counts| counts.head / counts.base).filter(|ratio| ratio.is_finite())
    }

    fn job(&mut self, side: Side, benchmark: &str, iterations: u64, purpose: Purpose) -> Result<Job, Failure> {
        let job = self.prepared.kind.repeater(side)?.repeating(benchmark, iterations, purpose)?;
        Ok(Job { timeout: Duration::from_secs(self.time_left().as_secs() + 1), ..job })
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}

fn both<T>(mut work: impl FnMut(Side) -> Result<T, Failure>) -> Result<Both<T>, Failure> {
    Ok(Both { base: work(Side::Base)?, head: work(Side::Head)? })
}

/// How many of that many seconds give a profiler enough samples.
pub fn executions(seconds: f64) -> usize {
    ((SAMPLING_TIME.as_secs_f64() / seconds).round() as usize).clamp(1, MOST_EXECUTIONS)
}

pub fn repeated(job: Job, times: usize) -> Job {
    if times == 1 {
        return job;
    }
    let own = ["-c", REPEAT, "sh", &times.to_string(), &job.program.to_string_lossy()].map(String::from);
    Job { program: "/bin/sh".into(), args: own.into_iter().chain(job.args.iter().cloned()).collect(), ..job }
}
