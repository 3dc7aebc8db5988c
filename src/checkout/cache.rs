//! The folder that holds one repository's checkouts.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::lending::lend;
use super::populate::{Leftovers, populate};
use super::{cache_folders, growth, lock_files};
use crate::manifest::Manifest;
use crate::results::digest;
use crate::system::files;
use crate::system::git::Git;
use crate::workload::Unfinished;

/// In place of the stamp that says what a checkout holds.
const DISTRUSTED: &str = "distrusted";

/// Two, so that `bisect` can hold both sides. Their names are equally long.
#[derive(Clone, Copy)]
pub enum Slot {
    Base,
    Next,
}

/// Held by one run at a time.
pub struct Cache {
    folder: PathBuf,
    working_tree: Git,
    /// What the manifest's `link` lends to every checkout.
    lent: BTreeSet<PathBuf>,
    /// A digest of the manifest's cases. What other flags built must not pass for their product.
    definitions: String,
    _lock: File,
}

impl Cache {
    pub fn open(manifest: &Manifest) -> Result<Self> {
        let root = &manifest.root;
        let folder = cache_folders::choose(root);
        let lock =
            cache_folders::lock(&folder).with_context(|| format!("cannot keep checkouts in {}", folder.display()))?;
        let lent = manifest.cases.iter().flat_map(|case| case.link.iter().cloned()).collect();
        let definitions = digest(manifest.cases.iter().map(|case| &*case.definition).collect::<String>());
        let cache = Self { folder, working_tree: Git::at(root), lent, definitions, _lock: lock };
        cache.link(cache_folders::OWNER, root)?;
        Ok(cache)
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn working_tree(&self) -> &Path {
        self.working_tree.folder()
    }

    /// Also lends to each of `sides` what its own manifest links. Returns the real paths of all that is lent.
    pub fn lend_own(&self, sides: [(&Path, &[PathBuf]); 2]) -> Result<Vec<PathBuf>> {
        let mut all = self.lent.clone();
        for (root, paths) in sides.into_iter().filter(|(root, _)| *root != self.working_tree()) {
            let is_due = |path: &&PathBuf| !self.lent.contains(*path) && self.working_tree().join(path).exists();
            for path in paths.iter().filter(is_due) {
                lend(self.working_tree(), root, path).with_context(|| format!("cannot lend {}", path.display()))?;
                all.insert(path.clone());
            }
        }
        Ok(all.iter().filter_map(|path| self.working_tree().join(path).canonicalize().ok()).collect())
    }

    /// Returns the checkout's root.
    pub fn check_out(&self, slot: Slot, commit: &str) -> Result<PathBuf> {
        let root = self.folder.join(match slot {
            Slot::Base => "base",
            Slot::Next => "next",
        });
        let (stamp_file, stamp) =
            (root.with_extension("stamp"), format!("{commit} {} {:?}", self.definitions, self.lent));
        let found = fs::read_to_string(&stamp_file).unwrap_or_default();
        if found == DISTRUSTED || growth::is_overgrown(&root) {
            files::remove_folder(&root);
        }
        files::remove_if_present(&stamp_file)?;
        let is_current = !Unfinished::take_all(&root) && found == stamp;
        let fill = |leftovers| populate(&self.working_tree, &root, commit, leftovers);
        let filled = fill(if is_current { Leftovers::Keep } else { Leftovers::Remove }).or_else(|_| {
            // It is only a cache, and a killed run or a pruned object may have spoilt it.
            files::remove_folder(&root);
            fill(Leftovers::Remove)
        });
        filled.with_context(|| format!("cannot check out {commit} in {}", root.display()))?;
        for path in &self.lent {
            let lent = lend(self.working_tree(), &root, path);
            lent.with_context(|| format!("cannot lend {} to the checkout of {commit}", path.display()))?;
        }
        lock_files::copy_untracked(&self.working_tree, &root, commit)?;
        files::write_atomic(&stamp_file, stamp)?;
        Ok(root)
    }

    /// A path to `target` whose length depends only on that of `name`.
    pub fn link(&self, name: &str, target: &Path) -> Result<PathBuf> {
        let link = self.folder.join(name).with_extension("link");
        let _ = fs::remove_file(&link);
        symlink(target, &link).with_context(|| format!("cannot create {}", link.display()))?;
        files::hand_back(&link);
        Ok(link)
    }
}

/// Has the next run make the checkout at `root` from nothing. A build that found everything up to
/// date would not show again what it had been made from.
pub(super) fn distrust(root: &Path) {
    let _ = files::write_atomic(&root.with_extension("stamp"), DISTRUSTED);
}
