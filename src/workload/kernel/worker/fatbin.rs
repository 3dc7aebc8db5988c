//! The cubins inside a built library, object or program. nvcc keeps them in containers that start with a magic
//! number, which is all that finds them in any kind of file.

use std::borrow::Cow;
use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::cubin::{self, word};
use crate::input::text;
use crate::manifest::kernel::Sm;

/// With the container's version, and the length of its header.
const MAGIC: &str = r"(?-u)\x50\xed\x55\xba\x01\x00\x10\x00";
const HEADER_BYTES: usize = 16;
const CUBIN: u32 = 2;
const LZ4: u32 = 0x2000;
const ZSTD: u32 = 0x8000;
const ONE_GPU_ONLY: u32 = 0x10_0000;
const ONE_FAMILY_ONLY: u32 = 0x20_0000;
const LARGEST_CUBIN: u64 = 1 << 30;

struct Entry<'a> {
    arch: Sm,
    header: &'a [u8],
    payload: &'a [u8],
}

/// Those that a GPU of `arch` would run: from each container, the newest of its major version, and of two
/// such the one with its suffix. A plain cubin is itself.
pub fn cubins<'a>(file: &'a [u8], arch: &Sm) -> Result<Vec<Cow<'a, [u8]>>> {
    if cubin::is_cubin(file) {
        return Ok(vec![file.into()]);
    }
    let magic = regex::bytes::Regex::new(MAGIC).expect("a valid pattern");
    let containers: Vec<Vec<Entry>> =
        magic.find_iter(file).filter_map(|found| entries(&file[found.start()..])).collect();
    ensure!(
        !containers.is_empty(),
        "it is not a whole cubin, nor a library with CUDA code; make one with `nvcc -cubin`, or set `arch` to AMD's"
    );
    let runs = |entry: &&Entry| match entry.arch.suffix {
        Some('a') => entry.arch.number == arch.number,
        _ => entry.arch.number / 10 == arch.number / 10 && entry.arch.number <= arch.number,
    };
    let fitness = |entry: &&Entry| (entry.arch.number, entry.arch.suffix == arch.suffix);
    let chosen = containers.iter().filter_map(|entries| entries.iter().filter(runs).max_by_key(fitness));
    let cubins: Vec<_> =
        chosen.map(|entry| entry.unpack().context("a cubin in it is damaged")).collect::<Result<_>>()?;
    if cubins.is_empty() {
        let present: BTreeSet<&Sm> = containers.iter().flatten().map(|entry| &entry.arch).collect();
        let present: Vec<String> = present.iter().map(ToString::to_string).collect();
        let present = if present.is_empty() { "PTX".into() } else { present.join(", ") };
        bail!("it has no machine code for {arch}, only {present}; build it for that, or set `arch`");
    }
    Ok(cubins)
}

/// The cubins of the container that `bytes` starts with. `None` if it only looked like one.
fn entries(bytes: &[u8]) -> Option<Vec<Entry<'_>>> {
    let (mut rest, mut entries) = (bytes.get(HEADER_BYTES..)?.get(..word(bytes, 8)? as usize)?, Vec::new());
    while !rest.is_empty() {
        let (header, after) = rest.split_at_checked(word(rest, 4)? as usize)?;
        let (payload, after) = after.split_at_checked(word(header, 8)? as usize)?;
        if word(header, 0)? & 0xffff == CUBIN {
            let flags = word(header, 40)?;
            let suffix = [(ONE_GPU_ONLY, 'a'), (ONE_FAMILY_ONLY, 'f')].into_iter().find(|(flag, _)| flags & flag != 0);
            let arch = Sm { number: word(header, 28)? as i32, suffix: suffix.map(|(_, letter)| letter) };
            entries.push(Entry { arch, header, payload });
        }
        rest = after;
    }
    Some(entries)
}

impl<'a> Entry<'a> {
    fn unpack(&self) -> Option<Cow<'a, [u8]>> {
        let flags = word(self.header, 40)?;
        if flags & (LZ4 | ZSTD) == 0 {
            return Some(self.payload.into());
        }
        let packed = self.payload.get(..word(self.header, 16)? as usize)?;
        let size = word(self.header, 56).filter(|&size| u64::from(size) <= LARGEST_CUBIN)?;
        let unpacked = match flags & ZSTD {
            0 => lz4_flex::block::decompress(packed, size as usize).ok(),
            _ => text::read_bounded(ruzstd::decoding::StreamingDecoder::new(packed).ok()?, size.into()).ok(),
        };
        unpacked.map(Cow::from)
    }
}
