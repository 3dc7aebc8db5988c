//! What `check` can learn of kernels with no GPU: that they build, and take their arguments.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use super::client::Worker;
use super::compile_only::COMPILE_TIMEOUT;
use super::protocol::Request;
use super::{compile_only, survey};
use crate::manifest::kernel::{Argument, Code, Language};
use crate::manifest::{Case, Workload};
use crate::results::Failure;

/// Builds every kernel and reference, and says in a line what it could check. `None` without kernel cases.
pub fn check(cases: &[&Case], root: &Path) -> Result<Option<String>> {
    let has_kernels = |case: &&&Case| case.kernel().is_some() || case.compile_only().is_some();
    let cases: Vec<&Case> = cases.iter().filter(has_kernels).copied().collect();
    if cases.is_empty() {
        return Ok(None);
    }
    let target = survey::local_target();
    let compilers = survey::compilers(None, &target);
    let mut worker = Worker::start(&BTreeMap::new(), COMPILE_TIMEOUT)?;
    let mut unbuilt = 0;
    for case in &cases {
        let explained =
            |it: Failure| anyhow!("{}", format!("`{}`: {}\n{}", case.name, it.reason, it.stderr).trim_end());
        let codes: Vec<Code> = match (&case.workload, case.kernel()) {
            (Workload::CompileOnly(files), _) if case.build.is_none() => {
                compile_only::codes(files, root).map_err(explained)?
            }
            (_, kernel) => kernel.iter().flat_map(|kernel| kernel.launches()).map(|it| it.code.clone()).collect(),
        };
        let args = case.kernel().map_or(&[][..], |kernel| &kernel.args);
        let inputs = args.iter().flat_map(Argument::buffers).filter_map(|buffer| Some(&buffer.file.as_ref()?.path));
        let is_absent = codes.iter().map(|code| &code.source).chain(inputs).any(|file| !root.join(file).exists());
        if (case.build.is_some() || case.setup.is_some()) && (is_absent || codes.is_empty()) {
            unbuilt += 1;
            continue;
        }
        for Code { source, .. } in &codes {
            ensure!(
                root.join(source).is_file(),
                "`{}`: there is no {} in {}",
                case.name,
                source.display(),
                root.display()
            );
        }
        let can_build = |code: &Code| compilers.is_ok() || code.language() != Language::Cuda;
        if case.kernel().is_some() {
            for code in codes.into_iter().filter(can_build) {
                let request = Request::Check { code, args: args.to_vec(), root: root.into(), target: target.clone() };
                worker.ask::<()>(&request).map_err(explained)?;
            }
        } else if codes.iter().all(can_build) {
            compile_only::check(case, root).map_err(explained)?;
        }
    }
    let waiting = if unbuilt > 0 { format!("; {unbuilt} more must first be made by `build`") } else { String::new() };
    Ok(Some(match compilers {
        Ok(found) => {
            let named = |(name, version): (&String, _)| format!("{} {version}", name.replace("nvrtc", "NVRTC"));
            let names = found.iter().rev().map(named).collect::<Vec<_>>().join(" and ");
            format!("Kernel cases checked with {names} for {}: {}{waiting}", target.arch, cases.len() - unbuilt)
        }
        Err(problem) => format!("Kernels were not compiled: {problem}"),
    }))
}
