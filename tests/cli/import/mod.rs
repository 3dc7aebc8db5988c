//! `import` and `history import`, beyond what each format's own sample shows.

mod damaged;
mod encodings;
mod history;
mod names;
mod newer_tools;
mod prints;
mod spreadsheets;
mod tract;
mod unmeasured;

use std::fs::File;

use crate::formats::{listing, sample};
use crate::support::{Project, Ran, finish};

const RESULTS: &str = ".bench-gate/results.json";

fn import(text: &str, options: &str) -> Ran {
    let project = Project::without_git();
    project.write("output", text);
    project.gate(&format!("import output --json {options}"))
}

#[track_caller]
fn metrics(text: &str) -> Vec<String> {
    listing(&import(text, "").exits(0).json())
}

#[test]
fn stdin_becomes_a_results_file_of_this_commit() {
    let project = Project::new();
    project.write("output", sample("hyperfine.json"));
    let stdin = File::open(project.path("output")).unwrap();
    finish(project.command("import - --case cli --device box").stdin(stdin)).exits(0).says("cli/false is broken");
    let results = project.read_json(RESULTS);
    assert_eq!(results["device"], "box");
    assert_eq!(results["commit"], project.git(&["rev-parse", "HEAD"]));
    assert_eq!(results["metrics"][0]["name"], "cli/./sort \"a b\"/n=1/wall_time");
    assert_eq!(results["metrics"][0]["stats"]["max"], 0.9);
}

#[test]
fn several_files_are_more_runs_and_each_must_hold_results() {
    let project = Project::without_git();
    for (file, nanoseconds) in [("a", 10), ("b", 90), ("c", 20)] {
        project.write(file, format!("BenchmarkSum 5 {nanoseconds} ns/op\n"));
    }
    project.write("empty", "");
    assert_eq!(listing(&project.gate("import a b c --json").exits(0).json()), ["BenchmarkSum/time = 2e-8 s, n=3"]);
    project.gate("import a empty").exits(2).says("empty: no results: the output is empty");
}

#[test]
fn a_failed_import_leaves_no_old_results_and_never_eats_its_input() {
    let project = Project::without_git();
    project.write("good", sample("go.txt"));
    project.gate("import good").exits(0);
    project.gate("import absent").exits(2).says("cannot read absent");
    assert!(!project.path(RESULTS).exists());
    project.gate("import good --out ./good").exits(2).says("both read and written");
    assert_eq!(project.read("good"), sample("go.txt"));
}

#[test]
fn one_cargo_bench_can_hold_three_harnesses() {
    let text = ["criterion.txt", "libtest.txt", "divan.txt"].map(sample).concat();
    let all = listing(&import(&text, "").exits(0).says("from criterion and libtest and divan").json());
    let mut apart = ["criterion.txt", "libtest.txt", "divan.txt"].map(|file| metrics(&sample(file))).concat();
    apart.sort_by_key(|line| line.starts_with("broken"));
    assert_eq!(all, apart);
}

#[test]
fn lines_are_detected_but_a_build_log_is_not() {
    assert_eq!(metrics("loading\ndecode 41.5 tok/s\n"), ["decode = 4.15e1 1/s, higher, n=1"]);
    assert_eq!(
        metrics("{\"name\": \"hits\", \"value\": 3, \"better\": \"higher\"}\n"),
        ["hits = 3e0 count, higher, n=1"]
    );
    import("Compiled 12 files\nwarnings 3\n", "").exits(2).says("no results in any format (tried lines, criterion,");
}

#[test]
fn an_actions_log_reads_as_the_plain_output() {
    let log: String =
        sample("divan.txt").lines().map(|line| format!("2026-06-17T03:00:00.1234567Z {line}\n")).collect();
    assert_eq!(metrics(&log), metrics(&sample("divan.txt")));
}

#[test]
fn catch2_without_analysis_and_with_a_name_beside_its_rows() {
    let (rule, end) = ("-".repeat(79), "=".repeat(79));
    let table =
        |last: &str, rows: &str| format!("benchmark name   samples   iterations   {last}\n{rule}\n{rows}{end}\n");
    assert_eq!(
        metrics(&table("mean", "a\nlong one   3   1432   51.5 ns\nb   3   1   2 m\n")),
        ["a long one/time = 5.15e-8 s", "b/time = 1.2e2 s"]
    );
    let beside = "fib 10 with   100   208   7.1 ms\na long name   344 ns   341 ns   349 ns\n   19 ns   11 ns   29 ns\n";
    assert_eq!(metrics(&table("est run time", beside)), ["fib 10 with a long name/time = 3.44e-7 s"]);
}

#[test]
fn vllm_figures_are_inconclusive_when_some_requests_failed() {
    let results = import(r#"{"num_prompts": 10, "completed": 7, "median_ttft_ms": 5}"#, "").exits(0).json();
    assert_eq!(results["metrics"][0]["inconclusive"], "3 of its requests failed");
    assert_eq!(results["broken"][0]["case"], "vllm/num_prompts=10");
    assert_eq!(metrics(r#"{"avg_latency": 4, "latencies": [1, 2, 9]}"#), ["vllm/latency = 2e0 s, n=3"]);
}

#[test]
fn hard_spaces_and_respelled_numbers_change_nothing() {
    let changes = [
        ("libtest.txt", " ", "\u{a0}"),
        ("hyperfine.json", "[0, 0, 0]", "[0.0, \"0\", 0]"),
        ("vllm.json", "\"completed\": 0", "\"completed\": 0.0"),
        ("vllm.json", ": 140", ": \"140\""),
        ("gbench.json", "\"cpu_time\": 9", "\"label\": \"12\", \"cpu_time\": \"9\""),
        ("jmh.json", "3000000", "3e6"),
        ("nvbench.json", "\"id\": 1", "\"id\": 1.0"),
    ];
    for (file, from, to) in changes {
        let text = sample(file);
        assert!(text.contains(from), "{file}");
        assert_eq!(metrics(&text.replace(from, to)), metrics(&text), "{file}");
    }
}
