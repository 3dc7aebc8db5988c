//! One attempt at a kernel: a worker with the kernel ready, and the samples kept and thrown away.

use std::path::Path;
use std::thread;
use std::time::Duration;

use super::client::Worker;
use super::metrics;
use super::protocol::{Batch, Prepared, Request, Side};
use crate::manifest::Case;
use crate::manifest::kernel::Kernel;
use crate::results::{Clocks, Failure, Measured, stats};

/// The same GPU time as Triton's `do_bench`.
const WARMUP_SECONDS: f64 = 0.025;
const MOST_WARMUP_LAUNCHES: usize = 256;
/// The GPU's state is read round each batch, so a batch is short.
const BATCH_SECONDS: f64 = 0.01;
const LONGEST_BATCH: usize = 16;
/// The pause doubles with each discard in a row, to let a hot GPU cool: 1.3 s in all.
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const MOST_DISCARDS_IN_A_ROW: u32 = 7;
const MOST_DISCARDED_BATCHES: u32 = 50;

pub struct Session {
    worker: Worker,
    kernel: Kernel,
    prepared: Prepared,
    base_hash: Option<String>,
    batch_length: usize,
    /// The head side's times.
    kept: Vec<f64>,
    discarded: Vec<f64>,
    discarded_batches: u32,
    /// What would not go away.
    disturbance: Option<String>,
    clock_mhz: Option<u32>,
}

impl Session {
    pub fn open(case: &Case, kernel: &Kernel, root: &Path, clocks: &Clocks) -> Result<Self, Failure> {
        let mut worker = Worker::start(&case.env, case.timeout)?;
        let request = Request::Prepare { kernel: Box::new(kernel.clone()), root: root.into(), clocks: clocks.clone() };
        let mut session = Self {
            prepared: worker.ask(&request)?,
            worker,
            kernel: kernel.clone(),
            base_hash: None,
            batch_length: 1,
            kept: Vec::new(),
            discarded: Vec::new(),
            discarded_batches: 0,
            disturbance: None,
            clock_mhz: None,
        };
        session.warm_up(case, Side::Head)?;
        Ok(session)
    }

    pub fn add_base(&mut self, case: &Case, root: &Path) -> Result<(), Failure> {
        self.base_hash = Some(self.worker.ask(&Request::PrepareBase { root: root.into() })?);
        self.warm_up(case, Side::Base)
    }

    fn warm_up(&mut self, case: &Case, side: Side) -> Result<(), Failure> {
        let most = case.warmup.map_or(MOST_WARMUP_LAUNCHES, |count| count as usize);
        let (mut launches, mut seconds) = (0, 0.0);
        while launches < most && (case.warmup.is_some() || seconds < WARMUP_SECONDS) {
            let batch = self.time(&vec![side; self.batch_length.min(most - launches)])?;
            launches += batch.seconds.len();
            seconds += batch.seconds.iter().sum::<f64>();
        }
        Ok(())
    }

    /// How many launches of a side should go into the next batch.
    pub fn batch_length(&self) -> usize {
        self.batch_length
    }

    pub fn samples(&self) -> &[f64] {
        &self.kept
    }

    /// A time for each of `sides`, from an undisturbed batch. `None` once the GPU has stayed disturbed.
    pub fn sample(&mut self, sides: &[Side]) -> Result<Option<Vec<f64>>, Failure> {
        let mut in_a_row = 0;
        while self.disturbance.is_none() {
            let batch = self.time(sides)?;
            let of_head = times_of(Side::Head, sides, &batch.seconds);
            let Some(disturbance) = batch.disturbance else {
                self.kept.extend(of_head);
                return Ok(Some(batch.seconds));
            };
            self.discarded.extend(of_head);
            self.discarded_batches += 1;
            in_a_row += 1;
            if in_a_row == MOST_DISCARDS_IN_A_ROW || self.discarded_batches == MOST_DISCARDED_BATCHES {
                self.disturbance = Some(disturbance);
            } else {
                thread::sleep(FIRST_PAUSE * (1 << (in_a_row - 1)));
            }
        }
        Ok(None)
    }

    fn time(&mut self, sides: &[Side]) -> Result<Batch, Failure> {
        let batch: Batch = self.worker.ask(&Request::Time(sides.to_vec()))?;
        let typical = stats::median(&batch.seconds).unwrap_or(BATCH_SECONDS);
        self.batch_length = ((BATCH_SECONDS / typical) as usize).clamp(1, LONGEST_BATCH);
        self.clock_mhz = batch.clock_mhz;
        Ok(batch)
    }

    /// Inconclusive if the GPU stayed disturbed and left fewer samples than `fewest_trusted`.
    pub fn finish(self, fewest_trusted: usize) -> Measured {
        let (kept, discarded) = (self.kept.len(), self.discarded.len());
        let mut details = metrics::details(&self.kernel, &self.prepared);
        details.insert("discarded_samples".into(), discarded.to_string());
        details.insert("clock_mhz".into(), self.clock_mhz.map_or("not watched".into(), |mhz| mhz.to_string()));
        details.extend(self.base_hash.map(|hash| ("base_cubin".into(), hash)));
        let doubt = self.disturbance.filter(|_| kept < fewest_trusted);
        let doubt = doubt.map(|reason| format!("{discarded} samples were discarded and {kept} kept: {reason}"));
        // An inconclusive metric still shows a value.
        let samples = if kept == 0 { self.discarded } else { self.kept };
        let mut metrics = metrics::of(samples, &self.kernel, &self.prepared);
        metrics.iter_mut().for_each(|metric| metric.inconclusive.clone_from(&doubt));
        Measured { metrics, details, ..Measured::default() }
    }
}

pub fn times_of(side: Side, sides: &[Side], seconds: &[f64]) -> Vec<f64> {
    sides.iter().zip(seconds).filter(|(launched, _)| **launched == side).map(|(_, time)| *time).collect()
}
