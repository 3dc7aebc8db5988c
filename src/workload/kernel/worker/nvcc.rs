//! nvcc, for files that NVRTC cannot take: those with host code, or headers of the C and C++ libraries.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::rejection::run_compiler;
use super::toolchain::Compiled;
use crate::manifest::kernel::{Arch, Sm};
use crate::results::Failure;
use crate::workload::kernel::protocol::Compiler;

/// They only allow more, and most projects' builds pass them.
pub const USUAL_OPTIONS: [&str; 2] = ["--expt-relaxed-constexpr", "--extended-lambda"];
/// Holds the entry's address, which instantiates a template and shows its symbol.
const POINTER: &str = "bench_gate_entry";

pub struct Nvcc {
    path: PathBuf,
    pub version: (i32, i32),
}

impl Nvcc {
    pub fn at(path: &Path) -> Result<Self> {
        let mut nvcc = Self { path: std::path::absolute(path)?, version: (0, 0) };
        let release = Regex::new(r"release (\d+)\.(\d+)").expect("a valid pattern");
        let said = nvcc.ask("--version")?;
        let found = release.captures(&said).context("it does not state its release")?;
        nvcc.version = (found[1].parse()?, found[2].parse()?);
        Ok(nvcc)
    }

    pub fn describe(&self) -> Compiler {
        Compiler { path: self.path.clone().into(), version: format!("{}.{}", self.version.0, self.version.1) }
    }

    pub fn architectures(&self) -> Result<Vec<i32>> {
        let listed = self.ask("--list-gpu-code")?;
        Ok(listed.split_whitespace().filter_map(|name| Some(name.parse::<Arch>().ok()?.nvidia()?.number)).collect())
    }

    /// `source` is CUDA or PTX. With an `entry`, that is instantiated and its symbol given.
    pub fn compile(
        &self,
        source: &Path,
        entry: Option<&str>,
        arch: &Sm,
        options: &[String],
    ) -> Result<Compiled, Failure> {
        let folder = tempfile::tempdir().context("cannot create a temporary folder; check TMPDIR")?;
        let [main, ptx_file, cubin_file] =
            ["main.cu", "kernel.ptx", "kernel.cubin"].map(|name| folder.path().join(name));
        let run = |stage: &[&str], input: &Path, output: &Path| {
            run_compiler(&source.to_string_lossy(), self.command(stage, arch, options).arg(input).arg("-o").arg(output))
        };
        let (mut ptx, mut symbols) = (String::new(), Vec::new());
        let input = match entry {
            None => source,
            Some(entry) => {
                let pointer =
                    format!("extern \"C\" {{ __device__ const void* {POINTER} = (const void*)({entry}); }}\n");
                fs::write(&main, pointer).context("cannot write to the temporary folder")?;
                run(&["-ptx", "-I.", "-include", &source.to_string_lossy()], &main, &ptx_file)?;
                let (rest, symbol) = without_pointer(&fs::read_to_string(&ptx_file).context("nvcc made no PTX")?)
                    .context("`entry` must name a `__global__` function")?;
                fs::write(&ptx_file, &rest).context("cannot write to the temporary folder")?;
                (ptx, symbols) = (rest, vec![symbol]);
                &ptx_file
            }
        };
        // Projects also compile headers and .cpp files as CUDA.
        let language: &[&str] = if input.extension() == Some(OsStr::new("ptx")) { &[] } else { &["-x", "cu"] };
        let log = run(&[&["-cubin", "-Xptxas=-v"], language].concat(), input, &cubin_file)?;
        let cubin =
            fs::read(&cubin_file).context("nvcc made no cubin; take architectures and -dlto out of `options`")?;
        Ok(Compiled { cubin, ptx, log, symbols })
    }

    pub fn preprocess(&self, source: &Path, arch: &Sm, options: &[String]) -> Result<Vec<u8>> {
        let done = self.command(&["-E", "-x", "cu"], arch, options).arg(source).stdin(Stdio::null()).output()?;
        ensure!(done.status.success(), "nvcc cannot preprocess it");
        Ok(done.stdout)
    }

    fn command(&self, stage: &[&str], arch: &Sm, options: &[String]) -> Command {
        let mut command = Command::new(&self.path);
        command.args(stage).arg(format!("-arch={arch}")).args(USUAL_OPTIONS).args(options);
        command
    }

    fn ask(&self, option: &str) -> Result<String> {
        let said = Command::new(&self.path).arg(option).stdin(Stdio::null()).output()?;
        ensure!(said.status.success(), "`nvcc {option}` failed: {}", String::from_utf8_lossy(&said.stderr).trim());
        Ok(String::from_utf8_lossy(&said.stdout).into())
    }
}

/// The PTX as the project's own build would have it, and the symbol that the pointer held.
fn without_pointer(ptx: &str) -> Option<(String, String)> {
    let line = Regex::new(&format!(r"(?m)^.*\b{POINTER} = ([\w$]+);$")).expect("a valid pattern");
    Some((line.replace(ptx, "").into(), line.captures(ptx)?[1].into()))
}
