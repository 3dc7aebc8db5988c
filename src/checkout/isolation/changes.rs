//! The tracked files that differ between the two sides.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::contents;
use crate::system::git::Git;

/// As paths from the root, those in submodules included. `base` is a checkout.
pub fn changed_files(base: &Path, head: &Path) -> Result<BTreeSet<PathBuf>> {
    let commit = Git::at(base).commit("HEAD").context("the base's checkout has no commit")?;
    // Unlike `git diff`, this never writes the user's index. It also lists files that were only touched.
    let listed =
        Git::at(head).run(["diff-index", "--name-only", "-z", "--ignore-submodules=untracked", &commit, "--"])?;
    let mut changed = BTreeSet::new();
    for path in listed.split_terminator('\0').map(Path::new) {
        let (ours, theirs) = (base.join(path), head.join(path));
        if ours.join(".git").exists() && theirs.join(".git").exists() {
            changed.extend(changed_files(&ours, &theirs)?.iter().map(|file| path.join(file)));
        } else if !is_alike(&ours, &theirs) {
            changed.insert(path.to_owned());
        }
    }
    Ok(changed)
}

pub(super) fn is_alike(one: &Path, other: &Path) -> bool {
    let is_executable = |file: &Path| file.metadata().is_ok_and(|found| found.mode() & 0o100 != 0);
    match (fs::read_link(one), fs::read_link(other)) {
        (Ok(one), Ok(other)) => one == other,
        (Err(_), Err(_)) if is_executable(one) != is_executable(other) => false,
        _ => contents::are_equal(one, other),
    }
}
