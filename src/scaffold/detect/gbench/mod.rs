//! Google Benchmark's programs, built by their CMake target where one names the source.

mod options;
mod project;
mod script;

use std::collections::BTreeSet;

use super::tree::{Tree, split, stem};
use super::{Finding, pattern};
use crate::scaffold::shell_word;

const BUILD: &str = ".bench-gate/gbench";
const TOOLS: &str = "- run: sudo apt-get update && sudo apt-get install --yes libbenchmark-dev";

pub fn detect(tree: &Tree) -> Vec<Finding> {
    let registers = pattern(r"(?m)^\s*BENCHMARK\w*\(|\bRegisterBenchmark\(");
    let has_state = pattern(r"(?s)benchmark::State|<benchmark/benchmark\.h>.*\bState\b");
    let is_benchmark = |source: String| has_state.is_match(&source) && registers.is_match(&source);
    let is_cpp = |path: &&str| [".cc", ".cpp", ".cxx"].iter().any(|extension| path.ends_with(extension));
    let mut files: BTreeSet<&str> = tree.paths().filter(is_cpp).filter(|path| is_benchmark(tree.read(path))).collect();
    let (mut findings, mut configurations) = (Vec::new(), Vec::new());
    for folder in project_folders(tree) {
        if files.is_empty() {
            break;
        }
        let (project, unclaimed) = (project::read(tree, folder), files.clone());
        for (target, program) in &project.programs {
            let Some(file) = program.sources.iter().find(|file| unclaimed.contains(file.as_str())) else { continue };
            files.retain(|file| !program.sources.iter().any(|source| source == file));
            let (build, programs) =
                cmake_build(folder, &options::needed(&project, program), target, &mut configurations);
            let finding = finding(target, file, &build, &format!("{programs}/{}", program.file_name))
                .line("env = { CMAKE_POLICY_VERSION_MINIMUM = \"3.5\" } # or CMake 4 refuses older projects");
            let googletest = if project.needs_googletest { " libgtest-dev libgmock-dev" } else { "" };
            findings.push(Finding { tools: Some(format!("{TOOLS}{googletest}")), ..finding });
        }
    }
    findings.extend(files.into_iter().map(compiled_alone));
    findings
}

/// Outermost first: an inner one counts only for the benchmarks that no outer one builds.
fn project_folders(tree: &Tree) -> Vec<&str> {
    let declares_project = pattern(r"(?im)^\s*project\s*\(");
    let is_project = |path: &&str| !path.contains('/') || declares_project.is_match(&tree.read(path));
    let mut folders: Vec<&str> = tree.named("CMakeLists.txt").filter(is_project).map(|path| split(path).0).collect();
    folders.sort_by_key(|folder| folder.len());
    folders
}

/// The command, and the folder of its programs. CMake remembers options, so only targets that take the
/// same ones share a build folder.
fn cmake_build(folder: &str, options: &str, target: &str, configurations: &mut Vec<String>) -> (String, String) {
    let source = (!folder.is_empty()).then(|| format!(" -S {}", shell_word(folder)));
    let own = source.unwrap_or_default() + options;
    if !configurations.contains(&own) {
        configurations.push(own.clone());
    }
    let number = configurations.iter().position(|known| *known == own).filter(|index| *index > 0);
    let build = number.map_or(BUILD.into(), |index| format!("{BUILD}-{}", index + 1));
    // The folder for one build type prevails over the general one that projects set.
    let command = format!(
        "cmake -B {build}{own} -DCMAKE_BUILD_TYPE=Release -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=\"$PWD/{build}/bin\" \
         -DCMAKE_RUNTIME_OUTPUT_DIRECTORY_RELEASE=\"$PWD/{build}/bin\" \
         && cmake --build {build} --parallel \"$(getconf _NPROCESSORS_ONLN)\" --target {}",
        shell_word(target)
    );
    (command, format!("{build}/bin"))
}

fn compiled_alone(file: &str) -> Finding {
    // Files of one name in two folders must not share a program.
    let program = format!("{BUILD}/bin/{}", file.replace(['/', '.'], "_"));
    let build = format!(
        "mkdir -p {BUILD}/bin && c++ -O2 -I. -Iinclude {} -o {} -lbenchmark_main -lbenchmark -pthread",
        shell_word(file),
        shell_word(&program)
    );
    Finding { tools: Some(TOOLS.into()), ..finding(stem(file), file, &build, &program) }
}

fn finding(name: &str, file: &str, build: &str, program: &str) -> Finding {
    Finding::new(name, format!("Google Benchmark, {file}")).text("build", build).suite("gbench", &shell_word(program))
}
