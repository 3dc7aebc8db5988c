//! A Python op, set up and called in a worker that serves every point of its group.

mod session;
mod triton;

use serde_json::json;

use super::repeat::Repeater;
use super::worker::{self, Worker};
use super::{Context, Kind, Runner, Target, Tried, python};
use crate::manifest::Invocation;
use crate::manifest::kernel::Element;
use crate::results::{Failure, digest};
use crate::sample::{Both, Session, Side, SideFailure};
pub use triton::Triton;

const SOURCES: [(&str, &str); 8] = [
    ("bench_gate_op.py", include_str!("bench_gate_op.py")),
    ("bench_gate_op_call.py", include_str!("bench_gate_op_call.py")),
    ("bench_gate_op_check.py", include_str!("bench_gate_op_check.py")),
    ("bench_gate_op_compile.py", include_str!("bench_gate_op_compile.py")),
    ("bench_gate_op_stand_in.py", include_str!("bench_gate_op_stand_in.py")),
    ("bench_gate_op_cpu.py", include_str!("bench_gate_op_cpu.py")),
    ("bench_gate_op_cuda.py", include_str!("bench_gate_op_cuda.py")),
    ("hold.ptx", include_str!("hold.ptx")),
];
/// Where compiled kernels and extensions are kept. Some go by a name alone, so one side would load the other's.
const CACHES: [&str; 5] =
    ["TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "TORCHINDUCTOR_CACHE_DIR", "NUMBA_CACHE_DIR", "CUPY_CACHE_DIR"];

#[derive(Default)]
pub struct Op(Both<Option<Worker>>);

impl Kind for Op {
    fn prepare(&mut self, runner: &mut Runner, side: Side, target: &Target) -> Result<(), Failure> {
        runner.setup(target.case, &target.built)?;
        self.0[side] = Some(worker(runner, target)?);
        Ok(())
    }

    fn try_each(&mut self, _: &mut Runner, side: Side, _: &Target, points: &[String]) -> Tried {
        let worker = self.0.get(side)?;
        worker.list().map(|_| worker.try_each(points))
    }

    fn open<'a>(&'a mut self, context: Context<'a>) -> Result<Box<dyn Session + 'a>, SideFailure> {
        Ok(Box::new(session::Ops { workers: &mut self.0, context, watch: None, on_cpu: Default::default() }))
    }

    fn needs_gpu_watch(&self) -> bool {
        false
    }

    fn can_be_profiled(&self) -> bool {
        true
    }

    fn repeater(&mut self, side: Side) -> Result<&mut dyn Repeater, Failure> {
        Ok(self.0.get(side)?)
    }
}

pub fn worker(runner: &mut Runner, target: &Target) -> Result<Worker, Failure> {
    let op = target.case.op().ok_or_else(|| Failure::new("is not an op"))?;
    let folder = worker::unpack(runner, python::MODULES.into_iter().chain(SOURCES))?;
    let mut job = target.measured.job(target.case, &Invocation::Direct(op.interpreter().to_vec()));
    job.args.push(folder.path().join(SOURCES[0].0).to_string_lossy().into());
    // An environment that git ignores is only in the working tree, and serves both sides.
    let lent = target.built.stands_for.join(&target.case.cwd).join(&job.program);
    if job.program.to_string_lossy().contains('/') && lent.is_file() && target.case.build.is_none() {
        job.program = lent.into();
    }
    let caches = runner.scratch().join(format!("caches-{}", digest(target.built.root.to_string_lossy().as_bytes())));
    job.env.extend(CACHES.map(|name| (name.into(), caches.join(name).into())));
    let mut settings = python::prepare(runner, target, &mut job)?;
    settings["file"] = json!(op.call.file);
    settings["default_rtol"] = Element::default_rtols().map(|(name, rtol)| (name.to_owned(), json!(rtol))).collect();

    let mut worker = Worker::new(runner, folder, job, settings);
    worker.trace_as.clone_from(&op.gpu_trace);
    for (name, point) in target.case.point_names().into_iter().zip(target.case.points()) {
        let (reference, tolerance) = point.op().map(|op| (&op.reference, op.tolerance)).unzip();
        let address = json!({"op": point.op(), "warmup": point.warmup, "reference": reference, "tolerance": tolerance});
        worker.addresses.insert(name, address);
    }
    Ok(worker)
}
