//! Tests that use pytest-benchmark's fixture.
//!
//! An environment holds one copy of the project, and a paired run that imported it would compare it with
//! itself. So `PYTHONPATH` leads each side to its own.

use std::collections::BTreeSet;

use super::tree::{Tree, join, split};
use super::{Finding, pattern, uses};
use crate::scaffold::{quoted, shell_word};

const OWN_COPY: &str = ".bench-gate/python";

pub fn detect(tree: &Tree) -> Vec<Finding> {
    let uses_fixture = pattern(r"def test\w*\([^)]*\bbenchmark\b");
    let is_benchmark = |path: &&str| path.ends_with(".py") && uses_fixture.is_match(&tree.read(path));
    let files: Vec<&str> = tree.paths().filter(is_benchmark).collect();
    if files.is_empty() {
        return Vec::new();
    }
    let projects: BTreeSet<&str> = files.iter().filter_map(|file| project_of(tree, file)).collect();
    let projects: Vec<String> = projects.iter().map(|folder| shell_word(&format!("./{folder}"))).collect();
    let mut finding = Finding::new("pytest", "Tests that use pytest-benchmark".into());
    let search_path = if projects.is_empty() {
        import_roots(tree)
    } else {
        let install = format!("python3 -m pip install --quiet --no-deps --target {OWN_COPY} {}", projects.join(" "));
        finding = finding.text("build", &format!("rm -rf {OWN_COPY} && {install}"));
        format!("{OWN_COPY}:.")
    };
    let files = files.into_iter().map(shell_word).collect::<Vec<_>>().join(" ");
    let command = format!("python3 -m pytest --benchmark-only --benchmark-json \"$BENCH_GATE_METRICS\" {files}");
    let finding = finding
        .text("command", &command)
        .text("format", "pytest-benchmark")
        .line("# Each side of a paired run must import its own code, never a copy in the environment.")
        .line(&format!("env = {{ PYTHONPATH = {}, PYTHONSAFEPATH = \"1\" }}", quoted(&search_path)));
    vec![Finding { setup: Some(setup(tree, &projects)), ..finding }]
}

/// The closest folder above `file` that pip can install.
fn project_of<'a>(tree: &Tree, file: &'a str) -> Option<&'a str> {
    let is_package = |folder: &&str| {
        let settings = tree.read(&join(folder, "pyproject.toml"));
        settings.contains("[project]") || settings.contains("[build-system]")
    };
    let candidates = [tree.folder_with("pyproject.toml", file).filter(is_package), tree.folder_with("setup.py", file)];
    candidates.into_iter().flatten().max_by_key(|folder| folder.len())
}

/// The usual folders, and those that hold a top-level package, as a search path.
fn import_roots(tree: &Tree) -> String {
    let parents = tree.named("__init__.py").map(|path| split(split(path).0).0);
    let is_other_root = |folder: &&str| {
        let in_package = tree.folder_with("__init__.py", &join(folder, "file")).is_some_and(|found| !found.is_empty());
        !in_package && !matches!(*folder, "" | "src") && !folder.contains([':', '{', '}'])
    };
    let others: BTreeSet<&str> = parents.filter(is_other_root).collect();
    ["src", "."].into_iter().chain(others).collect::<Vec<_>>().join(":")
}

fn setup(tree: &Tree, projects: &[String]) -> String {
    let requirements = ["requirements.txt", "requirements-dev.txt"].into_iter().filter(|file| tree.has(file));
    let packages = requirements.map(|file| format!(" -r {file}")).chain(projects.iter().map(|path| format!(" {path}")));
    // A folder's name must not be read as YAML, nor as an expression.
    let install =
        quoted(&format!("pip install pytest-benchmark{}", packages.collect::<String>()).replace("${{", "$''{{"));
    let note = "# For the dependencies. The manifest has each side import its own copy of the project.";
    format!("{}\n  with:\n    python-version: \"3.x\"\n{note}\n- run: {install}", uses("setup-python@v6"))
}
