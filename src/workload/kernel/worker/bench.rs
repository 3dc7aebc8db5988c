//! One case on the GPU: its buffers, the builds to time, and the check of their outputs.

use std::path::Path;
use std::rc::Rc;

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
use crate::sample::Side;
use crate::workload::kernel::protocol::{Batch, Prepared, Target};

const EMPTY_LAUNCHES: usize = 21;
const REFERENCE_MARK: u8 = 0x5a;
const KERNEL_MARK: u8 = 0xa5;

pub struct LoadedKernel {
    context: Context,
    target: Target,
    watch: Option<GpuWatch>,
    head: Build,
    base: Option<Build>,
}

/// One side's kernel, as its own manifest defines it, with outputs that have been checked.
struct Build {
    kernel: Kernel,
    buffers: Rc<Buffers>,
    stopwatch: Rc<Stopwatch>,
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
        let nvrtc = toolchain.nvrtc(&gpu.target)?.describe().version;
        let head = Build::new(kernel, root, (context, &gpu.target), toolchain, None)?;
        let empty_seconds = (0..EMPTY_LAUNCHES).map(|_| head.stopwatch.time_nothing()).collect::<Result<_>>()?;
        let (hash, target) = (head.hash.clone(), gpu.target.clone());
        let prepared = Prepared { gpu, nvrtc, hash, peak_bandwidth: device.peak_bandwidth(), empty_seconds };
        Ok((Self { context, target, watch, head, base: None }, prepared))
    }

    pub fn prepare_base(&mut self, kernel: Kernel, root: &Path, toolchain: &mut Toolchain) -> Result<String, Failure> {
        let base = Build::new(kernel, root, (self.context, &self.target), toolchain, Some(&self.head))?;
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
        let (build, whose) = match side {
            Side::Head => (Some(&self.head), "the kernel"),
            Side::Base => (self.base.as_ref(), "the base's kernel"),
        };
        let build = build.with_context(|| format!("{whose} is not prepared"))?;
        let timed = build.stopwatch.time(|| build.buffers.restore(), || build.launch(&build.function));
        timed.with_context(|| format!("{whose} failed while it was timed"))
    }
}

impl Build {
    /// It shares what it can with `other`, since where buffers lie in memory moves a kernel's time.
    fn new(
        kernel: Kernel,
        root: &Path,
        (context, target): (Context, &Target),
        toolchain: &mut Toolchain,
        other: Option<&Self>,
    ) -> Result<Self, Failure> {
        let stopwatch = match other.filter(|other| other.kernel.cache == kernel.cache) {
            Some(other) => Rc::clone(&other.stopwatch),
            None => Rc::new(Stopwatch::new(context, toolchain.nvrtc(target)?, &target.arch, kernel.cache)?),
        };
        let arguments = |kernel: &Kernel| serde_json::json!([kernel.args, kernel.seed]);
        let buffers = match other.filter(|other| arguments(&other.kernel) == arguments(&kernel)) {
            Some(other) => Rc::clone(&other.buffers),
            None => Rc::new(Buffers::new(context, &kernel)?),
        };
        let mut load = |Launch { code, geometry }: &Launch| -> Result<(Function, String), Failure> {
            let program = toolchain.build(code, &kernel.args, root, target)?;
            let function = context.load(&program.image, &program.symbol, *geometry).with_context(|| {
                format!("cannot use `{}` of {} on this {} GPU", code.entry, code.source.display(), target.arch)
            })?;
            Ok((function, program.hash()))
        };
        let (function, hash) = load(&kernel.launch)?;
        let reference = kernel.reference.as_ref().map(|reference| load(&reference.launch)).transpose()?;
        let build = Self { kernel, buffers, stopwatch, function, hash };
        build.verify(context, reference.map(|(function, _)| function))?;
        Ok(build)
    }

    /// Also the first launch, which the stopwatch needs to have happened.
    fn verify(&self, context: Context, reference: Option<Function>) -> Result<()> {
        let run_once = |function: &Function, mark: u8| {
            self.buffers.restore()?;
            if reference.is_some() {
                self.buffers.poison(mark)?;
            }
            self.launch(function)?;
            context.wait()
        };
        // The reference goes first, so that a kernel that spoils its inputs cannot spoil the answer.
        let mut expected = Vec::new();
        if let Some(reference) = &reference {
            run_once(reference, REFERENCE_MARK).context("the reference kernel failed")?;
            expected = self.buffers.outputs.iter().map(|output| output.memory.download()).collect::<Result<_>>()?;
        }
        run_once(&self.function, KERNEL_MARK).context("the kernel failed")?;
        let Some(reference) = &self.kernel.reference else { return Ok(()) };
        for (output, expected) in self.buffers.outputs.iter().zip(&expected) {
            compare(output.buffer.element, &output.memory.download()?, expected, reference.tolerance).with_context(
                || format!("wrong output in argument {}, against `{}`", output.position, reference.launch.code.entry),
            )?;
        }
        Ok(())
    }

    fn launch(&self, function: &Function) -> Result<()> {
        // SAFETY: `Toolchain::build` matched its parameters to these arguments.
        unsafe { function.launch(&self.buffers.values) }
    }
}
