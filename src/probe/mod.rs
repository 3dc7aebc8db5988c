//! Phase timers and counters for use inside an inference engine.
//!
//! Make the handles once, which locks and allocates. Recording through them does neither, and is
//! safe from any thread. Unless `bench-gate run` started the program, nothing is recorded at all.
//!
//! ```
//! use bench_gate::probe::Probe;
//!
//! let probe = Probe::from_env();
//! let decode = probe.phase("decode");
//! let attention: Vec<_> = (0..32).map(|layer| decode.part("attention").label("layer", layer)).collect();
//! let gpu_waits = probe.counter("gpu_waits");
//!
//! for _token in 0..128 {
//!     let _decoding = decode.start(1);
//!     for layer in &attention {
//!         let _attending = layer.start(0);
//!         gpu_waits.add(1);
//!     }
//! }
//! probe.flush()?;
//! # Ok::<(), std::io::Error>(())
//! ```

mod handles;
mod registry;
mod snapshot;

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

pub use handles::{Counter, Span, Timer};
use registry::{Handle, Key, Kind, Registry};
pub use snapshot::Snapshot;

/// A set of timers and counters. Its clones share them.
#[derive(Clone, Debug)]
pub struct Probe {
    /// `None` when it is off.
    registry: Option<Arc<Registry>>,
    file: Option<PathBuf>,
    worker: Option<String>,
}

impl Probe {
    /// A probe that writes to the file that `BENCH_GATE_METRICS` names. When that is unset or empty,
    /// the probe and its handles do nothing, and never read the clock.
    pub fn from_env() -> Self {
        let file = std::env::var_os("BENCH_GATE_METRICS").filter(|path| !path.is_empty()).map(PathBuf::from);
        Self { registry: file.is_some().then(Arc::default), file, worker: None }
    }

    /// A probe that always records and has no file. Read it with [`snapshot`](Self::snapshot).
    pub fn in_memory() -> Self {
        Self { registry: Some(Arc::default()), file: None, worker: None }
    }

    /// Names this process among several that share the work, so that their values are added up
    /// rather than taken as samples. Threads need no name: they share the handles.
    #[must_use]
    pub fn worker(self, name: impl ToString) -> Self {
        Self { worker: Some(name.to_string()), ..self }
    }

    /// Whether it records, for skipping work that only a measurement needs, such as GPU events.
    pub fn is_enabled(&self) -> bool {
        self.registry.is_some()
    }

    /// The timer of a phase such as `load`, `prefill` or `decode`. Its time is gated. The same name
    /// gives the same timer.
    pub fn phase(&self, name: &str) -> Timer {
        Timer(self.handle(name, Kind::Timer))
    }

    /// A count of events such as GPU waits. It is tracked, and gated only by a rule in
    /// `thresholds.toml`, since more may be better or worse.
    pub fn counter(&self, name: &str) -> Counter {
        Counter(self.handle(name, Kind::Counter))
    }

    /// Times `trips` calls of `empty`, which should send the device no work and wait for it. The
    /// median is the least that any wait can cost. It is tracked as `round_trip`, and outlives
    /// [`reset`](Self::reset). A probe that is off never calls `empty`.
    pub fn round_trip(&self, trips: usize, mut empty: impl FnMut()) {
        let Some(handle) = self.handle("round_trip", Kind::Baseline) else { return };
        let time_one = |_| {
            let start = Instant::now();
            empty();
            start.elapsed()
        };
        let mut times: Vec<Duration> = (0..trips).map(time_one).collect();
        times.sort_unstable();
        if let Some(&median) = times.get(trips / 2) {
            handle.cell.nanoseconds.store(registry::nanoseconds(median), Relaxed);
        }
    }

    /// What has been recorded since the last reset or flush. A span counts once it ends. While other
    /// threads record, a time may be read a moment before its items.
    pub fn snapshot(&self) -> Snapshot {
        self.read(false)
    }

    /// Discards what has been recorded, as after a warm-up. Handles stay valid.
    pub fn reset(&self) {
        self.read(true);
    }

    /// Appends what has been recorded to the file as one sample of each metric, and resets. Call it
    /// after each repetition of the benchmark; nothing is written otherwise. What other threads record
    /// meanwhile goes into this sample or the next.
    ///
    /// # Errors
    ///
    /// When the file cannot be written.
    pub fn flush(&self) -> io::Result<()> {
        let snapshot = self.read(true);
        let Some(path) = &self.file else { return Ok(()) };
        // One appending write keeps the lines of several processes whole.
        let file = OpenOptions::new().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(snapshot.to_string().as_bytes()))
            .map_err(|error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display())))
    }

    fn handle(&self, name: &str, kind: Kind) -> Option<Handle> {
        Some(self.registry.as_ref()?.handle(Key { name: name.into(), kind, parent: None, labels: Default::default() }))
    }

    fn read(&self, reset: bool) -> Snapshot {
        let readings = self.registry.as_ref().map_or_else(Vec::new, |registry| registry.read(reset));
        Snapshot { readings, worker: self.worker.clone() }
    }
}
