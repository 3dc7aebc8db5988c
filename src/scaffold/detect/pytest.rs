//! Tests that use pytest-benchmark's fixture.

use super::tree::Tree;
use super::{Finding, pattern, uses};
use crate::scaffold::shell_word;

pub fn detect(tree: &Tree) -> Vec<Finding> {
    let uses_fixture = pattern(r"def test\w*\([^)]*\bbenchmark\b");
    let files = tree.paths().filter(|path| path.ends_with(".py") && uses_fixture.is_match(&tree.read(path)));
    let files = files.map(shell_word).collect::<Vec<_>>().join(" ");
    if files.is_empty() {
        return Vec::new();
    }
    let command = format!("python3 -m pytest --benchmark-only --benchmark-json \"$BENCH_GATE_METRICS\" {files}");
    let finding = Finding::new("pytest", "Tests that use pytest-benchmark".into())
        .text("command", &command)
        .text("format", "pytest-benchmark")
        .line("env = { PYTHONPATH = \"src:.\" } # so that each side of a paired run imports its own sources");
    vec![Finding { setup: Some(setup(tree)), ..finding }]
}

fn setup(tree: &Tree) -> String {
    let mut packages = String::from("pytest-benchmark");
    for file in ["requirements.txt", "requirements-dev.txt"].into_iter().filter(|file| tree.has(file)) {
        packages += &format!(" -r {file}");
    }
    if tree.has("setup.py") || tree.read("pyproject.toml").contains("[project]") {
        packages += " .";
    }
    format!("{}\n  with:\n    python-version: \"3.x\"\n- run: pip install {packages}", uses("setup-python@v6"))
}
