//! The manifest's `[case.kernel]` table: as written, in `spec`, and here with its expressions
//! worked out for one point of the matrix.

mod arch;
mod argument;
mod argument_spec;
mod element;
mod spec;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use arch::{Arch, Archs, SM_WITHOUT_GPU, Sm};
pub use argument::{Argument, Buffer, Fill, TENSOR_MAP_BYTES, TensorFile, TensorMap};
pub(super) use argument_spec::within;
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
    /// In FLOP/s, where the GPU's FP32 rate is not what `flops` should be held against.
    pub peak_flops: Option<f64>,
    pub reference: Option<Reference>,
}

/// Kernels that are measured by what the compiler made of them, and never launched.
#[derive(Clone, Debug, Serialize)]
pub struct CompileOnly {
    /// Paths or globs. One that starts with `!` leaves files out.
    pub sources: Vec<String>,
    /// For each of them. Its `source` is empty, and its `entry` may be a glob.
    pub code: Code,
    /// For a kernel that could be launched: the dynamic shared memory that it would get.
    pub launch_shared: Option<u32>,
    /// Likewise, the threads of its blocks.
    pub launch_threads: Option<u32>,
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
    /// Defines and further options, as the compilers take them.
    pub options: Vec<String>,
    pub include: Vec<PathBuf>,
    /// Instead of the GPU's own.
    pub arch: Archs,
    /// By default NVRTC, and nvcc for what that cannot compile.
    pub compiler: Option<CompilerKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CompilerKind {
    Nvrtc,
    Nvcc,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Dynamic shared memory, in bytes.
    pub shared: u32,
    /// Blocks to a cluster.
    pub cluster: Option<[u32; 3]>,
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

impl Tolerance {
    pub fn new(rtol: Option<f64>, atol: Option<f64>) -> anyhow::Result<Self> {
        let is_tolerance = |value: &f64| value.is_finite() && *value >= 0.0;
        anyhow::ensure!(rtol.iter().chain(&atol).all(is_tolerance), "`rtol` and `atol` must be 0 or more");
        Ok(Self { rtol, atol })
    }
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
    /// A cubin or a code object of AMD's, or a library, object or program with such in it.
    Binary,
}

impl Kernel {
    /// What its buffers take on the GPU.
    pub fn device_bytes(&self) -> u64 {
        let bytes = |buffer: &Buffer| buffer.bytes().saturating_mul(1 + u64::from(buffer.in_place));
        self.args.iter().flat_map(Argument::buffers).map(bytes).fold(0, u64::saturating_add)
    }

    /// The kernel, then its reference.
    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        std::iter::once(&self.launch).chain(self.reference.iter().map(|reference| &reference.launch))
    }
}

impl Code {
    pub fn language(&self) -> Language {
        let name = self.source.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        match name.rsplit_once('.').map(|(_, extension)| extension) {
            Some("ptx") => Language::Ptx,
            None | Some("cubin" | "fatbin" | "hsaco" | "co" | "hipfb" | "so" | "a" | "o" | "rlib") => Language::Binary,
            _ if name.contains(".so.") => Language::Binary,
            _ => Language::Cuda,
        }
    }
}

impl CompileOnly {
    /// A kernel that is launched from PTX has no registers until the driver assembles it.
    pub fn is_left_to_the_driver(&self) -> bool {
        self.launch_shared.is_some() && self.sources.iter().all(|source| source.to_lowercase().ends_with(".ptx"))
    }

    pub(super) fn of(kernel: &Kernel) -> Self {
        let Launch { code, geometry } = &kernel.launch;
        Self {
            sources: vec![code.source.to_string_lossy().into()],
            code: Code { source: PathBuf::new(), ..code.clone() },
            launch_shared: Some(geometry.shared),
            launch_threads: geometry.threads_per_block().try_into().ok(),
        }
    }
}

impl fmt::Display for CompilerKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Self::Nvcc { "nvcc" } else { "nvrtc" })
    }
}

impl Geometry {
    pub fn threads_per_block(&self) -> u64 {
        self.block.iter().map(|&threads| u64::from(threads)).product()
    }
}
