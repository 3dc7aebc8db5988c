//! Noticing when the GPU is not fit to measure on: throttled, off its pinned rate, or shared.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{process, thread};

use nvml_wrapper::bitmasks::device::ThrottleReasons;

use super::gpu::{CLOCK_STEP_MHZ, Gpu, slowdown_among};
use crate::results::{Clocks, Measured};
use crate::system::console;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const COMMAND_TRIES: u32 = 3;
/// A long command may touch the power cap for a moment without its median moving.
const TOLERATED_SHARE_OF_POLLS: f64 = 0.1;

/// A query that this GPU does not support finds nothing wrong.
pub struct GpuWatch {
    gpu: Gpu,
    pinned_mhz: Option<u32>,
}

impl GpuWatch {
    /// `None` where NVML is missing or does not know this GPU.
    pub fn open(uuid: &str, clocks: &Clocks) -> Option<Self> {
        Gpu::find(Some(uuid)).ok().map(|gpu| Self::of(gpu, clocks.gpu_mhz))
    }

    pub(super) fn of(gpu: Gpu, pinned_mhz: Option<u32>) -> Self {
        Self { gpu, pinned_mhz }
    }

    pub fn clock_mhz(&self) -> Option<u32> {
        self.gpu.clock_mhz()
    }

    /// Why a sample just taken cannot be trusted, for a process that has a CUDA context itself.
    pub fn disturbance(&self) -> Option<String> {
        let mut processes = self.gpu.processes();
        // In a container NVML may give the host's ids, so ours is one of them under another number.
        let own_is_listed = processes.contains(&process::id());
        processes.retain(|&pid| pid != process::id());
        let shared = processes.len() > usize::from(!own_is_listed);
        self.slowdown().or_else(|| shared.then(|| sharing(&processes)))
    }

    /// The same, for a process with no context, while nothing that it started is running.
    pub(super) fn other_processes(&self) -> Option<String> {
        let processes = self.gpu.processes();
        (!processes.is_empty()).then(|| sharing(&processes))
    }

    pub(super) fn slowdown(&self) -> Option<String> {
        let reasons = self.gpu.throttle_reasons();
        if let Some(cause) = slowdown_among(reasons) {
            return Some(format!("the GPU was throttled ({cause}); pin a lower rate with `gpu` under [clocks]"));
        }
        // Some GPUs drop below a lock while they have no work.
        let pinned = self.pinned_mhz.filter(|_| !reasons.contains(ThrottleReasons::GPU_IDLE))?;
        let real = self.clock_mhz().filter(|real| real.abs_diff(pinned) > CLOCK_STEP_MHZ)?;
        Some(format!("the GPU ran at {real} MHz, not at the pinned {pinned} MHz; pin a rate that it can hold"))
    }

    /// Repeats an attempt that was disturbed, and marks the last one inconclusive if all were.
    pub(super) fn undisturbed<T, E>(
        &self,
        mut attempt: impl FnMut() -> Result<T, E>,
        measured: fn(&mut T) -> &mut Measured,
    ) -> Result<T, E> {
        let mut tries = 1;
        loop {
            let (outcome, disturbance) = self.during(&mut attempt);
            let mut found = outcome?;
            let Some(reason) = disturbance else { return Ok(found) };
            if tries == COMMAND_TRIES {
                for metric in &mut measured(&mut found).metrics {
                    metric.inconclusive = Some(format!("in {COMMAND_TRIES} tries {reason}"));
                }
                return Ok(found);
            }
            console::note(format_args!("discarding an attempt: {reason}"));
            tries += 1;
        }
    }

    /// A command's own processes cannot be told from others', so those are sought before and after.
    fn during<T>(&self, attempt: impl FnOnce() -> T) -> (T, Option<String>) {
        let shared_before = self.other_processes();
        let (outcome, slowdown) = thread::scope(|scope| {
            let (running, ended) = mpsc::channel::<()>();
            let poller =
                scope.spawn(move || self.poll(|| ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout)));
            let outcome = attempt();
            drop(running);
            (outcome, poller.join().unwrap_or_default())
        });
        (outcome, slowdown.or(shared_before).or_else(|| self.other_processes()))
    }

    fn poll(&self, mut still_running: impl FnMut() -> bool) -> Option<String> {
        let (mut polls, mut slow_polls, mut latest) = (0.0, 0.0, None);
        loop {
            let goes_on = still_running();
            polls += 1.0;
            if let Some(reason) = self.slowdown() {
                slow_polls += 1.0;
                latest = Some(reason);
            }
            if !goes_on {
                return latest.filter(|_| slow_polls > polls * TOLERATED_SHARE_OF_POLLS);
            }
        }
    }
}

fn sharing(pids: &[u32]) -> String {
    let pids: Vec<String> = pids.iter().map(u32::to_string).collect();
    format!("another process was using the GPU (NVML lists pid {}); stop it", pids.join(", "))
}
