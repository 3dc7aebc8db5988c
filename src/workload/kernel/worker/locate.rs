//! Finding an NVRTC that suits the GPU and its driver, wherever it was installed.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use super::nvrtc::Nvrtc;
use crate::workload::kernel::protocol::{NVRTC_VARIABLE, Target};

const FILE_NAMES: [&str; 3] = ["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"];
const PREFIX_VARIABLES: [&str; 4] = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"];

pub fn nvrtc(target: &Target) -> Result<Nvrtc> {
    if let Some(path) = env::var_os(NVRTC_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from) {
        let file = files_in(path.clone()).next().unwrap_or(path);
        let named = Nvrtc::load(&file).and_then(|nvrtc| suiting(nvrtc, target));
        return named.with_context(|| format!("the NVRTC at {} ({NVRTC_VARIABLE}) cannot be used", file.display()));
    }
    let mut unsuitable = None;
    for nvrtc in candidates().filter_map(|path| Nvrtc::load(&path).ok()) {
        let path = nvrtc.describe().path;
        match suiting(nvrtc, target) {
            Ok(nvrtc) => return Ok(nvrtc),
            Err(error) => unsuitable.get_or_insert(format!("the NVRTC at {} cannot be used: {error}", path.display())),
        };
    }
    // NVRTC 13 dropped everything before sm_75.
    let suffix = if target.cuda_major == Some(12) || target.arch.number < 75 { "-cu12" } else { "" };
    bail!(
        "{}; run `pip install nvidia-cuda-nvrtc{suffix}`, install the CUDA toolkit, or set {NVRTC_VARIABLE} to the library",
        unsuitable.unwrap_or("NVRTC (libnvrtc.so.12 or .13) was not found".into())
    )
}

fn suiting(nvrtc: Nvrtc, target: &Target) -> Result<Nvrtc> {
    let (major, minor) = nvrtc.version;
    if let Some(driver) = target.cuda_major {
        ensure!(major <= driver, "version {major}.{minor} makes code that a CUDA {driver} driver cannot load");
    }
    let known = nvrtc.architectures()?;
    ensure!(
        known.contains(&target.arch.number),
        "version {major}.{minor} does not know {}, only {}",
        target.arch,
        known.iter().map(|number| format!("sm_{number}")).collect::<Vec<_>>().join(" ")
    );
    Ok(nvrtc)
}

/// The most deliberate choice first. Python is asked only when all else has failed.
fn candidates() -> impl Iterator<Item = PathBuf> {
    let chosen = PREFIX_VARIABLES.into_iter().filter_map(env::var_os).map(PathBuf::from);
    let usual = [".venv", "/usr/local/cuda", "/opt/cuda"].into_iter().map(PathBuf::from);
    let toolkits = named_like(Path::new("/usr/local"), "cuda-");
    let wheels = std::iter::once_with(python_path).flatten().flat_map(|packages| in_wheels(&packages));
    (chosen.flat_map(in_prefix).chain(FILE_NAMES.map(PathBuf::from)))
        .chain(usual.chain(toolkits).flat_map(in_prefix))
        .chain(wheels)
}

/// A toolkit, a conda environment or a Python one.
fn in_prefix(prefix: PathBuf) -> impl Iterator<Item = PathBuf> {
    let pythons = named_like(&prefix.join("lib"), "python3");
    let wheels = pythons.into_iter().flat_map(|python| in_wheels(&python.join("site-packages")));
    [prefix.join("lib64"), prefix.join("lib")].into_iter().flat_map(files_in).chain(wheels)
}

fn in_wheels(packages: &Path) -> Vec<PathBuf> {
    ["nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"]
        .into_iter()
        .flat_map(|folder| files_in(packages.join(folder)))
        .collect()
}

fn files_in(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    FILE_NAMES.into_iter().map(move |name| folder.join(name)).filter(|file| file.is_file())
}

/// Last name first, which is mostly the newest.
fn named_like(folder: &Path, start: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let matching = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(start));
    let mut paths: Vec<PathBuf> = matching.map(|entry| entry.path()).collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

fn python_path() -> Vec<PathBuf> {
    // NVRTC has no macOS build, and there `python3` may offer to install Xcode.
    if !cfg!(target_os = "linux") {
        return Vec::new();
    }
    let script = "import sys; print(*filter(None, sys.path), sep='\\n')";
    let printed = Command::new("python3").args(["-c", script]).stdin(Stdio::null()).output();
    printed.map_or(Vec::new(), |printed| String::from_utf8_lossy(&printed.stdout).lines().map(PathBuf::from).collect())
}
