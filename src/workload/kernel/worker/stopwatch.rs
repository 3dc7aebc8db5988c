//! Timing one launch. Between two events on an idle stream lie several microseconds of the host's
//! own work, so, as in nvbench, a kernel holds the stream until both events and the launch are queued.

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Result, bail};
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE;

use super::device::Device;
use super::driver::{Context, Event, Function, Memory};
use super::toolchain::Toolchain;
use crate::manifest::kernel::{Cache, Geometry};
use crate::workload::kernel::protocol::Target;

const SOURCE: &str = include_str!("stopwatch.cu");
const ONE_THREAD: Geometry = Geometry { grid: [1; 3], block: [1; 3], shared: 0, cluster: None };
/// About a second, which is less than a display's watchdog allows.
const TIMEOUT_CYCLES: u64 = 1_500_000_000;
/// The hold also runs out when the host is stalled, which is unlikely to recur.
const TRIES: usize = 3;
/// For code, stacks and the rounding of allocations.
const RESERVE_BYTES: u64 = 64 << 20;

pub struct Stopwatch {
    context: Context,
    hold: Function,
    nothing: Function,
    released: &'static AtomicU32,
    gave_up: &'static AtomicU32,
    flags_address: u64,
    start: Event,
    stop: Event,
    /// Writing it empties the L2 cache. `None` for a warm cache.
    evictor: Option<Memory>,
}

impl Stopwatch {
    pub fn new(context: Context, toolchain: &mut Toolchain, target: &Target, cache: Cache) -> Result<Self> {
        let cubin = toolchain.compile_own("stopwatch.cu", SOURCE, &["hold", "nothing"], target)?;
        let ([released, gave_up], flags_address) = context.shared_flags()?;
        let evictor = (cache == Cache::Cold).then(|| context.allocate(evictor_bytes(&context.device)?));
        let stopwatch = Self {
            context,
            hold: context.load(&cubin, "hold", ONE_THREAD)?,
            nothing: context.load(&cubin, "nothing", ONE_THREAD)?,
            released,
            gave_up,
            flags_address,
            start: context.event()?,
            stop: context.event()?,
            evictor: evictor.transpose()?,
        };
        // Code is loaded at its first launch, which waits for the stream and so must not be held.
        released.store(1, Ordering::SeqCst);
        stopwatch.queue_window(|| stopwatch.launch_nothing())?;
        context.wait()?;
        Ok(stopwatch)
    }

    /// The seconds that `launch` takes on the GPU. It must have run once before. `reset` is not timed.
    pub fn time(&self, reset: impl Fn() -> Result<()>, launch: impl Fn() -> Result<()>) -> Result<f64> {
        for _ in 0..TRIES {
            reset()?;
            self.evictor.map_or(Ok(()), |evictor| evictor.set_all(0))?;
            self.gave_up.store(0, Ordering::SeqCst);
            self.released.store(0, Ordering::SeqCst);
            let queued = self.queue_window(&launch);
            self.released.store(1, Ordering::SeqCst);
            queued?;
            self.context.wait()?;
            if self.gave_up.load(Ordering::SeqCst) == 0 {
                return self.stop.seconds_since(&self.start);
            }
        }
        bail!("launches wait for the GPU here, so they cannot be timed; run without a profiler or a debugger")
    }

    pub fn time_nothing(&self) -> Result<f64> {
        self.time(|| Ok(()), || self.launch_nothing())
    }

    fn queue_window(&self, launch: impl Fn() -> Result<()>) -> Result<()> {
        // SAFETY: these are the parameters of `hold` in stopwatch.cu.
        unsafe { self.hold.launch(&[self.flags_address, TIMEOUT_CYCLES].map(u64::to_le_bytes)) }?;
        self.start.record()?;
        launch()?;
        self.stop.record()
    }

    fn launch_nothing(&self) -> Result<()> {
        // SAFETY: it has no parameters.
        unsafe { self.nothing.launch(&[[]; 0]) }
    }
}

pub fn bytes_left_for_buffers(device: &Device) -> Result<u64> {
    Ok(Context::open(*device)?.free_bytes()?.saturating_sub(evictor_bytes(device)? as u64 + RESERVE_BYTES))
}

/// Twice the cache, since it does not evict strictly the oldest lines.
fn evictor_bytes(device: &Device) -> Result<usize> {
    Ok(2 * device.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.max(1) as usize)
}
