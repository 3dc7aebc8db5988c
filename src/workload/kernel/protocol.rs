//! What we and the worker say to each other, a line of JSON each way. Every reply is a
//! `Result<T, Failure>`, with the `T` that its request names.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::manifest::kernel::{Arch, Argument, Code, CompilerKind, Kernel, Sm};
use crate::results::Clocks;
use crate::sample::Side;

pub const NVRTC_VARIABLE: &str = "BENCH_GATE_NVRTC";
pub const NVCC_VARIABLE: &str = "BENCH_GATE_NVCC";

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Gives a [`Gpu`], without making a context.
    Identify,
    /// Gives the bytes that a case's buffers may take.
    FreeBytes,
    /// Gives a [`Compiler`].
    FindCompiler(CompilerKind, Target),
    /// Gives the library's path.
    FindCupti(Target),
    /// Gives the path of Nsight Compute's `ncu`.
    FindProfiler,
    /// Builds the code and checks the arguments against it, with no GPU.
    Check {
        code: Code,
        args: Vec<Argument>,
        root: OsString,
        target: Target,
    },
    /// Gives an [`Inventory`], with no GPU. Its code has one architecture.
    Inventory {
        code: Code,
        root: OsString,
        keep_in: Option<PathBuf>,
    },
    /// Gives a digest of what the compiler would be given for that.
    CompilerInput {
        code: Code,
        root: OsString,
    },
    /// Gives the text.
    Disassemble {
        image: PathBuf,
        arch: Arch,
        with: Option<PathBuf>,
    },
    /// Gives a digest of all that decides what the launch does, with no GPU.
    Identity {
        kernel: Box<Kernel>,
        root: OsString,
        target: Target,
    },
    LaunchOnce {
        kernel: Box<Kernel>,
        root: OsString,
    },
    /// Makes the head side ready to time, and checks its outputs. Gives [`Prepared`].
    Prepare {
        kernel: Box<Kernel>,
        root: OsString,
        clocks: Clocks,
    },
    /// The same for the base side, on the same buffers if it takes the same arguments. Gives [`Built`].
    PrepareBase {
        kernel: Box<Kernel>,
        root: OsString,
    },
    /// Times a launch for each entry. Gives a [`Batch`].
    Time(Vec<Side>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gpu {
    pub name: String,
    /// As NVML spells it.
    pub uuid: String,
    pub driver: String,
    pub total_bytes: u64,
    pub rated_mhz: Option<u32>,
    pub(super) target: Target,
}

/// What compiled code must run on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub arch: Sm,
    /// The driver's CUDA major version, which loads nothing from a newer one. `None` when nothing will be loaded.
    pub cuda_major: Option<i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compiler {
    pub path: OsString,
    pub version: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inventory {
    pub images: Vec<Image>,
    /// Its name and version, where they are known.
    pub compiler: Option<(String, String)>,
}

/// A cubin, or a code object of AMD's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    /// If it was to be kept.
    pub file: Option<PathBuf>,
    pub kernels: Vec<KernelFacts>,
}

/// What an image says of one kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelFacts {
    pub symbol: String,
    pub resources: Resources,
    /// A digest of its instructions.
    pub machine_code: String,
}

/// One side's kernel, loaded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Built {
    /// Of its whole cubin, or PTX.
    pub hash: String,
    /// Unknown for PTX.
    pub facts: Option<KernelFacts>,
    pub compiler: Option<(CompilerKind, String)>,
    pub occupancy: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resources {
    pub registers: u32,
    /// AMD's.
    pub scalar_registers: Option<u32>,
    /// Stores and loads together. A cubin from before CUDA 12.6 may not say.
    pub spill_bytes: Option<u32>,
    /// Of each thread: spills, and arrays that could not stay in registers.
    pub stack_bytes: u32,
    pub static_shared_bytes: u32,
    /// Of a block, by its launch bounds.
    pub most_threads: Option<u32>,
    pub warp_size: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prepared {
    pub gpu: Gpu,
    pub built: Built,
    /// In bytes a second, where the GPU states it.
    pub peak_bandwidth: Option<f64>,
    pub peak_flops: Option<f64>,
    /// Times of a kernel that does nothing.
    pub empty_seconds: Vec<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    pub seconds: Vec<f64>,
    /// Why these times cannot be trusted.
    pub disturbance: Option<String>,
    /// `None` without NVML.
    pub clock_mhz: Option<u32>,
}
