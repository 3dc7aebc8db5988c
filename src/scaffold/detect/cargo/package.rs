//! What a Cargo.toml says of its benches, features and dependencies.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::{Table, Value};

use crate::scaffold::detect::tree::{Tree, ancestors, inside, join, split};
use crate::system::console;

/// By the folder of each Cargo.toml.
pub type Packages<'a> = BTreeMap<&'a str, CargoToml>;

#[derive(Deserialize)]
pub struct CargoToml {
    /// A workspace's root may have none. Its members are found by themselves.
    package: Option<Package>,
    workspace: Option<Workspace>,
    #[serde(default)]
    bench: Vec<Target>,
    #[serde(default)]
    pub features: BTreeMap<String, Vec<String>>,
    #[serde(flatten)]
    common: Needs,
    #[serde(default)]
    target: BTreeMap<String, Needs>,
}

#[derive(Deserialize)]
struct Package {
    name: Option<String>,
    autobenches: Option<bool>,
}

#[derive(Deserialize)]
struct Workspace {
    #[serde(default)]
    dependencies: Table,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Needs {
    dependencies: Table,
    #[serde(alias = "dev_dependencies")]
    dev_dependencies: Table,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Target {
    pub name: String,
    path: Option<String>,
    pub harness: Option<bool>,
    pub required_features: Vec<String>,
}

pub struct Dependency<'a> {
    /// What the package calls it.
    pub key: &'a str,
    /// What the registry calls it.
    pub package: &'a str,
    pub optional: bool,
    /// A library can pass on only what it depends on outside its tests.
    pub for_library: bool,
}

pub fn read(tree: &Tree) -> Packages<'_> {
    let parse = |path: &str| {
        let unreadable = |error: &toml::de::Error| console::warn(format_args!("skipped {path}: {}", error.message()));
        toml::from_str(&tree.read(path)).inspect_err(unreadable).ok()
    };
    tree.named("Cargo.toml").filter_map(|path| Some((split(path).0, parse(path)?))).collect()
}

/// Those of the package in `folder`, with renames followed, its workspace's too.
pub fn dependencies<'a>(packages: &'a Packages, folder: &str) -> Vec<Dependency<'a>> {
    let workspace = ancestors(folder).find_map(|above| packages.get(above)?.workspace.as_ref());
    let dependency = |(key, written): (&'a String, &'a Value), for_library| {
        let is_set = |flag| written.get(flag).and_then(Value::as_bool) == Some(true);
        let inherited = workspace.filter(|_| is_set("workspace")).and_then(|found| found.dependencies.get(key));
        let package = inherited.unwrap_or(written).get("package").and_then(Value::as_str).unwrap_or(key);
        Dependency { key, package, optional: is_set("optional"), for_library }
    };
    let mut all = Vec::new();
    for needs in packages.get(folder).into_iter().flat_map(|own| own.target.values().chain([&own.common])) {
        all.extend(needs.dependencies.iter().map(|entry| dependency(entry, true)));
        all.extend(needs.dev_dependencies.iter().map(|entry| dependency(entry, false)));
    }
    all
}

impl CargoToml {
    pub fn name(&self) -> Option<&str> {
        self.package.as_ref()?.name.as_deref()
    }

    /// By their source files, following Cargo's own discovery.
    pub fn benches(&self, tree: &Tree, folder: &str) -> BTreeMap<String, Target> {
        let benches = join(folder, "benches");
        let in_benches = |path: &str| {
            let name = inside(&benches, path)?;
            let name = name.strip_suffix("/main.rs").or(name.strip_suffix(".rs")).filter(|name| !name.contains('/'))?;
            Some((name.to_owned(), path.to_owned()))
        };
        let mut discovered: BTreeMap<String, String> = tree.paths().filter_map(in_benches).collect();
        let mut targets = BTreeMap::new();
        for target in &self.bench {
            let usual = discovered.remove(&target.name);
            let file = target.path.as_ref().map(|path| join(folder, path)).or(usual);
            targets.extend(file.map(|file| (file, target.clone())));
        }
        let discovers = self.package.as_ref().is_some_and(|package| package.autobenches != Some(false));
        for (name, file) in discovered.into_iter().filter(|_| discovers) {
            targets.entry(file).or_insert(Target { name, ..Target::default() });
        }
        targets
    }

    /// The feature that brings in an optional dependency.
    pub fn feature_for<'a>(&'a self, dependency: &'a str) -> &'a str {
        let explicit = format!("dep:{dependency}");
        self.features.iter().find(|(_, enabled)| enabled.contains(&explicit)).map_or(dependency, |(name, _)| name)
    }
}
