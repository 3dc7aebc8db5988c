//! What this machine has for kernels: a GPU, its free memory, and NVRTC.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use serde::de::DeserializeOwned;

use super::client::{CHOSEN_NVRTC, Worker};
use super::protocol::{Compiler, Gpu, Request, Target};
use crate::manifest::Case;
use crate::manifest::kernel::Arch;
use crate::results::Environment;
use crate::system::console;

/// Without persistence mode, starting the driver takes seconds for each GPU in the machine.
const PATIENCE: Duration = Duration::from_secs(120);
/// Every NVRTC 12 and 13 knows it.
const ARCH_WITHOUT_GPU: Arch = Arch::new(9, 0);
/// The variables that decide which GPU is CUDA's first.
const GPU_CHOOSERS: [&str; 2] = ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"];

static GPU: LazyLock<Result<Gpu, String>> = LazyLock::new(|| ask(&Request::Identify));
static FREE_BYTES: LazyLock<Option<u64>> = LazyLock::new(|| ask(&Request::FreeBytes).ok());

/// What was found, or what is missing and how to get it.
pub struct Diagnosis {
    pub gpu: Result<Gpu, String>,
    pub nvrtc: Result<String, String>,
}

/// The GPU that kernels run on: the first that `CUDA_VISIBLE_DEVICES` leaves.
pub fn identify() -> Option<Gpu> {
    GPU.as_ref().ok().cloned()
}

/// What a case's buffers may take. Finding out makes a context, which would disturb another run.
pub fn free_bytes() -> Option<u64> {
    *FREE_BYTES
}

pub fn diagnose() -> Diagnosis {
    let nvrtc = compiler(local_target()).map(|found| format!("{} at {}", found.version, found.path.display()));
    Diagnosis { gpu: GPU.clone(), nvrtc }
}

/// Fails unless `cases` can run here, or be compiled for `compile_only`. Gives the versions that they will use.
pub fn preflight(cases: &[&Case], compile_only: Option<&Arch>) -> Result<Environment> {
    if compile_only.is_none() {
        check_choices_of_gpu(cases)?;
    }
    let mut environment = Environment::new();
    let Some(case) = cases.iter().find(|case| case.kernel().is_some()) else {
        return Ok(environment);
    };
    let lacking = |problem: &str| anyhow!("`{}` is a CUDA kernel, but {problem}", case.name);
    let target = match compile_only {
        Some(arch) => Target { arch: arch.clone(), cuda_major: None },
        None => {
            let instead = "With no GPU, `--compile-only --arch sm_90` gates registers and spills";
            let gpu = GPU.as_ref().map_err(|problem| lacking(&format!("{problem}. {instead}")))?;
            environment.insert("driver".into(), gpu.driver.clone());
            gpu.target.clone()
        }
    };
    environment.insert("nvrtc".into(), compiler(target).map_err(|problem| lacking(&problem))?.version);
    Ok(environment)
}

/// A run pins, watches and records one GPU. A kernel must run on it; a command may have reasons not to.
fn check_choices_of_gpu(cases: &[&Case]) -> Result<()> {
    let mut seen = BTreeSet::new();
    for case in cases {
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
    identify().map_or(Target { arch: ARCH_WITHOUT_GPU, cuda_major: None }, |gpu| gpu.target)
}

pub(super) fn compiler(target: Target) -> Result<Compiler, String> {
    let found: Compiler = ask(&Request::FindCompiler(target))?;
    CHOSEN_NVRTC.get_or_init(|| found.path.clone());
    Ok(found)
}

fn ask<T: DeserializeOwned>(request: &Request) -> Result<T, String> {
    ask_with(&BTreeMap::new(), request)
}

fn ask_with<T: DeserializeOwned>(variables: &BTreeMap<String, String>, request: &Request) -> Result<T, String> {
    let mut worker = Worker::start(variables, PATIENCE).map_err(|error| format!("{error:#}"))?;
    worker.ask(request).map_err(|failure| format!("{}\n{}", failure.reason, failure.stderr).trim_end().to_owned())
}
