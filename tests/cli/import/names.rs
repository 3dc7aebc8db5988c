//! Names are stable between runs and never collide.

use super::{import, metrics};
use crate::formats::{listing, sample};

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
    assert_eq!(listing(&ran.json()), ["parse/time = 2e-7 s, n=2", "parse/time [toml] = 9e-7 s"]);

    let units = r#"[{"name": "load", "value": 2, "unit": "s"}, {"name": "load", "value": 3, "unit": "kB"}]"#;
    assert_eq!(metrics(units), ["load = 2e0 s", "load [B] = 3e3 B"]);
}

#[test]
fn a_llama_bench_setting_that_is_new_to_us_still_keeps_rows_apart() {
    let row =
        |setting: u32| format!("{{\"model_type\": \"m\", \"n_prompt\": 1, \"novel\": {setting}, \"avg_ts\": 1}}\n");
    let expected =
        ["m/CPU/pp1/tokens_per_second = 1e0 1/s, higher", "m/CPU/pp1/tokens_per_second [novel=2] = 1e0 1/s, higher"];
    assert_eq!(metrics(&(row(1) + &row(2))), expected);
}
