//! A file that a child is about to write, kept out of its way.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::git::Git;
use super::interrupt::{self, Cleanup};

/// While this lives, the earlier file is neither read as the child's nor appended to. Then it comes
/// back, unless it was only an earlier run's and the child has written another.
pub struct SetAside {
    moved: MovedFile,
    _on_signal: Cleanup,
}

#[derive(Clone)]
struct MovedFile {
    original: PathBuf,
    aside: PathBuf,
    is_users: bool,
}

impl SetAside {
    /// `is_output` tells whether a file holds what the child writes. One that git tracks is the user's anyway.
    pub fn new(file: &Path, is_output: impl FnOnce(&Path) -> bool) -> Result<Self> {
        let kept = file.with_added_extension("bench-gate-kept");
        let was_left = kept.is_file();
        ensure!(
            !was_left || !file.exists(),
            "found {}, which a killed run had moved aside; move it back to {}, or remove it",
            kept.display(),
            file.display()
        );
        let has_content = file.metadata().is_ok_and(|found| found.len() > 0);
        let is_users = was_left || (file.is_file() && (is_tracked(file) || (has_content && !is_output(file))));
        let aside = if is_users { kept } else { file.with_added_extension("bench-gate-earlier") };
        let moved = MovedFile { original: file.to_owned(), aside, is_users };
        if file.is_file() {
            fs::rename(file, &moved.aside).with_context(|| format!("cannot move the old {} aside", file.display()))?;
        }
        let interrupted = moved.clone();
        Ok(Self { moved, _on_signal: interrupt::on_signal(move || interrupted.put_back())? })
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        self.moved.put_back();
    }
}

impl MovedFile {
    fn put_back(&self) {
        let is_superseded = !self.is_users && self.original.exists();
        let _ = if is_superseded { fs::remove_file(&self.aside) } else { fs::rename(&self.aside, &self.original) };
    }
}

fn is_tracked(file: &Path) -> bool {
    let Some((folder, name)) = file.parent().zip(file.file_name()) else { return false };
    let question = ["--literal-pathspecs", "ls-files", "--error-unmatch", "--"].map(AsRef::as_ref);
    Git::at(folder).ask(question.into_iter().chain([name])).is_some()
}
