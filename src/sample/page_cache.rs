//! Moves files to other pages of memory.
//!
//! Every process of a program runs from the same cached pages, and where those lie in the processor's caches made
//! one of eight equal copies 4% slower every time. Moved between rounds, that is noise which pairs average out.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

/// Of one file. Code comes first in it, and debugging information last.
pub const MOVED_BYTES: u64 = 32 << 20;

/// All are dropped before any is read, and they are read in a random order, so that no file keeps its own pages.
/// One that cannot be moved stays.
pub fn move_pages(paths: &[PathBuf]) {
    let mut files: Vec<File> = paths.iter().filter_map(|path| uncached(path).ok()).collect();
    fastrand::shuffle(&mut files);
    for file in files {
        let _ = io::copy(&mut file.take(MOVED_BYTES), &mut io::sink());
    }
}

#[cfg(target_os = "linux")]
fn uncached(path: &std::path::Path) -> io::Result<File> {
    use rustix::fs::{Advice, fadvise, fstatfs};
    let file = File::open(path)?;
    if fstatfs(&file)?.f_type as u64 == libc::TMPFS_MAGIC as u64 {
        return replaced_by_a_copy(&path.canonicalize()?, file);
    }
    // Only pages that are on the disk can be dropped.
    file.sync_data()?;
    fadvise(&file, 0, MOVED_BYTES.try_into().ok(), Advice::DontNeed)?;
    Ok(file)
}

/// A file in memory has no other place to be read from. Only a compiled program is replaced, and a build cannot tell.
/// A script may be a tracked file, and a copy would leave a hard link behind.
#[cfg(target_os = "linux")]
fn replaced_by_a_copy(path: &std::path::Path, mut file: File) -> io::Result<File> {
    use std::os::unix::fs::{FileExt, MetadataExt, fchown};
    let (found, mut start) = (file.metadata()?, [0; 4]);
    file.read_exact_at(&mut start, 0)?;
    let folder = path.parent().filter(|_| start == *b"\x7fELF" && found.nlink() == 1 && found.len() <= MOVED_BYTES);
    let mut copy = tempfile::NamedTempFile::new_in(folder.ok_or(io::ErrorKind::Unsupported)?)?;
    io::copy(&mut file, &mut copy)?;
    fchown(&copy, Some(found.uid()), Some(found.gid()))?;
    copy.as_file().set_permissions(found.permissions())?;
    copy.as_file().set_modified(found.modified()?)?;
    // It cannot be executed while it is open for writing.
    copy.into_temp_path().persist(path)?;
    Ok(file)
}

#[cfg(not(target_os = "linux"))]
fn uncached(_: &std::path::Path) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}
