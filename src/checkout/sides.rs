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

use crate::checkout::Cache;
use crate::input::text::{self, CONFIG_LIMIT};
use crate::manifest::Case;
use crate::sample::{Both, Side};
use crate::workload::{Tree, named_files};

/// The variables and configuration keys by which Cargo can be told to build two trees in one folder.
const CARGO_FOLDERS: [(&[&str], &str); 2] =
    [(&["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"], "target-dir"), (&["CARGO_BUILD_BUILD_DIR"], "build-dir")];

const PYTHON_PATH: &str = "PYTHONPATH";

pub struct Sides {
    /// Under their real paths, which build systems remember.
    pub built: Both<Tree>,
    /// What the checkouts borrow from the working tree.
    pub(super) lent: Vec<PathBuf>,
    /// The cache's folder.
    pub(super) cache: PathBuf,
    /// To the two roots, and equally long.
    links: Both<PathBuf>,
}

impl Sides {
    /// Either of `roots` may be the working tree.
    pub fn new(cases: Both<&Case>, roots: Both<&Path>, cache: &Cache) -> Result<Self> {
        let links = Both { base: cache.link("base", roots.base)?, head: cache.link("head", roots.head)? };
        let lent = cache.lend_own([(roots.base, &cases.base.link), (roots.head, &cases.head.link)])?;
        Ok(Self { built: trees(cases, roots, roots, cache.working_tree()), lent, cache: cache.folder().into(), links })
    }

    /// Under links of equal length, with environments of equal size. Call it after the builds.
    /// Python looks in each side's own `imports` before it looks at what is installed.
    pub(super) fn measured(&self, cases: Both<&Case>, imports: &Both<Vec<PathBuf>>) -> Both<Tree> {
        let Both { base, head } = &self.built;
        let links = Both { base: &*self.links.base, head: &*self.links.head };
        let mut measured = trees(cases, Both { base: &base.root, head: &head.root }, links, &head.stands_for);
        for side in [Side::Base, Side::Head].into_iter().filter(|&side| !imports[side].is_empty()) {
            let search_path = python_path(cases[side], &measured[side], &imports[side]);
            measured[side].env.extend(search_path.map(|folders| (PYTHON_PATH.into(), folders)));
        }
        let sizes = Both::from_fn(|side| environment_size(cases[side], &measured[side]));
        for (tree, size) in [(&mut measured.base, sizes.base), (&mut measured.head, sizes.head)] {
            tree.env.push(("BENCH_GATE_PADDING".into(), "x".repeat(sizes.base.max(sizes.head) - size).into()));
        }
        measured
    }
}

fn trees(cases: Both<&Case>, roots: Both<&Path>, shown_as: Both<&Path>, working_tree: &Path) -> Both<Tree> {
    let tree = |side: Side| {
        let (case, root, shown_as) = (cases[side], roots[side], shown_as[side]);
        let mut env = inherited_paths(case, roots, shown_as, working_tree);
        // The working tree keeps its warm folder, unless the command looks in the usual one.
        if root != working_tree || runs_from_target(case) {
            let shared = CARGO_FOLDERS.iter().filter(|(variables, key)| is_shared(case, working_tree, variables, key));
            env.extend(shared.map(|(variables, _)| (variables[0].into(), root.join(&case.cwd).join("target").into())));
        }
        Tree { root: root.to_owned(), shown_as: shown_as.to_owned(), stands_for: working_tree.to_owned(), env }
    };
    Both::from_fn(tree)
}

/// Variables such as PYTHONPATH and GITHUB_WORKSPACE, moved from the working tree to `shown_as`.
/// What only one side has, such as a virtual environment, stays where it is.
fn inherited_paths(case: &Case, roots: Both<&Path>, shown_as: &Path, working_tree: &Path) -> Vec<(String, OsString)> {
    let moved = |path: &Path| {
        let real = path.canonicalize().ok().filter(|_| path.is_absolute())?;
        let within = real.strip_prefix(working_tree).ok()?;
        let is_in_both = roots.base.join(within).exists() && roots.head.join(within).exists();
        is_in_both.then(|| shown_as.join(within).components().collect::<PathBuf>())
    };
    let variable = |(name, value): (OsString, OsString)| {
        let name = name.into_string().ok().filter(|name| !case.env.contains_key(name))?;
        let stays = ["HOME", "PWD", "OLDPWD"].contains(&&*name) || name.starts_with("CARGO_");
        let paths = env::join_paths(env::split_paths(&value).map(|path| moved(&path).unwrap_or(path))).ok()?;
        (!stays && paths != value).then_some((name, paths))
    };
    env::vars_os().filter_map(variable).collect()
}

fn python_path(case: &Case, tree: &Tree, imports: &[PathBuf]) -> Option<OsString> {
    let set = tree.environment(case).into_iter().rfind(|(name, _)| name == PYTHON_PATH).map(|(_, value)| value);
    let earlier = set.or_else(|| env::var_os(PYTHON_PATH)).filter(|folders| !folders.is_empty());
    let own = imports.iter().map(|folder| tree.shown_as.join(folder));
    env::join_paths(earlier.iter().flat_map(env::split_paths).chain(own)).ok()
}

fn runs_from_target(case: &Case) -> bool {
    case.programs().flat_map(|program| named_files(case, program)).any(|file| file.starts_with(case.cwd.join("target")))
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
    all.extend(tree.environment(case).into_iter().map(|(name, value)| (name.into(), value)));
    all.iter().map(|(name, value)| name.len() + value.len() + "=\0".len()).sum()
}
