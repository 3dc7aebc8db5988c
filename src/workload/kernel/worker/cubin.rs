//! Reading the sizes of a kernel's parameters from a cubin. The driver can say only from CUDA 12.4,
//! and only with a GPU.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use super::parameters::{Kind, Parameter, no_such_kernel};

/// Each function has a section of attributes under this prefix.
const INFO_SECTION: &str = ".nv.info.";
/// The format of an attribute that is followed by a body. The others are four bytes in all.
const WITH_BODY: u8 = 0x04;
const PARAMETER: u8 = 0x17;

pub fn parameters(image: &[u8], entry: &str) -> Result<Vec<Parameter>> {
    let file =
        ElfFile64::<LittleEndian>::parse(image).context("it is not a whole cubin; make one with `nvcc -cubin`")?;
    let section = file.section_by_name(&format!("{INFO_SECTION}{entry}")).ok_or_else(|| {
        let names = file.sections().filter_map(|section| section.name().ok()?.strip_prefix(INFO_SECTION));
        no_such_kernel(entry, &names.collect::<Vec<_>>())
    })?;
    let sizes = section.data().ok().and_then(sizes).with_context(|| format!("the record of `{entry}` is damaged"))?;
    Ok(sizes.into_iter().map(|size| Parameter { size, kind: Kind::Unknown }).collect())
}

fn sizes(mut attributes: &[u8]) -> Option<Vec<usize>> {
    let mut by_position = BTreeMap::new();
    while !attributes.is_empty() {
        let (&[format, attribute, low, high], rest) = attributes.split_first_chunk()?;
        let length = if format == WITH_BODY { u16::from_le_bytes([low, high]).into() } else { 0 };
        let (body, rest) = rest.split_at_checked(length)?;
        if attribute == PARAMETER {
            // After an index: its position, its offset, flags, and the size in the top 14 bits.
            let field = |at: usize| Some(u16::from_le_bytes(*body.get(at..)?.first_chunk()?));
            by_position.insert(field(4)?, usize::from(field(10)? >> 2));
        }
        attributes = rest;
    }
    Some(by_position.into_values().collect())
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
        assert_eq!(sizes(&ATTRIBUTES), Some(vec![8, 4]));
        assert_eq!(sizes(&ATTRIBUTES[..30]), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn damage_never_adds_a_parameter(at in 0..ATTRIBUTES.len(), byte: u8) {
            let mut damaged = ATTRIBUTES;
            damaged[at] = byte;
            prop_assert!(sizes(&damaged).is_none_or(|sizes| sizes.len() <= 2));
            prop_assert!(parameters(&damaged, "k").is_err());
        }
    }
}
