//! Files as people save them, turned into UTF-8 with Unix line ends.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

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

/// Accepts UTF-8 and UTF-16, with or without a byte order mark, and Windows-1252.
pub fn decode(bytes: &[u8]) -> String {
    let (encoding, body) = match (Encoding::for_bom(bytes), bytes) {
        (Some((encoding, mark)), _) => (Some(encoding), &bytes[mark..]),
        (None, [1..=127, 0, 1..=127, 0, ..]) => (Some(UTF_16LE), bytes),
        (None, [0, 1..=127, 0, 1..=127, ..]) => (Some(UTF_16BE), bytes),
        (None, _) => (None, bytes),
    };
    let text = match (encoding, str::from_utf8(body)) {
        (Some(encoding), _) => encoding.decode_without_bom_handling(body).0.into_owned(),
        (None, Ok(text)) => text.to_owned(),
        (None, Err(_)) => mixed(body),
    };
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}

/// Only the bytes that are not UTF-8 are read as Windows-1252, so that one stray byte in a log
/// does not garble every `µs` around it.
fn mixed(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let utf16: Vec<u8> = "a é\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let marked = [&[0xff, 0xfe], &utf16[..]].concat();
        for bytes in [&utf16[..], &marked, b"\xef\xbb\xbfa \xc3\xa9\n", b"a \xe9\r"] {
            assert_eq!(decode(bytes), "a é\n");
        }
    }
}
