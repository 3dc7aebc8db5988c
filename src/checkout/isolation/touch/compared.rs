//! What a case uses on one side, held against the same on the other.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::super::changes::is_alike;
use super::super::contents;
use super::super::observer::Observation;
use super::{Change, Footprint, Touch};
use crate::input::text::{self, CONFIG_LIMIT};
use crate::instrument::code::{have_same_code, load_alike};
use crate::sample::{Both, Side};
use crate::system::files::OWN_FOLDER;
use crate::workload::{Difference, Prepared};

pub struct Compared<'a> {
    pub roots: Both<&'a Path>,
    pub change: &'a Change,
    pub build: &'a Footprint,
    /// Of both sides.
    pub run: &'a Footprint,
    pub seen: &'a Both<Observation>,
    pub prepared: &'a Prepared<'a>,
}

impl Compared<'_> {
    pub fn touch(&self) -> Touch {
        let suite = self.prepared.targets.head.case.suite();
        let Self { roots, change, build, run, .. } = *self;
        let (programs, is_built_alike) = (self.prepared.programs(), !change.touches_build(build));
        let mut difference =
            Difference { changed: change.files().cloned().collect(), read: BTreeSet::new(), is_exact: true };
        for path in run.used().filter(|path| !path.starts_with(".git") || run.opened.contains(*path)) {
            let files = roots.map(|root| root.join(path));
            let is_program = programs.contains(&files.base) || programs.contains(&files.head);
            let is_generated = build.wrote(path) || self.seen.head.build.footprint.wrote(path);
            // Whether an ignored file is merely there, such as a cache, is not the change's doing.
            let may_differ = match is_generated {
                true => !is_built_alike,
                false => run.opened.contains(path) && !self.is_written_by_the_run(path),
            };
            // A command may report a program's size.
            let sizes = files.map(|file| file.metadata().ok().filter(|_| suite.is_none()).map(|it| it.len()));
            let is_alike = || {
                (!files.base.is_file() && !files.head.is_file())
                    || is_alike(&files.base, &files.head)
                    || is_alike_but_for_roots(&files, roots)
                    || (sizes.base == sizes.head && load_alike(files.map(PathBuf::as_path)))
            };
            if change.matters_to(run, path) {
                difference.read.insert(path.clone());
            } else if is_program || is_bookkeeping(path) {
                continue;
            } else if !is_built_alike && self.leads_to(Side::Base, path) != self.leads_to(Side::Head, path) {
                difference.is_exact = false;
                let is_input = files.head.is_file() && (run.opened.contains(path) || files.head.is_symlink());
                difference.read.extend((is_input && !self.is_written_by_the_run(path)).then(|| path.clone()));
            } else if may_differ && !is_alike() {
                difference.is_exact = false;
                let is_rebuilt = have_same_code(files.map(PathBuf::as_path), roots);
                difference.read.extend((!is_rebuilt).then(|| path.clone()));
            }
        }
        for folder in change.listed_by(run) {
            // Python lists each folder that it imports from.
            let is_searched = suite.is_some_and(|suite| suite.harness.is_python())
                && run.used().any(|file| {
                    file.starts_with(folder)
                        && contents::has_extension(file, &["py"])
                        && roots.head.join(file).is_file()
                });
            if !is_searched {
                return Touch::Anything(format!("it lists ./{}, which differs", folder.display()));
            }
            difference.is_exact = false;
        }
        let lists_alike = |folder: &PathBuf| self.entries(Side::Base, folder) == self.entries(Side::Head, folder);
        difference.is_exact &= is_built_alike || run.listed.iter().all(lists_alike);
        if !is_built_alike && self.outside(Side::Base, &programs) != self.outside(Side::Head, &programs) {
            return Touch::Anything("it uses files outside the repository that differ".into());
        }
        let has_failed = self.seen.base.failures + self.seen.head.failures > 0;
        difference.is_exact &= difference.read.is_empty() && !has_failed;
        match difference.is_exact && (is_built_alike || programs.is_empty()) && self.prepared.lists_alike() {
            true => Touch::Nothing,
            false => Touch::Only(difference),
        }
    }

    /// An edited build may make a file or a link that the other does not, and a warm one shows no trace of it.
    fn leads_to(&self, side: Side, path: &Path) -> Option<PathBuf> {
        let real = self.roots[side].join(path).canonicalize().ok()?;
        Some(real.strip_prefix(self.roots[side]).or(real.strip_prefix(self.roots.head)).unwrap_or(&real).into())
    }

    /// Those that are not the change's own.
    fn entries(&self, side: Side, folder: &Path) -> BTreeSet<PathBuf> {
        let entries = fs::read_dir(self.roots[side].join(folder)).into_iter().flatten().flatten();
        entries.map(|it| folder.join(it.file_name())).filter(|it| !is_bookkeeping(it) && !self.change.has(it)).collect()
    }

    fn is_written_by_the_run(&self, path: &Path) -> bool {
        self.seen.base.footprint.wrote(path) || self.seen.head.footprint.wrote(path)
    }

    /// The contents of what only this side reads outside the trees, where its build may have put it.
    fn outside(&self, side: Side, programs: &HashSet<PathBuf>) -> BTreeSet<Option<u64>> {
        let (own, other) = (&self.seen[side].run, &self.seen[side.other()].run);
        let is_outside = |file: &&PathBuf| !file.starts_with(self.roots.base) && !file.starts_with(self.roots.head);
        let is_input =
            |file: &&PathBuf| !programs.contains(*file) && !own.written.contains(*file) && !file.starts_with("/sys");
        let is_ours = |file: &PathBuf| file.starts_with(&self.seen[side].scratch) && !contents::is_native(file);
        let files = own.read.difference(&other.read).filter(is_outside).filter(is_input);
        files.filter(|file| !is_ours(file)).map(|file| contents::hash(file)).collect()
    }
}

/// For a text that a build has written its own tree's path into.
fn is_alike_but_for_roots(files: &Both<PathBuf>, roots: Both<&Path>) -> bool {
    let text = |side: Side| Some(text::read(&files[side], CONFIG_LIMIT).ok()?.replace(roots[side].to_str()?, ""));
    text(Side::Base).is_some_and(|base| Some(base) == text(Side::Head))
}

/// Ours, a cache such as bytecode, which stands for its source, or an installed package's record of where it came from.
fn is_bookkeeping(file: &Path) -> bool {
    let is_record = file.parent().is_some_and(|folder| contents::has_extension(folder, &["dist-info", "egg-info"]));
    file == OWN_FOLDER
        || contents::has_extension(file, &["pyc"])
        || file.iter().any(|part| part == "__pycache__" || part == ".pytest_cache")
        || (is_record && !file.ends_with("entry_points.txt"))
}
