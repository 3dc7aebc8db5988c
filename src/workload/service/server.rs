//! One start of one side's server.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::time::{Duration, Instant};

use anyhow::Context;
use tempfile::TempPath;

use super::load;
use super::readiness::Readiness;
use crate::clocks::gpu_memory_used;
use crate::manifest::{Case, Load, Server};
use crate::process::family::Descendant;
use crate::process::{Background, Job, Stdout, Tail};
use crate::results::{Failure, Measured, Measurement, Metric, SERVER, Unit};
use crate::system::{files, memory};
use crate::workload::command::{self, inspection};
use crate::workload::{Runner, Target, kernel};

const LONGEST_LOG: u64 = 256 << 20;
/// A look at readiness takes a core for a moment, so looks grow rarer as a start goes on.
const POLL_SHARE: f64 = 0.01;
const SHORTEST_POLL: Duration = Duration::from_millis(5);
/// A client can notice the server's end before we do.
const DYING_TIME: Duration = Duration::from_millis(300);
/// To release what would outlive a SIGKILL, such as shared memory.
const STOPPING_TIME: Duration = Duration::from_secs(10);
/// A start is too noisy to tell less than the larger of these.
const READY_RESOLUTION_SECONDS: f64 = 0.25;
const READY_RESOLUTION_SHARE: f64 = 0.25;
/// Likewise for what threads and allocators keep.
const MEMORY_RESOLUTION_BYTES: f64 = (4 << 20) as f64;
const MEMORY_RESOLUTION_SHARE: f64 = 0.05;
/// A server that takes this many ticks of each look, for a second on end, is not idle.
const IDLE_LOOK: Duration = Duration::from_millis(100);
const BUSY_TICKS: u64 = 3;
const IDLE_LOOKS: usize = 10;

/// Dropping it ends the server and all that it started.
pub struct Running<'a> {
    target: &'a Target<'a>,
    process: Background,
    port: u16,
    pub time_to_ready: Duration,
    /// The GPU, and the bytes in use on it before the start.
    gpu: Option<(String, u64)>,
    pub has_ended: bool,
    /// By point: how often its load has been sent.
    turns: HashMap<usize, u64>,
    _log: TempPath,
}

impl<'a> Running<'a> {
    /// Returns once it is ready.
    pub fn start(runner: &mut Runner, target: &'a Target<'a>) -> Result<Self, Failure> {
        Self::start_with(runner, target, |_| {})
    }

    pub fn start_with(runner: &mut Runner, target: &'a Target<'a>, adjust: impl Fn(&mut Job)) -> Result<Self, Failure> {
        runner.setup(target.case, &target.built)?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
        let port = port.context("cannot find a free port")?.port();
        let (case, server) = on_port(target.case, port)?;
        let log = tempfile::NamedTempFile::new_in(runner.scratch()).context("cannot create its log; check TMPDIR")?;
        let log = log.into_temp_path();
        files::hand_back(&log);
        let mut readiness = Readiness::new(&server.ready, &log)?;
        // Both sides would be measured against that one.
        if readiness.holds() {
            let problem = format!("another server answers at `{}` already; stop it, or use `{{port}}`", server.ready);
            return Err(Failure::new(problem));
        }
        let gpu = kernel::identify().and_then(|gpu| Some((gpu.uuid.clone(), gpu_memory_used(&gpu.uuid)?)));
        let stdout = Stdout::Log { path: log.to_path_buf().into(), limit: LONGEST_LOG };
        let mut job = Job { stdout, ..target.measured.job(&case, &server.start) };
        job.env.insert(0, ("PYTHONUNBUFFERED".into(), "1".into()));
        adjust(&mut job);

        let (began, mut process) = (Instant::now(), Background::start(job)?);
        while !readiness.holds() {
            if process.ends_within(began.elapsed().mul_f64(POLL_SHARE).max(SHORTEST_POLL)) {
                return Err(ending(&mut process, "before it was ready"));
            } else if began.elapsed() > server.timeout {
                let (mut tail, Server { timeout, .. }) = (Tail::default(), server);
                let _ = File::open(&log).and_then(|mut log| io::copy(&mut log, &mut tail));
                let reason = format!("its server was not ready within {timeout:?}: {}", readiness.finding);
                return Err(Failure::new(reason).with_stderr(tail.text()));
            }
        }
        Ok(Self {
            target,
            process,
            port,
            time_to_ready: began.elapsed(),
            gpu,
            has_ended: false,
            turns: HashMap::new(),
            _log: log,
        })
    }

    /// One run of a point's client.
    pub fn serve(&mut self, runner: &mut Runner, at: usize) -> Measurement {
        let Target { case: group, built, measured } = self.target;
        let case = &on_port(&group.points()[at], self.port)?.0;
        let outcome = match load_of(case) {
            Some(load) => {
                let nth = *self.turns.entry(at).and_modify(|turns| *turns += 1).or_insert(1);
                let job = load::job(&load::turn(load, (at as u64) << 20 | nth), case, built);
                job.and_then(|job| load::run(runner, job)).map(|served| load::metrics(load, &served))
            }
            None => command::measure_once(runner, &Target { case, built: built.clone(), measured: measured.clone() }),
        };
        self.has_ended = self.process.ends_within(if outcome.is_ok() { Duration::ZERO } else { DYING_TIME });
        if self.has_ended { Err(ending(&mut self.process, "while it served")) } else { outcome }
    }

    /// Digests of its greedy answers to a few prompts, if the point has a load.
    pub fn answers(&self, runner: &mut Runner, at: usize) -> Option<Vec<String>> {
        let case = &on_port(&self.target.case.points()[at], self.port).ok()?.0;
        let job = load::job(&load::lone_requests(load_of(case)?), case, &self.target.built).ok()?;
        Some(load::run(runner, job).ok()?.answers.into_iter().map(|answer| answer.text).collect())
    }

    /// Of a lone case.
    pub fn client(&self, runner: &Runner) -> Result<Job, Failure> {
        let case = on_port(self.target.case, self.port)?.0;
        if let Some(load) = load_of(&case) {
            return load::job(load, &case, &self.target.built);
        }
        Ok(runner.job(&case, case.command().ok_or_else(|| Failure::new("has no client"))?, &self.target.measured))
    }

    pub fn pids(&self) -> Vec<i32> {
        self.process.processes().iter().map(|process| process.pid).collect()
    }

    /// Of CPU time so far.
    pub fn ticks(&self) -> u64 {
        self.process.processes().iter().map(|process| process.ticks).sum()
    }

    pub fn forget_peak(&self) {
        self.process.processes().iter().for_each(Descendant::forget_peak);
    }

    /// `gates_start` is `None` to leave the start out. Only one point gates it, since one slowdown is one red.
    /// The GPU's memory is known of a server that is alone.
    pub fn metrics(&self, gates_start: Option<bool>, is_alone: bool) -> Vec<Metric> {
        let seconds = self.time_to_ready.as_secs_f64();
        let resolution = READY_RESOLUTION_SECONDS.max(READY_RESOLUTION_SHARE * seconds);
        let ready = gates_start.map(|gated| Metric {
            gated,
            resolution,
            ..Metric::new("time_to_ready", seconds, Unit::Seconds)
        });
        let on_host =
            self.process.processes().iter().filter_map(Descendant::peak_rss_bytes).reduce(|sum, more| sum + more);
        let gpu = self.gpu.as_ref().filter(|_| is_alone && self.uses_gpu());
        let on_gpu = gpu.and_then(|(uuid, before)| Some(gpu_memory_used(uuid)?.saturating_sub(*before) as f64));
        let memory = [("peak_rss", on_host), ("gpu_memory", on_gpu)].into_iter().filter_map(|(name, bytes)| {
            let resolution = MEMORY_RESOLUTION_BYTES.max(MEMORY_RESOLUTION_SHARE * bytes?);
            Some(Metric { resolution, ..Metric::new(name, bytes?, Unit::Bytes) })
        });
        Measured::of(ready.into_iter().chain(memory).collect()).under(SERVER).metrics
    }

    /// Whether another server may be up beside it, as far as can be seen.
    pub fn leaves_room(&self) -> bool {
        let bytes: f64 = self.process.processes().iter().filter_map(Descendant::peak_rss_bytes).sum();
        let fits_twice = memory::free_bytes().is_none_or(|free| 1.2 * bytes < free as f64);
        fits_twice && !self.uses_gpu() && self.goes_idle()
    }

    pub fn is_up(&self) -> bool {
        !self.has_ended && !self.process.ends_within(Duration::ZERO)
    }

    fn uses_gpu(&self) -> bool {
        self.process.processes().iter().any(|process| inspection::uses_gpu(process.pid))
    }

    fn goes_idle(&self) -> bool {
        (0..IDLE_LOOKS).any(|_| {
            let before = self.ticks();
            self.process.ends_within(IDLE_LOOK) || self.ticks().saturating_sub(before) < BUSY_TICKS
        })
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.process.ask_to_end(STOPPING_TIME);
    }
}

pub fn load_of(case: &Case) -> Option<&Load> {
    case.service()?.load()
}

fn on_port(case: &Case, port: u16) -> Result<(Case, Server), Failure> {
    Ok(case.service().ok_or_else(|| Failure::new("is not a service"))?.on_port(case, port))
}

fn ending(process: &mut Background, when: &str) -> Failure {
    let failure = process.ending("ended (`start` must stay in the foreground)");
    Failure { reason: format!("its server, {when}, {}", failure.reason), ..failure }
}
