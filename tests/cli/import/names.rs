//! Names are stable between runs and never collide.

use serde_json::{Value, json};

use super::{import, metrics};
use crate::formats::{listing, sample};
use crate::manifest::with_manifest;

#[test]
fn a_name_is_the_same_when_its_benchmark_runs_alone() {
    let (go, liger) = (sample("go.txt"), sample("liger.csv"));
    let last_package = &go[go.rfind("goos:").unwrap()..];
    let second_gpu: Vec<&str> = liger.lines().step_by(2).collect();
    for (whole, part) in [(&go, last_package), (&liger, &second_gpu.join("\n"))] {
        let all = metrics(whole);
        assert!(metrics(part).iter().all(|line| all.contains(line)), "{part}");
    }
}

#[test]
fn what_changes_from_run_to_run_stays_out_of_names() {
    let changes = [
        ("benchmarkdotnet.json", "Job-QWERTY", "Job-ASDFGH"),
        ("llama-bench.json", "/models/", "C:\\\\other\\\\"),
        ("llama-bench.json", "\"n_threads\"", "\"use_mmap\": true, \"next_year\": 0, \"n_threads\""),
        ("liger.csv", r#"""M"": 8, ""B"": ""x,y"""#, r#"""B"": ""x,y"", ""M"": 8"#),
        ("criterion.txt", "     Running benches/sum.rs (target/release/deps/sum-af89a080f5835b2c)", ""),
    ];
    for (file, from, to) in changes {
        let text = sample(file);
        assert!(text.contains(from), "{file}");
        assert_eq!(metrics(&text.replace(from, to)), metrics(&text), "{file}");
    }
}

#[test]
fn two_benchmarks_that_the_harness_calls_the_same_are_never_averaged() {
    let binary = |name: &str, time: u32| {
        format!(
            "Running benches/{name}.rs (deps/{name}-0123456789abcdef)\ntest parse ... bench: {time} ns/iter (+/- 1)\n"
        )
    };
    let ran = import(&[binary("json", 100), binary("toml", 900), binary("json", 300)].concat(), "")
        .exits(0)
        .says("rename one");
    assert_eq!(listing(&ran.json()), ["parse/time [json] = 2e-7 s, n=2", "parse/time [toml] = 9e-7 s"]);

    let units = r#"[{"name": "load", "value": 2, "unit": "s"}, {"name": "load", "value": 3, "unit": "kB"}]"#;
    assert_eq!(metrics(units), ["load [s] = 2e0 s", "load [B] = 3e3 B"]);
}

#[test]
fn a_llama_bench_setting_that_is_new_to_us_still_keeps_rows_apart() {
    let row =
        |setting: u32| format!("{{\"model_type\": \"m\", \"n_prompt\": 1, \"novel\": {setting}, \"avg_ts\": 1}}\n");
    let expected = [
        "m/CPU/pp1/tokens_per_second [novel=1] = 1e0 1/s, higher",
        "m/CPU/pp1/tokens_per_second [novel=2] = 1e0 1/s, higher",
    ];
    assert_eq!(metrics(&(row(1) + &row(2))), expected);
}

#[track_caller]
fn assert_names_in_either_order(one: Value, other: Value, expected: [&str; 2]) {
    assert_eq!(metrics(&format!("{one}\n{other}\n")), expected);
    assert_eq!(metrics(&format!("{other}\n{one}\n")), [expected[1], expected[0]]);
}

#[test]
fn namesakes_are_marked_by_what_differs_whatever_their_order() {
    let llama = |path: &str, rate: u32| json!({"model_filename": path, "n_prompt": 1, "avg_ts": rate});
    assert_names_in_either_order(
        llama("/models/base/m.gguf", 1),
        llama("/models/tuned/m.gguf", 2),
        [
            "m/CPU/pp1/tokens_per_second [base] = 1e0 1/s, higher",
            "m/CPU/pp1/tokens_per_second [tuned] = 2e0 1/s, higher",
        ],
    );
    let vllm = |tokens: u32, ms: u32| json!({"completed": 10, "total_output_tokens": tokens, "median_tpot_ms": ms});
    assert_names_in_either_order(
        vllm(1000, 1),
        vllm(1500, 2),
        ["vllm/median_tpot [100 output tokens each] = 1e-3 s", "vllm/median_tpot [150 output tokens each] = 2e-3 s"],
    );
    let reruns = format!("{}\n{}\n", vllm(2113, 1), vllm(2147, 3));
    assert_eq!(metrics(&reruns), ["vllm/median_tpot = 2e-3 s, n=2"]);
}

#[test]
fn gbench_namesakes_are_numbered_as_registered() {
    let row =
        |family: u32, time: u32| json!({"name": "a", "family_index": family, "real_time": time, "time_unit": "s"});
    let shuffled = json!({"benchmarks": [row(7, 9), row(4, 1), row(4, 3)]});
    assert_eq!(metrics(&shuffled.to_string()), ["a/time [#2] = 9e0 s", "a/time [#1] = 2e0 s, n=2"]);
}

#[test]
fn a_name_that_comes_twice_in_one_run_is_two_benchmarks() {
    let rule = "-".repeat(79);
    let header = format!("benchmark name   samples   iterations   mean\n{rule}\n");
    let running = |hash: u32| format!("Running benches/b.rs (deps/b-{hash:016})\n");
    let outputs = [
        "a  time:   [1 s 1 s 1 s]\na  time:   [9 s 9 s 9 s]\n".to_owned(),
        "test a ... bench: 1 s/iter (+/- 0)\ntest a ... bench: 9 s/iter (+/- 0)\n".to_owned(),
        format!("{}a  time:   [1 s 1 s 1 s]\n{}a  time:   [9 s 9 s 9 s]\n", running(1), running(2)),
        format!("{header}a   3   1   1 s\na   3   1   9 s\nAll tests passed\n"),
    ];
    for output in outputs {
        let ran = import(&output, "").exits(0).says("numbered in order");
        assert_eq!(listing(&ran.json()), ["a/time [#1] = 1e0 s", "a/time [#2] = 9e0 s"], "{output}");
    }
    let run = json!({"results": [{"command": "a", "median": 1}, {"command": "a", "median": 9}]});
    assert_eq!(metrics(&format!("{run}\n{run}")), ["a/wall_time [#1] = 1e0 s, n=2", "a/wall_time [#2] = 9e0 s, n=2"]);
}

#[test]
fn a_whole_suite_that_comes_again_is_a_rerun_only_when_imported() {
    let suite = |a: u32| format!("a  time:   [1 s {a} s 9 s]\nb  time:   [1 s 1 s 1 s]\n");
    let ran = import(&(suite(1) + &suite(3)), "").exits(0).says("taken for 2 runs");
    assert_eq!(listing(&ran.json()), ["a/time = 2e0 s, n=2", "b/time = 1e0 s, n=2"]);

    let project = with_manifest("[[case]]\nname = 'core'\ncommand = 'cat output'\nformat = 'criterion'");
    project.write("output", suite(1) + &suite(3));
    assert_eq!(project.gate("run --json --history history").exits(0).metric("core/a/time [#2]")["value"], 3.0);
}
