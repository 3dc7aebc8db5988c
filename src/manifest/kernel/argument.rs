//! A kernel's arguments, and how their bytes are laid out.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::element::Element;

const POINTER_BYTES: usize = 8;
pub const TENSOR_MAP_BYTES: usize = 128;
/// CUDA 12's. CUDA 13's is 128, which matters only inside a struct.
const TENSOR_MAP_ALIGNMENT: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Argument {
    Buffer(Buffer),
    Scalar {
        element: Element,
        bits: u64,
    },
    /// Also a vector type or an array. `align` is the least that it is aligned to.
    Struct {
        fields: Vec<Argument>,
        align: usize,
    },
    TensorMap(TensorMap),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Buffer {
    pub element: Element,
    /// 0 for as many as its file holds.
    pub len: u64,
    pub fill: Fill,
    /// In place of `fill`.
    pub file: Option<TensorFile>,
    pub output: bool,
    /// An output that the kernel reads too, or writes only in part.
    pub in_place: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fill {
    Normal,
    Uniform(f64, f64),
    Constant(f64),
    /// 0, 1, 2 and so on.
    Sequence,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TensorFile {
    /// From the root.
    pub path: PathBuf,
    /// Its name in a safetensors file.
    pub tensor: Option<String>,
}

/// A descriptor for the tensor memory accelerator, over a dense buffer of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TensorMap {
    pub buffer: Buffer,
    /// Both with the outermost dimension first.
    pub shape: Vec<u64>,
    pub tile: Vec<u32>,
    /// In bytes; 0 for none.
    pub swizzle: u32,
    /// The kernel takes its address in GPU memory, rather than the descriptor itself.
    pub by_pointer: bool,
}

impl Argument {
    /// Its own, and those of its fields.
    pub fn buffers(&self) -> Vec<&Buffer> {
        match self {
            Self::Buffer(buffer) | Self::TensorMap(TensorMap { buffer, .. }) => vec![buffer],
            Self::Struct { fields, .. } => fields.iter().flat_map(Self::buffers).collect(),
            Self::Scalar { .. } => Vec::new(),
        }
    }

    /// Its size and alignment as a parameter, by C's rules.
    pub fn layout(&self) -> (usize, usize) {
        match self {
            Self::Buffer(_) | Self::TensorMap(TensorMap { by_pointer: true, .. }) => (POINTER_BYTES, POINTER_BYTES),
            Self::TensorMap(_) => (TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT),
            Self::Scalar { element, .. } => (element.size(), element.size()),
            Self::Struct { fields, align } => {
                let add = |(end, most): (usize, usize), (size, align): (usize, usize)| {
                    (end.next_multiple_of(align) + size, most.max(align))
                };
                let (end, align) = fields.iter().map(Self::layout).fold((0, *align), add);
                // In C++ even an empty struct takes a byte.
                (end.max(1).next_multiple_of(align), align)
            }
        }
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Buffer(buffer) => write!(f, "a buffer of {}", buffer.element),
            Self::Scalar { element, .. } => write!(f, "a scalar {element}"),
            Self::Struct { .. } => write!(f, "a struct of {} bytes", self.layout().0),
            Self::TensorMap(map) => write!(f, "a tensor map by {}", if map.by_pointer { "pointer" } else { "value" }),
        }
    }
}

impl Buffer {
    pub fn bytes(&self) -> u64 {
        self.len * self.element.size() as u64
    }
}
