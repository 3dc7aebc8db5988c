//! The folder that holds one repository's checkouts.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result};

use super::lending::lend;
use super::lock_files;
use super::populate::{Leftovers, populate};
use crate::manifest::Manifest;
use crate::results::digest;
use crate::system::git::Git;
use crate::system::{console, files, sudo};

/// A link to the working tree that a cache belongs to.
const OWNER: &str = "owner";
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
        let folder = outside(root).unwrap_or_else(|| root.join(files::OWN_FOLDER).join("checkouts"));
        let lock = lock(&folder).with_context(|| format!("cannot keep checkouts in {}", folder.display()))?;
        let lent = manifest.cases.iter().flat_map(|case| case.link.iter().cloned()).collect();
        let definitions = digest(manifest.cases.iter().map(|case| &*case.definition).collect::<String>());
        let cache = Self { folder, working_tree: Git::at(root), lent, definitions, _lock: lock };
        cache.link(OWNER, root)?;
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
        if found == DISTRUSTED {
            files::remove_folder(&root);
        }
        let is_current = found == stamp;
        files::remove_if_present(&stamp_file)?;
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

/// A place in the user's cache folder. Inside the working tree, the base would inherit the
/// configuration that tools look for in parent folders; but another file system has other speeds.
fn outside(root: &Path) -> Option<PathBuf> {
    let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let caches = configured.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("bench-gate/checkouts");
    let device = |path: &Path| path.ancestors().find_map(|folder| folder.metadata().ok()).map(|found| found.dev());
    // Under sudo the home folder is root's, and closed to the user who builds.
    if sudo::invoking_user().is_some() || caches.starts_with(root) || device(&caches) != device(root) {
        return None;
    }
    remove_orphans(&caches);
    let folder = caches.join(digest(root.as_os_str().as_encoded_bytes()));
    fs::create_dir_all(&folder).ok()?;
    folder.canonicalize().ok()
}

/// Removes the caches of working trees that are gone.
fn remove_orphans(caches: &Path) {
    for cache in fs::read_dir(caches).into_iter().flatten().flatten() {
        let owner = fs::read_link(cache.path().join(OWNER).with_extension("link"));
        if owner.is_ok_and(|owner| owner.try_exists().is_ok_and(|exists| !exists)) {
            let lock = File::open(cache.path());
            if lock.as_ref().is_ok_and(|lock| lock.try_lock().is_ok()) {
                files::remove_folder(&cache.path());
            }
        }
    }
}

fn lock(folder: &Path) -> io::Result<File> {
    files::create_folder(folder)?;
    let lock = File::open(folder)?;
    if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
        console::note("waiting for another paired run in this repository");
        lock.lock()?;
    }
    Ok(lock)
}
