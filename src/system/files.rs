//! Writing files so that a crash or a full disk leaves the old content or the new, never a part.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::sudo;

/// The folder for results and caches, which ignores itself in git.
pub const OWN_FOLDER: &str = ".bench-gate";

pub fn write_atomic(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let write = || -> Result<()> {
        // Renaming over a device, a pipe or a link would replace it.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        if target.metadata().is_ok_and(|found| !found.is_file()) {
            return Ok(fs::write(path, &bytes)?);
        }
        let file = stage(&target, bytes.as_ref())?;
        file.as_file().sync_data()?;
        file.persist(target).map_err(|failure| failure.error)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// A hidden file beside `path`, which holds `bytes` and is ready to be renamed to it.
pub fn stage(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    create_folder(folder)?;
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.as_file_mut().write_all(bytes)?;
    hand_back(file.path());
    Ok(file)
}

/// Creates `folder` and its parents, for the invoking user.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    if folder.as_os_str().is_empty() || folder.is_dir() {
        return Ok(());
    }
    folder.parent().map_or(Ok(()), create_folder)?;
    fs::create_dir_all(folder)?;
    hand_back(folder);
    if folder.ends_with(OWN_FOLDER) {
        let ignore = folder.join(".gitignore");
        fs::write(&ignore, "*\n")?;
        hand_back(&ignore);
    }
    Ok(())
}

pub fn remove_if_present(path: &Path) -> Result<()> {
    if path.is_file() {
        fs::remove_file(path).with_context(|| format!("cannot remove the old {}", path.display()))?;
    }
    Ok(())
}

/// Under sudo, what we create belongs to the user, whose next run must be able to replace it.
pub fn hand_back(path: &Path) {
    if let Some(user) = sudo::invoking_user() {
        let _ = lchown(path, Some(user.uid), Some(user.gid));
    }
}
