use std::env;

use super::native::{assert_regressed, broken, edit, gate, imported, manifest, names};
use crate::support::Project;

const BENCHMARKS: &str = r#"
#include <benchmark/benchmark.h>
#include <cstdio>

static void work(benchmark::State& state, int steps) {
  for (auto _ : state) for (int step = 0; step < steps; step++) benchmark::ClobberMemory(), benchmark::DoNotOptimize(step);
  state.SetItemsProcessed(state.iterations());
}

int main(int count, char** words) {
#ifdef NEWEST
  benchmark::MaybeReenterWithoutASLR(count, words);
#endif
  std::puts("starting up");
  benchmark::RegisterBenchmark("sort<int[2]>(a+b){$}", work, 100);
  benchmark::RegisterBenchmark("twice", work, 200);
  benchmark::RegisterBenchmark("twice", work, 300);
  benchmark::RegisterBenchmark("shared", work, 400)->Threads(2);
  benchmark::RegisterBenchmark("empty", [](benchmark::State& state) { for (auto _ : state) {} });
  benchmark::RegisterBenchmark("fails", [](benchmark::State& state) { work(state, 500); });
  benchmark::RegisterBenchmark("left_out", work, 600);
  benchmark::Initialize(&count, words);
  benchmark::RunSpecifiedBenchmarks();
}
"#;
const COMMAND: &str = "./bench --benchmark_filter=-left_out";

/// `variable` names the folder that the library is installed under.
fn check(variable: &str, defines: &str) {
    let prefix = env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; run .ci/steps/suites"));
    let build = format!(
        "c++ -O2 {defines} bench.cc -o bench -I{prefix}/include -L{prefix}/lib -Wl,-rpath,{prefix}/lib -lbenchmark -pthread"
    );
    let project = Project::new();
    project.write(".gitignore", "/bench\n/plain.json\n");
    project.write("bench.cc", BENCHMARKS);
    project.write("bench-gate.toml", manifest("gbench", COMMAND, &format!("build = '{build}'")));
    project.commit("Add a suite");
    let plain = format!(
        "{build} && {COMMAND} --benchmark_min_time=0.01 --benchmark_out=plain.json >/dev/null 2>&1; cat plain.json"
    );
    let mut plain = names(&imported(&project, "gbench", &plain));
    edit(&project, "bench.cc", "work, 100", "work, 1000");
    edit(&project, "bench.cc", "work, 300", "work, 3000");
    edit(&project, "bench.cc", "work(state, 500)", "state.SkipWithError(\"no such key\")");

    let ran = gate(&project, "run --against HEAD --json").exits(1).says("optimised away");
    assert_regressed(&ran, "s/sort<int[2]>(a+b){$}/time", "shared-core");
    assert_regressed(&ran, "s/twice/time [#2]", "shared-core");
    assert_eq!(ran.metric("s/shared/threads:2/time")["paired"]["method"], "solo");
    let [(name, reason)] = &broken(&ran)[..] else { panic!("{}", ran.stdout) };
    assert!(name == "s/fails" && reason.contains("no such key"), "{name}: {reason}");
    let mut driven = names(&ran.json());
    [&mut plain, &mut driven].into_iter().for_each(|names| names.retain(|name| !name.contains("fails")));
    assert_eq!(driven, plain);
}

#[test]
#[ignore = "needs libbenchmark-dev"]
fn the_distributions_release() {
    check("GBENCH_OLD", "");
}

#[test]
#[ignore = "needs Google Benchmark 1.9"]
fn the_newest_release() {
    check("GBENCH_NEW", "-DNEWEST");
}
