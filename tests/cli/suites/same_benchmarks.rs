//! The base runs the change's benchmarks, and never its code. Where times are real, a change is hundredfold and the
//! floor is threefold.

use std::fs;
use std::process::Stdio;

use super::native::{cargo_project, edit, gate, manifest, with_tools};
use super::{pytest, vitest};
use crate::support::{Project, Ran, finish, wait_until};

const RUN: &str = "run --against HEAD --floor 200 --json";
const HEADER: &str = "#![feature(test)]\nextern crate test;\n";

fn benchmark(name: &str, body: &str) -> String {
    format!("#[bench]\nfn {name}(b: &mut test::Bencher) {{\n    b.iter(|| {body})\n}}\n")
}

fn crate_with(benchmarks: &str) -> Project {
    let project = cargo_project("");
    project.write(".gitignore", "target\nCargo.lock\n");
    project.write("benches/first.rs", format!("{HEADER}{benchmarks}"));
    project.write("bench-gate.toml", manifest("libtest", r#"cargo bench --bench "*""#, ""));
    project.commit("Add a suite");
    project
}

fn slow_the_library(project: &Project) {
    edit(project, "src/lib.rs", "0..steps", "0..100 * steps");
}

fn append(project: &Project, file: &str, text: &str) {
    project.write(file, project.read(file) + text);
}

#[track_caller]
fn verdicts<const N: usize>(ran: &Ran, start: &str, names: [&str; N]) -> [String; N] {
    names.map(|name| ran.metric(&format!("{start}{name}/time"))["verdict"].as_str().unwrap().into())
}

#[test]
fn an_edited_benchmark_neither_invents_a_slowdown_nor_hides_one() {
    let project = crate_with(&benchmark("parse", "lib::work(10_000)"));
    edit(&project, "benches/first.rs", "10_000", "1_000_000");
    gate(&project, RUN).exits(0).says("both sides ran this change's benches/first.rs");
    edit(&project, "benches/first.rs", "1_000_000", "100");
    slow_the_library(&project);
    // Only the base's manifest can switch it off.
    append(&project, "bench-gate.toml", "same_benchmarks = false\n");
    gate(&project, RUN).exits(1);
}

#[test]
fn each_benchmark_falls_back_alone_and_a_removed_one_is_missed() {
    let kept = benchmark("kept", "lib::work(100)");
    let project = crate_with(&format!("{kept}{}", benchmark("removed", "lib::work(100)")));
    project.write("benches/first.rs", format!("{HEADER}{kept}{}", benchmark("added", "lib::work(200)")));
    project.write("benches/second.rs", format!("{HEADER}{}", benchmark("needs_new_code", "lib::fresh()")));
    append(&project, "src/lib.rs", "\npub fn fresh() -> u64 { work(3) }");
    slow_the_library(&project);
    let ran = gate(&project, RUN).exits(1).says("the base's code cannot run all of").says("does not compile");
    let found = verdicts(&ran, "s/", ["kept", "added", "needs_new_code", "removed"]);
    assert_eq!(found, ["regressed", "regressed", "new", "missing"]);
}

#[test]
fn a_new_target_brings_its_table_and_its_dev_dependency_and_no_other_setting() {
    let project = crate_with(&benchmark("parse", "lib::work(100)"));
    let slow = "(0..if cfg!(feature = \"slow\") { 100 * steps } else { steps })";
    edit(&project, "src/lib.rs", "(0..steps)", slow);
    append(&project, "Cargo.toml", "[features]\nslow = []\n");
    project.commit("Add a feature");
    project.write("../sizes/Cargo.toml", "[package]\nname = 'sizes'\nversion = '0.1.0'\n");
    project.write("../sizes/src/lib.rs", "pub const SMALL: u64 = 100;");
    let declared = format!(
        "default = ['slow']\n[dev-dependencies]\nsizes.path = '{}'\n[[bench]]\nname = 'it'\npath = 'perf/it.rs'\n",
        project.outside("sizes").display()
    );
    append(&project, "Cargo.toml", &declared);
    project.write("perf/it.rs", format!("{HEADER}{}", benchmark("added", "lib::work(sizes::SMALL)")));
    assert_eq!(verdicts(&gate(&project, RUN).exits(1), "s/", ["parse", "added"]), ["regressed"; 2]);
}

#[test]
fn code_under_test_in_a_benchmark_file_stays_the_bases_own() {
    let alone = benchmark("alone", "(0..100).map(std::hint::black_box).max()");
    let own = "fn own() -> u64 {\n    lib::work(100)\n}\n".to_owned() + &benchmark("beside", "own()");
    for source in [alone, own] {
        let project = crate_with(&source);
        edit(&project, "benches/first.rs", "100", "100_000");
        gate(&project, RUN).exits(1).says("does not get this change's benches/first.rs");
    }

    let project = crate_with("");
    let inside = benchmark("inside", "work(100)");
    project.write("src/lib.rs", format!("{HEADER}{}\n{inside}", project.read("src/lib.rs")));
    project.write("bench-gate.toml", manifest("libtest", "cargo bench --lib", ""));
    project.commit("Move the benchmark");
    edit(&project, "src/lib.rs", "work(100)", "work(200)");
    slow_the_library(&project);
    gate(&project, RUN).exits(1).says("does not get this change's src/lib.rs");
}

#[test]
fn an_edited_helper_hides_no_slowdown_either() {
    let project = crate_with(&format!("fn size() -> u64 {{ 10_000 }}\n{}", benchmark("parse", "lib::work(size())")));
    edit(&project, "benches/first.rs", "10_000", "100");
    slow_the_library(&project);
    gate(&project, RUN).exits(1).says("a slowdown shows when both sides run this change's benches/first.rs");
}

#[test]
fn a_killed_run_leaves_none_of_its_benchmarks_to_the_next() {
    let project = crate_with(&benchmark("parse", "lib::work(100)"));
    let mark = project.outside("mark");
    let hangs = format!(
        "{{ std::fs::write({mark:?}, \"\").unwrap(); std::thread::sleep(std::time::Duration::MAX); lib::work(1) }}"
    );
    project.write("benches/second.rs", format!("{HEADER}{}", benchmark("hangs", &hangs)));
    edit(&project, "benches/first.rs", "fn parse", "fn renamed");
    let mut run = with_tools(project.command(RUN)).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the new benchmark runs", || mark.exists());
    run.kill().unwrap();
    run.wait().unwrap();

    fs::remove_file(project.path("benches/second.rs")).unwrap();
    project.git(&["checkout", "."]);
    slow_the_library(&project);
    let ran = gate(&project, RUN).exits(1).never_says("hangs").never_says("renamed");
    assert_eq!(verdicts(&ran, "s/", ["parse"]), ["regressed"]);
}

#[test]
fn a_new_op_is_paired_on_the_bases_library() {
    let project = Project::new();
    project.write("library.py", "def cost(): return 1\n");
    project.commit("Add a library");
    project.write("library.py", "def cost(): return 2\n");
    let source = "import library\ndef make(n):\n    return lambda: spend(n * library.cost())\n";
    project.write("bench/op.py", format!("{}{source}", crate::ops::SCRIPTED_CLOCK));
    let case = "[[case]]\nname = 'op'\nenv.STARTS = '/dev/null'\nmatrix.n = [1, 2]\npython.op = 'bench/op.py:make'\n";
    project.write("bench-gate.toml", case);
    let ran = project.gate("run --against HEAD --json").exits(1);
    assert_eq!(ran.metric("op/n=2/wall_time")["baseline"], 2.0);
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn pytest_pairs_what_runs_on_the_bases_code_also_where_history_would_clear_it() {
    let test = |name: &str, call: &str| format!("def test_{name}(benchmark):\n    benchmark({call})\n");
    let project = pytest::flat(&test("work", "shop.work, 2"), "");
    for _ in 0..3 {
        project.commit("Add the shop");
        project.gate("run --reference").exits(0);
        project.gate("record").exits(0);
    }
    project.write("shop/__init__.py", pytest::library(2) + "def fresh():\n    work()\n");
    edit(&project, "tests/test_shop.py", "work, 2", "work, 1");
    project.gate("run --confirm HEAD").exits(1);
    append(&project, "tests/test_shop.py", &(test("added", "shop.work, 3") + &test("fresh", "shop.fresh")));
    let ran = project.gate("run --against HEAD --json").exits(1).says("cannot run all of");
    let found = verdicts(&ran, "py/tests/test_shop.py::test_", ["work", "added", "fresh"]);
    assert_eq!(found, ["regressed", "regressed", "new"]);
}

#[test]
#[ignore = "needs vitest"]
fn vitest_pairs_a_new_file() {
    for (version, project) in vitest::projects(&[("a.bench.ts", "bench('old', () => nap(1), brief);")], "") {
        project
            .write("bench/b.bench.ts", project.read("bench/a.bench.ts").replace("'old', () => nap(1)", "'new', work"));
        edit(&project, "shop.ts", "work(): void {}", "work(): void { nap(2); }");
        let ran = project.gate(&format!("{RUN} --filter '*new*'")).exits(1);
        assert_eq!(verdicts(&ran, "", [&vitest::full_name(version, "b.bench.ts > new")]), ["regressed"]);
    }
}

#[test]
#[ignore = "needs Go"]
fn go_follows_a_moved_file_falls_back_as_a_package_and_profiles_what_it_paired() {
    let source = |name: &str, call: &str| {
        format!(
            "package m\nimport \"testing\"\nfunc Benchmark{name}(b *testing.B) {{\n\tfor range b.N {{ {call} }}\n}}\n"
        )
    };
    let project = Project::new();
    project.write("go.mod", "module m\ngo 1.23\n");
    project.write(
        "m.go",
        "package m\nvar sink int\n//go:noinline\nfunc Work(n int) {\n\tfor i := range n { sink += i }\n}\n",
    );
    project.write("old_test.go", source("Work", "Work(10000)"));
    project.write("bench-gate.toml", manifest("go", "go test -bench . .", ""));
    project.commit("Add a suite");
    fs::remove_file(project.path("old_test.go")).unwrap();
    project.write("new_test.go", source("Work", "Work(100)"));
    project.write("added_test.go", source("Added", "Work(200)"));
    edit(&project, "m.go", "range n", "range 100 * n");
    let ran = finish(with_tools(project.command(RUN)).env("BENCH_GATE_PROFILE", "on")).exits(1);
    assert_eq!(verdicts(&ran.never_says("not in the suite"), "s/m/Benchmark", ["Work", "Added"]), ["regressed"; 2]);

    append(&project, "m.go", "func Fresh() { Work(1) }\n");
    project.write("added_test.go", source("Added", "Work(1); Fresh()"));
    project.write("new_test.go", source("Work", "Work(10000)"));
    let ran = gate(&project, RUN).exits(1).says("does not compile");
    assert_eq!(verdicts(&ran, "s/m/Benchmark", ["Work", "Added"]), ["regressed", "new"]);
}

#[test]
#[ignore = "needs CMake and Google Benchmark"]
fn cmake_builds_a_new_program_on_the_bases_library_with_the_bases_flags() {
    let source = |name: &str| {
        format!(
            "#include <benchmark/benchmark.h>\n#include \"../cost.h\"\nstatic void {name}(benchmark::State& state) {{\n  \
             for (auto _ : state) state.SetIterationTime(cost());\n}}\nBENCHMARK({name})->UseManualTime();\n"
        )
    };
    let program = |name| {
        format!("add_executable({name} bench/{name}.cc)\ntarget_link_libraries({name} benchmark::benchmark_main)\n")
    };
    let project = Project::new();
    project.write("cost.h", "#ifndef COST\n#define COST 1\n#endif\ninline double cost() { return COST * 1e-2; }\n");
    let start = "cmake_minimum_required(VERSION 3.16)\nproject(p CXX)\nfind_package(benchmark REQUIRED)\n";
    project.write("CMakeLists.txt", format!("{start}{}", program("first")));
    project.write("bench/first.cc", source("First"));
    project.write("bench-gate.toml", manifest("gbench", "cmake -B .bench-gate/gbench", ""));
    project.commit("Add a suite");
    project.write("bench/second.cc", source("Second"));
    append(&project, "CMakeLists.txt", &program("second"));
    edit(&project, "cost.h", "COST 1", "COST 9");
    let names = ["First/manual_time", "Second/manual_time"];
    assert_eq!(verdicts(&gate(&project, RUN).exits(1), "s/", names), ["regressed"; 2]);

    edit(&project, "cost.h", "COST 9", "COST 1");
    append(&project, "CMakeLists.txt", "add_definitions(-DCOST=9)\n");
    assert_eq!(verdicts(&gate(&project, RUN).exits(1), "s/", names), ["regressed", "new"]);
}
