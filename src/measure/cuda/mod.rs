//! CUDA kernels.

use std::path::Path;

use anyhow::{Result, bail};

use crate::manifest::Case;
use crate::manifest::kernel::{Arch, Kernel};
use crate::results::{Clocks, Environment, Failure, Measured, Outcome};

#[derive(Clone, Debug)]
pub struct Gpu {
    pub name: String,
    pub uuid: String,
    pub driver: String,
    pub total_bytes: u64,
}
pub struct Diagnosis {
    pub gpu: Result<Gpu, String>,
    pub nvrtc: Result<String, String>,
}
pub struct Alternation;
pub enum Unpaired {
    Head(Failure),
    Base(Failure),
    NotInBase,
}
pub struct Pair {
    pub base: f64,
    pub head: f64,
}

pub fn identify() -> Option<Gpu> {
    None
}
pub fn free_bytes() -> Option<u64> {
    None
}
pub fn diagnose() -> Diagnosis {
    Diagnosis { gpu: Err("not built yet".into()), nvrtc: Err("not built yet".into()) }
}
pub fn preflight(_: &[&Case], _compile_only: Option<&Arch>) -> Result<Environment> {
    Ok(Environment::new())
}
pub fn check(_: &[&Case], _root: &Path) -> Result<Option<String>> {
    Ok(None)
}
pub fn measure(_: &Case, _: &Kernel, _root: &Path, _: &Clocks) -> Outcome {
    Err(Failure::new("not built yet"))
}
pub fn compile_only(_: &Case, _: &Kernel, _root: &Path, _: &Arch) -> Outcome {
    Err(Failure::new("not built yet"))
}

impl Alternation {
    pub fn open(_: &Case, _: &Kernel, _head: &Path, _base: &Path, _: &Clocks) -> Result<Self, Unpaired> {
        Err(Unpaired::NotInBase)
    }
    pub fn pair(&mut self) -> Result<Option<Pair>, Failure> {
        Ok(None)
    }
    pub fn finish(self) -> Measured {
        Measured::default()
    }
}
