//! Inference servers: the built-in client against a mock, and how tails and unequal work are judged.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::{Project, Ran};

/// Its times are the machine's, so they gate nothing here.
fn served(keys: &str, settings: Value) -> Project {
    let project = Project::new();
    let service = "[case.service]\nstart = 'python3 server.py {port} settings.json'\nready = '{port}'\n";
    project.write("bench-gate.toml", format!("[[case]]\nname = 's'\n{keys}\n{service}"));
    project.write("server.py", include_str!("../doubles/completions.py"));
    project.write("settings.json", settings.to_string());
    project.write(
        "thresholds.toml",
        "[[rule]]\nmetric = '*'\npaired_floor = 1e6\n[[rule]]\nmetric = '*tokens'\npaired_floor = 2\n",
    );
    project.commit("Add a server");
    project
}

fn reds(ran: &Ran) -> Vec<String> {
    let rows = ran.json()["metrics"].as_array().unwrap().clone();
    let reds = rows.iter().filter(|row| row["verdict"] == "regressed");
    reds.map(|row| row["name"].as_str().unwrap().rsplit('/').next().unwrap().into()).collect()
}

#[test]
fn prompts_have_their_length_follow_from_the_seed_and_are_never_sent_twice() {
    let load = "matrix.users = [3]\nsamples = 2\nload = { input_tokens = '2 * users', output_tokens = 5 }";
    let project = served(load, json!({"log": "requests"}));
    let sent = || {
        let ran = project.gate("run --json").exits(0);
        for name in ["ttft", "tpot", "p99_ttft", "p99_tpot", "throughput"] {
            assert!(ran.metric(&format!("s/users=3/{name}"))["value"].is_f64(), "{name}");
        }
        assert_eq!(ran.metric("s/users=3/output_tokens")["value"], 5.0);
        let log = project.read("requests");
        project.write("requests", "");
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>()
    };
    let prompts = |requests: &[Value]| requests.iter().map(|it| it["prompt"].to_string()).collect::<HashSet<_>>();
    let first = sent();
    assert_eq!((first.len(), prompts(&first).len()), (18, 18), "a warm-up and two samples, of two requests a user");
    for request in &first {
        let ids = request["prompt"].as_array().unwrap();
        assert!(ids.len() == 6 && ids.iter().all(|id| id.as_u64() < Some(50)), "{request}");
        assert!(request["model"] == "mock" && request["ignore_eos"] == true && request["temperature"] == 0);
    }
    assert_eq!(prompts(&sent()), prompts(&first));
}

#[test]
fn at_a_rate_every_request_is_sent_and_throughput_is_only_tracked() {
    let project = served("samples = 1\nwarmup = 0\nload = { rate = 500, requests = 30 }", json!({"log": "requests"}));
    let ran = project.gate("run --json").exits(0);
    assert_eq!(project.read("requests").lines().count(), 30);
    assert_eq!(
        ["throughput", "p99_ttft"].map(|it| ran.metric(&format!("s/{it}"))["verdict"].clone()),
        ["ungated", "new"]
    );
}

#[test]
fn a_lost_request_breaks_the_case() {
    for (fault, message) in [("refuse", "answered 503"), ("hang up", "broke off after 1 tokens")] {
        served("load = {}", json!({"fault": fault})).gate("run").exits(3).says("a request was lost").says(message);
    }
}

#[test]
fn other_answers_are_pointed_out_and_shorter_ones_have_no_verdict() {
    let project = served("load = { requests = 4 }", json!({}));
    project.write("settings.json", json!({"word": "b"}).to_string());
    project.gate("run --against HEAD --budget 1s").exits(0).says("greedy answers differ for 4 of 4 prompts");
    project.write("settings.json", json!({"most_tokens": 3}).to_string());
    project
        .gate("run --against HEAD --budget 1s --profile off")
        .exits(3)
        .says("the work differs, with output_tokens 32 → 3");
}

#[test]
fn both_sides_get_the_heads_load() {
    let project = served("load = { requests = 4, output_tokens = 9 }", json!({}));
    project.write("bench-gate.toml", project.read("bench-gate.toml").replace("= 9", "= 2"));
    let ran = project.gate("run --against HEAD --budget 1s --json").exits(0).never_says("greedy");
    assert_eq!(ran.metric("s/output_tokens")["baseline"], 2.0);
}

#[test]
fn mistakes_in_a_load_say_what_to_write() {
    for (keys, message) in [
        ("load = { users = 2, rate = 1 }", "give `users` or `rate`, not both"),
        ("load = { users = 0 }", "must be from 1"),
        ("load = { url = 'localhost:80' }", "starts with http://"),
        ("load = {}\ncommand = 'true'", "does not go with `load`"),
        ("", "it needs a client"),
    ] {
        served(keys, json!({})).gate("check").exits(2).says(message);
    }
    let project = served("load = {}", json!({}));
    project.write("bench-gate.toml", project.read("bench-gate.toml").replace("{port}", "80"));
    project.gate("check").exits(2).says("which the service's `start` does not name");
}

/// A result of `vllm bench serve`, whose typical request and whose tail take so many times as long.
fn vllm(typical: [f64; 2], tail: [f64; 2], tokens: u32) -> String {
    let result = json!({
        "model_id": "m", "num_prompts": 64, "completed": 64, "total_output_tokens": 64 * tokens,
        "output_throughput": 500.0 / typical[1] / tail[1].powf(0.1),
        "median_ttft_ms": 100.0 * typical[0], "p99_ttft_ms": 200.0 * tail[0],
        "median_tpot_ms": 10.0 * typical[1], "p99_tpot_ms": 20.0 * tail[1], "p99_itl_ms": 20.0 * tail[1],
    });
    result.to_string()
}

#[test]
fn a_tail_is_gated_and_one_slowdown_is_one_red() {
    let project = Project::new();
    project.write("bench-gate.toml", "[[case]]\nname = 's'\ncommand = 'cat out'\nformat = 'vllm'");
    project.write("out", vllm([1.0; 2], [1.0; 2], 128));
    project.commit("Add a client");
    project.gate("run").exits(0);
    project.gate("record").exits(0);
    for (typical, tail, expected) in [
        ([1.0, 1.0], [10.0, 8.0], &["p99_ttft"][..]),
        ([1.0, 2.0], [1.0, 2.0], &["median_tpot"]),
        ([1.0, 1.2], [1.0, 5.0], &["p99_tpot", "median_tpot"]),
        // One request of 64 sets it.
        ([1.0, 1.0], [1.2, 1.0], &[]),
    ] {
        project.write("out", vllm(typical, tail, 128));
        for line in ["run --json", "run --against HEAD --profile off --json"] {
            assert_eq!(reds(&project.gate(line).exits(i32::from(!expected.is_empty()))), expected, "{line}");
        }
    }
    project.write("out", vllm([1.0; 2], [1.0; 2], 12));
    for line in ["run", "run --against HEAD --profile off"] {
        project.gate(line).exits(3).says("the work differs, with output_tokens 128 → 12");
    }
    project.commit("Stop sooner\n\nBench-Accept: */output_tokens +1% answers end sooner");
    project.gate("run --against HEAD~ --profile off").exits(0);
}
