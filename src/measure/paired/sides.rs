//! Two trees that are built apart and measured alike.
//!
//! The sizes of a process's path and environment shift its stack, which alone can move a time by
//! several percent (Mytkowicz and others, "Producing wrong data without doing anything obviously
//! wrong!", 2009).

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::order::{Both, Side};
use super::terms::Unpaired;
use crate::input::text::{self, CONFIG_LIMIT};
use crate::manifest::{Case, Workload};
use crate::measure::checkout::Cache;
use crate::measure::command::{Runner, Tree, named_files};

/// The variables and configuration keys by which Cargo can be told to build two trees in one folder.
const CARGO_FOLDERS: [(&[&str], &str); 2] =
    [(&["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"], "target-dir"), (&["CARGO_BUILD_BUILD_DIR"], "build-dir")];

pub struct Sides {
    /// Under their real paths, which build systems remember.
    pub built: Both<Tree>,
    /// Under links of equal length, with environments of equal size.
    pub measured: Both<Tree>,
}

impl Sides {
    /// Either of `roots` may be the working tree.
    pub fn new(case: &Case, roots: Both<&Path>, cache: &Cache) -> Result<Self> {
        let built = roots.map(|root| tree(case, root, root, cache.working_tree()));
        let link = |name, root| anyhow::Ok(tree(case, root, &cache.link(name, root)?, cache.working_tree()));
        let mut measured = Both { base: link("base", roots.base)?, head: link("head", roots.head)? };
        let sizes = measured.map(|tree| environment_size(case, tree));
        for (tree, size) in [(&mut measured.base, sizes.base), (&mut measured.head, sizes.head)] {
            tree.env.push(("BENCH_GATE_PADDING".into(), "x".repeat(sizes.base.max(sizes.head) - size).into()));
        }
        Ok(Self { built, measured })
    }

    pub(super) fn set_up(&self, runner: &mut Runner, case: &Case) -> Result<(), Unpaired> {
        Both::in_turn(Side::Head, |side| runner.setup(case, &self.built[side])).map(drop)
    }
}

fn tree(case: &Case, root: &Path, shown_as: &Path, working_tree: &Path) -> Tree {
    let mut env: Vec<(String, OsString)> = Vec::new();
    if env::var_os("GITHUB_WORKSPACE")
        .is_some_and(|it| Path::new(&it).canonicalize().is_ok_and(|it| it == working_tree))
    {
        env.push(("GITHUB_WORKSPACE".into(), shown_as.into()));
    }
    // The working tree keeps its warm folder, unless the command looks in the usual one.
    if root != working_tree || runs_from_target(case) {
        let shared = CARGO_FOLDERS.iter().filter(|(variables, key)| is_shared(case, working_tree, variables, key));
        env.extend(shared.map(|(variables, _)| (variables[0].into(), root.join(&case.cwd).join("target").into())));
    }
    Tree { root: root.to_owned(), shown_as: shown_as.to_owned(), env }
}

fn runs_from_target(case: &Case) -> bool {
    let Workload::Command(command) = &case.workload else { return false };
    named_files(case, &command.command).iter().any(|file| file.starts_with(case.cwd.join("target")))
}

/// Whether Cargo's folder is set to one that does not move with the tree.
fn is_shared(case: &Case, working_tree: &Path, variables: &[&str], key: &str) -> bool {
    let leaves_the_tree = |folder: &Path| folder.is_absolute() || folder.starts_with("..");
    let variable = |name: &&str| case.env.get(*name).map(OsString::from).or_else(|| env::var_os(name));
    if let Some(folder) = variables.iter().find_map(variable) {
        return leaves_the_tree(Path::new(&folder));
    }
    let cwd = working_tree.join(&case.cwd);
    let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let folders = cwd.ancestors().map(|folder| folder.join(".cargo")).chain(home);
    let setting = |file: PathBuf| {
        let config: toml::Table = text::read(&file, CONFIG_LIMIT).ok()?.parse().ok()?;
        let folder = config.get("build")?.get(key)?.as_str()?;
        Some(leaves_the_tree(Path::new(folder)) || !file.starts_with(working_tree))
    };
    folders.flat_map(|folder| [folder.join("config"), folder.join("config.toml")]).find_map(setting).unwrap_or(false)
}

fn environment_size(case: &Case, tree: &Tree) -> usize {
    let mut all: BTreeMap<OsString, OsString> = env::vars_os().collect();
    all.extend(case.env.iter().map(|(name, value)| (name.into(), value.into())));
    all.extend(tree.env.iter().map(|(name, value)| (name.into(), value.clone())));
    all.iter().map(|(name, value)| name.len() + value.len() + "=\0".len()).sum()
}
