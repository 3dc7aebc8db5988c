//! Reading kernels from a cubin: their parameters, what they use, and their instructions. The driver can say
//! some of it, but only with a GPU.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolFlags};

use super::parameters::{Kind, Parameter};
use crate::results::digest;
use crate::workload::kernel::protocol::{KernelFacts, Resources};

/// In a symbol's `st_other`.
const IS_KERNEL: u8 = 0x10;
/// The format of an attribute that is followed by a body. The others are four bytes in all.
const WITH_BODY: u8 = 0x04;
/// Launch bounds, and a block's required size.
const BLOCK_SIZES: [u8; 2] = [0x05, 0x10];
const STACK: u8 = 0x12;
const PARAMETER: u8 = 0x17;
const REGISTERS: u8 = 0x2f;
const CUDA_VERSION: u8 = 0x37;
/// For kernels with over 4 KiB of parameters.
const LARGE_PARAMETER: u8 = 0x45;
const ANNOTATIONS: u8 = 0x55;
/// The parameters' bank and the external functions. They hold the indices of symbols, which other kernels shift.
const NAMING_SYMBOLS: [u8; 2] = [0x0a, 0x0f];
const SPILL: u32 = 1;
/// The first of those tried whose assembler marks spills: 12.4 does not.
const MARKS_SPILLS: u32 = 126;
/// From sm_90 on, a kernel with any shared memory is given this much more, for the system's use.
const RESERVED_SHARED_BYTES: u64 = 1024;

pub struct Kernel {
    pub facts: KernelFacts,
    pub parameters: Vec<Parameter>,
    /// A digest of what the driver is told about it, such as its bounds and its cluster's size.
    pub attributes: String,
}

/// The number of the architecture that it was built for.
pub fn arch(image: &[u8]) -> Option<i32> {
    let (&abi, flags) = (image.get(8)?, word(image, 48)?);
    Some((if abi < 8 { flags } else { flags >> 8 } & 0xff) as i32)
}

pub fn is_cubin(image: &[u8]) -> bool {
    const MACHINE: [u8; 2] = 190_u16.to_le_bytes();
    image.starts_with(b"\x7fELF") && image.get(18..20) == Some(&MACHINE)
}

pub fn kernels(image: &[u8]) -> Result<Vec<Kernel>> {
    let file =
        ElfFile64::<LittleEndian>::parse(image).context("it is not a whole cubin; make one with `nvcc -cubin`")?;
    let sections: HashMap<&str, _> = file.sections().filter_map(|it| Some((it.name().ok()?, it))).collect();
    let data = |name: &str| sections.get(name).and_then(|section| section.data().ok());
    let shared = attributes(data(".nv.info").unwrap_or_default()).context("its attributes are damaged")?;
    let by_symbol = |(id, body): (u8, &[u8])| Some(((id, word(body, 0)?), word(body, 4)?));
    let amounts: HashMap<(u8, u32), u32> = shared.into_iter().filter_map(by_symbol).collect();
    let reserved = if arch(image) >= Some(90) { RESERVED_SHARED_BYTES } else { 0 };

    let kernel = |symbol: &str, index: u32| {
        let (own, code) = (attributes(data(&format!(".nv.info.{symbol}"))?)?, data(&format!(".text.{symbol}"))?);
        // Recursion makes it unknown, which is written as -1.
        let stack_bytes = amounts.get(&(STACK, index)).copied().filter(|&bytes| bytes != u32::MAX).unwrap_or(0);
        let shared = sections.get(&*format!(".nv.shared.{symbol}")).map_or(0, ObjectSection::size);
        let resources = Resources {
            registers: *amounts.get(&(REGISTERS, index))?,
            spill_bytes: spill_bytes(&own, code, stack_bytes),
            stack_bytes,
            static_shared_bytes: shared.checked_sub(reserved).unwrap_or(shared).try_into().ok()?,
            most_threads: own.iter().find(|(id, _)| BLOCK_SIZES.contains(id)).and_then(|(_, sizes)| {
                [0, 4, 8].into_iter().try_fold(1_u32, |threads, at| threads.checked_mul(word(sizes, at)?))
            }),
            scalar_registers: None,
            warp_size: 32,
        };
        let parameters = sizes(&own)?.into_iter().map(|size| Parameter { size, kind: Kind::Unknown }).collect();
        let settings = own.iter().filter(|(id, _)| !NAMING_SYMBOLS.contains(id));
        let attributes = digest(format!("{:?}", Vec::from_iter(settings)));
        let facts = KernelFacts { symbol: symbol.into(), resources, machine_code: digest(code) };
        Some(Kernel { facts, parameters, attributes })
    };
    let is_kernel = |flags| matches!(flags, SymbolFlags::Elf { st_other, .. } if st_other & IS_KERNEL != 0);
    let symbols = file.symbols().filter(|symbol| is_kernel(symbol.flags()) && !symbol.is_undefined());
    let read = symbols.map(|symbol| {
        let name = symbol.name().unwrap_or_default();
        kernel(name, symbol.index().0 as u32).with_context(|| format!("the record of `{name}` is damaged"))
    });
    read.collect()
}

/// Each one's number, and its body or its two bytes of value.
fn attributes(mut bytes: &[u8]) -> Option<Vec<(u8, &[u8])>> {
    let mut found = Vec::new();
    while !bytes.is_empty() {
        let (&[format, attribute, low, high], rest) = bytes.split_first_chunk()?;
        let length = if format == WITH_BODY { u16::from_le_bytes([low, high]).into() } else { 0 };
        let (body, rest) = rest.split_at_checked(length)?;
        found.push((attribute, if format == WITH_BODY { body } else { &bytes[2..4] }));
        bytes = rest;
    }
    Some(found)
}

fn sizes(attributes: &[(u8, &[u8])]) -> Option<Vec<usize>> {
    let mut by_position = BTreeMap::new();
    for &(id, body) in attributes.iter().filter(|(id, _)| [PARAMETER, LARGE_PARAMETER].contains(id)) {
        // After an index: its position, its offset, and a word that holds its size among flags.
        let size = if id == PARAMETER { word(body, 8)? >> 18 } else { word(body, 8)? & 0xffff };
        by_position.insert(word(body, 4)? & 0xffff, size as usize);
    }
    Some(by_position.into_values().collect())
}

/// As ptxas counts them: the widths of the loads and stores that it has marked. `None` if it marks none.
fn spill_bytes(attributes: &[(u8, &[u8])], code: &[u8], stack_bytes: u32) -> Option<u32> {
    let bodies = |wanted: u8| attributes.iter().filter(move |(id, _)| *id == wanted).map(|(_, body)| *body);
    let width = |mark: &[u8]| {
        let instruction = code.get(word(mark, 4).filter(|_| word(mark, 0) == Some(SPILL))? as usize..)?;
        [1, 1, 2, 2, 4, 8, 16].get(usize::from(instruction.get(9)? >> 1 & 7))
    };
    let total: u32 = bodies(ANNOTATIONS).flat_map(|marks| marks.chunks_exact(8)).filter_map(width).sum();
    let is_marked = bodies(CUDA_VERSION).any(|version| word(version, 0) >= Some(MARKS_SPILLS));
    (is_marked || total > 0 || stack_bytes == 0).then_some(total)
}

pub(super) fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const ATTRIBUTES: [u8; 44] = [
        0x04, 0x37, 4, 0, 0x87, 0, 0, 0, // the CUDA version
        0x04, 0x17, 12, 0, 0, 0, 0, 0, 1, 0, 8, 0, 0, 0xf0, 0x11, 0, // the second parameter
        0x04, 0x17, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xf5, 0x21, 0, // the first
        0x03, 0x1b, 0x40, 0, // the register limit
    ];

    #[test]
    fn sizes_come_out_in_the_order_of_the_parameters() {
        assert_eq!(attributes(&ATTRIBUTES).and_then(|all| sizes(&all)), Some(vec![8, 4]));
        assert_eq!(attributes(&ATTRIBUTES[..30]), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn damage_never_adds_a_parameter(at in 0..ATTRIBUTES.len(), byte: u8) {
            let mut damaged = ATTRIBUTES;
            damaged[at] = byte;
            prop_assert!(attributes(&damaged).and_then(|all| sizes(&all)).is_none_or(|sizes| sizes.len() <= 2));
            prop_assert!(kernels(&damaged).is_err());
        }
    }
}
