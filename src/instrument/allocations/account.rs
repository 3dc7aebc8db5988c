//! One process's file, laid out as `struct account` in `preload.c`.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub const SITES: usize = 1 << 14;
const HEADER_BYTES: usize = 4096;
const LOG_START: usize = HEADER_BYTES + 24 * SITES;
const LOGGED: u64 = 1 << 22;

pub struct Account {
    pub count: u64,
    pub bytes: u64,
    pub peak: u64,
    pub has_other_allocator: bool,
    pub program: PathBuf,
    pub sites: Vec<Site>,
}

#[derive(Clone, Copy, Default)]
pub struct Site {
    pub count: u64,
    pub bytes: u64,
    /// The place of its latest allocation among the process's.
    pub latest: u64,
}

impl Account {
    pub fn read(file: &Path) -> io::Result<Self> {
        let mut bytes = vec![0; LOG_START];
        File::open(file)?.read_exact_at(&mut bytes, 0)?;
        let program = bytes[32..HEADER_BYTES].split(|&byte| byte == 0).next().unwrap_or_default();
        let site = |site: &[u8]| Site { count: word(site, 0), bytes: word(site, 1), latest: word(site, 2) };
        Ok(Self {
            count: word(&bytes, 0),
            bytes: word(&bytes, 1),
            peak: word(&bytes, 2),
            has_other_allocator: word(&bytes, 3) != 0,
            program: OsStr::from_bytes(program).into(),
            sites: bytes[HEADER_BYTES..].chunks_exact(24).map(site).collect(),
        })
    }
}

/// The most by which the heap grew during these allocations, or the latest of them that the log still has.
pub fn rise(file: &Path, allocations: Range<u64>) -> f64 {
    let Ok(file) = File::open(file) else { return 0.0 };
    let (mut at, mut lowest, mut rise) = (allocations.start.max(allocations.end.saturating_sub(LOGGED)), u64::MAX, 0);
    while at < allocations.end {
        let count = (allocations.end - at).min(LOGGED - at % LOGGED);
        let mut log = vec![0; 16 * count as usize];
        let _ = file.read_exact_at(&mut log, LOG_START as u64 + 16 * (at % LOGGED));
        for (before, size) in log.chunks_exact(16).map(|entry| (word(entry, 0), word(entry, 1))) {
            lowest = lowest.min(before);
            rise = rise.max((before - lowest).saturating_add(size));
        }
        at += count;
    }
    rise as f64
}

fn word(bytes: &[u8], at: usize) -> u64 {
    bytes[8 * at..].first_chunk().copied().map_or(0, u64::from_ne_bytes)
}
