//! Reading kernels from AMD's code objects, alone or inside a built library, object or program.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use flate2::read::ZlibDecoder;
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use regex::bytes::Regex;
use ruzstd::decoding::StreamingDecoder;
use serde::Deserialize;

use super::cubin::word;
use crate::input::text;
use crate::results::digest;
use crate::workload::kernel::protocol::{KernelFacts, Resources};

/// An ELF header for the HSA runtime on AMD's GPUs. An offload bundle holds such files as they are.
const CODE_OBJECT: &str = r"(?s-u)\x7fELF\x02\x01\x01\x40.{10}\xe0\x00";
/// A compressed bundle's header: its version, and zlib or zstd.
const COMPRESSED_BUNDLE: &str = r"(?-u)CCOB[\x01-\x03]\x00[\x00\x01]\x00";
/// By version.
const HEADER_BYTES: [usize; 3] = [20, 24, 32];
const LARGEST_BUNDLE: u64 = 4 << 30;
const METADATA_NOTE: u32 = 32;
/// What a kernel without launch bounds states.
const UNBOUNDED_THREADS: u32 = 1024;

#[derive(Deserialize)]
struct Metadata {
    /// Such as `amdgcn-amd-amdhsa--gfx90a:xnack-`.
    #[serde(rename = "amdhsa.target")]
    target: String,
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<Described>,
}

#[derive(Deserialize)]
struct Described {
    #[serde(rename = ".name")]
    symbol: String,
    /// With the accumulation registers.
    #[serde(rename = ".vgpr_count")]
    registers: u32,
    #[serde(rename = ".sgpr_count")]
    scalar_registers: u32,
    #[serde(rename = ".vgpr_spill_count", default)]
    spilt_registers: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch_bytes: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    lds_bytes: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    most_threads: u32,
    #[serde(rename = ".wavefront_size")]
    wave_size: u32,
}

/// Those in `file` for `arch`.
pub fn code_objects(file: &[u8], arch: &str) -> Result<Vec<Vec<u8>>> {
    let pattern = |text| Regex::new(text).expect("a valid pattern");
    let (code_object, compressed) = (pattern(CODE_OBJECT), pattern(COMPRESSED_BUNDLE));
    let unpacked = compressed.find_iter(file).map(|found| unpack(&file[found.start()..]).map(Cow::from));
    let (mut chosen, mut present) = (Vec::new(), BTreeSet::new());
    for bundle in [Ok(Cow::from(file))].into_iter().chain(unpacked) {
        let bundle = bundle.context("a compressed bundle in it is damaged")?;
        for image in code_object.find_iter(&bundle).filter_map(|found| whole(&bundle[found.start()..])) {
            let Some(Metadata { target, .. }) = metadata(image)? else { continue };
            let own = target.split_once("--").and_then(|(_, name)| name.split(':').next()).unwrap_or_default();
            chosen.extend((own == arch).then(|| image.to_vec()));
            present.insert(own.to_owned());
        }
    }
    ensure!(!present.is_empty(), "it holds no code for AMD's GPUs; build it with `hipcc --offload-arch={arch}`");
    let present = Vec::from_iter(present).join(", ");
    ensure!(!chosen.is_empty(), "it has no machine code for {arch}, only {present}; build it for that, or set `arch`");
    Ok(chosen)
}

pub fn kernels(image: &[u8]) -> Result<Vec<KernelFacts>> {
    let file = ElfFile64::<LittleEndian>::parse(image)?;
    let symbols: HashMap<&str, _> = file.symbols().filter_map(|it| Some((it.name().ok()?, it))).collect();
    let code = |name: &str| {
        let symbol = symbols.get(name)?;
        file.section_by_index(symbol.section_index()?).ok()?.data_range(symbol.address(), symbol.size()).ok()?
    };
    let facts = |it: Described| {
        let machine_code = digest(code(&it.symbol).with_context(|| format!("it has no code for `{}`", it.symbol))?);
        let resources = Resources {
            registers: it.registers,
            scalar_registers: Some(it.scalar_registers),
            spill_bytes: Some(it.spilt_registers.saturating_mul(4)),
            stack_bytes: it.scratch_bytes,
            static_shared_bytes: it.lds_bytes,
            most_threads: Some(it.most_threads).filter(|&threads| threads != UNBOUNDED_THREADS),
            warp_size: it.wave_size,
        };
        Ok(KernelFacts { symbol: it.symbol, resources, machine_code })
    };
    metadata(image)?.into_iter().flat_map(|it| it.kernels).map(facts).collect()
}

fn unpack(bundle: &[u8]) -> Result<Vec<u8>> {
    let (version, is_zstd) = (usize::from(bundle[4]), bundle[6] == 1);
    let packed = bundle.get(HEADER_BYTES[version - 1]..).unwrap_or_default();
    Ok(match is_zstd {
        true => text::read_bounded(StreamingDecoder::new(packed)?, LARGEST_BUNDLE)?,
        false => text::read_bounded(ZlibDecoder::new(packed), LARGEST_BUNDLE)?,
    })
}

/// The ELF file that `bytes` start with. Its table of sections ends it.
fn whole(bytes: &[u8]) -> Option<&[u8]> {
    let (table, sections) = (word(bytes, 40)? as usize, word(bytes, 60)? as usize & 0xffff);
    bytes.get(..table + 64 * sections)
}

fn metadata(image: &[u8]) -> Result<Option<Metadata>> {
    let file = ElfFile64::<LittleEndian>::parse(image).context("a code object in it is damaged")?;
    let notes = file.elf_section_table().iter().filter_map(|section| section.notes(LittleEndian, image).ok()?);
    let mut notes = notes.flat_map(|notes| notes.map_while(Result::ok));
    let note = notes.find(|note| note.name() == b"AMDGPU" && note.n_type(LittleEndian) == METADATA_NOTE);
    note.map(|note| rmp_serde::from_slice(note.desc()).context("it is not a code object of version 4 or later"))
        .transpose()
}
