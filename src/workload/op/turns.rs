//! One point, set up on each side and timed in batches that alternate.

use std::thread;
use std::time::{Duration, Instant};

use super::side::{Entered, OpWorker};
use crate::clocks::GpuWatch;
use crate::process::{OneCore, THIS_THREAD};
use crate::results::{Clocks, Failure, Measured, Metric, NOTES_DETAIL, PEAK_MEMORY, Unit};
use crate::sample::{self, Both, Order, Side, SideFailure, Turn};
use crate::workload::kernel::STATED_RESOLUTION_SECONDS;
use crate::workload::points::Visit;

/// Brief, so that both sides of a turn meet the same machine.
const BATCH_SECONDS: f64 = 0.002;
const FEWEST_TURNS: usize = 4;
const MOST_TURNS: usize = 300;
const TRACED_CALLS: u64 = 5;
/// Python's own small objects come and go by this much.
const MEMORY_RESOLUTION_BYTES: f64 = 64.0 * 1024.0;
/// The pause doubles with each discard in a row, to let a hot GPU cool: 1.3 s in all.
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const MOST_DISCARDS_IN_A_ROW: u32 = 7;

pub struct Turns<'s, 'a> {
    pub workers: &'s mut Both<Option<OpWorker<'a>>>,
    /// Opened when a point first runs on a GPU.
    pub watch: &'s mut Option<GpuWatch>,
    pub clocks: &'s Clocks,
    pub at: usize,
    pub time: Duration,
    /// A fixed number of turns, instead of `time`.
    pub count: Option<usize>,
}

impl Turns<'_, '_> {
    pub fn take(&mut self, order: &[Side]) -> Visit {
        let turns = self.enter_and_time(order);
        self.workers_of(order, OpWorker::leave);
        turns
    }

    fn enter_and_time(&mut self, order: &[Side]) -> Visit {
        let at = self.at;
        let entered = Both::in_turn(order, |side| self.worker(side)?.enter(at))?;
        let all = || entered.base.iter().chain(&entered.head);
        if let Some(uuid) = all().find_map(|it| it.gpu.as_ref()).filter(|_| self.watch.is_none()) {
            *self.watch = GpuWatch::open(uuid, self.clocks);
        }
        let measured = |seconds: Both<Option<f64>>, doubt: Option<String>| -> Turn {
            Both::from_fn(|side| entered[side].as_ref().map(|entered| metrics(entered, seconds[side], &doubt)))
        };
        if self.worker(order[0]).is_ok_and(|worker| worker.group.is_traced()) {
            Both::in_turn(order, |side| self.worker(side)?.trace(TRACED_CALLS, at as u64 + 1))?;
            return Ok(vec![measured(Both::default(), self.watch.as_ref().and_then(GpuWatch::slowdown))]);
        }

        let calls = (BATCH_SECONDS / all().map(|it| it.cost).fold(1e-8, f64::max)).ceil() as u64;
        let (is_on_gpu, is_threaded) = (all().any(|it| it.gpu.is_some()), all().any(|it| it.is_threaded));
        let pids: Vec<i32> = order.iter().filter_map(|&side| self.workers[side].as_ref()?.pid).collect();
        let _core = (!is_on_gpu && !is_threaded).then(|| OneCore::hold(pids.into_iter().chain([THIS_THREAD])));
        let pauses = is_threaded && !is_on_gpu && order.len() > 1;
        let (began, mut turns, mut sides) = (Instant::now(), Vec::new(), Order::default());
        while !self.has_enough(&turns, began) {
            let pair = sides.next_pair();
            let (seconds, doubt) =
                self.undisturbed(if order.len() > 1 { &pair } else { order }, calls, is_on_gpu, pauses)?;
            let gives_up = doubt.is_some();
            turns.push(measured(seconds, doubt));
            if gives_up {
                return Ok(turns.split_off(turns.len() - 1));
            }
        }
        Ok(turns)
    }

    /// After an even number, each side has led equally often.
    fn has_enough(&self, turns: &[Turn], began: Instant) -> bool {
        let taken = turns.len();
        let is_due = || taken >= MOST_TURNS || began.elapsed() >= self.time || sample::is_steady(turns);
        self.count.map_or_else(|| taken >= FEWEST_TURNS && taken.is_multiple_of(2) && is_due(), |count| taken >= count)
    }

    /// A batch of each side, and what disturbed the GPU if that would not go away.
    fn undisturbed(
        &mut self,
        order: &[Side],
        calls: u64,
        is_on_gpu: bool,
        pauses: bool,
    ) -> Result<(Both<Option<f64>>, Option<String>), SideFailure> {
        let slowdown = |turns: &Self| turns.watch.as_ref().filter(|_| is_on_gpu).and_then(GpuWatch::slowdown);
        let mut discards = 0;
        loop {
            let before = slowdown(self);
            let seconds = Both::in_turn(order, |side| {
                let others: Vec<Side> = order.iter().copied().filter(|&other| pauses && other != side).collect();
                self.workers_of(&others, |worker| worker.pause(true));
                let seconds = self.worker(side)?.time(calls);
                self.workers_of(&others, |worker| worker.pause(false));
                seconds
            })?;
            let doubt = slowdown(self).or(before);
            discards += 1;
            if doubt.is_none() || discards == MOST_DISCARDS_IN_A_ROW {
                return Ok((seconds, doubt));
            }
            thread::sleep(FIRST_PAUSE * (1 << (discards - 1)));
        }
    }
}

impl<'a> Turns<'_, 'a> {
    fn worker(&mut self, side: Side) -> Result<&mut OpWorker<'a>, Failure> {
        self.workers[side].as_mut().ok_or_else(|| Failure::new("has no such side"))
    }

    fn workers_of(&mut self, sides: &[Side], mut work: impl FnMut(&mut OpWorker<'a>)) {
        sides.iter().for_each(|&side| self.workers[side].iter_mut().for_each(&mut work));
    }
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
