//! The working tree's ignored files, lent to a checkout as links.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::system::files;

/// Deep enough for `node_modules/@scope/package`, and shallow enough to cost little in a data set.
const SEARCHED_LEVELS: usize = 2;

/// Adds what the checkout lacks of `path`. What the commit has stays the commit's.
pub fn lend(working_tree: &Path, checkout: &Path, path: &Path) -> io::Result<()> {
    Loan { working_tree, checkout, lent: working_tree.join(path) }.add(path)
}

struct Loan<'a> {
    working_tree: &'a Path,
    checkout: &'a Path,
    lent: PathBuf,
}

impl Loan<'_> {
    fn add(&self, path: &Path) -> io::Result<()> {
        let (source, target) =
            (self.working_tree.join(path), self.checkout.join(path).components().collect::<PathBuf>());
        let must_be_split = || !source.is_symlink() && self.links_to_own_files(&source, SEARCHED_LEVELS);
        if fs::read_link(&target).is_ok_and(|earlier| earlier == source) && must_be_split() {
            fs::remove_file(&target)?;
        }
        match target.symlink_metadata() {
            Ok(found) if found.is_dir() && source.is_dir() && target.canonicalize()? != source.canonicalize()? => {}
            Ok(_) => return Ok(()),
            Err(_) if must_be_split() => files::create_folder(&target)?,
            Err(_) => {
                target.parent().map_or(Ok(()), files::create_folder)?;
                return symlink(self.own_version(&source).unwrap_or(source), target);
            }
        }
        fs::read_dir(source)?.flatten().try_for_each(|entry| self.add(&path.join(entry.file_name())))
    }

    /// Workspaces of npm, pnpm and yarn link to their own packages from `node_modules`. A folder
    /// with such a link is lent entry by entry, so that the link can lead to the checkout's package.
    fn links_to_own_files(&self, folder: &Path, levels: usize) -> bool {
        fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| match entry.file_type() {
            Ok(kind) if kind.is_symlink() => self.own_version(&entry.path()).is_some(),
            Ok(kind) => kind.is_dir() && levels > 1 && self.links_to_own_files(&entry.path(), levels - 1),
            Err(_) => false,
        })
    }

    /// Where `link` should lead in the checkout, if it leaves what is lent for something that the commit has too.
    fn own_version(&self, link: &Path) -> Option<PathBuf> {
        let theirs = link.canonicalize().ok().filter(|theirs| link.is_symlink() && !theirs.starts_with(&self.lent))?;
        let within = theirs.strip_prefix(self.working_tree).ok()?;
        // A build may yet add the file itself, such as a package's `dist/cli.js`.
        let own = self.checkout.join(within);
        let mut nearest = own.ancestors().take(within.components().count().max(1));
        let is_own = nearest.find_map(|path| path.canonicalize().ok())?.starts_with(self.checkout);
        let is_built = link.parent().is_some_and(|folder| folder.ends_with(".bin"));
        (is_own && (own.exists() || is_built)).then_some(own)
    }
}
