//! Finding NVIDIA's and AMD's tools, wherever they were installed, in versions that suit the GPU and its driver.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use libloading::Library;

use super::device::file_of;
use super::nvcc::Nvcc;
use super::nvrtc::Nvrtc;
use crate::workload::kernel::protocol::{NVCC_VARIABLE, NVRTC_VARIABLE, Target};

const PREFIX_VARIABLES: [&str; 5] = ["CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"];

struct Tool {
    name: &'static str,
    /// Names its file or its folder.
    variable: &'static str,
    /// The most wanted first.
    files: &'static [&'static str],
    /// Within a toolkit or a conda environment.
    folders: &'static [&'static str],
    /// Within site-packages.
    wheels: &'static [&'static str],
}

const NVRTC: Tool = Tool {
    name: "NVRTC",
    variable: NVRTC_VARIABLE,
    files: &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"],
    folders: &["lib64", "lib"],
    wheels: &["nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"],
};
const CUPTI: Tool = Tool {
    name: "CUPTI",
    variable: "BENCH_GATE_CUPTI",
    files: &["libcupti.so.13", "libcupti.so.12"],
    folders: &["extras/CUPTI/lib64", "lib64", "lib"],
    wheels: &["nvidia/cu13/lib", "nvidia/cuda_cupti/lib"],
};
const NVCC: Tool =
    Tool { name: "nvcc", variable: NVCC_VARIABLE, files: &["nvcc"], folders: &["bin"], wheels: &["nvidia/cu13/bin"] };
const PROFILER: Tool =
    Tool { name: "Nsight Compute", variable: "BENCH_GATE_NCU", files: &["ncu"], folders: &["bin"], wheels: &[] };
const NVDISASM: Tool = Tool {
    name: "nvdisasm",
    variable: "BENCH_GATE_NVDISASM",
    files: &["nvdisasm"],
    folders: &["bin"],
    wheels: &["nvidia/cu13/bin", "triton/backends/nvidia/bin"],
};
const HIPCC: Tool =
    Tool { name: "hipcc", variable: "BENCH_GATE_HIPCC", files: &["hipcc"], folders: &["bin"], wheels: &[] };
const OBJDUMP: Tool = Tool {
    name: "llvm-objdump",
    variable: "BENCH_GATE_OBJDUMP",
    files: &["llvm-objdump"],
    folders: &["bin", "llvm/bin"],
    wheels: &[],
};

pub fn nvrtc(target: &Target) -> Result<Nvrtc> {
    let suiting = |nvrtc: Nvrtc| suits(nvrtc.version, &nvrtc.architectures()?, target).map(|()| nvrtc);
    let remedy = format!("run `pip install nvidia-cuda-nvrtc{}`, install the CUDA toolkit", wheel_suffix(target));
    NVRTC.find(Nvrtc::load, suiting, &remedy)
}

pub fn nvcc(target: &Target) -> Result<Nvcc> {
    let suiting = |nvcc: Nvcc| suits(nvcc.version, &nvcc.architectures()?, target).map(|()| nvcc);
    NVCC.find(Nvcc::at, suiting, "install the CUDA toolkit or conda-forge's cuda-nvcc")
}

pub fn cupti(target: &Target) -> Result<PathBuf> {
    let load = |path: &Path| {
        // SAFETY: it runs only CUPTI's own initialisers, it is never unloaded, and the symbol is not called.
        let function =
            unsafe { *Box::leak(Box::new(Library::new(path)?)).get::<*const c_void>(&b"cuptiSubscribe"[..])? };
        file_of(function).context("its file cannot be found")
    };
    let tool = Tool { files: &CUPTI.files[usize::from(target.cuda_major == Some(12))..], ..CUPTI };
    tool.find(
        load,
        Ok,
        &format!("run `pip install nvidia-cuda-cupti{}`, install the CUDA toolkit", wheel_suffix(target)),
    )
}

pub fn profiler() -> Result<PathBuf> {
    PROFILER.find(existing, Ok, "install it with the CUDA toolkit")
}

pub fn nvdisasm() -> Result<PathBuf> {
    NVDISASM.find(existing, Ok, "run `pip install nvidia-cuda-nvdisasm`")
}

pub fn hipcc() -> Result<PathBuf> {
    HIPCC.find(existing, Ok, "install ROCm")
}

pub fn objdump() -> Result<PathBuf> {
    OBJDUMP.find(existing, Ok, "install ROCm or LLVM")
}

fn existing(path: &Path) -> Result<PathBuf> {
    Ok(fs::metadata(path).and_then(|_| std::path::absolute(path))?)
}

/// CUDA 13 dropped everything before sm_75.
fn wheel_suffix(target: &Target) -> &'static str {
    if target.cuda_major == Some(12) || target.arch.number < 75 { "-cu12" } else { "" }
}

fn suits((major, minor): (i32, i32), known: &[i32], target: &Target) -> Result<()> {
    if let Some(driver) = target.cuda_major {
        ensure!(major <= driver, "version {major}.{minor} makes code that a CUDA {driver} driver cannot load");
    }
    ensure!(
        known.contains(&target.arch.number),
        "version {major}.{minor} does not know {}, only {}",
        target.arch,
        known.iter().map(|number| format!("sm_{number}")).collect::<Vec<_>>().join(" ")
    );
    Ok(())
}

impl Tool {
    fn find<T>(&self, open: impl Fn(&Path) -> Result<T>, suiting: impl Fn(T) -> Result<T>, remedy: &str) -> Result<T> {
        let Self { name, variable, .. } = self;
        if let Some(path) = env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from) {
            let file = self.files_in(path.clone()).next().unwrap_or(path);
            let named = open(&file).and_then(suiting);
            return named.with_context(|| format!("the {name} at {} ({variable}) cannot be used", file.display()));
        }
        let mut unsuitable = None;
        for (found, path) in self.candidates().filter_map(|path| Some((open(&path).ok()?, path))) {
            match suiting(found) {
                Ok(found) => return Ok(found),
                Err(error) => {
                    unsuitable.get_or_insert(format!("the {name} at {} cannot be used: {error}", path.display()))
                }
            };
        }
        let absent = format!("{name} ({}) was not found", self.files[..self.files.len().min(2)].join(" or "));
        bail!("{}; {remedy}, or set {variable} to it", unsuitable.unwrap_or(absent))
    }

    /// The most deliberate choice first. Python is asked only when all else has failed.
    fn candidates(&self) -> impl Iterator<Item = PathBuf> {
        let chosen = PREFIX_VARIABLES.into_iter().filter_map(env::var_os).map(PathBuf::from);
        let searched: Vec<PathBuf> = match self.folders {
            ["bin", ..] => {
                env::split_paths(&env::var_os("PATH").unwrap_or_default()).flat_map(|it| self.files_in(it)).collect()
            }
            // A bare name is for the loader to find.
            _ => self.files.iter().map(PathBuf::from).collect(),
        };
        let usual = [".venv", "/usr/local/cuda", "/opt/cuda", "/opt/rocm"].into_iter().map(PathBuf::from);
        let usual =
            usual.chain(named_like(Path::new("/usr/local"), "cuda-")).chain(named_like(Path::new("/usr/lib"), "llvm-"));
        let python = std::iter::once_with(python_path).take(self.wheels.len()).flatten();
        (chosen.flat_map(|prefix| self.in_prefix(prefix)).chain(searched))
            .chain(usual.flat_map(|prefix| self.in_prefix(prefix)))
            .chain(python.flat_map(|packages| self.in_wheels(packages)))
    }

    /// A toolkit, a conda environment or a Python one.
    fn in_prefix(&self, prefix: PathBuf) -> impl Iterator<Item = PathBuf> {
        let pythons = named_like(&prefix.join("lib"), "python3");
        let wheels = pythons.into_iter().flat_map(|python| self.in_wheels(python.join("site-packages")));
        self.folders.iter().flat_map(move |folder| self.files_in(prefix.join(folder))).chain(wheels)
    }

    fn in_wheels(&self, packages: PathBuf) -> impl Iterator<Item = PathBuf> {
        self.wheels.iter().flat_map(move |folder| self.files_in(packages.join(folder)))
    }

    fn files_in(&self, folder: PathBuf) -> impl Iterator<Item = PathBuf> {
        self.files.iter().map(move |name| folder.join(name)).filter(|file| file.is_file())
    }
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
