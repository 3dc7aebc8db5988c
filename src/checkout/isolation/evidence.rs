//! From what both sides were seen to read and write, whether each ran its own code.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::contents::{self, is_code};
use super::leak::Leak;
use super::observed::{ObservedBuild, ObservedRun};
use super::origin::Origins;
use super::python;
use crate::sample::Side;
use crate::system::files::OWN_FOLDER;

pub struct Evidence<'a> {
    pub working_tree: &'a Path,
    /// The tracked files that differ, from the root.
    pub changed: &'a BTreeSet<PathBuf>,
    /// What the case says that both sides may use, as real paths.
    pub shared: &'a [PathBuf],
    /// The same as the manifest has it, where a program such as `docker` or a server's address can stand too.
    pub shared_names: &'a [PathBuf],
    pub base: SideEvidence<'a>,
    pub head: SideEvidence<'a>,
}

#[derive(Clone, Copy)]
pub struct SideEvidence<'a> {
    pub side: Side,
    pub root: &'a Path,
    pub build: &'a ObservedBuild,
    pub run: &'a ObservedRun,
}

impl<'a> SideEvidence<'a> {
    fn reads(self) -> impl Iterator<Item = &'a PathBuf> {
        self.run.read.iter().chain(&self.build.read)
    }

    fn wrote(&self, file: &Path) -> bool {
        self.build.wrote(file) || self.run.written.contains(file)
    }
}

impl<'a> Evidence<'a> {
    /// The surest kinds come first, since their remedies are the most exact.
    pub fn leak(&self) -> Option<Leak> {
        let origins = Origins::new(self.working_tree, [self.base.root, self.head.root], self.changed);
        let read_by_either = || self.head.run.read.union(&self.base.run.read).filter(|file| !self.is_exempt(file));
        let read_by_both =
            || read_by_either().filter(|file| self.sides().iter().all(|side| side.run.read.contains(*file)));
        let from_other_trees = || {
            let reads = self.sides().into_iter().flat_map(|side| side.reads().map(move |file| (side, file)));
            reads.filter(|(_, file)| !self.is_exempt(file))
        };
        (read_by_either().find_map(|file| self.overwritten(file)))
            .or_else(|| from_other_trees().find_map(|(side, file)| self.other_version(side, file)))
            .or_else(|| read_by_both().find_map(|file| self.built_once(file)))
            .or_else(|| from_other_trees().find_map(|(side, file)| self.borrowed_program(side, file, &origins)))
            .or_else(|| read_by_both().find_map(|file| self.installed_copy(file, &origins)))
            .or_else(|| self.same_work_elsewhere())
    }

    /// The program or the server through which the case has work done where nothing can watch it.
    pub fn delegate(&self) -> Option<&'a str> {
        let run = self.head.run;
        // A delegate has connections of its own.
        let daemons = run.daemons.iter().filter(|_| run.delegations.is_empty());
        let mut all = run.delegations.iter().filter_map(|line| line.first()).chain(daemons);
        all.find(|name| !self.shared_names.iter().any(|shared| shared == *name)).map(String::as_str)
    }

    /// Whether it was traced, and neither built nor ran anything of either tree.
    pub fn uses_no_own_file(&self) -> bool {
        let is_seen = |side: &SideEvidence| !side.run.is_partial && !side.build.is_partial();
        self.sides().iter().all(|side| is_seen(side) && !side.reads().any(|file| self.owner(file).is_some()))
    }

    /// Both sides ask the same of a container, a machine or a server, and have nothing of their own to give it.
    fn same_work_elsewhere(&self) -> Option<Leak> {
        let (through, Self { base, head, .. }) = (self.delegate()?, self);
        let is_read_by_both = |file: &PathBuf| base.run.read.contains(file) && head.run.read.contains(file);
        let may_hand_over = |side: &SideEvidence| {
            let mut own = side.run.read.iter().filter_map(|file| Some((file, file.strip_prefix(side.root).ok()?)));
            // A program of its own may lie outside the tree, as Go's test binaries do.
            side.run.is_partial
                || side.run.read.iter().any(|file| !is_read_by_both(file) && contents::is_native(file))
                || own.any(|(file, within)| self.changed.contains(within) || !contents::is_shell_script(file))
        };
        // A mount by its whole path, or an image by its digest, makes the command lines differ.
        let mounts_own = |word: &String| {
            let mut values = word.split([',', '=']);
            values.any(|it| (it == "." || it.starts_with("./") || it.starts_with(".:")) && word.contains([':', ',']))
        };
        let is_same = base.run.delegations == head.run.delegations
            && (!head.run.delegations.is_empty() || base.run.daemons == head.run.daemons)
            && !head.run.delegations.iter().flatten().any(mounts_own);
        (is_same && !self.sides().iter().any(may_hand_over)).then(|| Leak::Elsewhere { through: through.into() })
    }

    /// The folders, from the root, that Python imports from in the wrong tree. Each side can be
    /// pointed at its own, unless that would leave it without a module that was compiled there.
    pub fn misplaced_imports(&self) -> BTreeSet<PathBuf> {
        let mut folders = BTreeSet::new();
        for side in self.sides() {
            let path_files = side.run.read.iter().filter(|file| python::is_path_file(file));
            let listed: Vec<PathBuf> = path_files.flat_map(|file| python::import_folders(file)).collect();
            for file in &side.run.read {
                let Some(within) = self.foreign(side, file).filter(|within| !self.is_packaged(file, within)) else {
                    continue;
                };
                let is_own_too = side.root.join(within).canonicalize().is_ok_and(|own| own != *file);
                if !is_own_too && contents::has_extension(file, &["so", "dylib"]) {
                    return BTreeSet::new();
                } else if is_own_too && contents::has_extension(file, &["py"]) {
                    let listed = listed.iter().filter(|folder| file.starts_with(folder)).max().map(PathBuf::as_path);
                    let folder = listed.or_else(|| python::import_folder_of(file));
                    folders.extend(folder.and_then(|folder| self.foreign(side, folder)).map(Path::to_owned));
                }
            }
        }
        folders
    }

    /// Both builds wrote it, and one side's version is lost.
    fn overwritten(&self, file: &Path) -> Option<Leak> {
        let (ours, theirs) = (self.base.build.products.get(file)?, self.head.build.products.get(file)?);
        (ours != theirs).then(|| Leak::SharedOutput { file: file.to_owned() })
    }

    /// One build wrote it. The other found it up to date, or was not seen.
    fn built_once(&self, file: &Path) -> Option<Leak> {
        let used_a_change = |side: &SideEvidence| {
            side.build.is_partial()
                || side
                    .reads()
                    .filter_map(|file| file.strip_prefix(side.root).ok())
                    .any(|path| self.changed.contains(path))
        };
        let is_alike = self.sides().iter().all(|side| side.build.products.contains_key(file));
        let writer = self.sides().into_iter().find(|side| !is_alike && side.wrote(file))?;
        let is_others = self
            .owner(file)
            .map_or_else(|| contents::belongs_to_a_tool(file), |root| contents::is_packaged(file, root));
        // Data that is fetched or generated only when absent is fair to share, unless it lands in the other's own files.
        let is_borrowed = |within| writer.root.join(within).canonicalize().is_ok_and(|own| own == file);
        let is_in_others_tree = self.foreign(writer, file).is_some_and(|within| !is_borrowed(within));
        (!is_others && (is_code(file) || is_in_others_tree) && used_a_change(&writer))
            .then(|| Leak::SharedOutput { file: file.to_owned() })
    }

    /// `side` has a version of its own, and read another.
    fn other_version(&self, side: SideEvidence, file: &Path) -> Option<Leak> {
        let within = self.foreign(side, file)?;
        let own = side.root.join(within);
        let differs = match own.is_file() {
            true => !self.is_packaged(file, within) && !side.wrote(file) && !contents::are_equal(&own, file),
            false => self.changed.contains(within) && is_code(file),
        };
        // Tools look for their settings in parent folders, which a checkout inside the working tree shares.
        let is_above = file.parent().is_some_and(|folder| side.root.starts_with(folder)) && !is_code(file);
        (differs && !is_above).then(|| Leak::OtherVersion {
            side: side.side,
            file: file.to_owned(),
            within: within.to_owned(),
        })
    }

    /// Something built in another tree, which `side` did not build for itself.
    fn borrowed_program(&self, side: SideEvidence, file: &Path, origins: &Origins) -> Option<Leak> {
        let within = self.foreign(side, file).filter(|within| !self.is_packaged(file, within))?;
        let is_borrowed = side.root.join(within).canonicalize().ok().is_none_or(|own| own == file);
        let is_suspect = is_borrowed && !side.wrote(file) && !self.changed.contains(within) && is_code(file);
        (is_suspect && origins.may_be_built_here(file)).then(|| Leak::Prebuilt { file: file.to_owned() })
    }

    /// The project's own code, which something other than the case's build has put where both sides find it.
    fn installed_copy(&self, file: &Path, origins: &Origins) -> Option<Leak> {
        let is_tracked = self
            .owner(file)
            .is_some_and(|root| file.strip_prefix(root).is_ok_and(|within| self.changed.contains(within)));
        let is_alike = self.sides().iter().all(|side| side.build.products.contains_key(file));
        if is_tracked || is_alike {
            return None;
        }
        // A project may keep a copy of somebody else's file, and use both.
        let is_used = |source: &&Path| self.head.run.read.contains(&self.head.root.join(source));
        let source = origins.source_of(file).filter(|source| !is_used(source));
        let is_built = self.sides().iter().any(|side| side.build.wrote(file));
        (source.is_some() || origins.is_installed_from_here(file)).then(|| match is_built {
            true => Leak::SharedOutput { file: file.to_owned() },
            false => Leak::Prebuilt { file: file.to_owned() },
        })
    }

    fn sides(&self) -> [SideEvidence<'a>; 2] {
        [self.base, self.head]
    }

    /// A file that both executions write is a lock, a log or a cache, or is made anew each time.
    /// What Python's bookkeeping points to is judged instead of it.
    fn is_exempt(&self, file: &Path) -> bool {
        self.shared.iter().any(|shared| file.starts_with(shared))
            || self.sides().iter().all(|side| side.run.written.contains(file))
            || python::is_bookkeeping(file)
    }

    fn is_packaged(&self, file: &Path, within: &Path) -> bool {
        !self.changed.contains(within) && self.owner(file).is_some_and(|root| contents::is_packaged(file, root))
    }

    /// The innermost tree that holds `file`.
    fn owner(&self, file: &Path) -> Option<&'a Path> {
        [self.base.root, self.head.root, self.working_tree].into_iter().filter(|root| file.starts_with(root)).max()
    }

    /// Its path from the root, if `file` is in a tree that is not `side`'s.
    fn foreign<'f>(&self, side: SideEvidence, file: &'f Path) -> Option<&'f Path> {
        let within = file.strip_prefix(self.owner(file).filter(|root| *root != side.root)?).ok()?;
        (!within.starts_with(".git") && !within.starts_with(OWN_FOLDER)).then_some(within)
    }
}
