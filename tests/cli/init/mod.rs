//! `init`, `completions` and `schema`.

mod cargo;
mod cmake;
mod go;
mod python;
mod vitest;

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::suites::native::gate;
use crate::support::{Project, finish};

const ACTION: &str = ".github/actions/bench-gate/action.yml";
const WORKFLOW: &str = ".github/workflows/bench.yml";
const NIGHTLY: &str = ".github/workflows/bench-nightly.yml";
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

/// The cases that `init` writes for these files, without trying them.
fn cases_for(files: &[(&str, &str)]) -> Vec<Value> {
    let project = project_with(files);
    gate(&project, "init --no-trial").exits(0);
    cases(&project)
}

fn column(cases: &[Value], key: &str) -> Vec<String> {
    cases.iter().map(|case| case[key].as_str().unwrap_or_default().to_owned()).collect()
}

#[test]
fn with_nothing_to_find_its_stand_in_fails_and_says_what_to_do() {
    let advice = "replace the case named example in bench-gate.toml";
    let project = Project::without_git();
    project
        .gate("init")
        .exits(0)
        .says("Found no benchmarks")
        .says("Replace the stand-in")
        .says("git init")
        .says("`source`");
    project.gate("run").exits(3).says(advice).never_says("No regression");

    let project = Project::new();
    project.gate("init").exits(0);
    project.gate("run --against HEAD").exits(3).says(advice).never_says("No regression");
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
fn the_suggested_command_compares_with_the_last_commit() {
    let project = project_with(&[("notes.txt", "")]);
    project.commit("Take notes");
    project.gate("init").exits(0).says("bench-gate run --against HEAD\n").never_says("first commit");
    project.write("bench-gate.toml", "[[case]]\nname = 'example'\ncommand = 'echo time 5 ms'\nformat = 'lines'\n");
    assert_eq!(project.gate("run --against HEAD --json").exits(0).metric("example/time")["verdict"], "unchanged");
}

#[test]
fn a_second_init_says_when_its_options_were_not_applied() {
    let project = Project::new();
    project.gate("init").exits(0);
    let hosted = project.read(WORKFLOW);
    project.gate("init").exits(0).says("bench.yml, which is up to date").never_says("differ");
    let again = project.gate("init --runner dedicated").exits(0).says("bench-gate.toml, which differs");
    again.says("were not applied").says(&format!("run init again: {WORKFLOW}")).never_says("Label a self-hosted");
    assert_eq!(project.read(WORKFLOW), hosted);
}

#[test]
fn submodules_are_checked_out_where_there_are_some() {
    for (file, wanted) in [(".gitmodules", true), ("notes.txt", false)] {
        let project = project_with(&[(file, "")]);
        project.gate("init").exits(0);
        for workflow in [WORKFLOW, NIGHTLY].map(|path| project.read(path)) {
            let checkouts = if wanted { workflow.matches("actions/checkout@").count() } else { 0 };
            assert_eq!(workflow.matches("\n          submodules: recursive\n").count(), checkouts, "{workflow}");
        }
    }
}

#[test]
fn the_jobs_that_measure_fetch_large_files_where_there_are_some() {
    let rule = "*.bin filter=lfs diff=lfs merge=lfs -text\n";
    for (file, content, wanted) in
        [(".gitattributes", rule, 1), ("vendor/data/.gitattributes", rule, 1), (".gitattributes", "# filter=lfs\n", 0)]
    {
        for is_committed in [false, true] {
            let project = project_with(&[(file, content)]);
            is_committed.then(|| project.commit("Keep large files apart"));
            project.gate("init").exits(0);
            for workflow in [WORKFLOW, NIGHTLY].map(|path| project.read(path)) {
                let (measuring, later) = workflow.split_once("name: Measure").unwrap();
                assert_eq!(measuring.matches("\n          lfs: true\n").count(), wanted, "{file}: {workflow}");
                assert!(!later.contains("lfs:"), "{workflow}");
            }
        }
    }
}

#[test]
fn a_dedicated_runner_is_told_what_pinning_needs() {
    let project = Project::new();
    project.gate("init --runner dedicated").exits(0).says("needs root");
    assert!([WORKFLOW, NIGHTLY].iter().all(|path| project.read(path).contains("sudo --preserve-env=")));
}

#[test]
fn a_source_that_cannot_be_installed_or_committed_is_refused_without_being_repeated() {
    let project = Project::new();
    for (source, advice) in [
        ("git@git.example:s3cret/gate.git", "ssh://USER@HOST/PATH"),
        ("https://s3cret@git.example/gate", "would be committed"),
        ("ssh://git:s3cret@git.example/gate", "would be committed"),
        ("https://git.example/gate?token=s3cret", "would be committed"),
        ("https://me:s3cret/x@git.example/gate", "not a valid URL"),
        ("https://git.example/gate.tar.gz", "checksum"),
    ] {
        project.gate(&format!("init --source '{source}'")).exits(2).says(advice).never_says("s3cret");
    }
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    project.gate("init --source ssh://git@git.example/gate.git").exits(0);
}

#[test]
fn pytest_go_and_google_benchmark_are_found_with_the_steps_that_they_need() {
    let registered = "static void Sort(benchmark::State& state) {}\nBENCHMARK(Sort);\n";
    let project = project_with(&[
        ("{odd} name/a_test.py", "def test_sort(\n    data,\n    benchmark,\n): pass\n"),
        ("tests/test_plain.py", "def test_benchmark_is_only_a_word(): pass\n"),
        ("server/go.mod", "module server\n"),
        ("server/route/route_test.go", "package route\n\nfunc BenchmarkRoute(b *testing.B) {}\n"),
        ("CMakeLists.txt", "add_executable(tool main.cc)\nadd_executable(speed\n  perf/a.cc perf/b.cc)\n"),
        ("perf/a.cc", registered),
        ("perf/b.cc", registered),
    ]);
    project.gate("init --no-trial").exits(0);
    let cases = cases(&project);
    assert_eq!(column(&cases, "name"), ["pytest", "server", "gbench"]);
    assert_eq!(column(&cases, "suite"), ["pytest-benchmark", "go", "gbench"]);
    assert!(column(&cases, "command")[0].ends_with("pytest '{{odd}} name'"), "{:?}", cases[0]);
    assert_eq!(cases[1]["command"], "go test -bench . -benchmem ./...");
    let workflow = project.read(WORKFLOW);
    assert!(["setup-python", "go-version: stable", "libbenchmark-dev"].iter().all(|step| workflow.contains(step)));
}

#[test]
fn a_missing_tool_is_named_before_anything_is_built_and_the_case_is_still_written() {
    let project =
        project_with(&[("go.mod", "module m\n"), ("a_test.go", "package m\n\nfunc BenchmarkA(b *testing.B) {}\n")]);
    let git = finish(project.program("sh").args(["-c", "command -v git"])).stdout;
    fs::create_dir(project.outside("bin")).unwrap();
    symlink(git.trim(), project.outside("bin/git")).unwrap();
    let ran = finish(project.command("init").env("PATH", project.outside("bin"))).exits(0);
    ran.says("go is not installed").says("does not work yet: install Go").never_says("building");
    assert_eq!(column(&cases(&project), "suite"), ["go"]);
}

#[test]
fn a_trial_executes_each_case_and_fails_if_one_is_broken() {
    let manifest = "[[case]]\nname = 'a'\nbuild = 'touch built'\ncommand = 'cat built'\n[[case]]\nname = 'b'\ncommand = 'cat absent'\n";
    let project = project_with(&[("bench-gate.toml", manifest)]);
    project.gate("check").exits(0);
    assert!(!project.path("built").exists());
    project.gate("check --trial --filter a").exits(0).says("The trial passed: 1 benchmark ran.");
    project.gate("check --trial").exits(3).says("broken: b exited with code 1").says("| cat: absent");
    let report = project.gate("check --trial --json").exits(3).json();
    assert_eq!(report["cases"][0]["trial"]["broken"], json!([]));
    assert_eq!(report["cases"][1]["trial"]["broken"][0]["reason"], "exited with code 1");
}

#[test]
fn cuda_files_become_a_compile_only_case_and_programs_a_traced_one() {
    let optional = "#ifdef WITH_TORCH\n#include <torch/extension.h>\n#endif\n#include <ops/common.cuh>\n";
    let project = project_with(&[
        ("kernels/saxpy.cu", SAXPY),
        ("kernels/instance.cu", optional),
        ("kernels/binding.cu", &format!("#include <torch/extension.h>\n{SAXPY}")),
        ("include/ops/common.cuh", SAXPY),
    ]);
    // Whatever this machine has, nothing is compiled here.
    let init = |line: &str| {
        let _ = fs::remove_file(project.path("bench-gate.toml"));
        let ran = finish(project.command(line).env("BENCH_GATE_NVCC", project.outside("absent"))).exits(0);
        (ran, toml::from_str::<Value>(&project.read("bench-gate.toml")).unwrap()["case"].clone())
    };
    let (ran, cases) = init("init");
    ran.says("Left out kernels/binding.cu: it needs torch/extension.h");
    let expected =
        json!({"source": ["kernels/*.cu", "!kernels/binding.cu"], "include": ["include"], "arch": ["sm_90"]});
    assert_eq!(cases, json!([{"name": "kernels", "kernel": expected}]));
    assert!(["--against base", "nvidia-cuda-nvcc"].iter().all(|text| project.read(WORKFLOW).contains(text)));

    project.write("dev/gemm.cu", "#include <cublas_v2.h>\nint main() { }\n");
    let (_, cases) = init("init");
    assert_eq!((&cases[1]["matrix"], &cases[1]["gpu_trace"]), (&json!({"program": ["dev/gemm"]}), &json!(true)));
    assert!(cases[1]["build"].as_str().unwrap().ends_with("-lcublas -lcublasLt"));
    let (ran, cases) = init("init --runner hosted");
    ran.says("no GPU");
    assert_eq!(cases.as_array().unwrap().len(), 1);
}

#[test]
fn the_source_is_the_one_given_or_the_one_that_cargo_installed_from() {
    let project = Project::new();
    project.gate("init --source https://git.example/gate#v1").exits(0).never_says("`source`");
    assert!(project.read(ACTION).contains("default: \"https://git.example/gate#v1\"\n  source-token:"));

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
        assert!(project.read(ACTION).contains(&format!("default: \"{expected}\"\n  source-token:")), "{url}");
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
