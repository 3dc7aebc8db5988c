//! Tells a base whose own code fails from one that lacks a file. The second would fail in every pull request, so it
//! must never pass for mended.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::contents;
use super::observer::Observation;
use crate::sample::Both;
use crate::system::git::Git;

/// Why the base failed where the head, with other code, did not.
pub enum BaseFault {
    /// It has everything that the head used, but for what the change adds. These of its parts failed by themselves.
    OwnCode(BTreeSet<String>),
    /// The head's execution used this, from the root, and git does not track it.
    Lacks(PathBuf),
}

/// `None` where that cannot be told. `scratch` is our own folder, and `changed` is `None` for a case that the change redefines.
pub fn base_fault(
    seen: &Both<Observation>,
    roots: Both<&Path>,
    scratch: &Path,
    changed: Option<&BTreeSet<PathBuf>>,
) -> Option<BaseFault> {
    let Both { base, head } = seen;
    if base.failures == 0 || head.run.is_partial || head.build.is_partial() {
        return None;
    }
    let tracked = Git::at(roots.head).ask(["ls-files", "-z", "--recurse-submodules"])?;
    let tracked: HashSet<&Path> = tracked.split_terminator('\0').map(Path::new).collect();
    let base_reads = || base.run.read.iter().chain(&base.build.read);
    // A base that runs in the working tree's virtual environment has all of it.
    let top = |file: &Path| Some(file.strip_prefix(roots.head).ok()?.iter().next()?.to_owned());
    let shared: HashSet<_> =
        base_reads().filter(|it| contents::is_packaged(it, roots.head)).filter_map(|it| top(it)).collect();
    let is_heads_alone = |file: &&PathBuf| !base.run.read.contains(*file) && !base.build.read.contains(*file);
    let lacking = |file: &PathBuf| {
        let within = file.strip_prefix(roots.head).ok()?;
        let is_shared = contents::is_packaged(file, roots.head) && top(file).is_some_and(|top| shared.contains(&top));
        (!tracked.contains(within) && !is_shared && !roots.base.join(within).exists()).then(|| within.to_owned())
    };
    if let Some(file) = head.run.read.iter().filter(is_heads_alone).find_map(lacking) {
        return Some(BaseFault::Lacks(file));
    }
    // So does a folder that the head only wrote into.
    let folders = head.run.written.iter().filter_map(|file| Some(file.parent()?.to_owned()));
    let mut folders = folders.filter(|folder| folder.is_dir() && !folder.ends_with("__pycache__"));
    let is_new = |within: &PathBuf| tracked.iter().any(|file| file.starts_with(within));
    if let Some(folder) = folders.find_map(|folder| lacking(&folder).filter(|within| !is_new(within))) {
        return Some(BaseFault::Lacks(folder));
    }
    // `../data` leads elsewhere from the base's checkout.
    let is_beside = |file: &PathBuf| {
        roots.head.parent().is_some_and(|parent| file.starts_with(parent))
            && ![roots.head, scratch].iter().any(|own| file.starts_with(own))
            && !contents::belongs_to_a_tool(file)
    };
    let reads = || head.run.read.iter().chain(&head.build.read).filter(is_heads_alone);
    // A build that is up to date reads no source, so any program of the head's own may hold the change.
    let may_hold_the_change = |file: &PathBuf| {
        let within = file.strip_prefix(roots.head).ok();
        changed.is_none_or(|changed| within.is_some_and(|within| changed.contains(within)))
            || ((within.is_some() || file.starts_with(scratch))
                && !contents::is_packaged(file, roots.head)
                && contents::is_native(file))
    };
    let is_complete = !reads().any(|file| is_beside(file) || lacking(file).is_some());
    (is_complete && reads().any(may_hold_the_change)).then(|| BaseFault::OwnCode(base.failed.clone()))
}
