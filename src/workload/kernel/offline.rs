//! What can be learned of a kernel with no GPU: that it builds, takes its arguments, and what it uses.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use super::client::Worker;
use super::protocol::{Inspection, Request, Target};
use super::survey;
use crate::manifest::Case;
use crate::manifest::kernel::{Arch, Code, Kernel, Language};
use crate::results::{Failure, Measured, Metric, Outcome, Unit};

/// For one compilation by `check`, which serves many cases with one worker.
const COMPILE_TIMEOUT: Duration = Duration::from_secs(600);

pub fn compile_only(case: &Case, root: &Path, arch: &Arch) -> Outcome {
    let kernel = kernel_of(case)?;
    let code = &kernel.launch.code;
    let target = Target { arch: arch.clone(), cuda_major: None };
    let inspection = inspect(&mut Worker::start(&case.env, case.timeout)?, code, kernel, root, target)?;
    let used = inspection.resources.ok_or_else(|| {
        Failure::new(format!(
            "there is no report from NVRTC on what `{}` in {} uses",
            code.entry,
            code.source.display()
        ))
    })?;
    let shared_bytes = f64::from(used.static_shared_bytes) + f64::from(kernel.launch.geometry.shared);
    let arch = code.arch.as_ref().unwrap_or(arch);
    Ok(Measured {
        metrics: vec![
            Metric::new("registers", used.registers.into(), Unit::Count),
            Metric::new("spill_bytes", used.spill_bytes.into(), Unit::Bytes),
            Metric::new("shared_bytes", shared_bytes, Unit::Bytes),
        ],
        details: BTreeMap::from([("arch".into(), arch.to_string()), ("cubin".into(), inspection.hash)]),
        ..Measured::default()
    })
}

/// Builds every kernel and reference, and says in a line what it could check. `None` without kernel cases.
pub fn check(cases: &[&Case], root: &Path) -> Result<Option<String>> {
    let kernels: Vec<(&Case, &Kernel)> = cases.iter().filter_map(|case| Some((*case, case.kernel()?))).collect();
    if kernels.is_empty() {
        return Ok(None);
    }
    let target = survey::local_target();
    let compiler = survey::compiler(target.clone());
    let mut worker = Worker::start(&BTreeMap::new(), COMPILE_TIMEOUT)?;
    let mut unbuilt = 0;
    for (case, kernel) in &kernels {
        let codes = || kernel.launches().map(|launch| &launch.code);
        if case.build.is_some() && codes().any(|code| !root.join(&code.source).exists()) {
            unbuilt += 1;
            continue;
        }
        for code in codes() {
            let source = code.source.display();
            ensure!(root.join(&code.source).is_file(), "`{}`: there is no {source} in {}", case.name, root.display());
            if compiler.is_ok() || code.language() != Language::Cuda {
                inspect(&mut worker, code, kernel, root, target.clone()).map_err(|failure| {
                    anyhow!("{}", format!("`{}`: {}\n{}", case.name, failure.reason, failure.stderr).trim_end())
                })?;
            }
        }
    }
    let waiting = if unbuilt > 0 { format!("; {unbuilt} more must first be made by `build`") } else { String::new() };
    Ok(Some(match compiler {
        Ok(found) => {
            let count = kernels.len() - unbuilt;
            format!("Kernel cases checked with NVRTC {} for {}: {count}{waiting}", found.version, target.arch)
        }
        Err(problem) => format!("Kernels were not compiled: {problem}"),
    }))
}

pub(super) fn kernel_of(case: &Case) -> Result<&Kernel, Failure> {
    case.kernel().ok_or_else(|| Failure::new("is not a kernel"))
}

fn inspect(
    worker: &mut Worker,
    code: &Code,
    kernel: &Kernel,
    root: &Path,
    target: Target,
) -> Result<Inspection, Failure> {
    worker.ask(&Request::Inspect { code: code.clone(), args: kernel.args.clone(), root: root.into(), target })
}
