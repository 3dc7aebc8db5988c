//! Writing files so that a crash or a full disk leaves the old content or the new, never a part.

use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::sudo;

/// The folder for results and caches, which ignores itself in git.
pub const OWN_FOLDER: &str = ".bench-gate";
const FOREIGN_FOLDERS: [&str; 11] = [
    "3rdparty",
    "_deps",
    "build",
    "extern",
    "external",
    "node_modules",
    "target",
    "third-party",
    "third_party",
    "vendor",
    "venv",
];

/// Whether a file or folder of this name is hidden, generated or somebody else's, and so not the project's to gate.
pub fn is_foreign(name: &str) -> bool {
    name.is_empty() || name.starts_with('.') || FOREIGN_FOLDERS.contains(&name)
}

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

pub fn write_atomic(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let write = || -> Result<()> {
        let Some(target) = destination(path) else {
            return Ok(match path.to_str() {
                // Reopening a redirected stream would write over what it has had, or will have.
                Some("/dev/stdout" | "/dev/fd/1") => io::stdout().write_all(bytes.as_ref()),
                Some("/dev/stderr" | "/dev/fd/2") => io::stderr().write_all(bytes.as_ref()),
                _ => OpenOptions::new().append(true).open(path)?.write_all(bytes.as_ref()),
            }?);
        };
        stage(&target, bytes.as_ref())?.persist(target).map_err(|failure| failure.error)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Whether the file was written. Anything at `path`, even a broken link, is kept.
pub fn write_new(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    match stage(path, bytes)?.persist_noclobber(path) {
        Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        persisted => persisted.map(|_| true).map_err(|failure| failure.error),
    }
}

/// The file, if there is one, whose content [`write_atomic`] would replace.
pub fn replaced_by_writing(path: &Path) -> Option<PathBuf> {
    destination(path).filter(|target| target.is_file())
}

/// Where `path` leads, even if nothing is there yet, since renaming over a link would replace the link.
/// `None` for what can only be written through: a device, a pipe or an open descriptor.
fn destination(path: &Path) -> Option<PathBuf> {
    let mut target = path.to_owned();
    for _ in 0..MOST_LINKS {
        if ["/dev/fd", "/dev/stdout", "/dev/stderr", "/proc"].iter().any(|streams| target.starts_with(streams)) {
            return None;
        }
        match fs::read_link(&target) {
            Ok(next) => target = target.parent()?.join(next),
            Err(_) => return target.metadata().map_or(true, |found| found.is_file()).then_some(target),
        }
    }
    None
}

/// A hidden file beside `path`, which holds `bytes` and is ready to be renamed to it.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    create_folder(folder)?;
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_data()?;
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

/// One that a case's user may write to.
pub fn temporary_folder(within: &Path) -> Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("bench-gate-").tempdir_in(within);
    let folder = folder.context("cannot create a temporary folder; check TMPDIR")?;
    hand_back(folder.path());
    Ok(folder)
}

/// As far as it can be. Go's module cache and other builds leave folders that are read-only.
pub fn remove_folder(folder: &Path) {
    if fs::remove_dir_all(folder).is_err() {
        let inner = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_dir());
        inner.for_each(|entry| drop(fs::set_permissions(entry.path(), Permissions::from_mode(0o700))));
        let _ = fs::remove_dir_all(folder);
    }
}

/// Those that can be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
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
