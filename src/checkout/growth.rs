//! A bound on what a checkout keeps of Cargo's work. Each new version of a package or of the toolchain adds to it,
//! and Cargo removes nothing.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use crate::system::files;

/// Leaves room for a build with symbols, and for many updates of dependencies, beside the first build.
const MOST_GROWTH: u64 = 3;

/// The first size that it finds is the measure for later ones, until the checkout is removed.
pub fn is_overgrown(root: &Path) -> bool {
    let mut size = 0;
    let mut entries = WalkDir::new(root).into_iter().filter_entry(|entry| entry.file_name() != ".git");
    while let Some(entry) = entries.next() {
        if let Some(folder) = entry.ok().filter(|it| it.file_type().is_dir() && it.path().join(".fingerprint").exists())
        {
            let all = WalkDir::new(folder.path()).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
            size += all.map(|found| found.len()).sum::<u64>();
            entries.skip_current_dir();
        }
    }
    let record = root.join(".git/bench-gate-first-size");
    let first: Option<u64> = fs::read_to_string(&record).ok().and_then(|text| text.parse().ok());
    if first.is_none() && size > 0 {
        let _ = files::write_atomic(&record, size.to_string());
    }
    first.is_some_and(|first| size / MOST_GROWTH > first)
}
