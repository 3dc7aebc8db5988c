//! A commit's files, written as the user's clone would write them.
//!
//! That clone does the writing, with the checkout's index in place of its own. Only it has its filters and their keys,
//! its line endings and its sparse patterns, and if it is partial it fetches just the files that are written.

use std::fs;

use anyhow::Result;

use crate::results::digest;
use crate::system::files;
use crate::system::git::{self, Git};

/// What decides which files are written, and with which bytes.
const SETTINGS: &str = r"^filter\.|^core\.(autocrlf|eol|symlinks|attributesfile|sparsecheckout.*)$";
const SETTINGS_FILES: [&str; 2] = ["info/attributes", "info/sparse-checkout"];

/// Git LFS's files are left as pointers. The rest would tie the checkout's index to the user's repository.
const SWITCHED_OFF: [(&str, &str); 10] = [
    ("filter.lfs.process", ""),
    ("filter.lfs.smudge", ""),
    ("filter.lfs.clean", ""),
    ("filter.lfs.required", "false"),
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", ""),
    ("core.splitIndex", "false"),
    ("core.untrackedCache", "false"),
    ("index.sparse", "false"),
    ("submodule.recurse", "false"),
];

pub fn write(source: &Git, own: &Git, commit: &str) -> Result<()> {
    let settings = source.ask(["config", "--null", "--get-regexp", SETTINGS]).unwrap_or_default();
    let (index, record) = (own.folder().join(".git/index"), own.folder().join(".git/bench-gate-settings"));
    let mut all = settings.clone().into_bytes();
    for name in SETTINGS_FILES {
        all.extend(fs::read(source.folder().join(source.run(["rev-parse", "--git-path", name])?)).unwrap_or_default());
    }
    // Git would leave alone the files that it wrote under other settings.
    if index.exists() && fs::read_to_string(&record).ok() != Some(digest(&all)) {
        files::remove_if_present(&index)?;
        own.run(["clean", "-ffdxq"])?;
    }
    let filters = settings.split('\0').filter_map(|entry| entry.split_once('\n')).filter(|(key, command)| {
        !command.is_empty() && [".smudge", ".clean", ".process"].iter().any(|end| key.ends_with(end))
    });
    // A filter may name a script or a key by its path from the working tree.
    let filters = filters.map(|(key, command)| (key, format!("cd \"$BENCH_GATE_WORKING_TREE\" && {command}")));
    let config = filters.chain(SWITCHED_OFF.map(|(key, value)| (key, value.into())));
    let writer = config.fold(source.clone(), |git, (key, value)| git.with_config(key, value));
    let mut command = writer.command(["--work-tree".as_ref(), own.folder().as_os_str()]);
    command.args(["read-tree", "--reset", "-u", commit]);
    command.env("GIT_INDEX_FILE", &index).env("BENCH_GATE_WORKING_TREE", source.folder());
    git::finish(command, "")?;
    own.run(["update-ref", "--no-deref", "HEAD", commit])?;
    files::write_atomic(&record, digest(&all))
}
