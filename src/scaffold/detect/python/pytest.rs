//! Tests for pytest-benchmark or pytest-codspeed, one case an environment. Their sources only say where to ask pytest.

use std::collections::{BTreeMap, BTreeSet};

use super::lists::List;
use super::project::Project;
use super::{Setup, Suite, environment};
use crate::run::Trial;
use crate::scaffold::detect::tree::{Tree, ancestors, inside, join, split};
use crate::scaffold::detect::{Candidate, Candidates, Finding, pattern};
use crate::scaffold::shell_word;

const HAS_A_PLUGIN: &str =
    "import importlib.util as u, pytest; assert u.find_spec('pytest_benchmark') or u.find_spec('pytest_codspeed')";

pub(super) struct Tests<'a> {
    pub setup: Setup<'a>,
    /// Those that seem to have benchmarks, from the case's folder.
    pub files: Vec<&'a str>,
    pub options: Vec<String>,
}

pub fn detect(tree: &Tree) -> Candidates<'_> {
    let takes_fixture =
        |name: &str| pattern(&format!(r"def {name}\w*\((?:[^()]|\([^()]*\))*\b(codspeed_)?benchmark\b"));
    let (test, function) = (takes_fixture("test"), takes_fixture(""));
    let is_marked = pattern(r"mark\.(codspeed_)?benchmark\b");
    let mut settings = ["pyproject.toml", "pytest.ini", "pytest.toml", "setup.cfg", "tox.ini"]
        .into_iter()
        .flat_map(|name| tree.named(name));
    let has_other_prefixes = settings.any(|file| tree.read(file).contains("python_functions"));
    let has_benchmarks = |source: String| {
        let may_be_any = has_other_prefixes || source.contains("fixture");
        is_marked.is_match(&source) || if may_be_any { &function } else { &test }.is_match(&source)
    };
    let mut by_environment: BTreeMap<Option<&str>, Vec<&str>> = BTreeMap::new();
    for file in tree.paths().filter(|path| path.ends_with(".py") && has_benchmarks(tree.read(path))) {
        by_environment.entry(environment::managed_folder(tree, file)).or_default().push(file);
    }
    by_environment.into_iter().map(|(managed, files)| Box::new(Tests::new(tree, managed, &files)) as _).collect()
}

impl<'a> Tests<'a> {
    fn new(tree: &'a Tree, managed: Option<&'a str>, files: &[&'a str]) -> Self {
        let mut setup = Setup::new(tree, managed, files);
        setup.add_list(List::has_plugin);
        setup.add_list(|list| managed.is_none() && list.name == "requirements.txt");
        let files = files.iter().filter_map(|file| inside(setup.folder, file)).collect();
        Self { setup, files, options: Vec::new() }
    }

    /// Whole folders, so that a new file is found too.
    fn paths(&self) -> BTreeSet<&str> {
        let is_for_them = |folder: &&str| ["bench", "perf"].iter().any(|word| split(folder).1.contains(word));
        let is_for_tests = |folder: &&str| split(folder).1.starts_with("test");
        let folder = |file: &&'a str| {
            let above = || ancestors(file).skip(1);
            above().filter(is_for_them).last().or(above().filter(is_for_tests).last()).unwrap_or(split(file).0)
        };
        let all: BTreeSet<&str> = self.files.iter().map(folder).collect();
        all.iter().copied().filter(|path| !ancestors(path).skip(1).any(|above| all.contains(above))).collect()
    }

    fn sources(&self) -> String {
        self.files.iter().map(|file| self.setup.tree.read(&join(self.setup.folder, file))).collect()
    }

    pub fn uses_codspeed(&self) -> bool {
        self.setup.available.iter().any(|list| list.has("pytest-codspeed")) || self.sources().contains("codspeed")
    }
}

impl<'a> Candidate<'a> for Tests<'a> {
    fn finding(&self) -> Finding {
        let Setup { tree, folder, ref chosen, .. } = self.setup;
        let plugin = if self.uses_codspeed() { "pytest-codspeed" } else { "pytest-benchmark" };
        let is_listed = chosen.iter().any(List::has_plugin) || Project::at(tree, folder).always_has_plugin();
        let packages = Vec::from_iter((!is_listed).then(|| plugin.into()));
        let paths = self.paths().into_iter().map(|path| shell_word(if path.is_empty() { "." } else { path }));
        let arguments = ["-m pytest".into()].into_iter().chain(paths).chain(self.options.iter().cloned()).collect();
        self.setup.finding(
            Finding::of_folder(folder, "pytest", "Benchmarks among pytest's tests".into()),
            Suite { harness: "pytest-benchmark", arguments, packages, variables: Vec::new() },
            &self.sources(),
        )
    }

    fn mend_cheaply(&mut self) -> Option<String> {
        self.setup.mend_cheaply(self.finding(), HAS_A_PLUGIN, "pytest or its plugin")
    }

    fn mend(&mut self, trial: &Trial) -> Option<String> {
        self.mend_environment(trial).or_else(|| self.mend_selection(trial))
    }

    fn advice(&self, said: &str) -> Option<String> {
        self.setup.advice(said)
    }
}
