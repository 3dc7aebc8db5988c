//! The cases that `init` writes for Google Benchmark's programs.

use super::{cases_for, column, project_with};

const SOURCE: &str = "#include <benchmark/benchmark.h>
static void Sum(benchmark::State& state) { for (auto _ : state) for (long n = 0; n < 99; n++) benchmark::DoNotOptimize(n); }
BENCHMARK(Sum);
";

const SWITCHED_OFF: [(&str, &str); 3] = [
    (
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.1)
        project(engine CXX)
        set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/out)
        option(speed \"Build the benchmarks (slow)\" OFF)
        option(BUNDLED \"Use the submodule\" ON)
        option(DOCS \"\" OFF)
        IF (BUNDLED)
          add_subdirectory(vendor/benchmark)
        ELSE ()
          find_package(benchmark REQUIRED)
        ENDIF ()
        if(DOCS) # add_subdirectory(perf)
        endif()
        if(${speed})
          add_subdirectory(perf)
        endif()",
    ),
    (
        "perf/CMakeLists.txt",
        "file(GLOB SOURCES *.cc)
        add_executable(${PROJECT_NAME}_perf ${SOURCES})
        set_target_properties(engine_perf PROPERTIES OUTPUT_NAME sums)
        target_link_libraries(engine_perf benchmark::benchmark_main)",
    ),
    ("perf/sum.cc", SOURCE),
];

#[test]
fn the_options_that_lead_to_a_target_are_set() {
    let cases = cases_for(&SWITCHED_OFF);
    let build = &column(&cases, "build")[0];
    assert!(build.starts_with("cmake -B .bench-gate/gbench -DBUNDLED=OFF -Dspeed=ON -DCMAKE_BUILD_TYPE"), "{build}");
    assert!(build.ends_with("--target engine_perf"), "{build}");
    assert_eq!(column(&cases, "command"), [".bench-gate/gbench/bin/sums"]);
}

#[test]
#[ignore = "needs CMake and Google Benchmark"]
fn a_project_with_its_benchmarks_switched_off_is_measured_unedited() {
    let project = project_with(&SWITCHED_OFF);
    project.commit("Add the engine");
    project.gate("init").exits(0);
    assert_eq!(project.gate("run --json").exits(0).metric("engine_perf/Sum/time")["verdict"], "new");
}

#[test]
fn targets_are_found_through_functions_loops_and_early_returns() {
    let root = "project(engine)\ninclude(Helpers)\noption(NO_PERF \"\" ON)\nadd_subdirectory(perf)
        if(BUILD_TESTING OR ENGINE_BUILD_BENCHMARKS)
          add_executable(late \"\")
          target_sources(late PRIVATE \"${PROJECT_SOURCE_DIR}/late.cc\")
        endif()";
    let helpers = "function(add_perf file)\nget_filename_component(name ${file} NAME_WE)
        add_executable(${name}_perf ${file})\nendfunction()\nmacro(again)\nagain()\nagain()\nendmacro()";
    let perf = "if(NO_PERF)\nreturn()\nendif()\nforeach(part sort hash)\nADD_PERF(${part}.cc)\nendforeach()";
    let cases = cases_for(&[
        ("cpp/CMakeLists.txt", &format!("{root}\nagain()")),
        ("cpp/cmake/Helpers.cmake", helpers),
        ("cpp/perf/CMakeLists.txt", perf),
        ("cpp/perf/sort.cc", SOURCE),
        ("cpp/perf/hash.cc", SOURCE),
        ("cpp/late.cc", SOURCE),
        ("cpp/stray.cc", SOURCE),
    ]);
    assert_eq!(column(&cases, "name"), ["hash_perf", "late", "sort_perf", "stray"]);
    let starts = [
        "cmake -B .bench-gate/gbench -S cpp -DNO_PERF=OFF -DCMAKE",
        "cmake -B .bench-gate/gbench-2 -S cpp -DENGINE_BUILD_BENCHMARKS=ON -DCMAKE",
        "cmake -B .bench-gate/gbench -S cpp -DNO_PERF=OFF -DCMAKE",
        "mkdir -p .bench-gate/gbench/bin && c++",
    ];
    for (build, start) in column(&cases, "build").iter().zip(starts) {
        assert!(build.starts_with(start), "{build}");
    }
}
