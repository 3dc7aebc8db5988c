//! Tests that use pytest-benchmark's fixture, one case an environment.
//!
//! An environment holds one copy of the project, and a paired run that imported it would compare it with
//! itself. So `PYTHONPATH` leads each side to its own.

mod environment;
mod project;

use std::collections::BTreeMap;

use super::tree::{Tree, inside};
use super::{Finding, pattern};
use crate::scaffold::shell_word;
use project::Project;

/// Emptied before each build, so that nothing deleted from the sources is still imported.
const OWN_COPY: &str = ".bench-gate/python";

pub fn detect(tree: &Tree) -> Vec<Finding> {
    let uses_fixture = pattern(r"def test\w*\((?:[^()]|\([^()]*\))*\bbenchmark\b");
    let mut by_environment: BTreeMap<Option<&str>, Vec<&str>> = BTreeMap::new();
    for file in tree.paths().filter(|path| path.ends_with(".py") && uses_fixture.is_match(&tree.read(path))) {
        by_environment.entry(environment::managed_folder(tree, file)).or_default().push(file);
    }
    by_environment.into_iter().map(|(managed, files)| finding(tree, managed, &files)).collect()
}

fn finding(tree: &Tree, managed: Option<&str>, files: &[&str]) -> Finding {
    let folder = managed.unwrap_or_default();
    let mut projects: Vec<Project> = files.iter().filter_map(|file| Project::around(tree, file)).collect();
    projects.sort_by_key(|project| project.folder);
    projects.dedup_by_key(|project| project.folder);
    let environment = match managed {
        Some(folder) => environment::managed(tree, folder, &projects),
        None => environment::shared(tree, &projects),
    };
    let (mut build, mut variables) = (Vec::from_iter(environment.sync), environment.variables);
    let mut roots = project::import_roots(tree, folder, &projects);
    let mut command = format!("{} -m pytest", environment.python);
    if let Some(install) = environment.install.filter(|_| projects.iter().any(Project::needs_building)) {
        build.push(fresh_install(&install, folder, &projects));
        // Neither Python nor pytest may put the unbuilt sources before the copy.
        roots = vec![format!("{OWN_COPY}/site"), ".".into()];
        variables.push(("PYTHONSAFEPATH", "1".into()));
        command += " --import-mode=append";
    }
    variables.push(("PYTHONPATH", roots.join(":")));
    command.extend(files.iter().filter_map(|file| inside(folder, file)).map(|file| format!(" {}", shell_word(file))));
    let finding = Finding::of_folder(folder, "pytest", "Tests that use pytest-benchmark".into())
        .build(&build)
        .suite("pytest-benchmark", &command)
        .line("# Each side of a paired run must import its own code, never a copy in the environment.")
        .env(&variables)
        .link(environment.link.as_slice());
    Finding { tools: Some(environment.tools), dependencies: environment.dependencies, ..finding }
}

/// setuptools would otherwise build in the project's `build` folder, and install all that it ever left there.
fn fresh_install(install: &str, folder: &str, projects: &[Project]) -> String {
    let paths = projects.iter().filter_map(|project| inside(folder, project.folder));
    let paths: Vec<String> = paths.map(|path| shell_word(&format!("./{path}"))).collect();
    format!(
        "rm -rf {OWN_COPY} && mkdir -p {OWN_COPY} && echo '*' > {OWN_COPY}/.gitignore \
         && printf '[build]\\nbuild_base = %s\\n' \"$PWD/{OWN_COPY}/build\" > {OWN_COPY}/setuptools.cfg \
         && DIST_EXTRA_CONFIG=\"$PWD/{OWN_COPY}/setuptools.cfg\" {install} --target {OWN_COPY}/site {}",
        paths.join(" ")
    )
}
