//! Moves executables to other pages of memory.
//!
//! Every process of a program runs from the same cached pages, and where those lie in the processor's caches
//! made one of two equal builds up to 2.5% slower for a whole run. Moved between rounds, that is noise which pairs average out.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

/// Code comes first in a file, and debugging information last.
const MOVED_BYTES: u64 = 32 << 20;

/// All are dropped before any is read, or each would get its own pages back. A file that cannot be moved stays.
pub fn reload(executables: &[PathBuf]) {
    let files: Vec<File> = executables.iter().filter_map(|path| File::open(path).ok()).collect();
    #[cfg(target_os = "linux")]
    for file in &files {
        use rustix::fs::{Advice, fadvise};
        // Only pages that are on the disk can be dropped.
        let _ = file.sync_data().and_then(|()| Ok(fadvise(file, 0, MOVED_BYTES.try_into().ok(), Advice::DontNeed)?));
    }
    for file in files {
        let _ = io::copy(&mut file.take(MOVED_BYTES), &mut io::sink());
    }
}
