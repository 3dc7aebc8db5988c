//! The lists of packages that a Python project keeps: requirements files, dependency groups and extras.
//!
//! Only these are ever installed. A package that merely has a missing module's name could be anybody's.

use toml::Value;

use super::project::Project;
use crate::scaffold::detect::pattern;
use crate::scaffold::detect::tree::{Tree, inside, stem};

#[derive(Clone, PartialEq)]
pub enum Kind {
    File,
    Group,
    Extra,
}

#[derive(Clone, PartialEq)]
pub struct List {
    pub kind: Kind,
    /// A file's is its path from the root.
    pub name: String,
    /// Of the project that has it.
    pub folder: String,
    /// As package indexes compare them.
    packages: Vec<String>,
}

pub fn all(tree: &Tree, folder: &str, projects: &[Project]) -> Vec<List> {
    let name = pattern(r"^\s*([A-Za-z0-9][\w.-]*)");
    let list = |kind, own: &str, folder: &str, lines: &mut dyn Iterator<Item = &str>| {
        let packages = lines.filter_map(|line| Some(name.captures(line)?[1].to_lowercase().replace(['_', '.'], "-")));
        List { kind, name: own.into(), folder: folder.into(), packages: packages.collect() }
    };
    let is_file =
        |path: &&str| path.ends_with(".txt") && path.contains("requirements") && inside(folder, path).is_some();
    let mut all: Vec<List> =
        tree.paths().filter(is_file).map(|it| list(Kind::File, it, folder, &mut tree.read(it).lines())).collect();
    for project in projects {
        let tables = [
            (Kind::Group, "dependency-groups"),
            (Kind::Group, "tool.poetry.group"),
            (Kind::Extra, "project.optional-dependencies"),
        ];
        for (kind, key) in tables {
            for (own, value) in project.get(key).and_then(Value::as_table).into_iter().flatten() {
                let strings = value.as_array().into_iter().flatten().filter_map(Value::as_str);
                let keys = value.get("dependencies").and_then(Value::as_table).into_iter().flat_map(|it| it.keys());
                all.push(list(kind.clone(), own, project.folder, &mut strings.chain(keys.map(String::as_str))));
            }
        }
        let section =
            project.settings.split_once("[options.extras_require]").and_then(|(_, it)| it.split("\n[").next());
        for found in pattern(r"(?m)^([\w-]+)\s*=(.*(?:\n[ \t]+.*)*)").captures_iter(section.unwrap_or_default()) {
            all.push(list(Kind::Extra, &found[1], project.folder, &mut found[2].lines()));
        }
    }
    all
}

impl List {
    pub fn has_plugin(&self) -> bool {
        self.has("pytest-benchmark") || self.has("pytest-codspeed")
    }

    pub fn has(&self, package: &str) -> bool {
        self.packages.iter().any(|own| own == package)
    }

    /// Packages are named after their modules, give or take a prefix or a suffix.
    pub fn may_have_module(&self, module: &str) -> bool {
        let module = module.to_lowercase().replace('_', "-");
        let forms =
            [format!("py{module}"), format!("python-{module}"), format!("{module}-python"), format!("{module}4")];
        self.has(&module) || forms.iter().any(|form| self.has(form))
    }

    pub fn is_for_tests(&self) -> bool {
        let name = if self.kind == Kind::File { stem(&self.name) } else { &self.name };
        pattern(r"^(requirements[-_])?(py)?(tests?|testing)([-_]requirements)?$").is_match(name)
    }

    /// One for benchmarks comes first, then one for tests, and then the shortest.
    pub fn rank(&self) -> impl Ord + use<> {
        (!pattern("bench|codspeed|perf").is_match(&self.name), !self.is_for_tests(), self.packages.len())
    }
}
