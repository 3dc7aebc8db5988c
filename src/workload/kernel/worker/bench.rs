//! One case on the GPU: its buffers, the builds to time, and the check of their outputs.

use std::path::Path;

use anyhow::{Context as _, Result};

use super::buffers::Buffers;
use super::compare::compare;
use super::device::Device;
use super::driver::{Context, Function};
use super::stopwatch::Stopwatch;
use super::toolchain::Toolchain;
use crate::clocks::GpuWatch;
use crate::manifest::kernel::{Kernel, Launch};
use crate::results::{Clocks, Failure};
use crate::workload::kernel::protocol::{Batch, Prepared, Side, Target};

const EMPTY_LAUNCHES: usize = 21;
const REFERENCE_MARK: u8 = 0x5a;
const KERNEL_MARK: u8 = 0xa5;

pub struct LoadedKernel {
    context: Context,
    target: Target,
    kernel: Kernel,
    buffers: Buffers,
    stopwatch: Stopwatch,
    watch: Option<GpuWatch>,
    /// What the reference wrote to each output.
    expected: Vec<Vec<u8>>,
    head: Option<Checked>,
    base: Option<Checked>,
}

/// A function whose parameters match the kernel's arguments.
struct Checked {
    function: Function,
    hash: String,
}

impl LoadedKernel {
    pub fn prepare(
        kernel: Kernel,
        root: &Path,
        clocks: &Clocks,
        toolchain: &mut Toolchain,
    ) -> Result<(Self, Prepared), Failure> {
        let device = Device::first()?;
        let gpu = device.describe()?;
        let watch = GpuWatch::open(&gpu.uuid, clocks);
        let context = Context::open(device)?;
        let nvrtc = toolchain.nvrtc(&gpu.target)?;
        let version = nvrtc.describe().version;
        let mut bench = Self {
            stopwatch: Stopwatch::new(context, nvrtc, &gpu.target.arch, kernel.cache)?,
            buffers: Buffers::new(context, &kernel)?,
            watch,
            target: gpu.target.clone(),
            context,
            kernel,
            expected: Vec::new(),
            head: None,
            base: None,
        };
        let head = bench.load(&bench.kernel.launch, root, toolchain)?;
        bench.expected = bench.run_reference(root, toolchain)?;
        bench.verify(&head)?;
        let empty_seconds = (0..EMPTY_LAUNCHES).map(|_| bench.stopwatch.time_nothing()).collect::<Result<_>>()?;
        let hash = bench.head.insert(head).hash.clone();
        Ok((bench, Prepared { gpu, nvrtc: version, hash, peak_bandwidth: device.peak_bandwidth(), empty_seconds }))
    }

    /// The base is held to the head's reference too: it is launched as the head's manifest says,
    /// and may be doing less work.
    pub fn prepare_base(&mut self, root: &Path, toolchain: &mut Toolchain) -> Result<String, Failure> {
        let base = self.load(&self.kernel.launch, root, toolchain)?;
        self.verify(&base)?;
        Ok(self.base.insert(base).hash.clone())
    }

    pub fn time(&self, sides: &[Side]) -> Result<Batch> {
        let disturbance = || self.watch.as_ref().and_then(GpuWatch::disturbance);
        let before = disturbance();
        let seconds = sides.iter().map(|side| self.time_launch(*side)).collect::<Result<_>>()?;
        let disturbance = disturbance().or(before);
        Ok(Batch { seconds, disturbance, clock_mhz: self.watch.as_ref().and_then(GpuWatch::clock_mhz) })
    }

    fn time_launch(&self, side: Side) -> Result<f64> {
        let (checked, whose) = match side {
            Side::Head => (&self.head, "the kernel"),
            Side::Base => (&self.base, "the base's kernel"),
        };
        let checked = checked.as_ref().with_context(|| format!("{whose} is not prepared"))?;
        let timed = self.stopwatch.time(|| self.buffers.restore(), || self.launch(checked));
        timed.with_context(|| format!("{whose} failed while it was timed"))
    }

    fn load(&self, launch: &Launch, root: &Path, toolchain: &mut Toolchain) -> Result<Checked, Failure> {
        let code = &launch.code;
        let program = toolchain.build(code, &self.kernel.args, root, &self.target)?;
        let function = self.context.load(&program.image, &program.symbol, launch.geometry).with_context(|| {
            format!("cannot use `{}` of {} on this {} GPU", code.entry, code.source.display(), self.target.arch)
        })?;
        Ok(Checked { function, hash: program.hash() })
    }

    /// It goes first, so that a kernel that spoils its inputs cannot spoil the answer.
    fn run_reference(&self, root: &Path, toolchain: &mut Toolchain) -> Result<Vec<Vec<u8>>, Failure> {
        let Some(reference) = &self.kernel.reference else { return Ok(Vec::new()) };
        let checked = self.load(&reference.launch, root, toolchain)?;
        self.run_once(&checked, REFERENCE_MARK).context("the reference kernel failed")?;
        Ok(self.buffers.outputs.iter().map(|output| output.memory.download()).collect::<Result<_>>()?)
    }

    /// Also the first launch, which the stopwatch needs to have happened.
    fn verify(&self, checked: &Checked) -> Result<()> {
        self.run_once(checked, KERNEL_MARK).context("the kernel failed")?;
        let Some(reference) = &self.kernel.reference else { return Ok(()) };
        for (output, expected) in self.buffers.outputs.iter().zip(&self.expected) {
            compare(output.buffer.element, &output.memory.download()?, expected, reference.tolerance).with_context(
                || format!("wrong output in argument {}, against `{}`", output.position, reference.launch.code.entry),
            )?;
        }
        Ok(())
    }

    fn run_once(&self, checked: &Checked, mark: u8) -> Result<()> {
        self.buffers.restore()?;
        if self.kernel.reference.is_some() {
            self.buffers.poison(mark)?;
        }
        self.launch(checked)?;
        self.context.wait()
    }

    fn launch(&self, checked: &Checked) -> Result<()> {
        // SAFETY: `Toolchain::build` matched its parameters to these arguments.
        unsafe { checked.function.launch(&self.buffers.values) }
    }
}
