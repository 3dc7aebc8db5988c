//! How one side's worker is started.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::manifest::kernel::Element;
use crate::manifest::{Case, Invocation};
use crate::process::Job;
use crate::results::{Failure, digest};
use crate::workload::{Runner, Target, python, worker};

const SOURCES: [(&str, &str); 6] = [
    ("bench_gate_op.py", include_str!("bench_gate_op.py")),
    ("bench_gate_op_call.py", include_str!("bench_gate_op_call.py")),
    ("bench_gate_op_check.py", include_str!("bench_gate_op_check.py")),
    ("bench_gate_op_cpu.py", include_str!("bench_gate_op_cpu.py")),
    ("bench_gate_op_cuda.py", include_str!("bench_gate_op_cuda.py")),
    ("hold.ptx", include_str!("hold.ptx")),
];
/// Where compiled kernels and extensions are kept. Some go by a name alone, so one side would load the other's.
const CACHES: [&str; 5] =
    ["TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "TORCHINDUCTOR_CACHE_DIR", "NUMBA_CACHE_DIR", "CUPY_CACHE_DIR"];

pub struct OpProgram {
    job: Job,
    pub(super) settings: Value,
    pub(super) scratch: PathBuf,
    _folder: TempDir,
}

impl OpProgram {
    pub fn new(runner: &mut Runner, target: &Target) -> Result<Self, Failure> {
        let op = target.case.op().ok_or_else(|| Failure::new("is not an op"))?;
        let folder = worker::unpack(runner, python::MODULES.into_iter().chain(SOURCES))?;
        let mut job = target.measured.job(target.case, &Invocation::Direct(op.interpreter().to_vec()));
        job.args.push(folder.path().join(SOURCES[0].0).to_string_lossy().into());
        // An environment that git ignores is only in the working tree, and serves both sides.
        let lent = target.built.stands_for.join(&target.case.cwd).join(&job.program);
        if job.program.to_string_lossy().contains('/') && lent.is_file() && target.case.build.is_none() {
            job.program = lent.into();
        }
        let caches =
            runner.scratch().join(format!("caches-{}", digest(target.built.root.to_string_lossy().as_bytes())));
        job.env.extend(CACHES.map(|name| (name.into(), caches.join(name).into())));
        let mut settings = python::prepare(runner, target, &mut job)?;
        settings["default_rtol"] =
            Element::default_rtols().map(|(name, rtol)| (name.to_owned(), json!(rtol))).collect();
        Ok(Self { job, settings, scratch: runner.scratch().into(), _folder: folder })
    }

    pub(super) fn job(&self, seed: u32) -> Job {
        python::seeded(&self.job, seed)
    }

    /// A process that sets one point up, calls it and ends, for whoever wants to see what that costs.
    pub fn once(&self, point: &Case) -> Job {
        let (mut job, mut settings) = (self.job.clone(), self.settings.clone());
        settings["once"] = json!(point.op());
        job.env.push(("BENCH_GATE_WORKER".into(), settings.to_string().into()));
        job
    }
}
