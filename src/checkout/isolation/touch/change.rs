//! What a change edits, adds and removes, and whether a footprint depends on any of that.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::super::changes::is_alike;
use super::super::contents::has_extension;
use super::Footprint;
use super::late_reads::is_source;
use crate::sample::Both;
use crate::system::files::OWN_FOLDER;
use crate::system::git::Git;

const DOCUMENT_EXTENSIONS: [&str; 11] =
    ["md", "markdown", "mdx", "rst", "adoc", "png", "jpg", "jpeg", "gif", "svg", "pdf"];
const NOTICES: &str =
    "README LICENSE LICENCE COPYING NOTICE AUTHORS CHANGES CHANGELOG CODEOWNERS .gitignore .editorconfig .mailmap";

/// Its paths are from the root.
#[derive(Clone, Default)]
pub struct Change {
    pub tracked: BTreeSet<PathBuf>,
    /// `None` if the base's files are not that commit's own.
    pub base_commit: Option<String>,
    /// Nothing is edited, and both sides are at one commit.
    pub is_none: bool,
    /// Those that git neither tracks nor ignores.
    untracked: BTreeSet<PathBuf>,
    /// The files and folders that only one side has.
    entries: BTreeSet<PathBuf>,
}

impl Change {
    pub fn new(roots: Both<&Path>, tracked: BTreeSet<PathBuf>) -> Self {
        let others = Git::at(roots.head).ask(["ls-files", "-z", "--others", "--exclude-standard"]).unwrap_or_default();
        let differs =
            |path: &PathBuf| !path.starts_with(OWN_FOLDER) && !is_alike(&roots.base.join(path), &roots.head.join(path));
        let untracked: BTreeSet<PathBuf> = others.split_terminator('\0').map(PathBuf::from).filter(differs).collect();
        let kind = |root: &Path, path: &Path| root.join(path).symlink_metadata().ok().map(|found| found.file_type());
        let paths = tracked.iter().chain(&untracked).flat_map(|file| file.ancestors());
        let entries =
            paths.filter(|path| kind(roots.base, path) != kind(roots.head, path)).map(Path::to_owned).collect();
        let base_commit = unedited_commit(roots.base);
        let is_new_document = |file: &PathBuf| is_document(file) && !file.starts_with(".github");
        let is_none = tracked.is_empty()
            && !untracked.iter().any(is_new_document)
            && Git::at(roots.base).commit("HEAD") == Git::at(roots.head).commit("HEAD");
        Self { tracked, base_commit, is_none, untracked, entries }
    }

    /// Less what a project generates and has forgotten to have git ignore.
    pub fn without_products_of(&self, footprint: &Footprint) -> Self {
        let mut change = self.clone();
        change.untracked.retain(|file| !footprint.wrote(file) && !has_extension(file, &["pyc"]));
        let holds_any = |entry: &PathBuf, files: &BTreeSet<PathBuf>| {
            files.range(entry.clone()..).next().is_some_and(|file| file.starts_with(entry))
        };
        change.entries.retain(|entry| holds_any(entry, &self.tracked) || holds_any(entry, &change.untracked));
        change
    }

    /// What main has changed between `commit` and the base, whose checkout is at `root`.
    pub fn before_base(&self, commit: &str, root: &Path) -> Option<Self> {
        let files = |filter: &str| -> Option<BTreeSet<PathBuf>> {
            let base = self.base_commit.as_ref()?;
            let listed = Git::at(root).ask(["diff-tree", "-r", "-z", "--name-only", filter, commit, base, "--"])?;
            Some(listed.split_terminator('\0').map(PathBuf::from).collect())
        };
        let added_or_removed = files("--diff-filter=ADT")?;
        let entries = added_or_removed.iter().flat_map(|file| file.ancestors()).map(Path::to_owned).collect();
        Some(Self { tracked: files("--diff-filter=ADMT")?, entries, ..Self::default() })
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.tracked.iter().chain(&self.untracked)
    }

    /// A whole submodule can differ, or a file become a folder.
    pub fn has(&self, path: &Path) -> bool {
        self.entries.contains(path) || self.changed_part(path).is_some()
    }

    fn changed_part<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.ancestors().find(|it| self.tracked.contains(*it) || self.untracked.contains(*it))
    }

    /// Whether a footprint depends on a `path` that it uses, and that differs. Cargo looks whether there is a README, and
    /// Go and pytest ask about every file beside their sources.
    pub fn matters_to(&self, footprint: &Footprint, path: &Path) -> bool {
        let is_more_than_prose = |part: &Path| self.entries.contains(part) || !is_document(part);
        self.entries.contains(path)
            || self.changed_part(path).is_some_and(|part| footprint.opened.contains(path) || is_more_than_prose(part))
    }

    /// The folders of a `run` in which it adds or removes something.
    pub fn listed_by<'a>(&'a self, run: &'a Footprint) -> impl Iterator<Item = &'a Path> {
        let reads_documents = run.opened.iter().any(|it| is_document(it) && !is_notice(it));
        self.listed_unless(run, move |folder, opened| {
            !reads_documents && holds_code(folder, opened) && !opened.iter().any(|it| is_document(it))
        })
    }

    pub fn alters_a_listing(&self, footprint: &Footprint) -> bool {
        self.listed_unless(footprint, |_, _| false).next().is_some()
    }

    pub fn touches_run(&self, run: &Footprint) -> bool {
        self.is_used_by(run) || self.listed_by(run).next().is_some()
    }

    /// Packaging walks the whole tree, and takes the README by its name.
    pub fn touches_build(&self, build: &Footprint) -> bool {
        let passes_documents = |folder: &Path, opened: &[&PathBuf]| {
            (opened.is_empty() || holds_code(folder, opened))
                && opened.iter().all(|it| !is_document(it) || is_notice(it))
        };
        self.is_used_by(build) || self.listed_unless(build, passes_documents).next().is_some()
    }

    fn is_used_by(&self, footprint: &Footprint) -> bool {
        footprint.is_incomplete || footprint.used().any(|path| self.matters_to(footprint, path))
    }

    /// Whether a listing `passes_documents` over is told from the folder, and the files that were opened in it.
    fn listed_unless<'a>(
        &'a self,
        footprint: &'a Footprint,
        passes_documents: impl Fn(&Path, &[&PathBuf]) -> bool + 'a,
    ) -> impl Iterator<Item = &'a Path> {
        self.entries.iter().filter_map(move |entry| {
            let folder = entry.parent().filter(|folder| footprint.listed.contains(*folder))?;
            let opened = Vec::from_iter(footprint.opened.iter().filter(|file| file.parent() == Some(folder)));
            (!is_document(entry) || !passes_documents(folder, &opened)).then_some(folder)
        })
    }
}

fn holds_code(folder: &Path, opened: &[&PathBuf]) -> bool {
    folder == "" || opened.iter().any(|file| is_source(file))
}

/// `None` where a tracked file differs from it.
pub fn unedited_commit(root: &Path) -> Option<String> {
    let git = Git::at(root);
    git.commit("HEAD").filter(|_| !git.is_dirty())
}

/// Whether no earlier step of a job is likely to have made a program of it, or installed what it names.
pub fn is_document(file: &Path) -> bool {
    has_extension(file, &DOCUMENT_EXTENSIONS)
        || (is_notice(file) && file.extension().is_none_or(|it| it == "txt"))
        || (file.starts_with(".github") && has_extension(file, &["yml", "yaml"]))
}

/// One of the files that every project has under the same names.
fn is_notice(file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let is_named = |known: &str| stem.strip_prefix(known).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'));
    NOTICES.split(' ').any(is_named)
}
