//! Any CUDA program, measured by the GPU work that CUPTI sees it do. Each execution gives one sample.

mod metrics;
mod records;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Runner, Target, Targets, kernel};
use crate::manifest::Workload;
use crate::process::Launch;
use crate::results::gpu::REGISTERS;
use crate::results::{Failure, Measured, Metric, Outcome};
use crate::sample::{Both, Reading, Request, SampleCount, Session, SideFailure};
use crate::system::files;
use records::Process;

const TRACER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tracer.so"));
const SAMPLES: SampleCount =
    SampleCount { fewest: 3, most: 10, time: Duration::from_secs(2), stops_when_steady: false };
/// The first execution fills the caches of compiled and autotuned kernels.
const WARM_UPS: u32 = 1;

struct Traced<'a> {
    runner: &'a mut Runner,
    targets: &'a Targets<'a>,
}

pub fn open<'a>(runner: &'a mut Runner, targets: &'a Targets<'a>) -> Result<Box<dyn Session + 'a>, SideFailure> {
    targets.set_up(runner)?;
    let warm_up =
        |target: &Target| (0..target.case.warmup.unwrap_or(WARM_UPS)).try_for_each(|_| trace(runner, target).map(drop));
    targets.each(warm_up)?;
    Ok(Box::new(Traced { runner, targets }))
}

impl Session for Traced<'_> {
    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        let mut sides = Both::in_turn(request.order, |side| trace(self.runner, &self.targets[side]))?;
        if let Both { base: Some(base), head: Some(head) } = &mut sides {
            add_absent_kernels(&mut base.metrics, &head.metrics);
            add_absent_kernels(&mut head.metrics, &base.metrics);
        }
        Ok(vec![Reading::of(sides)])
    }

    fn usual_samples(&self) -> SampleCount {
        SAMPLES
    }
}

/// A kernel that only the other side launched took no time here, which may be the whole explanation.
fn add_absent_kernels(own: &mut Vec<Metric>, other: &[Metric]) {
    let names: HashSet<String> = own.iter().map(|metric| metric.name.clone()).collect();
    let absent = other.iter().filter(|metric| !names.contains(&metric.name));
    own.extend(
        absent.map(|it| Metric { value: if it.name.ends_with(REGISTERS) { it.value } else { 0.0 }, ..it.clone() }),
    );
}

/// One execution.
pub(super) fn trace(runner: &mut Runner, target: &Target) -> Outcome {
    let Workload::Trace(case) = &target.case.workload else { return Err(Failure::new("is not traced")) };
    let folder = tempfile::tempdir_in(runner.scratch()).context("cannot create a temporary folder; check TMPDIR")?;
    files::hand_back(folder.path());
    let (tracer, mut job) = (unpack(runner)?, runner.job(target.case, &case.command, &target.measured));
    let cupti = kernel::cupti().map_err(Failure::new)?;
    job.prepend("LD_PRELOAD", [tracer.clone()]);
    let mut set = |name: &str, value: PathBuf| job.env.push((name.into(), value.into()));
    set("BENCH_GATE_TRACE", folder.path().into());
    set("BENCH_GATE_CUPTI", cupti.into());
    if case.range.is_some() {
        set("BENCH_GATE_TRACE_RANGES", "1".into());
        set("NVTX_INJECTION64_PATH", tracer.clone());
    }
    set("CUDA_INJECTION64_PATH", tracer);
    let stderr = runner.launcher.run(&Launch::once(job))?.stderr;

    let measured = || -> Result<Measured> {
        let read = |entry: std::io::Result<fs::DirEntry>| Process::read(BufReader::new(File::open(entry?.path())?));
        let processes: Vec<Process> = fs::read_dir(folder.path())?.map(read).collect::<Result<_>>()?;
        Ok(Measured { metrics: metrics::of(&processes, case)?, ..Measured::default() })
    };
    measured().map_err(|error| Failure { stderr, ..error.into() })
}

fn unpack(runner: &Runner) -> Result<PathBuf> {
    let library = runner.scratch().join("tracer.so");
    if !library.exists() {
        fs::write(&library, TRACER).with_context(|| format!("cannot write {}", library.display()))?;
        files::hand_back(&library);
    }
    Ok(library)
}
