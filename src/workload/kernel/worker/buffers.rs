//! A kernel's arguments, on the GPU.

use anyhow::{Context as _, Result};

use super::driver::{Context, Memory};
use super::fill::fill;
use crate::manifest::kernel::{Argument, Buffer, Kernel};

pub struct Buffers {
    /// One for each argument: an address, or a scalar's bits.
    pub values: Vec<u64>,
    pub outputs: Vec<Output>,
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
    pub fn new(context: Context, kernel: &Kernel) -> Result<Self> {
        let mut buffers = Self { values: Vec::new(), outputs: Vec::new() };
        let mut seeds = fastrand::Rng::with_seed(kernel.seed);
        for (argument, position) in kernel.args.iter().zip(1..) {
            let value = match argument {
                Argument::Scalar { bits, .. } => *bits,
                Argument::Buffer(buffer) => buffers
                    .add(context, buffer, position, seeds.u64(..))
                    .with_context(|| format!("in argument {position}"))?,
            };
            buffers.values.push(value);
        }
        Ok(buffers)
    }

    fn add(&mut self, context: Context, buffer: &Buffer, position: usize, seed: u64) -> Result<u64> {
        let memory = context.allocate(buffer.bytes().try_into()?)?;
        fill(memory, buffer, seed)?;
        if buffer.output {
            let original = buffer.in_place.then(|| context.allocate(memory.len)).transpose()?;
            original.map_or(Ok(()), |original| original.copy_from(memory))?;
            self.outputs.push(Output { position, buffer: buffer.clone(), memory, original });
        }
        Ok(memory.address)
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
