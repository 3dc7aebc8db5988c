//! Where each repository's checkouts are kept, and when they go.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use anyhow::{Result, bail, ensure};
use rustix::fs::{Access, access};

use crate::results::digest;
use crate::system::files::entries;
use crate::system::{console, files, sudo};

/// A link to the working tree that a cache belongs to. Every run makes it anew.
pub(super) const OWNER: &str = "owner";
const LONGEST_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

pub(super) fn choose(root: &Path) -> PathBuf {
    outside(root).unwrap_or_else(|| inside(root))
}

pub(super) fn lock(folder: &Path) -> io::Result<File> {
    loop {
        files::create_folder(folder)?;
        let lock = File::open(folder)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            console::note("waiting for another paired run in this repository");
            lock.lock()?;
        }
        // Whoever held it may have removed it.
        if folder.is_dir() {
            return Ok(lock);
        }
    }
}

/// Removes the caches of all the user's repositories, and the one inside `root`. Returns their folders.
pub fn clean_caches(root: &Path) -> Result<Vec<PathBuf>> {
    let all = user_caches().into_iter().flat_map(|caches| entries(&caches)).chain([inside(root)]);
    let all: Vec<PathBuf> = all.filter(|cache| cache.is_dir()).collect();
    let problems: Vec<String> = all.iter().filter_map(|cache| Some(remove(cache).err()?.to_string())).collect();
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(all)
}

fn inside(root: &Path) -> PathBuf {
    root.join(files::OWN_FOLDER).join("checkouts")
}

/// A place in the user's cache folder. Inside the working tree, the base would inherit the
/// configuration that tools look for in parent folders; but another file system has other speeds.
fn outside(root: &Path) -> Option<PathBuf> {
    let caches = user_caches()?;
    let device = |path: &Path| path.ancestors().find_map(|folder| folder.metadata().ok()).map(|found| found.dev());
    // Under sudo the home folder is root's, and closed to the user who builds.
    if sudo::invoking_user().is_some() || caches.starts_with(root) || device(&caches) != device(root) {
        return None;
    }
    entries(&caches).filter(|cache| is_abandoned(cache)).for_each(|cache| drop(remove(&cache)));
    let folder = caches.join(digest(root.as_os_str().as_encoded_bytes()));
    fs::create_dir_all(&folder).ok()?;
    access(&folder, Access::WRITE_OK).ok()?;
    folder.canonicalize().ok()
}

fn user_caches() -> Option<PathBuf> {
    let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(configured.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("bench-gate/checkouts"))
}

/// Its working tree is gone, or has long had no paired run.
fn is_abandoned(cache: &Path) -> bool {
    let owner = cache.join(OWNER).with_extension("link");
    let unused = owner.symlink_metadata().ok().and_then(|link| link.modified().ok()?.elapsed().ok());
    unused.is_some_and(|unused| unused > LONGEST_UNUSED || owner.try_exists().is_ok_and(|exists| !exists))
}

fn remove(cache: &Path) -> Result<()> {
    let lock = File::open(cache);
    if let Ok(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
        bail!("a paired run is using {}; try again when it has ended", cache.display());
    }
    files::remove_folder(cache);
    ensure!(!cache.exists(), "cannot remove {}; check who owns it, and whether it is read-only", cache.display());
    Ok(())
}
