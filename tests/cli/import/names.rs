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
    let sweep = metrics(&format!("{}\n{}\n", vllm(1500, 2), vllm(1000, 1)));
    assert_eq!(
        [&sweep[2], &sweep[0]],
        ["vllm/median_tpot [100 output tokens each] = 1e-3 s", "vllm/median_tpot [150 output tokens each] = 2e-3 s"],
    );
    let reruns = format!("{}\n{}\n", vllm(2113, 1), vllm(2147, 3));
    assert_eq!(metrics(&reruns)[0], "vllm/median_tpot = 2e-3 s, n=2");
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
fn the_median_of_a_suite_that_comes_again_hides_no_slowdown() {
    let suite = |a: u32| format!("a  time:   [1 s {a} s 9 s]\nb  time:   [1 s 1 s 1 s]\n");
    let project = with_manifest("[[case]]\nname = 'core'\ncommand = 'cat output'\nformat = 'criterion'");
    project.write("before", [1, 5, 9].map(suite).concat());
    project.write("output", [3, 5, 9].map(suite).concat());
    project.gate("import before --out before.json").exits(0).says("every benchmark comes 3 times");
    project.gate("import output").exits(0);
    let report = project.gate("report --baseline before.json --json").exits(1);
    assert_eq!(
        (&report.metric("a/time")["value"], &report.metric("a/time [#1]")["verdict"]),
        (&json!(5.0), &json!("regressed"))
    );
    assert_eq!(project.gate("run --json").exits(0).metric("core/a/time [#2]")["value"], 5.0);
}

#[test]
fn what_a_unit_counts_keeps_namesakes_apart_and_its_scale_does_not() {
    let entries = |one: &str, other: &str| {
        let entry = |unit, value| json!({"name": "a", "unit": unit, "value": value});
        metrics(&json!([entry(one, 3000), entry(other, 1)]).to_string())
    };
    assert_eq!(entries("instructions", "allocs"), ["a [instruction] = 3e3 count", "a [alloc] = 1e0 count"]);
    assert_eq!(entries("tok/s", "req/s"), ["a [tok] = 3e3 1/s, higher", "a [req] = 1e0 1/s, higher"]);
    assert_eq!(entries("ms/token", "s/request"), ["a [tok] = 3e0 s", "a [req] = 1e0 s"]);
    assert_eq!(entries("tokens/sec", "ktok/s"), ["a = 2e3 1/s, higher, n=2"]);
    assert_eq!(entries("ms", "s"), ["a = 2e0 s, n=2"]);

    let described = |extra: &str, value: u32| json!({"name": "a", "unit": "s", "value": value, "extra": extra});
    let one_run = json!([described("cold", 9), described("warm", 1)]);
    assert_eq!(metrics(&one_run.to_string()), ["a [#1] = 9e0 s", "a [#2] = 1e0 s"]);
    assert_eq!(metrics(&format!("[{}]\n[{}]", described("May", 3), described("June", 1))), ["a = 2e0 s, n=2"]);

    import("a 5000 instructions\na 12 allocs\n", "").exits(2).says("line 2").says("another unit; rename one");
}

#[test]
fn gos_cpu_suffix_is_told_from_a_names_own_end() {
    let run = |lines: &[(&str, u32)]| {
        let line = |(name, time): &(&str, u32)| format!("Benchmark{name} \t 1\t {time} ns/op\n");
        lines.iter().map(line).collect::<String>() + "PASS\n"
    };
    let both = [("K", 1), ("K-2", 2), ("K-2", 8), ("K-2-2", 9)];
    let expected = ["BenchmarkK-2/time [#1] = 2e-9 s", "BenchmarkK-2/time [#2] = 8e-9 s"];
    assert_eq!(metrics(&run(&both))[1..3], expected);
    let twice: Vec<_> = both.iter().flat_map(|line| [*line; 2]).collect();
    assert_eq!(metrics(&run(&twice))[1..3], expected.map(|line| format!("{line}, n=2")));
    let apart = run(&[("K", 1), ("K-2", 8)]) + &run(&[("K-2", 2), ("K-2-2", 9)]);
    assert_eq!(metrics(&apart)[1..3], ["BenchmarkK-2/time [-] = 8e-9 s", "BenchmarkK-2/time [2 CPUs] = 2e-9 s"]);
    assert_eq!(metrics(&run(&[("K", 1), ("K", 1), ("K-2", 2), ("K-2", 4)]))[1], "BenchmarkK-2/time = 3e-9 s, n=2");
    assert_eq!(metrics(&run(&[("K-2", 2), ("K-2-2", 9)]))[0], "BenchmarkK-2/time = 2e-9 s");
}

#[test]
fn over_long_names_are_shortened_and_stay_apart() {
    let long = |middle: u32| format!("{0}{middle}{0}", "é".repeat(3000));
    let outputs: [fn(&str) -> String; 4] = [
        |name| format!("Benchmark{} 1 1 ns/op\n", name.replacen('é', "X", 1)),
        |name| format!("{name} 1 s\n"),
        |name| json!({name: {"latency": {"value": 1}}}).to_string() + "\n",
        |name| json!({"Benchmarks": [{"FullName": name, "Statistics": {"Median": 1}}]}).to_string() + "\n",
    ];
    for output in outputs {
        let all = metrics(&(output(&long(1)) + &output(&long(2)) + &output("éshort")));
        assert!(all.len() == 3 && all.iter().all(|line| line.len() < 300 && !line.contains('[')), "{all:?}");
        assert_eq!(metrics(&output(&long(2))), all[1..2]);
    }
}

#[test]
fn a_name_that_states_a_rate_is_one_without_a_unit() {
    let text = "tokens_per_second 1\ndecode/tok_s 1\nrows/s 1\nread_mb_s 1\nframesPerSecond 1\n\
                latency/min 1\nload_s 1\nretries_per_second 1 lower\nsteps_per_second 1 count\n";
    let expected = [
        "tokens_per_second = 1e0 1/s, higher, n=1",
        "decode/tok_s = 1e0 1/s, higher, n=1",
        "rows/s = 1e0 1/s, higher, n=1",
        "read_mb_s = 1e6 B/s, higher, n=1",
        "framesPerSecond = 1e0 1/s, higher, n=1",
        "latency/min = 1e0 count, n=1",
        "load_s = 1e0 count, n=1",
        "retries_per_second = 1e0 count, n=1",
        "steps_per_second = 1e0 count, n=1",
    ];
    assert_eq!(listing(&import(text, "--format lines").exits(0).json()), expected);
    assert_eq!(metrics(r#"[{"name": "tokens_per_second", "value": 1}]"#), ["tokens_per_second = 1e0 1/s, higher"]);
}
