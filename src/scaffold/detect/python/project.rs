//! What a Python project's files say: where its packages are, whether it must be built, and what it always needs.

use std::collections::BTreeSet;

use toml::{Table, Value};

use crate::scaffold::detect::pattern;
use crate::scaffold::detect::tree::{Tree, ancestors, inside, join, split};

/// Packages below these are not the project's code, and could hide what it imports.
const NOT_CODE: [&str; 9] = ["bench", "benchmarks", "doc", "docs", "examples", "scripts", "test", "testing", "tests"];

pub struct Project<'a> {
    pub folder: &'a str,
    pyproject: Value,
    /// A setup.py.
    has_script: bool,
    /// All its build settings, as text.
    pub settings: String,
}

impl<'a> Project<'a> {
    pub fn at(tree: &Tree, folder: &'a str) -> Self {
        let texts = ["pyproject.toml", "setup.py", "setup.cfg"].map(|name| tree.read(&join(folder, name)));
        Self {
            folder,
            pyproject: texts[0].parse::<Table>().unwrap_or_default().into(),
            has_script: !texts[1].is_empty(),
            settings: texts.join("\n"),
        }
    }

    /// The closest folder above `file` that can be installed.
    pub fn around(tree: &Tree, file: &'a str) -> Option<Self> {
        ancestors(file).skip(1).map(|folder| Self::at(tree, folder)).find(Self::can_be_installed)
    }

    pub fn can_be_installed(&self) -> bool {
        self.has_script || ["project", "build-system"].iter().any(|key| self.has(key))
    }

    pub fn has_own_settings(&self) -> bool {
        !self.settings.trim().is_empty()
    }

    pub fn has(&self, dotted_key: &str) -> bool {
        self.get(dotted_key).is_some()
    }

    pub fn get(&self, dotted_key: &str) -> Option<&Value> {
        dotted_key.split('.').try_fold(&self.pyproject, |value, key| value.get(key))
    }

    /// Whatever its build backend. Building one that need not be costs only time.
    pub fn is_compiled(&self, tree: &Tree) -> bool {
        let source = pattern(r"\.(c|cc|cpp|cxx|cu|pyx|rs|f90|zig)$");
        let is_own = |path: &str| !path.split('/').any(|name| NOT_CODE.contains(&name));
        let has_sources =
            tree.paths().filter_map(|path| inside(self.folder, path)).any(|it| source.is_match(it) && is_own(it));
        let has_backend = self.has_script || self.has("build-system");
        (has_sources && has_backend)
            || pattern(r"ext[_-]modules|cffi_modules|cythonize|mypycify|mypyc\b.*\]").is_match(&self.settings)
    }

    /// Such as one with its version.
    pub fn writes_a_module(&self) -> bool {
        pattern(r"\b(write_to|version[_-]file)\b").is_match(&self.settings)
    }

    /// Among what is installed without being asked for.
    pub fn always_has_plugin(&self) -> bool {
        let plugin = pattern(r"(?i)pytest[-_.](benchmark|codspeed)");
        let lists = [
            "project.dependencies",
            "tool.uv.dev-dependencies",
            "tool.poetry.dependencies",
            "tool.poetry.dev-dependencies",
        ];
        lists.iter().filter_map(|key| self.get(key)).any(|list| plugin.is_match(&list.to_string()))
    }

    /// The folders that its settings give for its code, and the usual one.
    fn declared_roots(&self) -> Vec<String> {
        let key = r#"(?m)(?:\bwhere|\bfrom|python-source|module-root|""|''|^\s+)\s*[=:]\s*\[?\s*["']?([\w./-]+)"#;
        let declared = pattern(key).captures_iter(&self.settings).map(|found| found[1].to_owned()).collect::<Vec<_>>();
        declared.iter().map(String::as_str).chain(["src"]).map(|root| join(self.folder, root)).collect()
    }
}

/// The folders to import from, by their paths from `folder`. `tests` is the text of the benchmarks.
pub fn import_roots(tree: &Tree, folder: &str, projects: &[Project], tests: &str) -> Vec<String> {
    let is_package = |path: &str| path != folder && tree.has(&join(path, "__init__.py"));
    let holders = tree.named("__init__.py").map(|path| split(split(path).0).0).filter(|holder| {
        let is_code = |path: &str| !path.split('/').any(|name| NOT_CODE.contains(&name));
        // Its packages would hide others of their names.
        let is_namespace = holder.starts_with(&(join(folder, "src") + "/"))
            || ["from", "import"].iter().any(|word| tests.contains(&format!("{word} {}.", split(holder).1)));
        inside(folder, holder).is_some_and(is_code) && !ancestors(holder).any(is_package) && !is_namespace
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
