//! A mark, in git's own folder, that outlives a build which is cut short. The next build would take a half-written
//! file for a finished one.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Tree;
use crate::manifest::Case;
use crate::results::{Failure, digest};
use crate::system::files;
use crate::system::git::Git;

const PREFIX: &str = "bench-gate-unfinished-";

pub struct Unfinished(PathBuf);

impl Unfinished {
    /// `None` outside a repository.
    pub fn of(case: &Case, tree: &Tree) -> Option<Self> {
        let folder = Git::at(&tree.root).ask(["rev-parse", "--git-dir"])?;
        Some(Self(tree.root.join(folder).join(format!("{PREFIX}{}", build_name(case)))))
    }

    /// Marks the time that `build` takes. An earlier mark stays, since a later build mends nothing.
    pub fn during<T>(case: &Case, tree: &Tree, build: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
        let own = Self::of(case, tree).filter(|mark| files::write_new(&mark.0, b"").unwrap_or(false));
        let outcome = build();
        if outcome.as_ref().err().is_none_or(Failure::is_crash) {
            own.into_iter().for_each(Self::clear);
        }
        outcome
    }

    /// When the build that was cut short began, if there was one.
    pub fn since(&self) -> Option<SystemTime> {
        self.0.metadata().ok()?.modified().ok()
    }

    pub fn clear(self) {
        let _ = fs::remove_file(self.0);
    }

    /// Whether any build in a checkout was cut short.
    pub fn take_all(root: &Path) -> bool {
        let entries = fs::read_dir(root.join(".git")).into_iter().flatten().flatten();
        let marks = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX));
        marks.map(|entry| Self(entry.path()).clear()).count() > 0
    }
}

/// The same for all cases that build alike.
pub fn build_name(case: &Case) -> String {
    digest(format!("{:?}", (&case.cwd, &case.build, &case.env)))
}
