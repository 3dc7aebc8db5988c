//! A kernel's arguments, on the GPU.

use std::path::Path;

use anyhow::{Context as _, Result};
use fastrand::Rng;

use super::driver::{Context, Memory};
use super::fill::fill;
use super::{tensor_file, tensor_map};
use crate::manifest::kernel::{Argument, Buffer, Kernel};
use crate::results::digest;

pub struct Buffers {
    /// The bytes of each argument.
    pub values: Vec<Vec<u8>>,
    pub outputs: Vec<Output>,
}

/// Equal for two kernels that would be given the same.
pub fn recipe(kernel: &Kernel, root: &Path) -> Result<String> {
    let content = |buffer: &Buffer| Some(tensor_file::read(buffer, buffer.file.as_ref()?, root).map(digest));
    let files: Vec<String> =
        kernel.args.iter().flat_map(Argument::buffers).filter_map(content).collect::<Result<_>>()?;
    Ok(serde_json::json!([kernel.args, kernel.seed, files]).to_string())
}

struct Builder<'a> {
    context: Context,
    root: &'a Path,
    seeds: Rng,
    outputs: Vec<Output>,
}

pub struct Output {
    /// Its place among the arguments, from 1.
    pub position: usize,
    pub buffer: Buffer,
    pub memory: Memory,
    /// What an in-place buffer held at first.
    original: Option<Memory>,
}

impl Buffers {
    pub fn new(context: Context, kernel: &Kernel, root: &Path) -> Result<Self> {
        let mut builder = Builder { context, root, seeds: Rng::with_seed(kernel.seed), outputs: Vec::new() };
        let value =
            |(argument, position)| builder.value(argument, position).with_context(|| format!("in argument {position}"));
        let values = kernel.args.iter().zip(1..).map(value).collect::<Result<_>>()?;
        Ok(Self { values, outputs: builder.outputs })
    }

    /// Undoes a launch, since data that is worked on again and again drifts to zeros or infinities.
    pub fn restore(&self) -> Result<()> {
        let mut in_place = self.outputs.iter().filter_map(|output| Some((output.memory, output.original?)));
        in_place.try_for_each(|(memory, original)| memory.copy_from(original))
    }

    /// Makes an element that the next launch leaves unwritten fail the comparison: all ones is a NaN
    /// in every float type, and integers get a `mark` that differs between kernel and reference.
    pub fn poison(&self, mark: u8) -> Result<()> {
        let mut written_whole = self.outputs.iter().filter(|output| output.original.is_none());
        written_whole
            .try_for_each(|output| output.memory.set_all(if output.buffer.element.is_float() { 0xff } else { mark }))
    }
}

impl Builder<'_> {
    fn value(&mut self, argument: &Argument, position: usize) -> Result<Vec<u8>> {
        Ok(match argument {
            Argument::Scalar { element, bits } => bits.to_le_bytes()[..element.size()].into(),
            Argument::Buffer(buffer) => self.buffer(buffer, position)?.to_le_bytes().into(),
            Argument::Struct { fields, .. } => {
                let mut bytes = Vec::new();
                for field in fields {
                    bytes.resize(bytes.len().next_multiple_of(field.layout().1), 0);
                    bytes.extend(self.value(field, position)?);
                }
                bytes.resize(argument.layout().0, 0);
                bytes
            }
            Argument::TensorMap(map) => {
                let descriptor = tensor_map::encode(map, self.buffer(&map.buffer, position)?)?;
                if !map.by_pointer {
                    return Ok(descriptor.into());
                }
                let memory = self.context.allocate(descriptor.len())?;
                memory.upload(&descriptor)?;
                memory.address.to_le_bytes().into()
            }
        })
    }

    /// Returns its address.
    fn buffer(&mut self, buffer: &Buffer, position: usize) -> Result<u64> {
        let content = buffer.file.as_ref().map(|file| tensor_file::read(buffer, file, self.root)).transpose()?;
        let memory = self.context.allocate(content.as_ref().map_or(buffer.bytes().try_into()?, Vec::len))?;
        let seed = self.seeds.u64(..);
        content.map_or_else(|| fill(memory, buffer, seed), |content| memory.upload(&content))?;
        if buffer.output {
            let original = buffer.in_place.then(|| self.context.allocate(memory.len)).transpose()?;
            original.map_or(Ok(()), |original| original.copy_from(memory))?;
            self.outputs.push(Output { position, buffer: buffer.clone(), memory, original });
        }
        Ok(memory.address)
    }
}
