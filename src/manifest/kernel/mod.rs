//! The manifest's `[case.kernel]` table: as written, in `spec`, and here with its expressions
//! worked out for one point of the matrix.

mod arch;
mod argument;
mod element;
mod spec;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use arch::Arch;
pub use argument::{Argument, Buffer, Fill};
pub use element::Element;
pub use spec::KernelSpec;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    pub launch: Launch,
    pub args: Vec<Argument>,
    pub seed: u64,
    pub cache: Cache,
    /// Memory traffic of one launch.
    pub bytes: Option<f64>,
    pub flops: Option<f64>,
    pub reference: Option<Reference>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub code: Code,
    pub geometry: Geometry,
}

/// Everything that decides which machine code runs. Paths are relative to a root.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Code {
    pub source: PathBuf,
    pub entry: String,
    /// Defines and further options, as NVRTC takes them.
    pub options: Vec<String>,
    pub include: Vec<PathBuf>,
    /// Instead of the GPU's own.
    pub arch: Option<Arch>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Dynamic shared memory, in bytes.
    pub shared: u32,
}

/// A kernel that takes the same arguments and is trusted to be right.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reference {
    pub launch: Launch,
    pub tolerance: Tolerance,
}

/// An element passes within `atol + rtol × |expected|`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tolerance {
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
}

/// What the L2 cache holds when a timed launch starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Cache {
    /// Nothing of the kernel's.
    #[default]
    Cold,
    /// What the launch before left there.
    Warm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Cuda,
    Ptx,
    Cubin,
}

impl Kernel {
    /// What its buffers take on the GPU.
    pub fn device_bytes(&self) -> u64 {
        let bytes = |buffer: &Buffer| buffer.bytes().saturating_mul(1 + u64::from(buffer.in_place));
        self.args.iter().filter_map(Argument::buffer).map(bytes).fold(0, u64::saturating_add)
    }

    /// False for what is compiled already.
    pub fn is_source(&self) -> bool {
        self.launch.code.language() == Language::Cuda
    }

    /// The kernel, then its reference.
    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        std::iter::once(&self.launch).chain(self.reference.iter().map(|reference| &reference.launch))
    }
}

impl Code {
    pub fn language(&self) -> Language {
        match self.source.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "ptx" => Language::Ptx,
            Some(extension) if extension == "cubin" => Language::Cubin,
            _ => Language::Cuda,
        }
    }
}

impl Geometry {
    pub fn threads_per_block(&self) -> u64 {
        self.block.iter().map(|&threads| u64::from(threads)).product()
    }
}
