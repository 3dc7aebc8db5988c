//! What a Python project's files say: where its packages are, whether it must be built, and what it needs.

use std::collections::BTreeSet;

use toml::{Table, Value};

use crate::scaffold::detect::pattern;
use crate::scaffold::detect::tree::{Tree, ancestors, inside, join, split};

/// Packages below these are not the project's code, and could hide what it imports.
const NOT_CODE: [&str; 9] = ["bench", "benchmarks", "doc", "docs", "examples", "scripts", "test", "testing", "tests"];

pub struct Project<'a> {
    pub folder: &'a str,
    pyproject: Value,
    /// All its build settings, as text.
    settings: String,
}

/// Where a project lists pytest-benchmark.
pub enum Listed {
    Always,
    Group(String),
    Extra(String),
}

impl<'a> Project<'a> {
    pub fn at(tree: &Tree, folder: &'a str) -> Self {
        let texts = ["pyproject.toml", "setup.py", "setup.cfg"].map(|name| tree.read(&join(folder, name)));
        Self { folder, pyproject: texts[0].parse::<Table>().unwrap_or_default().into(), settings: texts.join("\n") }
    }

    /// The closest folder above `file` that can be installed.
    pub fn around(tree: &Tree, file: &'a str) -> Option<Self> {
        ancestors(file).skip(1).map(|folder| Self::at(tree, folder)).find(|project| {
            tree.has(&join(project.folder, "setup.py"))
                || ["project", "build-system"].iter().any(|key| project.has(key))
        })
    }

    pub fn has(&self, dotted_key: &str) -> bool {
        self.get(dotted_key).is_some()
    }

    fn get(&self, dotted_key: &str) -> Option<&Value> {
        dotted_key.split('.').try_fold(&self.pyproject, |value, key| value.get(key))
    }

    /// It has compiled extensions, or a module that its build writes.
    pub fn needs_building(&self) -> bool {
        let extensions = r"ext[_-]modules|rust_extensions|cffi_modules|cythonize|mypycify|mypyc\b.*\]";
        let backends = r#"build-backend\s*=\s*["'](maturin|mesonpy|scikit_build)|\bskbuild\b"#;
        let generated = r"\b(write_to|version[_-]file)\b";
        pattern(&[extensions, backends, generated].join("|")).is_match(&self.settings)
    }

    pub fn listing(&self) -> Option<Listed> {
        let plugin = pattern(r"(?i)pytest[-_.]benchmark");
        let lists = |value: &Value| plugin.is_match(&value.to_string());
        let among = |key| Some(self.get(key)?.as_table()?.iter().find(|(_, value)| lists(value))?.0.clone());
        let always = [
            "project.dependencies",
            "tool.uv.dev-dependencies",
            "tool.poetry.dependencies",
            "tool.poetry.dev-dependencies",
        ];
        if always.iter().any(|key| self.get(key).is_some_and(lists)) {
            return Some(Listed::Always);
        }
        let in_setup_cfg = || {
            let section = self.settings.split_once("[options.extras_require]")?.1.split("\n[").next()?;
            let before = &section[..plugin.find(section)?.start()];
            Some(pattern(r"(?m)^([\w-]+)\s*=").captures_iter(before).last()?[1].to_owned())
        };
        let group = among("dependency-groups").or_else(|| among("tool.poetry.group")).map(Listed::Group);
        group.or_else(|| among("project.optional-dependencies").or_else(in_setup_cfg).map(Listed::Extra))
    }

    /// The folders that its settings give for its code, and the usual one.
    fn declared_roots(&self) -> Vec<String> {
        let key = r#"(?m)(?:\bwhere|\bfrom|python-source|module-root|""|''|^\s+)\s*[=:]\s*\[?\s*["']?([\w./-]+)"#;
        let declared = pattern(key).captures_iter(&self.settings).map(|found| found[1].to_owned()).collect::<Vec<_>>();
        declared.iter().map(String::as_str).chain(["src"]).map(|root| join(self.folder, root)).collect()
    }
}

/// The folders to import from, by their paths from `folder`.
pub fn import_roots(tree: &Tree, folder: &str, projects: &[Project]) -> Vec<String> {
    let is_package = |path: &str| path != folder && tree.has(&join(path, "__init__.py"));
    let holders = tree.named("__init__.py").map(|path| split(split(path).0).0).filter(|holder| {
        let is_code = |path: &str| !path.split('/').any(|name| NOT_CODE.contains(&name));
        inside(folder, holder).is_some_and(is_code) && !ancestors(holder).any(is_package)
    });
    let has_code = |root: &String| tree.paths().any(|path| path.ends_with(".py") && inside(root, path).is_some());
    let declared = projects.iter().flat_map(Project::declared_roots).chain([join(folder, "src")]).filter(has_code);
    let plain = projects.iter().map(|project| project.folder).chain([folder]).chain(holders).map(str::to_owned);
    let mut seen = BTreeSet::new();
    let roots = declared.filter(|root| !is_package(root)).chain(plain).filter(|root| seen.insert(root.clone()));
    let from_folder =
        |root: String| inside(folder, &root).map(|path| if path.is_empty() { "." } else { path }.to_owned());
    roots.filter_map(from_folder).filter(|root| !root.contains(':')).collect()
}
