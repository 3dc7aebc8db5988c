//! Git LFS, whose files are short pointers until somebody fetches them. A program may read a
//! pointer without complaint, and is then very quick.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::results::Failure;
use crate::system::git::{self, Git};

const POINTER_START: &[u8] = b"version https://git-lfs.github.com/spec/";
const LONGEST_POINTER: u64 = 1024;

/// The files of the tree at `root`, and of its submodules, that are still pointers.
pub fn pointers(root: &Path) -> BTreeSet<PathBuf> {
    let listed = Git::at(root).ask(["ls-files", "-z", "--stage"]).unwrap_or_default();
    let entries = || listed.split('\0').filter_map(|entry| entry.split_once('\t'));
    let submodules = entries().filter(|(about, _)| about.starts_with("160000")).map(|(_, path)| root.join(path));
    let nested = submodules.filter(|folder| folder.join(".git").exists()).flat_map(|folder| pointers(&folder));
    let own = stored(&Git::at(root)).into_iter().map(|file| root.join(file)).filter(|file| is_pointer(file));
    own.chain(nested).collect()
}

/// For a case that read `pointer`, a path from the root.
pub fn was_read(pointer: &Path) -> Failure {
    Failure::new(format!(
        "read {}, which is a Git LFS pointer and not the file; run `git lfs pull` first, or give actions/checkout `lfs: true`",
        pointer.display()
    ))
}

/// Gives a checkout, which starts with pointers, the real file wherever the working tree has one.
pub(super) fn fill_like(source: &Git, own: &Git) -> Result<()> {
    let ours = stored(own);
    if ours.is_empty() {
        return Ok(());
    }
    let (unfetched, fetched): (Vec<_>, Vec<_>) =
        stored(source).into_iter().partition(|file| is_pointer(&source.folder().join(file)));
    // A file that the working tree lacks is fetched if it fetches any.
    let is_wanted = |file: &&String| !unfetched.contains(file) && (unfetched.is_empty() || !fetched.is_empty());
    for file in ours.iter().filter(|file| !is_wanted(file) && !is_pointer(&own.folder().join(file))) {
        let pointer = own.run(["cat-file", "blob", &format!("HEAD:{file}")])?;
        if pointer.as_bytes().starts_with(POINTER_START) {
            fs::write(own.folder().join(file), pointer + "\n")?;
        }
    }
    let lacking: Vec<&String> =
        ours.iter().filter(is_wanted).filter(|file| is_pointer(&own.folder().join(file))).collect();
    if lacking.is_empty() {
        return Ok(());
    }
    // The filter may be set up in the user's repository alone. git-lfs finds that one's objects by itself.
    let with_lfs = own.clone().with_config("filter.lfs.process", "git-lfs filter-process");
    let with_lfs = with_lfs.with_config("filter.lfs.required", "true");
    lacking.iter().try_for_each(|file| fs::remove_file(own.folder().join(file)))?;
    let mut command =
        with_lfs.command(["--literal-pathspecs", "checkout", "--pathspec-from-file=-", "--pathspec-file-nul"]);
    command.env_remove("GIT_LFS_SKIP_SMUDGE");
    let names: String = lacking.iter().map(|file| format!("{file}\0")).collect();
    git::finish(command, &names).context("cannot get its Git LFS files").map(drop)
}

/// The tracked files that LFS stores, less those that a sparse checkout leaves out. Asking needs no git-lfs.
fn stored(git: &Git) -> Vec<String> {
    let listed = git.ask(["ls-files", "-z", "--", ":(attr:filter=lfs)"]).unwrap_or_default();
    listed.split_terminator('\0').filter(|file| git.folder().join(file).exists()).map(str::to_owned).collect()
}

pub fn is_pointer(file: &Path) -> bool {
    let mut start = [0; POINTER_START.len()];
    file.metadata().is_ok_and(|found| found.is_file() && found.len() < LONGEST_POINTER)
        && File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == POINTER_START
}
