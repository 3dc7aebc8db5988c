//! `init`, `completions` and `schema`.

use std::os::unix::fs::symlink;
use std::{env, fs};

use serde_json::Value;

use crate::support::{Project, finish};

const ACTION: &str = ".github/actions/bench-gate/action.yml";
const WORKFLOW: &str = ".github/workflows/bench.yml";
const SAXPY: &str = "namespace closed { } namespace ops { __global__ void __launch_bounds__(256)
saxpy(const float* __restrict__ x, float *y, /* scale, */ float a, unsigned int n) { } }\n";

fn project_with(files: &[(&str, &str)]) -> Project {
    let project = Project::new();
    files.iter().for_each(|(path, content)| project.write(path, content));
    project
}

/// The manifest's cases as written, once `check` has accepted them.
fn cases(project: &Project) -> Vec<Value> {
    project.gate("check").exits(0);
    let manifest: Value = toml::from_str(&project.read("bench-gate.toml")).unwrap();
    manifest["case"].as_array().unwrap().clone()
}

fn column(cases: &[Value], key: &str) -> Vec<String> {
    cases.iter().map(|case| case[key].as_str().unwrap_or_default().to_owned()).collect()
}

#[test]
fn with_nothing_to_find_it_writes_a_starter_that_runs() {
    let project = Project::without_git();
    project.gate("init").exits(0).says("Found no benchmarks").says("bench-gate run").says("git init").says("`source`");
    let quick = project.read("bench-gate.toml").replace("sleep 0.05\"", "sleep 0.05\"\nsamples = 2");
    project.write("bench-gate.toml", quick);
    assert_eq!(project.gate("run --json").exits(0).metric("example/wall_time")["verdict"], "new");
}

#[test]
fn nothing_is_overwritten_and_files_go_to_the_root() {
    let project = project_with(&[("bench-gate.toml", "mine"), (WORKFLOW, "mine too"), ("deep/inside/file", "")]);
    symlink("nowhere", project.path("thresholds.toml")).unwrap();
    let ran = finish(project.command("init").current_dir(project.path("deep/inside"))).exits(0);
    ran.says("Kept the existing bench-gate.toml").says("Wrote .github/workflows/bench-nightly.yml");
    assert_eq!([project.read("bench-gate.toml"), project.read(WORKFLOW)], ["mine", "mine too"]);
    assert!(!project.path("nowhere").exists() && project.path(ACTION).is_file());
    project.gate("init").exits(0).never_says("Wrote");
}

#[test]
fn cargo_benches_are_found_as_cargo_finds_them() {
    let member = r#"
        package = { name = "core" }
        bench = [
          { name = "sort", harness = false, required-features = ["simd"] },
          { name = "hash", harness = false, path = "perf/h.rs" },
        ]"#;
    let project = project_with(&[
        ("Cargo.toml", "[workspace]\nmembers = ['crates/*']"),
        ("crates/core/Cargo.toml", member),
        ("crates/core/benches/sort.rs", "use criterion::Criterion;"),
        ("crates/core/benches/helpers/mod.rs", "use criterion::Criterion;"),
        ("crates/core/perf/h.rs", "fn main() { divan::main() }"),
        ("crates/old/Cargo.toml", "\u{feff}[package]\r\nname = 'old'\r\n"),
        ("crates/old/benches/sort/main.rs", "#[bench] fn sort() {}"),
        ("crates/torn/Cargo.toml", "[package"),
        ("vendor/dep/Cargo.toml", "[package]\nname = 'dep'"),
        ("vendor/dep/benches/theirs.rs", "#[bench] fn theirs() {}"),
    ]);
    project.gate("init").exits(0).says("skipped crates/torn/Cargo.toml").never_says("skipped Cargo.toml");
    let cases = cases(&project);
    assert_eq!(column(&cases, "name"), ["sort", "hash", "sort-2"]);
    assert_eq!(column(&cases, "format"), ["criterion", "divan", "libtest"]);
    assert_eq!(column(&cases, "cwd"), ["crates/core", "crates/core", "crates/old"]);
    assert_eq!(cases[0]["command"], "cargo bench --bench sort --features simd -- --noplot");
}

#[test]
fn pytest_go_and_google_benchmark_are_found_with_the_steps_that_they_need() {
    let registered = "static void Sort(benchmark::State& state) {}\nBENCHMARK(Sort);\n";
    let project = project_with(&[
        ("tests/{odd} name_test.py", "def test_sort(\n    data,\n    benchmark,\n): pass\n"),
        ("tests/test_plain.py", "def test_benchmark_is_only_a_word(): pass\n"),
        ("server/go.mod", "module server\n"),
        ("server/route/route_test.go", "func BenchmarkRoute(b *testing.B) {}\n"),
        ("CMakeLists.txt", "add_executable(tool main.cc)\nadd_executable(speed\n  perf/a.cc perf/b.cc)\n"),
        ("perf/a.cc", registered),
        ("perf/b.cc", registered),
    ]);
    project.gate("init").exits(0);
    let cases = cases(&project);
    assert_eq!(column(&cases, "name"), ["pytest", "server", "speed"]);
    assert_eq!(column(&cases, "format"), ["pytest-benchmark", "go", "gbench"]);
    assert!(column(&cases, "command")[0].ends_with("\" 'tests/{{odd}} name_test.py'"), "{:?}", cases[0]);
    let workflow = project.read(WORKFLOW);
    assert!(["setup-python", "server/go.mod", "libbenchmark-dev"].iter().all(|step| workflow.contains(step)));
}

#[test]
fn kernels_become_cases_on_a_dedicated_runner_and_comments_on_a_hosted_one() {
    let generic = "template <typename T> __global__ void scale(T* x) { }\n// __global__ void gone(int n) { }\n";
    let files = [("kernels/saxpy.cu", SAXPY), ("kernels/scale.cu", generic)];
    let project = project_with(&files);
    project.gate("init").exits(0).says("instance of the template").never_says("gone");
    let manifest: Value = toml::from_str(&project.read("bench-gate.toml")).unwrap();
    let args = manifest["case"][0]["kernel"]["args"].as_array().unwrap();
    assert_eq!(column(args, "buffer"), ["f32", "f32", "", ""]);
    assert_eq!(column(args, "scalar"), ["", "", "f32", "u32"]);
    assert!(args[0]["output"].is_null() && args[1]["output"] == true);
    assert_eq!(column(&cases(&project), "name"), ["ops.saxpy"]);
    assert_eq!(manifest["case"][0]["kernel"]["entry"], "ops::saxpy");
    assert!(manifest["clocks"]["gpu"].is_string() && project.read(WORKFLOW).contains("--confirm base"));

    let project = project_with(&files);
    project.gate("init --runner hosted").exits(0).says("no GPU");
    assert_eq!(column(&cases(&project), "name"), ["example"]);
    assert!(project.read(WORKFLOW).contains("--against base"));
}

#[test]
fn the_source_is_the_one_given_or_the_one_that_cargo_installed_from() {
    let project = Project::new();
    project.gate("init --source https://git.example/gate#v1").exits(0).never_says("`source`");
    assert!(project.read(ACTION).contains("default: \"https://git.example/gate#v1\"\n  args:"));

    for (url, expected) in
        [("https://git.example/gate?tag=v1#abc", "https://git.example/gate#abc"), ("https://t@h/g#a", "")]
    {
        // Beside the binary, so that a link can stand in for a copy.
        let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let installed = home.path().join("bin/bench-gate");
        fs::create_dir(home.path().join("bin")).unwrap();
        fs::hard_link(env!("CARGO_BIN_EXE_bench-gate"), &installed).unwrap();
        fs::write(home.path().join(".crates.toml"), format!("[v1]\n\"bench-gate 0.1.0 (git+{url})\" = []")).unwrap();
        let project = Project::new();
        finish(project.program(installed).arg("init")).exits(0);
        assert!(project.read(ACTION).contains(&format!("default: \"{expected}\"\n  args:")), "{url}");
    }
}

#[test]
fn options_that_would_not_stay_text_in_a_workflow_are_refused() {
    let project = Project::new();
    for option in ["--device 'a;b'", "--source '${{ x }}'", "--source https://a:b@h/r", "--manifest ../m", "--action x"]
    {
        project.gate(&format!("init {option}")).exits(2).says("invalid value");
    }
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn completions_know_the_public_commands_and_their_flags() {
    let project = Project::without_git();
    for shell in ["bash", "zsh", "fish"] {
        project
            .gate(&format!("completions {shell}"))
            .exits(0)
            .says("backtest")
            .says("enterprise-server")
            .never_says("kernel-worker");
    }
}

#[test]
fn schemas_describe_the_keys_of_both_files_and_allow_no_others() {
    let project = Project::without_git();
    for (file, key) in [("manifest", "case"), ("thresholds", "rule")] {
        let schema = project.gate(&format!("schema {file}")).exits(0).json();
        assert_eq!(schema["properties"][key]["type"], "array");
        assert_eq!(schema["additionalProperties"], false);
    }
}
