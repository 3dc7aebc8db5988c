//! A file that a child is about to write, kept out of its way.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::git::Git;
use super::interrupt::{self, Cleanup};

/// While this lives, the earlier file is neither read as the child's nor appended to. Then it comes
/// back, unless it was only an earlier run's and the child has written another.
pub struct SetAside {
    shelter: Shelter,
    _on_signal: Cleanup,
}

#[derive(Clone)]
struct Shelter {
    home: PathBuf,
    place: PathBuf,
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
        let place = if is_users { kept } else { file.with_added_extension("bench-gate-earlier") };
        let shelter = Shelter { home: file.to_owned(), place, is_users };
        if file.is_file() {
            fs::rename(file, &shelter.place)
                .with_context(|| format!("cannot move the old {} aside", file.display()))?;
        }
        let interrupted = shelter.clone();
        Ok(Self { shelter, _on_signal: interrupt::on_signal(move || interrupted.leave())? })
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        self.shelter.leave();
    }
}

impl Shelter {
    fn leave(&self) {
        let is_superseded = !self.is_users && self.home.exists();
        let _ = if is_superseded { fs::remove_file(&self.place) } else { fs::rename(&self.place, &self.home) };
    }
}

fn is_tracked(file: &Path) -> bool {
    let Some((folder, name)) = file.parent().zip(file.file_name()) else { return false };
    let question = ["--literal-pathspecs", "ls-files", "--error-unmatch", "--"].map(AsRef::as_ref);
    Git::at(folder).ask(question.into_iter().chain([name])).is_some()
}
