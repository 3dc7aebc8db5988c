//! Go's benchmarks, one case a module.

use std::collections::{BTreeMap, BTreeSet};

use super::tree::{Tree, join};
use super::{Finding, pattern, uses};
use crate::scaffold::quoted;

pub fn detect(tree: &Tree) -> Vec<Finding> {
    let benchmark = pattern(r"(?m)^func Benchmark\w*\(");
    let own_tag = pattern(r"(?m)^//go:build ((?-u:\w)*(?:bench|perf)(?-u:\w)*)\s*$");
    let is_test = |path: &&str| path.ends_with("_test.go") && !path.split('/').any(|name| name == "testdata");
    let mut modules: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for file in tree.paths().filter(is_test) {
        let source = tree.read(file);
        if let Some(folder) = tree.folder_with("go.mod", file).filter(|_| benchmark.is_match(&source)) {
            modules.entry(folder).or_default().extend(own_tag.captures(&source).map(|found| found[1].to_owned()));
        }
    }
    modules.into_iter().map(|(folder, tags)| finding(folder, &Vec::from_iter(tags).join(","))).collect()
}

fn finding(folder: &str, tags: &str) -> Finding {
    let module = join(folder, "go.mod");
    let tags = if tags.is_empty() { String::new() } else { format!(" -tags {tags}") };
    let finding = Finding::of_folder(folder, "go", format!("Go benchmarks, {module}"))
        .suite("go", &format!("go test{tags} -bench . -benchmem ./..."));
    let tools = format!("{}\n  with:\n    go-version-file: {}", uses("setup-go@v6"), quoted(&module));
    Finding { tools: Some(tools), ..finding }
}
