//! Go's benchmarks, one case a module.

use std::collections::BTreeSet;

use super::tree::{Tree, join, split};
use super::{Finding, pattern, uses};
use crate::scaffold::quoted;

pub fn detect(tree: &Tree) -> Vec<Finding> {
    let benchmark = pattern(r"(?m)^func Benchmark\w*\(");
    let files = tree.paths().filter(|path| path.ends_with("_test.go") && benchmark.is_match(&tree.read(path)));
    let modules: BTreeSet<&str> = files.filter_map(|path| tree.folder_with("go.mod", path)).collect();
    modules.into_iter().map(finding).collect()
}

fn finding(folder: &str) -> Finding {
    let module = join(folder, "go.mod");
    let name = if folder.is_empty() { "go" } else { split(folder).1 };
    let finding = Finding::new(name, format!("Go benchmarks, {module}"))
        .within(folder)
        .text("command", "go test -run '^$' -bench . -benchmem ./...")
        .text("format", "go");
    let setup = format!("{}\n  with:\n    go-version-file: {}", uses("setup-go@v6"), quoted(&module));
    Finding { setup: Some(setup), ..finding }
}
