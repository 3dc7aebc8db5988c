//! One iteration's allocations, in each harness. The benchmark `work` makes two, of 100 and 200 bytes, and holds
//! both; the change adds one of 50. Times are not gated, so that no verdict depends on the machine.

use super::native::{cargo_project, edit, manifest, with_tools};
use super::{asv, pytest, vitest};
use crate::allocations::{NO_TIMES, assert_red_at, figures};
use crate::support::{Project, Ran, finish};

const RUST: &str = "use std::hint::black_box;
pub fn work() -> (Vec<u8>, Vec<u8>) {
    (black_box(Vec::with_capacity(100)), label())
}
fn label() -> Vec<u8> {
    // HERE
    black_box(Vec::with_capacity(200))
}";

fn gate(project: &Project, flags: &str) -> Ran {
    let mut command = with_tools(project.command(&format!("run --against HEAD --allocations --json {flags}")));
    finish(command.env("BENCH_GATE_PROFILE", "on"))
}

/// Commits, and finds equal sides equal. Returns their figures, and the run with `extra` in `file`.
#[track_caller]
fn with_one_more(project: &Project, benchmark: &str, file: &str, extra: &str) -> ([f64; 3], Ran) {
    project.write("thresholds.toml", NO_TIMES);
    project.commit("Add a suite");
    let equal = gate(project, "--all").exits(0);
    assert_eq!(equal.metric(&format!("{benchmark}/allocated_bytes"))["change_pct"], 0.0);
    let mark = if file.ends_with(".py") { "# HERE" } else { "// HERE" };
    edit(project, file, mark, extra);
    (figures(&equal, benchmark), gate(project, "").exits(1))
}

fn check_rust(harness: &str, dependency: &str, benchmarks: &str) {
    let project = cargo_project(&format!(
        "[dev-dependencies]\n{dependency}\n[[bench]]\nname = 'all'\nharness = {}\n",
        harness == "libtest"
    ));
    project.write("src/lib.rs", RUST);
    project.write("benches/all.rs", benchmarks);
    project.write("bench-gate.toml", manifest(harness, "cargo bench --bench all", ""));
    let name = if harness == "divan" { "s/all/work" } else { "s/work" };
    let (equal, ran) = with_one_more(&project, name, "src/lib.rs", "black_box(Vec::<u8>::with_capacity(50));");
    assert_eq!([equal, figures(&ran, name)], [[2.0, 300.0, 300.0], [3.0, 350.0, 300.0]]);
    assert_red_at(&ran.metric(&format!("{name}/allocations")), "label", "src/lib.rs:6");
}

#[test]
fn libtest_counts_one_iteration() {
    let source = "#![feature(test)]\nextern crate test;\n#[bench] fn work(b: &mut test::Bencher) { b.iter(lib::work) }";
    check_rust("libtest", "", source);
}

#[test]
#[ignore = "needs crates.io"]
fn compiled_criterion_counts_one_iteration() {
    let source = "fn all(it: &mut criterion::Criterion) { it.bench_function(\"work\", |b| b.iter(lib::work)); }
        criterion::criterion_group!(benches, all);\ncriterion::criterion_main!(benches);";
    check_rust("criterion", "criterion = { version = '0.5', default-features = false }", source);
}

#[test]
#[ignore = "needs crates.io"]
fn compiled_divan_counts_one_iteration() {
    let source = "fn main() { divan::main() }\n#[divan::bench] fn work() { lib::work(); }";
    check_rust("divan", "divan = '0.1'", source);
}

#[test]
#[ignore = "needs Google Benchmark"]
fn compiled_google_benchmark_counts_one_iteration() {
    let library = "#include <vector>
void *volatile kept;
std::vector<char> label() {
  // HERE
  return std::vector<char>(200);
}";
    let benchmarks = "#include <benchmark/benchmark.h>\nstd::vector<char> label();\nextern void *volatile kept;
static void work(benchmark::State& state) {
  std::vector<std::vector<char>> prepared(40, std::vector<char>(1000));
  for (auto _ : state) { std::vector<char> name(100), other = label(); kept = name.data(); }
}\nstd::vector<std::vector<char>> registered(99, std::vector<char>(8));\nBENCHMARK(work);\nBENCHMARK_MAIN();";
    let project = Project::new();
    project.write(".gitignore", "/bench");
    project.write("label.cc", library);
    project.write("bench.cc", benchmarks);
    let build = "build = 'c++ -O2 -g label.cc bench.cc -o bench -lbenchmark -pthread'";
    project.write("bench-gate.toml", manifest("gbench", "./bench", build));
    let (equal, ran) = with_one_more(&project, "s/work", "label.cc", "kept = std::vector<char>(50).data();");
    assert_eq!([equal, figures(&ran, "s/work")], [[2.0, 300.0, 300.0], [3.0, 350.0, 300.0]]);
    assert_red_at(&ran.metric("s/work/allocations"), "label", "label.cc:4");
}

#[test]
#[ignore = "needs Go"]
fn compiled_go_reports_its_own() {
    let project = Project::new();
    project.write("go.mod", "module m\ngo 1.21\n");
    project.write("m.go", "package m\nvar kept []byte\nfunc work() {\n\tkept = make([]byte, 128)\n\t// HERE\n}\n");
    let benchmark = "func BenchmarkWork(b *testing.B) { for i := 0; i < b.N; i++ { work() } }";
    project.write("m_test.go", format!("package m\nimport \"testing\"\n{benchmark}"));
    project.write("bench-gate.toml", manifest("go", "go test -bench . -cpu 1", ""));
    project.write("thresholds.toml", NO_TIMES);
    project.commit("Add a suite");
    edit(&project, "m.go", "// HERE", "kept = make([]byte, 64)");
    let ran = gate(&project, "").exits(1);
    let sides = |measure| {
        let metric = ran.metric(&format!("s/m/BenchmarkWork/{measure}"));
        ["baseline", "value"].map(|key| metric[key].as_f64().unwrap())
    };
    assert_eq!([sides("allocations"), sides("allocated_bytes")], [[1.0, 2.0], [128.0, 192.0]]);
}

const PYTHON: &str = "import random\nSIZE = random.randrange(50, 500)\ndef work():\n    return bytes(SIZE), label()\ndef label():\n    # HERE\n    return bytes(200)\n";

fn check_python(project: &Project, benchmark: &str) {
    project.write("shop/heap.py", PYTHON);
    let ([count, bytes, _], ran) = with_one_more(project, benchmark, "shop/heap.py", "bytes(50)");
    // An object of bytes has a header of 33.
    assert_eq!(figures(&ran, benchmark)[..2], [count + 1.0, bytes + 83.0]);
    assert!((2.0..6.0).contains(&count), "{count}");
    assert_red_at(&ran.metric(&format!("{benchmark}/allocations")), "label", "shop/heap.py:6");
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn scripted_pytest_counts_one_call() {
    let tests = "from shop import heap\n@pytest.mark.benchmark(timer=time.perf_counter)\n\
                 def test_work(benchmark):\n    prepared = bytes(1 << 20)\n    benchmark(heap.work)\n";
    check_python(&pytest::flat(tests, ""), "py/tests/test_shop.py::test_work");
}

#[test]
#[ignore = "needs asv"]
fn scripted_asv_counts_one_call() {
    let benchmarks = "from shop import heap\ndef time_work():\n    heap.work()\ndef track_size():\n    return 3\n";
    check_python(&asv::project(benchmarks, ""), "asv/basket.time_work");
}

#[test]
#[ignore = "needs vitest"]
fn scripted_vitest_says_that_it_cannot_be_counted() {
    let (_, project) = vitest::projects(&[("a.bench.js", "bench('work', work, brief);")], "").remove(0);
    project.gate("run --allocations").exits(0).says("JavaScript has a heap of its own");
    assert!(!project.read(".bench-gate/results.json").contains("/allocations\""));
}
