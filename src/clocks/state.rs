//! The folder of the journal. Root works in it while other users may own it or a folder above it,
//! so it is opened once, step by step, and no link or file of theirs is followed or believed.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, ensure};
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, fchmod, mkdirat, openat, renameat, statat, unlinkat};
use rustix::io::Errno;

use crate::input::text::read_bounded;
use crate::system::sudo;

pub const JOURNAL: &str = "journal.json";
const DRAFT: &str = "journal.draft";
/// A machine with 1024 CPUs writes about a third of this.
const JOURNAL_LIMIT: u64 = 1 << 20;

/// Open to all, whatever the umask, so that an unprivileged run can wait and see what was left.
const FOLDER_MODE: Mode = Mode::from_raw_mode(0o755);
const FILE_MODE: Mode = Mode::from_raw_mode(0o644);

const READ_FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);
/// For the folders above ours, which we may be allowed to cross and not to list.
#[cfg(target_os = "linux")]
const CROSS_FOLDER: OFlags = READ_FOLDER.union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const CROSS_FOLDER: OFlags = READ_FOLDER;

/// The open folder is also the lock that runs take turns on.
pub struct StateFolder(pub File);

#[derive(Clone, Copy, PartialEq)]
pub enum IfMissing {
    Create,
    Fail,
}

impl StateFolder {
    pub fn open(path: &Path, if_missing: IfMissing) -> io::Result<Self> {
        let mut folder =
            File::from(openat(CWD, if path.is_absolute() { "/" } else { "." }, CROSS_FOLDER, Mode::empty())?);
        for name in path {
            if if_missing == IfMissing::Create && statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).is_err() {
                create(&folder, name)?;
            }
            folder = enter(&folder, name)?;
        }
        Ok(Self(openat(&folder, ".", READ_FOLDER, Mode::empty())?.into()))
    }

    pub fn has_journal(&self) -> bool {
        statat(&self.0, JOURNAL, AtFlags::SYMLINK_NOFOLLOW).is_ok()
    }

    pub fn read_journal(&self) -> Result<Option<Vec<u8>>> {
        // Without NONBLOCK, opening a pipe of that name would never return.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = match openat(&self.0, JOURNAL, flags, Mode::empty()) {
            Err(Errno::NOENT) => return Ok(None),
            opened => File::from(opened?),
        };
        ensure!(is_ours(&file.metadata()?), "it is not a plain file that only root or you can have written");
        Ok(Some(read_bounded(file, JOURNAL_LIMIT)?))
    }

    /// Whole or not at all. It is not synced: what loses it, a reboot, also resets the clocks.
    pub fn write_journal(&self, bytes: &[u8]) -> io::Result<()> {
        self.remove(DRAFT)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut draft = File::from(openat(&self.0, DRAFT, flags, FILE_MODE)?);
        fchmod(&draft, FILE_MODE)?;
        draft.write_all(bytes)?;
        Ok(renameat(&self.0, DRAFT, &self.0, JOURNAL)?)
    }

    pub fn remove_journal(&self) -> io::Result<()> {
        self.remove(JOURNAL)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        match unlinkat(&self.0, name, AtFlags::empty()) {
            Err(Errno::NOENT) => Ok(()),
            removed => Ok(removed?),
        }
    }
}

fn create(parent: &File, name: &OsStr) -> io::Result<()> {
    match mkdirat(parent, name, FOLDER_MODE) {
        Err(Errno::EXIST) => return Ok(()),
        made => made?,
    }
    let made = File::from(openat(parent, name, READ_FOLDER | OFlags::NOFOLLOW, Mode::empty())?);
    Ok(fchmod(made, FOLDER_MODE)?)
}

fn enter(parent: &File, name: &OsStr) -> io::Result<File> {
    let found = statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?;
    let mut flags = CROSS_FOLDER | OFlags::NOFOLLOW;
    if FileType::from_raw_mode(found.st_mode) == FileType::Symlink {
        // Whoever can write to the parent could swap the link between this look and the opening.
        let parent = parent.metadata()?;
        let others_can_swap = parent.mode() & 0o022 != 0 && parent.mode() & 0o1000 == 0;
        if !is_trusted(found.st_uid) || !is_trusted(parent.uid()) || others_can_swap {
            return Err(io::Error::other(format!("`{}` is a link that another user controls", name.display())));
        }
        flags = CROSS_FOLDER;
    }
    Ok(openat(parent, name, flags, Mode::empty())?.into())
}

fn is_ours(file: &Metadata) -> bool {
    file.is_file() && file.nlink() <= 1 && is_trusted(file.uid()) && file.mode() & 0o022 == 0
}

fn is_trusted(uid: u32) -> bool {
    uid == 0 || uid == sudo::effective_uid() || sudo::invoking_user().is_some_and(|user| user.uid == uid)
}
