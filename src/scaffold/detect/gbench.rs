//! Google Benchmark's programs, built by their CMake target where one names the source.

use std::collections::BTreeMap;

use super::tree::{Tree, join, split, stem};
use super::{Finding, pattern};
use crate::scaffold::shell_word;

const BUILD: &str = ".bench-gate/gbench";
const SETUP: &str = "- run: sudo apt-get update && sudo apt-get install --yes libbenchmark-dev";

pub fn detect(tree: &Tree) -> Vec<Finding> {
    let registers = pattern(r"(?m)^\s*BENCHMARK\w*\(");
    let is_benchmark = |source: String| source.contains("benchmark::State") && registers.is_match(&source);
    let is_cpp = |path: &&str| [".cc", ".cpp", ".cxx"].iter().any(|extension| path.ends_with(extension));
    let mut programs = BTreeMap::new();
    for file in tree.paths().filter(is_cpp).filter(|path| is_benchmark(tree.read(path))) {
        let target = cmake_target(tree, file);
        programs.entry(target.clone().unwrap_or(file.into())).or_insert_with(|| finding(file, target));
    }
    programs.into_values().collect()
}

fn cmake_target(tree: &Tree, file: &str) -> Option<String> {
    let folder = tree.folder_with("CMakeLists.txt", file).filter(|_| tree.has("CMakeLists.txt"))?;
    let lists = tree.read(&join(folder, "CMakeLists.txt"));
    let executable = pattern(r"(?i)add_executable\s*\(\s*([\w.+-]+)\s([^)]*)");
    let names_file =
        |sources: &str| sources.split_whitespace().any(|word| split(word.trim_matches('"')).1 == split(file).1);
    executable.captures_iter(&lists).find(|call| names_file(&call[2])).map(|call| call[1].to_owned())
}

fn finding(file: &str, target: Option<String>) -> Finding {
    let name = target.as_deref().unwrap_or(stem(file));
    // Files of one name in two folders must not share a program.
    let program = shell_word(&format!("{BUILD}/bin/{}", target.clone().unwrap_or(file.replace(['/', '.'], "_"))));
    let build = match &target {
        Some(target) => format!(
            "cmake -B {BUILD} -DCMAKE_BUILD_TYPE=Release -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=\"$PWD/{BUILD}/bin\" \
             && cmake --build {BUILD} --target {target}"
        ),
        None => format!(
            "mkdir -p {BUILD}/bin && c++ -O2 -I. -Iinclude {} -o {program} -lbenchmark_main -lbenchmark -pthread",
            shell_word(file)
        ),
    };
    let finding = Finding::new(name, format!("Google Benchmark, {file}"))
        .text("build", &build)
        .text("command", &format!("{program} --benchmark_format=json"))
        .text("format", "gbench");
    Finding { setup: Some(SETUP.into()), ..finding }
}
