//! What we and the worker say to each other, a line of JSON each way. Every reply is a
//! `Result<T, Failure>`, with the `T` that its request names.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::manifest::kernel::{Arch, Argument, Code, Kernel};
use crate::results::Clocks;
use crate::sample::Side;

pub const NVRTC_VARIABLE: &str = "BENCH_GATE_NVRTC";

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Gives a [`Gpu`], without making a context.
    Identify,
    /// Gives the bytes that a case's buffers may take.
    FreeBytes,
    /// Gives a [`Compiler`].
    FindCompiler(Target),
    /// Builds the code and checks the arguments against it, with no GPU. Gives an [`Inspection`].
    Inspect { code: Code, args: Vec<Argument>, root: OsString, target: Target },
    /// Makes the head side ready to time, and checks its outputs. Gives [`Prepared`].
    Prepare { kernel: Box<Kernel>, root: OsString, clocks: Clocks },
    /// The same for the base side, on the same buffers if it takes the same arguments. Gives its code's hash.
    PrepareBase { kernel: Box<Kernel>, root: OsString },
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
    pub(super) target: Target,
}

/// What compiled code must run on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub arch: Arch,
    /// The driver's CUDA major version, which loads nothing from a newer one. `None` when nothing will be loaded.
    pub cuda_major: Option<i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compiler {
    pub path: OsString,
    pub version: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inspection {
    pub hash: String,
    /// Known only for what NVRTC compiled.
    pub resources: Option<Resources>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resources {
    pub registers: u32,
    /// Stores and loads together.
    pub spill_bytes: u32,
    pub static_shared_bytes: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prepared {
    pub gpu: Gpu,
    pub nvrtc: String,
    pub hash: String,
    /// In bytes a second, where the GPU states it.
    pub peak_bandwidth: Option<f64>,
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
