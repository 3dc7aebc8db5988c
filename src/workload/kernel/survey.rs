//! What this machine has for kernels: a GPU, its free memory, and NVIDIA's tools.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use serde::de::DeserializeOwned;

use super::client::{CHOSEN_NVCC, CHOSEN_NVRTC, Worker};
use super::protocol::{Compiler, Gpu, Request, Target};
use crate::manifest::kernel::{Arch, Code, CompilerKind, Language, SM_WITHOUT_GPU, Sm};
use crate::manifest::{Case, Workload};
use crate::results::Environment;
use crate::system::console;

/// Without persistence mode, starting the driver takes seconds for each GPU in the machine.
const TIMEOUT: Duration = Duration::from_secs(120);
/// The variables that decide which GPU is CUDA's first.
const GPU_CHOOSERS: [&str; 2] = ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"];

static GPU: LazyLock<Result<Gpu, String>> = LazyLock::new(|| ask(&Request::Identify));
static FREE_BYTES: LazyLock<Option<u64>> = LazyLock::new(|| ask(&Request::FreeBytes).ok());
static CUPTI: LazyLock<Result<OsString, String>> = LazyLock::new(|| ask(&Request::FindCupti(local_target())));

/// What was found, or what is missing and how to get it.
pub struct Diagnosis {
    pub gpu: Result<Gpu, String>,
    /// The others, by name.
    pub tools: [(&'static str, Result<String, String>); 4],
}

/// The GPU that kernels run on: the first that `CUDA_VISIBLE_DEVICES` leaves.
pub fn identify() -> Option<Gpu> {
    GPU.as_ref().ok().cloned()
}

/// What a case's buffers may take. Finding out makes a context, which would disturb another run.
pub fn free_bytes() -> Option<u64> {
    *FREE_BYTES
}

pub fn cupti() -> Result<OsString, String> {
    CUPTI.clone()
}

pub(super) fn profiler() -> Result<OsString, String> {
    ask(&Request::FindProfiler)
}

/// Its path, with no regard to this machine's GPU.
pub fn nvcc() -> Option<OsString> {
    compiler(CompilerKind::Nvcc, compile_target(SM_WITHOUT_GPU)).ok().map(|found| found.path)
}

pub fn diagnose() -> Diagnosis {
    let compiler = |kind| compiler(kind, local_target()).map(|it| format!("{} at {}", it.version, it.path.display()));
    let shown = |path: OsString| path.display().to_string();
    let tools = [
        ("nvrtc", compiler(CompilerKind::Nvrtc)),
        ("nvcc", compiler(CompilerKind::Nvcc)),
        ("cupti", cupti().map(shown)),
        ("ncu", profiler().map(shown)),
    ];
    Diagnosis { gpu: GPU.clone(), tools }
}

/// Fails unless `cases` can run here. Gives the versions that they will use.
pub fn preflight(cases: &[&Case]) -> Result<Environment> {
    check_choices_of_gpu(cases)?;
    let (mut environment, mut checked) = (Environment::new(), Vec::new());
    for case in cases {
        let kind = if case.is_traced() { "traces a GPU" } else { "is a CUDA kernel" };
        let lacking = |problem: &str| anyhow!("`{}` {kind}, but {problem}", case.name);
        if case.needs_gpu() {
            let instead = "With no GPU, `--compile-only --arch sm_90` gates registers and spills";
            let gpu = GPU.as_ref().map_err(|problem| lacking(&format!("{problem}. {instead}")))?;
            environment.insert("driver".into(), gpu.driver.clone());
        }
        let needs: Vec<_> = match &case.workload {
            _ if case.is_traced() => cupti().map(|_| Vec::new()).map_err(|problem| lacking(&problem))?,
            Workload::Kernel(kernel) => vec![(kernel.launch.code.compiler, local_target())],
            Workload::CompileOnly(files) => {
                let language = |source: &String| Code { source: source.into(), ..files.code.clone() }.language();
                let compiles = files.sources.iter().any(|source| language(source) == Language::Cuda);
                let archs = files.code.arch.all();
                archs
                    .iter()
                    .filter_map(Arch::nvidia)
                    .filter(|_| compiles)
                    .map(|sm| (files.code.compiler, compile_target(sm)))
                    .collect()
            }
            _ => Vec::new(),
        };
        for need in needs {
            if !checked.contains(&need) {
                environment.extend(compilers(need.0, &need.1).map_err(|problem| lacking(&problem))?);
                checked.push(need);
            }
        }
    }
    Ok(environment)
}

/// The versions of those that could compile for `target`, by name. It is an error if there is none.
pub(super) fn compilers(wanted: Option<CompilerKind>, target: &Target) -> Result<Environment, String> {
    let kinds =
        [CompilerKind::Nvrtc, CompilerKind::Nvcc].into_iter().filter(|kind| wanted.is_none_or(|it| it == *kind));
    let found: Vec<_> = kinds.map(|kind| Ok((kind.to_string(), compiler(kind, target.clone())?.version))).collect();
    match found.iter().any(Result::is_ok) {
        true => Ok(found.into_iter().flatten().collect()),
        false => Err(found.into_iter().filter_map(Result::<_, String>::err).collect::<Vec<_>>().join(". Also, ")),
    }
}

/// For code that is never loaded. It is the same on every machine, so that any of them can judge it.
fn compile_target(arch: Sm) -> Target {
    Target { arch, cuda_major: None }
}

/// A run pins, watches and records one GPU. A kernel must run on it; a command may have reasons not to.
fn check_choices_of_gpu(cases: &[&Case]) -> Result<()> {
    let mut seen = BTreeSet::new();
    for case in cases.iter().filter(|case| !case.is_only_compiled()) {
        let mut choice = case.env.clone();
        choice.retain(|name, _| GPU_CHOOSERS.contains(&name.as_str()));
        let is_kernel = case.kernel().is_some();
        if choice.is_empty() || !seen.insert((choice.clone(), is_kernel)) {
            continue;
        }
        let chosen = ask_with::<Gpu>(&choice, &Request::Identify).ok();
        let Some(other) = chosen.filter(|chosen| identify().is_none_or(|ours| ours.uuid != chosen.uuid)) else {
            continue;
        };
        let names = choice.into_keys().collect::<Vec<_>>().join(" and ");
        let problem = format!(
            "the `env` of `{}` moves it to {}, which this run does not pin, watch or record; set {names} for \
             bench-gate itself instead, with a run for each GPU",
            case.name, other.uuid
        );
        ensure!(!is_kernel, problem);
        console::warn(problem);
    }
    Ok(())
}

pub(super) fn local_target() -> Target {
    identify().map_or(compile_target(SM_WITHOUT_GPU), |gpu| gpu.target)
}

fn compiler(kind: CompilerKind, target: Target) -> Result<Compiler, String> {
    let found: Compiler = ask(&Request::FindCompiler(kind, target))?;
    if kind == CompilerKind::Nvrtc { &CHOSEN_NVRTC } else { &CHOSEN_NVCC }.get_or_init(|| found.path.clone());
    Ok(found)
}

fn ask<T: DeserializeOwned>(request: &Request) -> Result<T, String> {
    ask_with(&BTreeMap::new(), request)
}

fn ask_with<T: DeserializeOwned>(variables: &BTreeMap<String, String>, request: &Request) -> Result<T, String> {
    let mut worker = Worker::start(variables, TIMEOUT).map_err(|error| format!("{error:#}"))?;
    worker.ask(request).map_err(|failure| format!("{}\n{}", failure.reason, failure.stderr).trim_end().to_owned())
}
