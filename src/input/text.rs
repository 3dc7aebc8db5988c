//! Files as people save them, turned into UTF-8 with Unix line ends.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs::UTF_8;

/// For manifests, thresholds and other files written by hand.
pub const CONFIG_LIMIT: u64 = 16 << 20;
/// For results, imports and a harness's output.
pub const DATA_LIMIT: u64 = 256 << 20;

pub fn read(path: &Path, limit: u64) -> Result<String> {
    Ok(decode(&read_bytes(path, limit)?))
}

pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || {
        let file = File::open(path)?;
        within(file.metadata()?.len(), limit)?;
        read_bounded(file, limit)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_bounded(source: impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes)?;
    within(bytes.len() as u64, limit)?;
    Ok(bytes)
}

fn within(size: u64, limit: u64) -> Result<()> {
    ensure!(size <= limit, "it is larger than the limit of {} MiB; split it", limit >> 20);
    Ok(())
}

/// UTF-8, or what a byte order mark says. A byte that is neither becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> String {
    let (text, ..) = UTF_8.decode(bytes);
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() }
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn a_byte_order_mark_is_honoured() {
        let utf16: Vec<u8> = "a é\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let marked = [&[0xff, 0xfe], &utf16[..]].concat();
        for bytes in [&marked[..], b"\xef\xbb\xbfa \xc3\xa9\n", b"a \xc3\xa9\r"] {
            assert_eq!(decode(bytes), "a é\n");
        }
    }
}
