//! Many projects strip their Python extensions, so their `build` runs again with compilers that do not.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use anyhow::Context;

use crate::results::Failure;
use crate::system::files;
use crate::workload::{Runner, Target};

const COMPILERS: [&str; 6] = ["cc", "c++", "gcc", "g++", "clang", "clang++"];

pub fn build_with_them(runner: &mut Runner, target: &Target) -> Result<(), Failure> {
    let Some(build) = &target.case.build else { return Ok(()) };
    let (folder, mut job) = (files::temporary_folder(runner.scratch())?, target.built.job(target.case, build));
    let path = job.variable("PATH").unwrap_or_default();
    // Debian's Python names its compilers with the target first.
    let names = COMPILERS.into_iter().flat_map(|name| [name.into(), format!("{}-linux-gnu-{name}", env::consts::ARCH)]);
    for name in names.filter(|name| env::split_paths(&path).any(|folder| folder.join(name).is_file())) {
        let file = folder.path().join(name);
        let written = fs::write(&file, include_str!("keep_symbols.sh"));
        written
            .and_then(|()| fs::set_permissions(file, fs::Permissions::from_mode(0o755)))
            .context("cannot write a script; check TMPDIR")?;
    }
    job.prepend("PATH", [folder.path().into()]);
    job.env.push(("BENCH_GATE_COMPILERS".into(), path));
    runner.build_with(target.case, &target.built, job)
}
