//! Programs that are linked again in other orders. Their times are scripted.

use std::collections::BTreeSet;

use super::native::{OWN_BENCHMARKS, cargo_project, edit, gate, manifest, with_tools};
use crate::support::{Project, finish};

const GO: &str = r#"package p
import "testing"
var edition string
func BenchmarkWork(b *testing.B) {
	cost := 100.0
	if edition == "a= b" { cost = 100 + 0 }
	b.ReportMetric(cost, "ns/op")
}
"#;

#[test]
#[ignore = "needs Go"]
fn go_keeps_the_projects_link_flags_wherever_they_are_set() {
    let (sets, other) = ("-X 'p.edition=a= b'", "-ldflags=fmt=-X=p.edition=none");
    for (flags, variable, written) in [
        (String::new(), format!(r#"-trimpath "--ldflags={sets}""#), String::new()),
        (other.to_owned(), String::new(), format!(r#"GOFLAGS="-ldflags=all={sets}""#)),
        (format!(r#"-ldflags "./...={sets}" {other}"#), "-ldflags=-s".to_owned(), String::new()),
    ] {
        let project = Project::new();
        project.write("go.mod", "module p\ngo 1.23\n");
        let command = format!("go test -bench . -benchtime 1x -cpu 1 {flags}");
        project.write("bench-gate.toml", format!("[[case]]\nname = 's'\nsuite = 'go'\ncommand = {command:?}"));
        project.write("p_test.go", GO);
        project.commit("Add a suite");
        edit(&project, "p_test.go", "+ 0", "+ 8");
        std::fs::write(project.outside("go.env"), written).unwrap();
        let mut run = with_tools(project.command("run --against HEAD --json"));
        let ran = finish(run.env("GOFLAGS", variable).env("GOENV", project.outside("go.env"))).exits(1);
        assert_eq!(ran.metric("s/p/BenchmarkWork/time")["paired"]["method"], "layouts", "{flags}");
    }
}

#[test]
fn cargo_is_not_built_again_without_the_projects_own_wrapper() {
    let project = cargo_project("");
    let benchmark = "#![feature(test)]\nextern crate test;\n#[cfg(not(wrapped))] compile_error!(\"unwrapped\");\n\
                     #[bench] fn work(b: &mut test::Bencher) { b.iter(|| lib::work(100)) }";
    project.write("benches/work.rs", benchmark);
    project.write("wrap", "#!/bin/sh\nexec \"$@\" --cfg wrapped\n");
    finish(project.program("chmod").args(["+x", "wrap"])).exits(0);
    project.write(".cargo/config.toml", "build.rustc-workspace-wrapper = './wrap'");
    project.write("bench-gate.toml", manifest("libtest", "cargo bench --bench work", OWN_BENCHMARKS));
    project.commit("Add a suite");
    edit(&project, "benches/work.rs", "100", "1000");
    finish(with_tools(project.command("run --against HEAD")).env("BENCH_GATE_PROFILE", "on")).exits(1);
    assert!(!project.path(".bench-gate/rustc-with-symbols").exists());
}

const CMAKE: &str = "cmake_minimum_required(VERSION 3.14)
project(engine CXX)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
find_package(benchmark REQUIRED)
add_library(loaded SHARED loaded.cc)
set_target_properties(loaded PROPERTIES VERSION 1.2.3 SOVERSION 1)
add_library(archived STATIC one-part.cc other.cc)
target_link_libraries(archived loaded)
add_subdirectory(perf)";
const PERF: &str = "add_executable(speed speed.cc)\ntarget_link_libraries(speed archived benchmark::benchmark_main)";
const SPEED: &str = r#"
#include <benchmark/benchmark.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <errno.h>
long loaded(), one(), other();
static void Work(benchmark::State& state) {
  bool is_shuffled = strstr(program_invocation_name, "shuffled");
  for (auto _ : state) state.SetIterationTime(false ? 1.08e-2 : 1e-2);
  if (!is_shuffled) return;
  FILE* places = fopen(getenv("PLACES"), "a");
  fprintf(places, "%ld %ld %ld %ld\n", loaded() % 4096, one() % 4096, long(&Work) % 4096, one() - other());
  fclose(places);
}
BENCHMARK(Work)->UseManualTime();
"#;

/// The head reports a time that is 8% worse where `luck` holds.
fn cmake_project(options: &str, luck: &str) -> Project {
    let project = Project::new();
    for (file, function) in [("loaded.cc", "loaded"), ("one-part.cc", "one"), ("other.cc", "other")] {
        project.write(file, format!("static void here() {{}}\nlong {function}() {{ return long(&here); }}"));
    }
    project.write("CMakeLists.txt", CMAKE);
    project.write("perf/CMakeLists.txt", PERF);
    project.write("perf/speed.cc", SPEED);
    let command = format!("cmake -B .bench-gate/gbench -DCMAKE_BUILD_TYPE=Release {options}");
    let keys = format!("env.PLACES = '{}'", project.outside("places").display());
    project.write("bench-gate.toml", manifest("gbench", &command, &keys));
    project.commit("Add a suite");
    edit(&project, "perf/speed.cc", "false", luck);
    project
}

#[test]
#[ignore = "needs CMake and Google Benchmark"]
fn a_red_that_only_the_build_of_make_has_is_layout() {
    let ran = gate(&cmake_project("", "!is_shuffled"), "run --against HEAD --json").exits(0);
    assert_eq!(ran.metric("s/Work/manual_time/time")["layout"], true);
}

#[test]
#[ignore = "needs CMake, Ninja and Google Benchmark"]
fn a_red_holds_while_the_code_of_the_program_and_of_its_libraries_moves() {
    for options in ["", "-G Ninja"] {
        let project = cmake_project(options, "true");
        let ran = gate(&project, "run --against HEAD --json").exits(1);
        assert_eq!(ran.metric("s/Work/manual_time/time")["paired"]["method"], "layouts", "{options}");
        let places = std::fs::read_to_string(project.outside("places")).unwrap();
        // The two sides alone would give two.
        for column in 0..4 {
            let seen: BTreeSet<_> = places.lines().map(|line| line.split(' ').nth(column)).collect();
            assert!(seen.len() > 2, "{options}: column {column} of {places}");
        }
        assert_eq!(project.git(&["status", "--porcelain"]), "M perf/speed.cc");
    }
}
