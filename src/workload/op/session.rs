//! A round starts a fresh worker for each side, and takes both through every undecided point in alternating batches.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use crate::clocks::{self, GpuWatch};
use crate::process::{OneCore, THIS_THREAD};
use crate::results::{Failure, Measured, Metric, NOTES_DETAIL, PEAK_MEMORY, PairedMethod, Unit};
use crate::sample::{self, Both, Pace, PairedLength, Reading, Session, Side, SideFailure, Turn, TurnLimit, Turns};
use crate::workload::kernel::STATED_RESOLUTION_SECONDS;
use crate::workload::worker::protocol::{Done, Entered, Request, Timed};
use crate::workload::worker::{self, Worker};
use crate::workload::{Context, gpu_trace};

/// For a point's turns in one round.
const SHORTEST_TIME: Duration = Duration::from_millis(250);
const LONGEST_TIME: Duration = Duration::from_secs(1);
/// Shared by a round's points. When few are left, the import is most of its cost, and more turns are cheap.
const SHORTEST_ROUND: Duration = Duration::from_secs(3);
/// Brief, so that both sides of a turn meet the same machine.
const BATCH_SECONDS: f64 = 0.002;
const STRETCH_BATCH_SECONDS: f64 = 0.01;
const TRACED_CALLS: u64 = 5;
/// Python's own small objects come and go by this much.
const MEMORY_RESOLUTION_BYTES: f64 = 64.0 * 1024.0;

pub struct Ops<'a> {
    pub workers: &'a mut Both<Option<Worker>>,
    pub context: Context<'a>,
    /// Opened when a point first runs on a GPU.
    pub watch: Option<GpuWatch>,
    /// The points that run on the CPU, and can have a stretch. A GPU's events do not see what holds up the host.
    pub on_cpu: HashSet<usize>,
}

impl Ops<'_> {
    /// The two sides import at once. Where neither loads, it is the head that is broken.
    fn start(&mut self, order: &[Side]) -> Result<(), SideFailure> {
        let is_down =
            |side: &Side| order.contains(side) && !self.workers[*side].as_ref().is_some_and(Worker::is_running);
        let down: Vec<Side> = Side::HEAD_FIRST.into_iter().filter(is_down).collect();
        Both::in_turn(&down, |side| self.workers.get(side)?.send(&Request::List))?;
        Both::in_turn(&down, |side| self.workers.get(side)?.receive::<Done>()).map(drop)
    }

    /// The error is a worker that does not start, which no point can do without.
    fn measure(&mut self, at: usize, request: &sample::Request, is_stretch: bool) -> Result<Turns, SideFailure> {
        let (point, is_paired) = (&self.context.targets.head.case.points()[at], request.order.len() > 1);
        let usual = (SHORTEST_ROUND / request.benchmarks.len() as u32).clamp(SHORTEST_TIME, LONGEST_TIME);
        let time = point.budget.filter(|_| !is_paired).unwrap_or(usual);
        let count = point.samples.filter(|_| !is_paired).map(|count| TurnLimit::exactly(count as usize));
        let usual = count.unwrap_or(TurnLimit { fewest: 4, wanted: 0, most: 300, time, least_time: Duration::ZERO });
        let limit = if is_stretch { TurnLimit::stretch(request.order.len()) } else { usual };
        let mut take = |order: &[Side]| self.start(order).map(|()| self.take_turns(at, order, limit, is_stretch));
        let turns = take(request.order)?;
        if is_paired && turns.failures.base.iter().chain(&turns.failures.head).any(Failure::lacks_memory) {
            // Each may fit alone.
            return Ok(Turns::side_by_side(Both { base: take(&[Side::Base])?, head: take(&[Side::Head])? }));
        }
        Ok(turns)
    }

    fn take_turns(&mut self, at: usize, order: &[Side], limit: TurnLimit, is_stretch: bool) -> Turns {
        let (name, mut turns) = (&self.context.list[at].name, Turns::new(order));
        // One after the other, since setting up autotunes.
        let entered = turns.each(|side| {
            self.workers.get(side)?.send_enter(name, 0)?;
            self.workers.get(side)?.receive_entered(name)
        });
        let all = || entered.base.iter().chain(&entered.head);
        let gpu = all().find_map(|it| it.gpu.as_ref());
        if let Some(uuid) = gpu.filter(|_| self.watch.is_none()) {
            self.watch = GpuWatch::open(uuid, self.context.clocks);
        }
        let watch = self.watch.as_ref().filter(|_| gpu.is_some());
        let slowdown = || watch.and_then(GpuWatch::slowdown);
        let turn = |timed: &Both<Option<Timed>>, doubt: &Option<String>| -> Turn {
            Both::from_fn(|side| Some(metrics(entered[side].as_ref()?, Timed::seconds(timed)[side], doubt).under(name)))
        };
        if self.context.targets.head.case.is_traced() {
            let trace = Request::Trace { calls: TRACED_CALLS, window: at as u64 + 1 };
            turns.each(|side| self.workers.get(side)?.ask::<Done>(&trace));
            turns.taken.push(turn(&Both::default(), &slowdown()));
        } else {
            // In a stretch every call is timed, or a stall could fall among those that are not.
            let (batch, warm_up) = if is_stretch { (STRETCH_BATCH_SECONDS, 0) } else { (BATCH_SECONDS, 1) };
            let calls = (batch / all().map(|it| it.cost).fold(1e-8, f64::max)).ceil() as u64;
            let (is_on_cpu, is_threaded) = (gpu.is_none(), all().any(|it| it.is_threaded));
            self.on_cpu.extend(is_on_cpu.then_some(at));
            let pids = all().filter_map(|it| it.pid).chain([THIS_THREAD]);
            let _core = (is_on_cpu && !is_threaded).then(|| OneCore::hold(pids));
            let mut batch = |turns: &mut Turns| {
                let still_in = turns.order.clone();
                turns.each(|side| {
                    // An idle thread pool spins, and would take cores from the other side.
                    let other = still_in.iter().find(|&&other| other != side && is_on_cpu && is_threaded);
                    let other = other.filter(|&&other| self.workers[other].as_ref().is_some_and(Worker::is_running));
                    let pid = other.and_then(|&other| entered[other].as_ref()?.pid);
                    while_paused(pid, || self.workers.get(side)?.ask(&Request::Time { warm_up, calls }))
                })
            };
            turns.take(limit, |turns| {
                let (timed, doubt) = clocks::until_undisturbed(|| {
                    let (before, timed) = (slowdown(), batch(turns));
                    (timed, slowdown().or(before))
                });
                (turn(&timed, &doubt), doubt.is_some())
            });
        }
        // A failure has left the point already. Should this one fail, the next point gets a new worker.
        for &side in &turns.order {
            let _ = self.workers.get(side).and_then(|worker| worker.ask::<Done>(&Request::Leave));
        }
        turns
    }

    /// Puts what the GPU trace saw of each call beside what the worker said of its point.
    fn add_traces(&mut self, points: &mut [(usize, Turns)]) {
        for side in [Side::Base, Side::Head] {
            let Some(Worker { trace_as: Some(selection), traces, .. }) = &mut self.workers[side] else { continue };
            let traces: Vec<_> = traces.drain(..).map(|trace| trace.calls()).collect();
            for (at, turns) in points.iter_mut().filter(|(_, turns)| turns.order.contains(&side)) {
                let mut found = Err(Failure::new("lost its GPU trace, since a later point crashed its worker"));
                for trace in &traces {
                    let calls = trace.as_ref().map_err(|error| Failure::new(format!("{error:#}")));
                    found = found.or_else(|_| Ok(calls?.metrics(*at as u64 + 1, selection)?));
                }
                let calls = found.unwrap_or_else(|failure| {
                    turns.fail(side, failure);
                    Vec::new()
                });
                let first = turns.taken[0].clone();
                turns.taken.resize(calls.len().max(turns.taken.len()), first);
                for (measured, call) in turns.taken.iter_mut().filter_map(|turn| turn[side].as_mut()).zip(calls) {
                    let inconclusive = measured.metrics.first().and_then(|it| it.inconclusive.clone());
                    measured.metrics.splice(..0, Measured::of(call).under(&self.context.list[*at].name).metrics);
                    measured.metrics.iter_mut().for_each(|it| it.inconclusive.clone_from(&inconclusive));
                }
            }
        }
        if self.context.targets.head.case.is_traced() {
            points.iter_mut().flat_map(|(_, turns)| &mut turns.taken).for_each(gpu_trace::match_kernels);
        }
    }
}

impl Session for Ops<'_> {
    fn sample(&mut self, request: &sample::Request) -> Result<Vec<Reading>, SideFailure> {
        let began = SystemTime::now();
        worker::begin_round(self.workers);
        let (mut points, mut stretches) = (Vec::new(), Vec::new());
        for &at in request.benchmarks {
            let was_known = self.on_cpu.contains(&at);
            let turns = self.measure(at, request, false)?;
            // A start can cost more than a stretch, so the first one has none of its own.
            if !was_known && self.on_cpu.contains(&at) && turns.order.len() == request.order.len() {
                stretches.push(self.measure(at, request, true)?.total(at));
            }
            points.push((at, turns));
        }
        worker::quit(self.workers);
        self.add_traces(&mut points);
        // Ours are gone by now, so whoever is on the GPU is somebody else.
        if let Some(sharing) = self.watch.as_ref().and_then(|watch| watch.other_processes(began)) {
            let turns = points.iter_mut().flat_map(|(_, turns)| &mut turns.taken);
            let metrics =
                turns.flat_map(|turn| turn.base.iter_mut().chain(&mut turn.head)).flat_map(|it| &mut it.metrics);
            metrics.for_each(|metric| metric.inconclusive = Some(sharing.clone()));
        }
        let is_paired = request.order.len() > 1;
        let readings = |(at, turns): (usize, Turns)| {
            let total = turns.total_if_whole(at).filter(|_| is_paired && !self.on_cpu.contains(&at));
            turns.readings(at, PairedMethod::Starts, is_paired).into_iter().chain(total)
        };
        Ok(points.into_iter().flat_map(readings).chain(stretches).collect())
    }

    fn stretch(&mut self, request: &sample::Request) -> Result<Vec<Reading>, SideFailure> {
        let (on_cpu, on_gpu): (Vec<usize>, Vec<usize>) =
            request.benchmarks.iter().partition(|at| self.on_cpu.contains(at));
        let mut readings = match request.order.len() > 1 && !on_gpu.is_empty() {
            true => self.sample(&sample::Request { benchmarks: &on_gpu, ..*request })?,
            false => on_gpu.into_iter().map(Reading::without_total).collect(),
        };
        worker::begin_round(self.workers);
        for at in on_cpu {
            readings.push(self.measure(at, request, true)?.total(at));
        }
        worker::quit(self.workers);
        Ok(readings)
    }

    fn pace(&self) -> Pace {
        Pace::one_start(PairedLength::Rounds(5, 7))
    }
}

fn while_paused<T>(pid: Option<i32>, work: impl FnOnce() -> T) -> T {
    // SAFETY: kill takes only integers.
    let signal = |signal| pid.map(|pid| unsafe { libc::kill(pid, signal) });
    signal(libc::SIGSTOP);
    let done = work();
    signal(libc::SIGCONT);
    done
}

fn metrics(entered: &Entered, seconds: Option<f64>, doubt: &Option<String>) -> Measured {
    let resolution = if entered.gpu.is_some() { STATED_RESOLUTION_SECONDS } else { 0.0 };
    let time = seconds.map(|seconds| Metric { resolution, ..Metric::new(&entered.metric, seconds, Unit::Seconds) });
    let memory = entered.peak_bytes.map(|bytes| Metric::new(PEAK_MEMORY, bytes, Unit::Bytes));
    let memory = memory.map(|memory| Metric { resolution: MEMORY_RESOLUTION_BYTES, ..memory });
    Measured {
        metrics: time.into_iter().chain(memory).map(|it| Metric { inconclusive: doubt.clone(), ..it }).collect(),
        details: entered.note.iter().map(|note| (NOTES_DETAIL.to_owned(), note.clone())).collect(),
        ..Measured::default()
    }
}
