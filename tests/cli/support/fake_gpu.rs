//! The libcuda double with the real NVRTC behind it. tests/doubles/cuda/driver.cpp says how to script it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

#[cfg(target_os = "linux")]
use super::fake_nvml;
use super::{Project, Ran, finish};
use fake_nvml::FakeNvml;

// The tests that use these doubles run on Linux only, but are compiled everywhere.
#[cfg(not(target_os = "linux"))]
#[allow(dead_code)]
#[path = "fake_nvml.rs"]
mod fake_nvml;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doubles/cuda");

/// NVIDIA's NVRTC, runtime, CUPTI and NVTX wheels, installed into a folder.
pub struct Wheels {
    pub folder: PathBuf,
    pub nvrtc: PathBuf,
    pub major: u32,
    includes: Vec<PathBuf>,
}

pub static WHEELS: LazyLock<Wheels> = LazyLock::new(|| {
    let folder = env::var_os("CUDA_WHEELS").expect("CUDA_WHEELS is not set; .ci/steps/cuda sets it up");
    let folder = fs::canonicalize(folder).unwrap();
    let (major, nvrtc) = if folder.join("nvidia/cu13").is_dir() { (13, "cu13") } else { (12, "cuda_nvrtc") };
    let includes =
        fs::read_dir(folder.join("nvidia")).unwrap().map(|wheel| wheel.unwrap().path().join("include")).collect();
    Wheels { nvrtc: folder.join(format!("nvidia/{nvrtc}/lib/libnvrtc.so.{major}")), major, includes, folder }
});

/// Named for what it is built from, and kept, with the kernels that it has built, from run to run.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut sources: Vec<_> =
        fs::read_dir(SOURCES).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
    sources.sort();
    let mut hasher = DefaultHasher::new();
    (sources, include_str!("../../../src/workload/gpu_trace/tracer/cupti_layout.h"), SOURCES, &WHEELS.nvrtc)
        .hash(&mut hasher);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cuda-double-{:x}", hasher.finish()));
    fs::create_dir_all(folder.join("kernels")).unwrap();
    let lock = fs::File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    if !folder.join("libcuda.so").exists() {
        build(&folder);
    }
    folder
});

fn build(folder: &Path) {
    let driver = folder.join("libcuda.so.1");
    let program = || {
        let mut command = Command::new("c++");
        command.current_dir(SOURCES).args(["-std=c++17", "-O1", "-Wall", "-Wextra", "-Werror"]);
        // Fortified longjmp refuses to change stacks, and cudarc closes the library once before it uses it.
        command.args(["-U_FORTIFY_SOURCE", "-Wl,-z,nodelete"]);
        command.args(WHEELS.includes.iter().map(|folder| format!("-isystem{}", folder.display())));
        let paths = [
            ("SOURCE_FOLDER", SOURCES.into()),
            ("KERNEL_FOLDER", folder.join("kernels")),
            ("DRIVER_FILE", driver.clone()),
        ];
        command.args(paths.map(|(name, path)| format!("-D{name}=\"{}\"", path.display())));
        command
    };
    let compiler = || {
        let mut command = program();
        command.args(["-shared", "-fPIC"]);
        command
    };
    let driver_sources = ["driver.cpp", "device.cpp", "executor.cpp", "-ldl", "-Wl,-soname,libcuda.so.1", "-o"];
    finish(compiler().args(driver_sources).arg(&driver)).exits(0);
    let real_folder = format!("-Wl,-rpath,{}", WHEELS.nvrtc.parent().unwrap().display());
    let wrapper = folder.join("nvrtc-wrapper.so");
    finish(compiler().args(["nvrtc.cpp", "-ldl", &real_folder]).arg(&WHEELS.nvrtc).arg("-o").arg(wrapper)).exits(0);
    finish(compiler().args(["cupti.cpp", "-Wl,-soname,fake-cupti", "-o"]).arg(folder.join("cupti.so"))).exits(0);
    finish(program().args(["traced.cpp", "-ldl"]).arg(&driver).arg("-o").arg(folder.join("traced"))).exits(0);
    finish(program().args(["nvcc.cpp", "-o"]).arg(folder.join("nvcc"))).exits(0);
    // cudarc tries this name first, so without it a real driver would win.
    std::os::unix::fs::symlink(driver, folder.join("libcuda.so")).unwrap();
}

/// One of the programs that are built with the doubles.
pub fn double(name: &str) -> PathBuf {
    BUILT.join(name)
}

pub struct FakeGpu<'a> {
    project: &'a Project,
    pub nvml: FakeNvml,
}

impl<'a> FakeGpu<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self { project, nvml: FakeNvml::new(project) }
    }

    pub fn attach<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.env("LD_LIBRARY_PATH", &*BUILT).env("BENCH_GATE_NVRTC", BUILT.join("nvrtc-wrapper.so"));
        // Whatever this machine has installed stays out of it.
        command
            .env("BENCH_GATE_CUPTI", double("cupti.so"))
            .env("BENCH_GATE_NVCC", "/absent")
            .env("BENCH_GATE_NCU", "/absent");
        self.nvml.attach(command.env("FAKE_CUDA_LOG", self.project.outside("cuda.log")))
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.project.command(line);
        self.attach(&mut command);
        command
    }

    pub fn gate(&self, line: &str) -> Ran {
        self.scripted(line, &[])
    }

    pub fn scripted(&self, line: &str, variables: &[(&str, &str)]) -> Ran {
        finish(self.command(line).envs(variables.iter().copied()))
    }

    /// The work that the GPU has started, a line each.
    pub fn log(&self) -> Vec<String> {
        fs::read_to_string(self.project.outside("cuda.log")).unwrap_or_default().lines().map(String::from).collect()
    }
}
