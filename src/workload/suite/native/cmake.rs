//! From the command that configures a CMake project to its programs that use Google Benchmark, each started as
//! CTest would start it.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::SuiteBuilder;
use super::cmake_links::BuildTree;
use super::program::{Program, holds, read};
use super::relink::Recipe;
use crate::input::pattern;
use crate::results::Failure;
use crate::system::files;
use crate::workload::LeftOut;

const SOURCE_TRACES: [&str; 2] = ["benchmark/benchmark.h", "benchmark::State"];
/// A test program may define benchmarks too, and never run them.
const PROGRAM_TRACES: [&str; 3] = ["RunSpecifiedBenchmarks", "benchmark_list_tests", "libbenchmark_main"];
pub const UNCOMPILED: &str = "no target compiles it, with these options";
pub const NO_TARGETS: &str = "CMake has no program that uses Google Benchmark; add the option that turns them on";

/// `command` may end in `--target NAME...`, and then in `--` and the programs' arguments.
pub fn programs(builder: &mut SuiteBuilder, command: &[String]) -> Result<Vec<Program>, Failure> {
    let (configure, arguments) = command.split_at(command.iter().position(|it| it == "--").unwrap_or(command.len()));
    let (configure, chosen) =
        configure.split_at(configure.iter().position(|it| it == "--target").unwrap_or(configure.len()));
    let folder = build_folder(configure).filter(|folder| Path::new(folder).starts_with(files::OWN_FOLDER));
    let folder = folder
        .ok_or_else(|| Failure::new("its `cmake` command needs a folder of its own, as in `-B .bench-gate/gbench`"))?;
    let build = builder.target.built.root.join(&builder.target.case.cwd).join(folder);
    // It would keep the defaults of another commit, which the other side does not have.
    files::remove_if_present(&build.join("CMakeCache.txt"))?;
    files::write_atomic(&build.join(".cmake/api/v1/query/codemodel-v2"), "")?;
    builder.build("`cmake`", configure.to_vec())?;
    let Model { targets, compiled, tree } = model(&build, &builder.target.built.root).unwrap_or_default();
    name_uncompiled(builder, &compiled);
    let targets = Some(targets).filter(|targets| !targets.is_empty());
    let is_chosen = |(name, _): &(String, String)| chosen.is_empty() || chosen.contains(name);
    let (targets, others): (Vec<_>, Vec<_>) =
        targets.ok_or_else(|| Failure::new(NO_TARGETS))?.into_iter().partition(is_chosen);
    builder
        .left_out
        .extend(others.into_iter().map(|(name, _)| LeftOut::not_selected(name, "the command's `--target` lacks it")));
    if targets.is_empty() {
        return Ok(Vec::new());
    }

    let cores = std::thread::available_parallelism().map_or(1, usize::from).to_string();
    let mut make = |names: &[&str]| {
        let words = [&configure[0], "--build", folder, "--config", "Release", "--parallel", &cores, "--target"];
        builder.build("`cmake --build`", words.iter().chain(names).map(|word| word.to_string()).collect())
    };
    let all = make(&Vec::from_iter(targets.iter().map(|(name, _)| &**name)));
    let outcome = |(name, _): &(String, _)| if all.is_ok() || targets.len() == 1 { all.clone() } else { make(&[name]) };
    let outcomes: Vec<_> = targets.iter().map(outcome).collect();

    let ctest = Path::new(&configure[0]).with_file_name("ctest").to_string_lossy().into_owned();
    let question = [&*ctest, "--test-dir", folder, "--show-only=json-v1"].map(String::from).to_vec();
    let tests: Value = builder.build_regardless(question).parse().unwrap_or_default();
    let mut programs = Vec::new();
    for ((name, file), outcome) in targets.into_iter().zip(outcomes) {
        let is_harness = |bytes: Vec<u8>| PROGRAM_TRACES.iter().any(|trace| holds(&bytes, trace));
        match outcome {
            Err(failure) => builder.left_out.push(LeftOut::failed(name, failure)),
            Ok(_) if !fs::read(&file).is_ok_and(is_harness) => {
                builder.left_out.push(LeftOut::not_selected(name, "its `main` does not run Google Benchmark"));
            }
            Ok(_) => {
                let mut tests = tests["tests"].as_array().into_iter().flatten();
                let test = tests.find(|test| test["command"][0] == *file).unwrap_or(&Value::Null);
                let program = program(builder, (&name, &file), test, arguments.get(1..).unwrap_or_default());
                programs.push(Program { recipe: tree.links(builder, &name).map(Recipe::CMake), ..program });
            }
        }
    }
    Ok(programs)
}

fn build_folder(words: &[String]) -> Option<&str> {
    let at = words.iter().position(|word| word.starts_with("-B"))?;
    Some(&words[at][2..]).filter(|joined| !joined.is_empty()).or(words.get(at + 1).map(String::as_str))
}

/// What CMake's file API says of the project's own sources that use the library.
#[derive(Default)]
struct Model {
    /// The name and the file of each executable with any.
    targets: Vec<(String, String)>,
    /// By any target.
    compiled: HashSet<PathBuf>,
    tree: BuildTree,
}

fn model(build: &Path, root: &Path) -> Option<Model> {
    let replies = build.join(".cmake/api/v1/reply");
    let reply = |name: &Value| read(&replies.join(name.as_str()?)).parse::<Value>().ok();
    let names = fs::read_dir(&replies).ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let index = reply(&names.filter(|name| name.starts_with("index-")).max()?.into())?;
    let model = reply(&index["reply"]["codemodel-v2"]["jsonFile"])?;
    let [sources, build] = ["source", "build"].map(|key| Path::new(model["paths"][key].as_str().unwrap_or_default()));
    let uses_library = |file: &PathBuf| {
        let is_own = |within: &Path| !within.iter().any(|name| files::is_foreign(&name.to_string_lossy()));
        file.strip_prefix(root).is_ok_and(is_own)
            && fs::read(file).is_ok_and(|text| SOURCE_TRACES.iter().any(|trace| holds(&text, trace)))
    };
    let configurations = model["configurations"].as_array()?;
    let chosen = configurations.iter().find(|it| it["name"] == "Release").or(configurations.first())?;
    let with_sources = |target: Value| {
        let paths = target["sources"].as_array().into_iter().flatten().filter_map(|source| source["path"].as_str());
        let files: Vec<PathBuf> =
            paths.filter_map(|path| sources.join(path).canonicalize().ok()).filter(uses_library).collect();
        (target, files)
    };
    let all: Vec<_> =
        chosen["targets"].as_array()?.iter().filter_map(|it| reply(&it["jsonFile"])).map(with_sources).collect();
    let has_some = |id: &Value| {
        all.iter().any(|(it, files)| it["id"] == *id && it["type"] == "OBJECT_LIBRARY" && !files.is_empty())
    };
    let program = |(target, files): &(Value, Vec<PathBuf>)| {
        let is_wanted = !files.is_empty() || target["dependencies"].as_array()?.iter().any(|it| has_some(&it["id"]));
        let file = build.join(target["artifacts"][0]["path"].as_str()?).to_str()?.to_owned();
        Some((target["name"].as_str()?.to_owned(), file)).filter(|_| is_wanted && target["type"] == "EXECUTABLE")
    };
    let mut targets: Vec<_> = all.iter().filter_map(program).collect();
    targets.sort();
    let (described, files): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    let cache = read(&build.join("CMakeCache.txt"));
    let tool = cache.lines().find_map(|line| Some(line.strip_prefix("CMAKE_MAKE_PROGRAM:")?.split_once('=')?.1));
    let is_ninja = index["cmake"]["generator"]["name"].as_str()?.starts_with("Ninja");
    let tree =
        BuildTree { folder: build.into(), ninja: tool.filter(|_| is_ninja).map(String::from), targets: described };
    Some(Model { targets, compiled: files.into_iter().flatten().collect(), tree })
}

fn name_uncompiled(builder: &mut SuiteBuilder, compiled: &HashSet<PathBuf>) {
    let (root, case) = (&builder.target.built.root, builder.target.case);
    let (registers, folder) = (pattern(r"(?s)benchmark::State.*\n\s*BENCHMARK\w*\("), root.join(&case.cwd));
    let sources = ["*.cc", "*.cpp", "*.cxx"].into_iter().filter(|_| case.suite().is_some_and(|it| !it.has_sibling));
    for (file, text) in sources.flat_map(|name| builder.own_files(name)).collect::<Vec<_>>() {
        if root.join(&file).starts_with(&folder) && registers.is_match(&text) && !compiled.contains(&root.join(&file)) {
            builder.left_out.push(LeftOut::not_selected(file.display().to_string(), UNCOMPILED));
        }
    }
}

/// A test's own options for the harness make it brief, and are not taken over.
fn program(builder: &SuiteBuilder, (name, file): (&str, &str), test: &Value, arguments: &[String]) -> Program {
    let words = test["command"].as_array().into_iter().flatten().skip(1).filter_map(Value::as_str);
    let words = [file].into_iter().chain(words.filter(|word| !word.starts_with("--benchmark_")));
    let words = words.map(|word| builder.as_measured(word)).chain(arguments.iter().cloned());
    let mut program = builder.program(name, words.collect());
    let property = |name: &str| Some(&test["properties"].as_array()?.iter().find(|it| it["name"] == name)?["value"]);
    if let Some(folder) = property("WORKING_DIRECTORY").and_then(Value::as_str) {
        let variables = property("ENVIRONMENT").and_then(Value::as_array).into_iter().flatten();
        builder.start_in(&mut program, folder, variables.filter_map(|it| it.as_str()?.split_once('=')));
    }
    program
}
