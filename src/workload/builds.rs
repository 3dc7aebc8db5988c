//! Which builds have run, and still hold.
//!
//! Cases share builds, and a retry comes long after its case's build. In between, another build may
//! have written the same program, as with `cc -DN={n} -o prog`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::{Tree, named_files};
use crate::manifest::{Case, Invocation, Workload};
use crate::results::Failure;

#[derive(Default)]
pub struct Builds(Vec<Build>);

struct Build {
    recipe: Recipe,
    /// With the time that it took.
    outcome: Result<Duration, Failure>,
    /// The command that it was made for.
    command: Option<Invocation>,
    /// The files which that command names, as the build left them.
    products: Vec<(PathBuf, SystemTime)>,
}

#[derive(PartialEq)]
struct Recipe {
    folder: PathBuf,
    build: Option<Invocation>,
    env: BTreeMap<String, String>,
    cargo_folder: Option<std::ffi::OsString>,
}

impl Builds {
    pub fn outcome(&self, case: &Case, tree: &Tree) -> Option<Result<Duration, Failure>> {
        let recipe = Recipe::of(case, tree);
        self.0.iter().find(|build| build.recipe == recipe).map(|build| build.outcome.clone())
    }

    pub fn forget(&mut self, root: &Path) {
        self.0.retain(|build| !build.recipe.folder.starts_with(root));
    }

    pub fn remember(&mut self, case: &Case, tree: &Tree, outcome: Result<Duration, Failure>) {
        let command = case.command().cloned();
        let sized = if let Workload::Size(files) = &case.workload { &files[..] } else { &[] };
        let named = case
            .programs()
            .flat_map(|command| named_files(case, command))
            .chain(sized.iter().map(PathBuf::from))
            .map(|file| tree.root.join(file));
        let products = named.filter_map(|file| modified(&file).map(|time| (file, time))).collect();
        let latest = Build { recipe: Recipe::of(case, tree), outcome, command, products };
        self.0.retain(|earlier| earlier.outcome.is_err() || !earlier.is_overwritten_by(&latest));
        self.0.push(latest);
    }
}

impl Build {
    fn is_overwritten_by(&self, later: &Self) -> bool {
        let same_command = self.recipe.folder == later.recipe.folder && self.command == later.command;
        same_command || self.products.iter().any(|(file, time)| modified(file) != Some(*time))
    }
}

impl Recipe {
    fn of(case: &Case, tree: &Tree) -> Self {
        let cargo_folder = tree.env.iter().find(|(name, _)| name == "CARGO_TARGET_DIR").map(|(_, value)| value.clone());
        Self { folder: tree.root.join(&case.cwd), build: case.build.clone(), env: case.env.clone(), cargo_folder }
    }
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().ok().filter(|found| found.is_file())?.modified().ok()
}
