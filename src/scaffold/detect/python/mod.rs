//! Python's harnesses, and the environment that each needs.
//!
//! An environment holds one copy of the project, and a paired run that imported it would compare it with
//! itself. So `PYTHONPATH` leads each side to its own.

pub mod asv;
mod environment;
mod lists;
mod project;
pub mod pytest;
mod pytest_mending;

use std::collections::BTreeSet;

use super::tree::{Tree, stem};
use super::{Finding, pattern};
use environment::{Source, Wanted};
use lists::List;
use project::Project;

/// Where a suite's Python comes from, and what is installed in it. A trial may change both.
struct Setup<'a> {
    tree: &'a Tree,
    /// That the case runs in.
    folder: &'a str,
    projects: Vec<Project<'a>>,
    source: Source,
    /// The best first.
    available: Vec<List>,
    chosen: Vec<List>,
}

impl<'a> Setup<'a> {
    /// For the projects around `files`, in the folder that uv or Poetry has `managed`, if any.
    fn new(tree: &'a Tree, managed: Option<&'a str>, files: &[&'a str]) -> Self {
        let folder = managed.unwrap_or_default();
        let mut projects: Vec<Project> = files.iter().filter_map(|file| Project::around(tree, file)).collect();
        projects.extend(managed.map(|folder| Project::at(tree, folder)).filter(Project::has_own_settings));
        projects.sort_by_key(|project| project.folder);
        projects.dedup_by_key(|project| project.folder);
        let source = managed.map_or_else(|| Source::shared(tree, &projects), |folder| Source::managed(tree, folder));
        let mut available = lists::all(tree, folder, &projects);
        available.sort_by_key(List::rank);
        projects.retain(Project::can_be_installed);
        Self { tree, folder, projects, source, available, chosen: Vec::new() }
    }

    /// `code` is that of the benchmarks.
    fn finding(&self, finding: Finding, suite: Suite, code: &str) -> Finding {
        let Self { tree, folder, ref projects, .. } = *self;
        let wanted = Wanted { tree, folder, projects, lists: &self.chosen, packages: suite.packages };
        let environment = self.source.environment(&wanted);
        let roots = match environment.copy {
            _ if environment.uses_sources => project::import_roots(tree, folder, projects, code),
            copy => copy.into_iter().chain([".".into()]).collect(),
        };
        let variables = [environment.variables, suite.variables, vec![("PYTHONPATH", roots.join(":"))]].concat();
        let finding = finding
            .build(&environment.build)
            .suite(suite.harness, &format!("{} {}", environment.python, suite.arguments.join(" ")))
            .line("# Each side of a paired run must import its own code, never a copy in the environment.")
            .env(&variables)
            .link(environment.link.as_slice());
        let (tools, dependencies, needs) = (Some(environment.tools), environment.dependencies, environment.needs);
        Finding { tools, dependencies, needs, cost: 2, ..finding }
    }

    /// `finding` is the case as it stands. `probe` is Python that fails where the `harness` is lacking.
    fn mend_cheaply(&mut self, finding: Finding, probe: &str, harness: &str) -> Option<String> {
        let Source::Shared(venv) = &self.source else {
            let tool = finding.needs.into_iter().find(|tool| !tool.is_installed())?;
            let has_standard_lists = !Project::at(self.tree, self.folder).has("tool.poetry.dependencies");
            (self.source != Source::Pip && has_standard_lists).then(|| self.source = Source::Pip)?;
            return Some(format!("using pip, since {} is not installed", tool.program));
        };
        let python = venv.as_ref().map_or("python3".into(), |venv| self.tree.root().join(venv).join("bin/python"));
        self.tree.ask("", &[&python.to_string_lossy(), "-c", probe]).err()?;
        self.leave_shared().map(|said| format!("{said}, since {} lacks {harness}", python.display()))
    }

    /// The first list that fits and is not installed yet.
    fn add_list(&mut self, fits: impl Fn(&List) -> bool) -> Option<String> {
        let list = self.available.iter().find(|list| fits(list) && !self.chosen.contains(list))?.clone();
        self.chosen.push(list.clone());
        Some(format!("installing the packages of {}", list.name))
    }

    /// The user's own environment is never changed.
    fn leave_shared(&mut self) -> Option<String> {
        matches!(self.source, Source::Shared(_)).then(|| self.source = Source::Pip)?;
        Some("giving each side an environment of its own".into())
    }

    /// The lists that seem to have these modules, or else those that usually have what tests need.
    fn add_lists_for(&mut self, modules: &BTreeSet<String>) -> Option<String> {
        let added: Vec<String> = modules
            .iter()
            .filter_map(|module| {
                let is_chosen = self.chosen.iter().any(|list| list.may_have_module(module));
                if is_chosen { None } else { self.add_list(|list| list.may_have_module(module)) }
            })
            .collect();
        let left = self.leave_shared();
        Some(Vec::from_iter(left.into_iter().chain(added)).join(", "))
            .filter(|done| !done.is_empty())
            .or_else(|| self.add_list(List::is_for_tests))
            .or_else(|| self.add_list(|list| list.name == "dev" || stem(&list.name).ends_with("dev")))
    }

    fn advice(&self, said: &str) -> Option<String> {
        if said.contains("ensurepip") {
            return Some("run `sudo apt-get install python3-venv`".into());
        }
        let list = self.chosen.first().map_or("a file requirements.txt", |list| &list.name);
        missing_modules(said)
            .pop_first()
            .map(|module| format!("add the package that has the module {module} to {list}"))
    }
}

/// What a harness adds to its case.
struct Suite<'a> {
    harness: &'static str,
    /// Python's, as words of a shell.
    arguments: Vec<String>,
    /// Those that no chosen list has, likewise.
    packages: Vec<String>,
    variables: Vec<(&'a str, String)>,
}

fn missing_modules(said: &str) -> BTreeSet<String> {
    pattern(r"No module named '?(\w+)").captures_iter(said).map(|found| found[1].to_owned()).collect()
}
