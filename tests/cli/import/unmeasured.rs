//! What a harness failed to measure is broken, never absent.

use serde_json::json;

use super::{import, metrics};
use crate::support::Project;

const GOOD: &str = "test good ... bench: 1 s/iter (+/- 0)\n";

#[track_caller]
fn broken(text: &str) -> Vec<String> {
    metrics(text).iter().filter_map(|line| line.strip_prefix("broken: ")).map(str::to_owned).collect()
}

#[test]
fn a_log_in_which_cargo_failed_has_no_verdict() {
    let project = Project::without_git();
    project.write("before", GOOD);
    project.write("after", format!("{GOOD}error: bench failed, to rerun pass `-p support --lib`\n"));
    project.gate("import before --out before.json").exits(0);
    project.gate("import after").exits(0);
    project.gate("report --baseline before.json").exits(3).says("cargo says `error: bench failed, to rerun");
    for results in ["good  time:   [1 s 1 s 1 s]\n", "good 1 s\n"] {
        assert_eq!(broken(&format!("{results}error: could not compile `store` (bench \"put\")\n")), ["cargo bench"]);
    }
}

#[test]
fn results_split_by_a_log_line_are_detected() {
    let split = "test lex ... Criterion.rs ERROR: no such file\nbench:  46,100 ns/iter (+/- 300)\n";
    assert_eq!(metrics(split), ["lex/time = 4.61e-5 s"]);
    assert_eq!(metrics(&format!("a  time:   [1 s 1 s 1 s]\n{split}")), ["a/time = 1e0 s", "lex/time = 4.61e-5 s"]);
    let criterion = "Benchmarking long: Warming up for 3 s\nlong\nWARN slow disk\n   time:   [1 s 1 s 1 s]\n";
    assert_eq!(metrics(criterion), ["long/time = 1e0 s"]);
}

#[test]
fn a_benchmark_that_started_and_gave_no_result_is_broken() {
    let warming = |name: &str| format!("Benchmarking {name}: Warming up for 3 s\n");
    let timed = "good  time:   [1 s 1 s 1 s]\n";
    let divan = "t  fastest │ slowest │ median │ mean │ samples │ iters\n├─ lost   │ │ │ │ │\n\
                 ╰─ good  1 s │ 1 s │ 1 s │ 1 s │ 1 │ 1\n";
    for (text, name) in [
        (format!("test lost ... oh no\n{GOOD}"), "lost"),
        (format!("{GOOD}test lost ... bench: NaN ns/iter (+/- 0)\ntest result: ok.\n"), "lost"),
        (format!("{}{}{timed}", warming("lost"), warming("good")), "lost"),
        (format!("lost  time:   [NaN s NaN s NaN s]\n{timed}"), "lost"),
        (divan.into(), "t/lost"),
        ("BenchmarkLost \tout of memory\nBenchmarkGood \t 1\t 1 ns/op\n".into(), "BenchmarkLost"),
    ] {
        assert_eq!(broken(&text), [name], "{text}");
    }
    let out_of_order = format!("{}{}first  time:   [1 s 1 s 1 s]\n{timed}", warming("first"), warming("good"));
    assert_eq!(broken(&out_of_order), [""; 0]);
}

#[test]
fn a_record_without_its_value_is_broken() {
    let gbench = |lost| json!({"benchmarks": [{"name": "good", "real_time": 1}, lost]});
    for (document, name) in [
        (gbench(json!({"name": "lost", "run_type": "iteration"})), "lost"),
        (gbench(json!({"name": "lost", "real_time": 0, "iterations": 0})), "lost"),
        (json!([{"name": "good", "value": 1}, {"name": "lost", "unit": "ms"}]), "lost"),
        (json!({"good": {"latency": {"value": 1}}, "lost": {"latency": {"value": "NaN"}}}), "lost/latency"),
        (json!({"median_ttft_ms": null, "mean_ttft_ms": 1}), "vllm/median_ttft"),
    ] {
        assert_eq!(broken(&document.to_string()), [name], "{document}");
    }
}

#[test]
fn no_other_time_stands_in_for_an_nvbench_states_own() {
    let state = |name: &str, summaries: &[(&str, &str)]| {
        let summary = |(tag, value): &(&str, &str)| json!({"tag": tag, "data": [{"name": "value", "value": value}]});
        json!({"name": name, "summaries": summaries.iter().map(summary).collect::<Vec<_>>()})
    };
    let (cold, batch) = ("nv/cold/time/gpu/mean", "nv/batch/time/gpu/mean");
    let states = [
        state("good", &[(cold, "1")]),
        state("none", &[("nv/cold/sample_size", "0"), (cold, "0")]),
        state("nan", &[(cold, "-nan"), (batch, "1")]),
        state("empty", &[]),
    ];
    let text = json!({"benchmarks": [{"name": "scan", "states": states}]}).to_string();
    assert_eq!(broken(&text), ["scan/none", "scan/nan", "scan/empty"]);
    import(&text, "").exits(0).says("scan/none is broken: it has no samples");
}

#[test]
fn requests_that_sglang_lost_are_never_green() {
    let project = Project::without_git();
    let import = |completed: u32, details: &str, out: &str| {
        let load = r#""backend": "sglang", "dataset_name": "random", "request_rate": Infinity, "max_concurrency": 4"#;
        let figures = r#""output_throughput": 900.0, "median_ttft_ms": 20.0, "median_tpot_ms": 5.0"#;
        project.write("run.jsonl", format!("{{{load}, \"completed\": {completed}, {figures}{details}}}\n"));
        project.gate(&format!("import run.jsonl {out}")).exits(0);
    };
    import(4, "", "--out before.json");
    import(4, "", "");
    project.gate("report --baseline before.json").exits(0);
    import(3, "", "");
    let ran = project.gate("report --baseline before.json --json").exits(3).says("with completed 4 → 3");
    assert_eq!(ran.metric("sglang/random/max_concurrency=4/median_ttft")["verdict"], "inconclusive");
    import(3, r#", "errors": ["", "Traceback", "", ""]"#, "");
    project.gate("report --baseline before.json").exits(3).says("1 of its requests failed");
}
