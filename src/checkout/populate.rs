//! Fills a folder with a commit and its submodules.
//!
//! The folder is a repository of its own that borrows the user's objects. `git worktree` would
//! leave a record in theirs, and does not get on with submodules.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::revision::fetch_if_absent;
use super::{lfs, tracked_files};
use crate::system::files;
use crate::system::git::{self, Git};

/// What Cargo checks before it reuses. Its finished programs are not among them: it leaves those
/// behind when a commit no longer has them.
const CARGO_CACHES: [&str; 5] = ["deps", "build", ".fingerprint", "incremental", "CACHEDIR.TAG"];

/// Of what the builds in a checkout have read and made.
pub const BUILD_RECORDS: &str = ".git/bench-gate-made";

#[derive(Clone, Copy, PartialEq)]
pub enum Leftovers {
    /// From a build of this same commit.
    Keep,
    /// Make misses changed flags and headers, so only Cargo's caches are trusted across commits.
    Remove,
}

pub fn populate(source: &Git, folder: &Path, commit: &str, leftovers: Leftovers) -> Result<()> {
    let own = borrow_objects(source, folder)?;
    tracked_files::write(source, &own, commit)?;
    lfs::fill_like(source, &own)?;
    if leftovers == Leftovers::Remove {
        files::remove_folder(&folder.join(BUILD_RECORDS));
        let kept = CARGO_CACHES.map(|name| format!("--exclude=**/target/**/{name}"));
        own.run(["clean", "-ffdxq"].into_iter().chain(kept.iter().map(String::as_str)))?;
    }
    copy_tags(source, &own).context("cannot copy the tags")?;
    // One that a sparse checkout leaves out has no folder.
    for (path, pinned) in submodules(&own, commit)?.into_iter().filter(|(path, _)| folder.join(path).exists()) {
        let theirs = Git::at(source.folder().join(&path));
        let done = if theirs.folder().join(".git").exists() {
            fetch_if_absent(&theirs, &pinned).and_then(|()| populate(&theirs, &folder.join(&path), &pinned, leftovers))
        } else if is_left_empty(theirs.folder()) {
            Ok(())
        } else {
            own.run(["submodule", "update", "--quiet", "--init", "--force", "--recursive", "--", &path]).map(drop)
        };
        done.with_context(|| format!("in the submodule {path}"))?;
    }
    Ok(())
}

/// For builds that ask `git describe`. Git would refuse to fetch them from another user's repository.
fn copy_tags(source: &Git, own: &Git) -> Result<()> {
    let tags = |git: &Git| -> Result<BTreeMap<String, String>> {
        let listed = git.run(["for-each-ref", "--format=%(refname) %(objectname)", "refs/tags"])?;
        Ok(listed.lines().filter_map(|line| line.split_once(' ')).map(|(name, id)| (name.into(), id.into())).collect())
    };
    let (theirs, ours) = (tags(source)?, tags(own)?);
    let gone = ours.keys().filter(|name| !theirs.contains_key(*name)).map(|name| format!("delete {name}\n"));
    let new = theirs.iter().filter(|(name, id)| ours.get(*name) != Some(id));
    let orders: String = gone.chain(new.map(|(name, id)| format!("update {name} {id}\n"))).collect();
    git::finish(own.command(["update-ref", "--stdin"]), &orders).map(drop)
}

/// A submodule that the user does without, the base does without too.
fn is_left_empty(submodule: &Path) -> bool {
    fs::read_dir(submodule).is_ok_and(|mut entries| entries.next().is_none())
}

fn borrow_objects(source: &Git, folder: &Path) -> Result<Git> {
    files::create_folder(folder)?;
    let own = Git::at(folder).with_access_of(source).with_config("core.hooksPath", "/dev/null");
    if !folder.join(".git").exists() {
        let format = source.run(["rev-parse", "--show-object-format"])?;
        own.run(["init", "--quiet", "--template=", &format!("--object-format={format}")])?;
    }
    let theirs = source.common_folder()?;
    let ours = folder.join(own.run(["rev-parse", "--git-dir"])?);
    files::write_atomic(&ours.join("objects/info/alternates"), theirs.join("objects").as_os_str().as_encoded_bytes())?;
    match fs::read(theirs.join("shallow")) {
        Ok(edge) => files::write_atomic(&ours.join("shallow"), edge)?,
        Err(_) => files::remove_if_present(&ours.join("shallow"))?,
    }
    // Submodules' relative URLs start from it, and Git LFS fetches from it.
    let url = source
        .remote_url()
        .map_or_else(|| source.folder().to_string_lossy().into_owned(), |url| without_password(&url));
    own.run(["config", "remote.origin.url", &url])?;
    Ok(own)
}

/// A token must not be copied into a folder that CI may cache.
fn without_password(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| scheme.starts_with("http")) else {
        return url.to_owned();
    };
    let authority = rest.split('/').next().unwrap_or(rest);
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

/// Each one's path and commit.
fn submodules(git: &Git, commit: &str) -> Result<Vec<(String, String)>> {
    let entries = git.run(["ls-tree", "-r", "-d", "-z", commit])?;
    let links = entries.split('\0').filter_map(|entry| entry.strip_prefix("160000 commit ")?.split_once('\t'));
    Ok(links.map(|(pinned, path)| (path.to_owned(), pinned.to_owned())).collect())
}
