//! An op whose Triton kernels are compiled, and not launched.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use serde::Deserialize;
use serde_json::json;

use crate::manifest::kernel::Arch;
use crate::process::{Job, Launch, Stdout};
use crate::results::Failure;
use crate::sample::{Session, Side, SideFailure};
use crate::system::{files, machine};
use crate::workload::kernel::compile_only::{self, Compiled, Compiling, Kernel};
use crate::workload::kernel::{self, names};
use crate::workload::worker::protocol::Answer;
use crate::workload::{Context, Kind, LeftOut, Runner, Target, Tried};

pub struct Triton;

/// What a point launches on one GPU.
#[derive(Deserialize)]
struct Launched {
    kernels: Vec<Saved>,
    version: String,
    disassembler: PathBuf,
}

#[derive(Deserialize)]
struct Saved {
    name: String,
    image: PathBuf,
    threads: u32,
    /// The image says 0, since Triton asks for all of it at the launch.
    shared_bytes: u32,
}

impl Kind for Triton {
    /// Being watched changes nothing in what is compiled, so that is kept.
    fn try_each(&mut self, runner: &mut Runner, _: Side, target: &Target, points: &[String]) -> Tried {
        compile_only::compile_anew(runner, target, points, compile)?;
        let failed = |name: &String| Some(LeftOut::failed(name, compile_only::known(runner, target, name)?.err()?));
        let is_empty = |name: &&String| {
            compile_only::known(runner, target, name).is_some_and(|it| it.is_ok_and(|it| it.kernels.is_empty()))
        };
        let empty = points.iter().filter(is_empty).map(|name| LeftOut::not_selected(name, NO_KERNEL));
        Ok(points.iter().filter_map(failed).chain(empty).collect())
    }

    fn open<'a>(&'a mut self, context: Context<'a>) -> Result<Box<dyn Session + 'a>, SideFailure> {
        Ok(Box::new(Compiling { context, compile }))
    }

    fn needs_gpu_watch(&self) -> bool {
        false
    }
}

const NO_KERNEL: &str = "it launches no Triton kernel";

fn compile(runner: &mut Runner, target: &Target, wanted: &[String]) -> Result<Vec<Result<Compiled, Failure>>, Failure> {
    let (worker, case) = (super::worker(runner, target)?, target.case);
    let (archs, needs_triton) = case.op().map(|op| (op.arch.all(), op.needs_triton)).unwrap_or_default();
    let gpu = |arch: &Arch| {
        let (shared_bytes, warp_size) = (compile_only::most_shared_bytes(arch), compile_only::usual_warp_size(arch));
        json!({"arch": arch, "shared_bytes": shared_bytes, "warp_size": warp_size})
    };
    let request = json!({
        "folder": files::temporary_folder(runner.scratch())?.keep().to_string_lossy(),
        "gpus": Vec::from_iter(archs.iter().map(gpu)),
        "points": Vec::from_iter(wanted.iter().map(|name| &worker.addresses[name]["op"])),
        "cores": machine::cores(),
    });
    let folder = PathBuf::from(request["folder"].as_str().unwrap_or_default());
    let job = worker.job_with("compile", request);
    let timeout = job.timeout.saturating_mul(wanted.len() as u32);
    let stderr = runner.launcher.run(&Launch::once(Job { stdout: Stdout::WithStderr, timeout, ..job }))?.stderr;
    let has_triton = !folder.join("no-triton").exists();
    if needs_triton && !has_triton {
        return Err(Failure::new("its Python has no Triton; run `pip install triton`, or set its `interpreter`"));
    }
    let of_point = |point: usize| {
        let why_none = if has_triton { NO_KERNEL } else { "its Python has no Triton" };
        let mut compiled = Compiled { archs: archs.clone(), why_none, ..Compiled::default() };
        for (number, arch) in archs.iter().enumerate().filter(|_| has_triton) {
            let added = add(&mut compiled, arch, &folder.join(format!("{number}-{point}.json")), &stderr);
            added.map_err(|failure| compile_only::failed_for(arch, &archs, failure))?;
        }
        Ok(compiled)
    };
    Ok((0..wanted.len()).map(of_point).collect())
}

fn add(compiled: &mut Compiled, arch: &Arch, answer: &Path, stderr: &str) -> Result<(), Failure> {
    let crash = |_| Failure::new("its process ended before it was compiled").with_stderr(stderr.into());
    let answer: Answer<Launched> =
        serde_json::from_slice(&fs::read(answer).map_err(crash)?).context("gave an answer that cannot be read")?;
    let Some(Launched { kernels, version, disassembler }) = answer.into_result()? else { return Ok(()) };
    compiled.compilers.insert("triton".into(), version);
    for Saved { name, image, threads, shared_bytes } in kernels {
        let found = kernel::kernels_in(&fs::read(&image).context("lost what it compiled")?, arch)?;
        compiled.kernels.push(Kernel {
            facts: found.into_iter().next().with_context(|| format!("Triton made no kernel of `{name}`"))?,
            name: Vec::from_iter(name.splitn(2, '/').map(names::for_metric)).join("/"),
            arch: arch.clone(),
            threads: Some(threads),
            dynamic_shared_bytes: shared_bytes,
            image: Some(image),
            disassembler: Some(disassembler.clone()).filter(|program| program.is_file()),
        });
    }
    Ok(())
}
