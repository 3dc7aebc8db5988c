//! Finds the cases that will not fit in memory, so that they are skipped by name instead of
//! crashing. A case is measured at its full shape or not at all.

mod growth;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use crate::clocks::gpu_memory_used;
use crate::manifest::{Case, Memory, Need, Pool, Probe};
use crate::process::Launch;
use crate::results::{Failure, FailureKind, Unit, amount};
use crate::system::{console, memory};
use crate::workload::{Runner, Target, Tree, kernel, op};
use growth::MemoryGrowth;

const GPU_POLL: Duration = Duration::from_millis(2);

pub struct MemoryCheck {
    share: f64,
    /// By the name of its smallest probe, which the cases along one axis share.
    sweeps: HashMap<String, Sweep>,
}

#[derive(Default)]
struct Sweep {
    peaks: MemoryGrowth,
    /// Chosen by the first probe, unless the manifest says.
    pool: Option<Pool>,
}

impl MemoryCheck {
    pub fn new(share: f64) -> Self {
        Self { share, sweeps: HashMap::new() }
    }

    /// Where it cannot be known whether `case` fits, it runs.
    pub fn check(&mut self, case: &Case, runner: &mut Runner, tree: &Tree) -> Result<(), Failure> {
        let lacking = |why| Err(Failure { kind: FailureKind::OutOfMemory, ..Failure::new(why) });
        self.why_too_large(case, runner, tree).map_or(Ok(()), lacking)
    }

    fn why_too_large(&mut self, case: &Case, runner: &mut Runner, tree: &Tree) -> Option<String> {
        let (need, pool, origin) = match (case.kernel(), &case.memory) {
            (Some(kernel), _) => (kernel.device_bytes() as f64, Pool::Gpu, "its buffers need"),
            (_, Some(Memory { need: Need::Declared(bytes), pool })) => {
                (*bytes, pool.unwrap_or_else(|| kernel::identify().map_or(Pool::Host, |_| Pool::Gpu)), "it needs")
            }
            (_, Some(Memory { need: Need::Probed(probe), pool })) => {
                let (need, pool) = self.extrapolate(probe, *pool, runner, tree)?;
                (need, pool, "by extrapolation it needs")
            }
            (_, None) => return None,
        };
        let have = usable(pool, self.share)?;
        let memory = if pool == Pool::Gpu { "GPU" } else { "host" };
        let [needs, has] = [need, have].map(|bytes| amount(bytes, Unit::Bytes));
        (need > have).then(|| format!("{origin} {needs} of {memory} memory, and it may have {has}"))
    }

    fn extrapolate(
        &mut self,
        probe: &Probe,
        on: Option<Pool>,
        runner: &mut Runner,
        tree: &Tree,
    ) -> Option<(f64, Pool)> {
        let sweep = self.sweeps.entry(probe.name_at(probe.first)).or_insert(Sweep { pool: on, ..Sweep::default() });
        loop {
            let have = sweep.pool.and_then(|pool| usable(pool, self.share)).unwrap_or(f64::INFINITY);
            let Some(size) = sweep.peaks.next_size(probe.first, probe.size, probe.growth, have) else { break };
            match peak(probe, size, &mut sweep.pool, runner, tree) {
                Ok(bytes) => sweep.peaks.add(size, bytes),
                Err(Failure { reason, .. }) => {
                    let name = probe.name_at(size);
                    console::warn(format_args!("the memory probe `{name}` failed ({reason}); see `memory.from`"));
                    sweep.peaks.fail(size);
                }
            }
        }
        let need = sweep.peaks.predict(probe.size, probe.growth);
        if need.is_none() {
            let name = probe.name_at(probe.size);
            console::warn(format_args!("`{name}` may not fit: fewer than two probes gave a peak; see `memory.from`"));
        }
        // It is still skipped if a smaller size is already too large.
        need.or(sweep.peaks.largest_peak()).zip(sweep.pool)
    }
}

/// The set share of the whole, or what is free if that is less.
fn usable(pool: Pool, share: f64) -> Option<f64> {
    let (total, free) = match pool {
        Pool::Host => (memory::total_bytes()?, memory::free_bytes()),
        Pool::Gpu => (kernel::identify()?.total_bytes, kernel::free_bytes()),
    };
    Some((total as f64 * share).min(free.map_or(f64::INFINITY, |free| free as f64)))
}

/// The peak of one execution at `size`.
fn peak(probe: &Probe, size: i64, pool: &mut Option<Pool>, runner: &mut Runner, tree: &Tree) -> Result<f64, Failure> {
    let case = probe.case_at(size)?;
    runner.build(&case, tree)?;
    runner.setup(&case, tree)?;
    let worker = case.op().map(|_| op::worker(runner, &Target::alone(&case, tree))).transpose()?;
    let job = match (&worker, case.command()) {
        (Some(worker), _) => worker.job_with("once", serde_json::json!(case.op())),
        (None, command) => runner.job(&case, command.ok_or_else(|| Failure::new("it is not a command"))?, tree),
    };
    let gpu = (*pool != Some(Pool::Host)).then(kernel::identify).flatten();
    let (outcome, on_gpu) =
        watch_gpu(gpu.as_ref().map(|gpu| gpu.uuid.as_str()), || runner.launcher.run(&Launch::once(job)));
    let on_host = outcome?.runs.first().and_then(|run| run.peak_rss_bytes);
    match pool.get_or_insert(if on_gpu > Some(0) { Pool::Gpu } else { Pool::Host }) {
        Pool::Gpu => on_gpu.map(|bytes| bytes as f64).ok_or_else(|| Failure::new("NVML cannot read a GPU's memory")),
        Pool::Host => on_host.ok_or_else(|| Failure::new("its peak memory is unknown")),
    }
}

/// Also gives how far the GPU's memory in use rose meanwhile. NVML keeps no peak, so it is polled.
fn watch_gpu<T>(uuid: Option<&str>, work: impl FnOnce() -> T) -> (T, Option<u64>) {
    let Some((uuid, before)) = uuid.and_then(|uuid| Some((uuid, gpu_memory_used(uuid)?))) else {
        return (work(), None);
    };
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut most = before;
            while !done.load(Ordering::Relaxed) {
                most = most.max(gpu_memory_used(uuid).unwrap_or(0));
                thread::sleep(GPU_POLL);
            }
            most - before
        });
        let outcome = work();
        done.store(true, Ordering::Relaxed);
        (outcome, watcher.join().ok())
    })
}
