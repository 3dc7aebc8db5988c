//! Schedules, step totals and `rollup`. Cases print times that the test writes, so every total can
//! be worked out by hand.

use serde_json::{Value, json};

use crate::manifest::{names, refusal, with_examples, with_manifest};
use crate::support::{Project, Ran, results};

const CASES: &str = r#"
[model.toy]
hidden_size = 8
num_hidden_layers = 10

[[case]]
name = "norm"
models = ["toy"]
command = "sh op.sh norm"
format = "lines"

[[case]]
name = "gemm"
matrix = { n = [8] }
command = "sh op.sh gemm{n}"
format = "lines"

[[case]]
name = "other"
command = "sh op.sh other"
format = "lines"

[[schedule]]
name = "decode"
models = ["toy"]
"#;

const CALLS: &str = r#"calls = [
  { site = "attention.norm", op = "norm", count = "num_hidden_layers" },
  { site = "attention.out", op = "gemm", count = "num_hidden_layers", shape = { n = "hidden_size" } },
  { site = "mlp.norm", op = "norm", count = "num_hidden_layers" },
  { site = "mlp.up", op = "gemm", count = "num_hidden_layers", shape = { n = "4 * hidden_size" } },
  { op = "all_reduce", count = 20, noop = "one GPU" },
  { op = "rope", count = 10 },
]"#;

const STEP: &str = "decode/model=toy";
const TOTAL: &str = "decode/model=toy/step_time";

/// A step takes 20 × 1 + 10 × 18 + 10 × 80 = 1000 ms.
fn decoder(schedule: &str) -> Project {
    let project = Project::new();
    project.write("bench-gate.toml", format!("{CASES}{schedule}"));
    project.write(".gitignore", "log\nonce\n");
    // `once/NAME` is read in place of `times/NAME` by one execution.
    project.write("op.sh", "echo $1 >> log\nif [ -e once/$1 ]; then cat once/$1; rm once/$1; else cat times/$1; fi\n");
    for (name, samples) in [("norm", &[1.0, 1.0][..]), ("gemm8", &[15.0, 18.0, 21.0]), ("gemm32", &[76.0, 80.0, 84.0])]
    {
        set_times(&project, &format!("times/{name}"), samples);
    }
    set_times(&project, "times/other", &[5.0]);
    project.commit("Add a decoder");
    project
}

fn set_times(project: &Project, file: &str, milliseconds: &[f64]) {
    project.write(file, milliseconds.iter().map(|time| format!("time {time} ms\n")).collect::<String>());
}

fn run(project: &Project, flags: &str) -> Ran {
    project.write("log", "");
    project.gate(&format!("run --json --device toy {flags}"))
}

fn executions(project: &Project, name: &str) -> usize {
    project.read("log").lines().filter(|line| *line == name).count()
}

/// A decoder with five equal nightlies.
fn with_history() -> Project {
    let project = decoder(CALLS);
    project.write("thresholds.toml", "floor = 3\n[[rule]]\nmetric = 'gemm/*'\nfloor = 50\n");
    project.commit("Add thresholds");
    run(&project, "").exits(0);
    let mut nightly = project.read_json(".bench-gate/results.json");
    for days in 1..=5 {
        nightly["time"] = json!(jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days));
        project.write(&format!(".bench-gate/nightlies/{days}.json"), nightly.to_string());
    }
    let files: Vec<String> = (1..=5).map(|days| format!(".bench-gate/nightlies/{days}.json")).collect();
    project.gate(&format!("record {}", files.join(" "))).exits(0);
    project
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() < 1e-6, "{value} is not {expected}");
}

#[test]
fn totals_agree_with_those_worked_out_by_hand() {
    let project = decoder(CALLS);
    let ran = run(&project, "").exits(0);
    assert_near(&ran.metric(TOTAL)["value"], 1.0);
    assert_near(&ran.metric(&format!("{TOTAL}/gemm"))["value"], 0.98);
    assert_eq!(executions(&project, "norm"), 1, "equal calls are measured once");

    let step = &project.gate("rollup --json").exits(0).json()["steps"][0];
    assert_near(&step["total"], 1.0);
    let counts = ["calls", "measured_calls", "noop_calls", "unmeasured_calls", "partial"].map(|key| &step[key]);
    assert_eq!(json!(counts), json!([70, 40, 20, 10, true]));
    let gemm = &step["by_op"][0];
    assert_eq!((&gemm["op"], &gemm["calls"]), (&json!("gemm"), &json!(20)));
    // The samples' standard deviations are 3 and 4 ms, and their 99th percentiles 20.94 and 83.92 ms.
    let expected = [("total", 0.98), ("per_call", 0.049), ("stddev", 12.5e-6_f64.sqrt()), ("p99", 0.05243)];
    expected.into_iter().for_each(|(key, value)| assert_near(&gemm[key], value));
    assert_near(&gemm["share_pct"], 98.0);
    let sites = step["by_site"].as_array().unwrap().iter().map(|line| line["site"].as_str().unwrap());
    assert!(sites.eq(["mlp.up", "attention.out", "attention.norm", "mlp.norm", "all_reduce"]));
    assert_eq!(step["unmeasured"][0]["reason"], "no case is called `rope`");

    project.gate("rollup --markdown step.md").exits(0).says("partial, with 10 calls not measured").says("(no-op)");
    let markdown = project.read("step.md");
    assert!(
        markdown.contains("| `gemm` | 20 | 980") && markdown.contains(" ms | 3.536 ms | 52.43 ms | 98.0% |"),
        "{markdown}"
    );
    project.gate("rollup --strict").exits(3).says("--strict");
    project.gate("rollup --step prefill").exits(2).says(STEP);
}

#[test]
fn a_trace_lists_calls_one_by_one() {
    let project = decoder("trace = 'traces/{model}.json'");
    let layer = [
        json!({"call_site": "norm", "op": "norm", "shape": {"hidden_size": 8}}),
        json!({"site": "up", "op": "gemm", "shape": {"n": 32.0}, "count": 2}),
        json!({"op": "all_reduce", "noop": true, "stream": 7, "size": [1], "args": {"ts": null}}),
    ];
    let calls: Vec<&Value> = layer.iter().cycle().take(9).collect();
    for trace in [json!(calls), json!({"engine": "toy", "calls": calls})] {
        project.write("traces/toy.json", format!("\u{feff}{trace:#}").replace('\n', "\r\n"));
        assert_near(&run(&project, "").exits(0).metric(TOTAL)["value"], 3.0 * 0.001 + 6.0 * 0.080);
        assert_eq!(executions(&project, "gemm32"), 1);
        project.gate("rollup --strict").exits(0).never_says("partial");
    }
    project.write("traces/toy.json", "[\n{\"op\": \"norm\", \"cuont\": 2}\n]");
    project.gate("check").exits(2).says("traces/toy.json:2: ").says("did you mean `count`?");
    project.write("traces/toy.json", "[{\"op\": \"norm\"}, {\"op\": \"gemm\", \"count\": -1}]");
    project.gate("check").exits(2).says("traces/toy.json: call 2 (`gemm`)");
}

#[test]
fn each_call_that_no_case_can_take_has_its_reason() {
    let project = with_manifest(
        r#"[[case]]
        name = "gemm"
        command = "true"
        matrix = { n = [1, 2], dtype = ["f16"], variant = ["new", "old"] }
        exclude = [{ n = 7 }]
        reference_variant = "old"

        [[schedule]]
        name = "step"
        matrix = { gpus = [1, 2] }
        calls = [
          { op = "gemm", shape = { n = "8 / gpus" } },
          { op = "gemm" },
          { op = "gemm", shape = { n = 7 } },
          { op = "gemm", shape = { n = 1, dtype = "f8" } },
          { op = "gemm", shape = { n = 1, k = 3 } },
          { op = "gemv" },
          { op = "all_reduce", noop = { gpus = 1 } },
        ]"#,
    );
    let steps = &project.gate("check --json").exits(0).json()["steps"];
    let calls = steps[1]["calls"].as_array().unwrap();
    assert_eq!(calls[0]["case"], "gemm/dtype=f16/n=4/variant=old");
    let reasons = ["gives no `n`", "is excluded", "not list dtype=f8", "take k=3", "mean `gemm`?", "`all_reduce`"];
    for (call, reason) in calls[1..].iter().zip(reasons) {
        assert!(call["gap"].as_str().unwrap().contains(reason), "{call}");
    }
    assert_eq!(steps[0]["calls"][6]["noop"], "a no-op at gpus=1");
}

#[test]
fn a_mistake_in_a_call_names_its_line() {
    for (call, expected) in [
        ("{ op = 'gemm', shape = { n = 'hiden_size' } }", "did you mean `hidden_size`?"),
        ("{ op = 'gemm', count = 0.5 }", "not a whole number"),
        ("{ op = 'gemm', noop = { gpus = 1 } }", "no axis `gpus`"),
        ("{ site = 'up' }", "missing field `op`"),
    ] {
        refusal(&format!("{CASES}calls = [\n{{ op = 'norm' }},\n{call},\n]")).says(":28: ").says(expected);
    }
}

#[test]
fn a_step_is_whole_in_one_shard_or_absent() {
    let project = with_manifest(&format!("{CASES}{CALLS}"));
    let step_cases = ["norm/model=toy", "gemm/n=8", "gemm/n=32"];
    assert_eq!(names(&project, "--shard 1/2"), step_cases);
    assert_eq!(names(&project, "--shard 2/2"), ["other"]);
    assert_eq!(names(&project, "--filter 'decode/*'"), step_cases);
}

#[test]
fn the_files_of_one_device_are_merged_and_the_newest_time_stands() {
    let project = decoder(CALLS);
    run(&project, "--shard 1/2 --out ../shards/first.json").exits(0);
    set_times(&project, "times/norm", &[2.0]);
    run(&project, "--filter 'norm/*' --out ../shards/again.json").exits(0);
    run(&project, "--shard 2/2 --out ../shards/second.json").exits(0);
    for flags in ["", "--manifest bench-gate.toml"] {
        let steps = &project.gate(&format!("rollup ../shards --json {flags}")).exits(0).json()["steps"];
        assert_eq!(steps.as_array().unwrap().len(), 1);
        assert_near(&steps[0]["total"], 1.020);
    }
}

#[test]
fn a_step_or_case_that_is_left_out_is_neither_missing_nor_removed() {
    let project = with_history();
    for flags in ["--shard 2/2", "--filter 'gemm/*'", "--set n=32 --filter 'gemm/*'"] {
        let report =
            run(&project, &format!("--strict {flags}")).never_says("step_time").never_says("\"missing\"").json();
        assert_eq!(report["devices"][0]["removed"], json!([]), "{flags}");
    }
    project.gate("rollup").exits(2).says("--manifest");
    project
        .gate("rollup --manifest bench-gate.toml")
        .exits(0)
        .says("30 calls not measured")
        .says("left out of the run");
}

#[test]
fn a_red_total_is_measured_again_through_its_cases() {
    let project = with_history();
    set_times(&project, "once/gemm32", &[96.0]);
    let total = run(&project, "").exits(0).metric(TOTAL);
    assert_eq!((&total["verdict"], &total["attempts"]), (&json!("unchanged"), &json!(3)));
    assert_eq!(["norm", "gemm32", "other"].map(|name| executions(&project, name)), [3, 3, 1]);

    set_times(&project, "times/gemm32", &[96.0]);
    let ran = run(&project, "").exits(1);
    assert_eq!(ran.metric("gemm/n=32/time")["verdict"], "unchanged");
    assert_eq!(ran.metric(TOTAL)["verdict"], "regressed");
    assert_near(&ran.metric(TOTAL)["change_pct"], 16.0);
}

#[test]
fn a_report_ranks_changes_by_their_cost_to_the_step_without_the_manifest() {
    let project = with_history();
    set_times(&project, "times/norm", &[1.2]);
    set_times(&project, "times/gemm32", &[84.0]);
    run(&project, "").exits(1);
    std::fs::remove_file(project.path("bench-gate.toml")).unwrap();
    project.gate("report --markdown comment.md").exits(1);
    let comment = project.read("comment.md");
    let at = |text: &str| comment.find(text).unwrap_or_else(|| panic!("no {text:?} in:\n{comment}"));
    assert!(at("`gemm` +5.0% is +4.0% of a `decode/model=toy` step") < at("`norm` +20.0% is +0.4% of a"));
    at("partial, with 10 calls not measured");
}

#[test]
fn totals_compare_only_at_equal_coverage() {
    let project = with_history();
    let rope = "[[case]]\nname = 'rope'\ncommand = 'echo time 30 ms'\nformat = 'lines'";
    project.write("bench-gate.toml", format!("{CASES}{CALLS}\n{rope}"));
    let total = run(&project, "").exits(0).metric(TOTAL);
    assert_near(&total["value"], 1.3);
    assert_eq!(total["verdict"], "new");

    project.write("bench-gate.toml", format!("{CASES}{CALLS}"));
    project.write("times/gemm32", "");
    assert_eq!(run(&project, "").exits(3).metric(TOTAL)["verdict"], "new", "a broken case is no speed-up");
    project.gate("rollup").exits(0).says("`gemm/n=32` is broken");
}

#[test]
fn a_paired_total_weighs_its_cases_changes() {
    let project = decoder(CALLS);
    set_times(&project, "times/gemm32", &[96.0]);
    project.commit("Slow down");
    let total = run(&project, "--against HEAD~1 --all").exits(1).metric(TOTAL);
    assert_eq!(total["verdict"], "regressed");
    assert_near(&total["paired"]["base"], 1.0);
    assert_near(&total["change_pct"], 16.0);
}

#[test]
fn any_scripts_results_can_be_rolled_up() {
    let project = with_manifest(&format!("{CASES}{CALLS}"));
    project.write("a.json", results("toy", 0, &[("norm/model=toy/latency", 0.5)]).to_string());
    project.write("b.json", results("toy", 0, &[("gemm/n=8/gpu_time", 2.0), ("gemm/n=8/setup", 9.0)]).to_string());
    let step = &project.gate("rollup a.json b.json --manifest bench-gate.toml --json").exits(0).json()["steps"][0];
    assert_near(&step["total"], 20.0 * 0.5 + 10.0 * 2.0);
    assert_eq!(step["by_op"][0]["stddev"], Value::Null);

    project.write("a.json", results("toy", 0, &[("unrelated", 1.0)]).to_string());
    project.gate("rollup a.json --manifest bench-gate.toml").exits(3).says("No call was measured");
}

#[test]
fn the_cuda_schedule_has_no_gap() {
    let listed =
        with_examples().gate("check --json --manifest manifests/cuda.toml").exits(0).never_says("\"gap\"").json();
    let llama_3 = &listed["steps"][1];
    let weights = |call: &Value| {
        let sizes = call["shape"]
            .as_str()
            .filter(|_| call["op"] == "gemv")?
            .split(' ')
            .map(|size| size[2..].parse::<u64>().unwrap());
        Some(call["count"].as_u64()? * sizes.product::<u64>())
    };
    let projections: u64 = llama_3["calls"].as_array().unwrap().iter().filter_map(weights).sum();
    // Llama 3 8B's parameters, less its embedding table and its 65 norms.
    assert_eq!(projections, 8_030_261_248 - 128_256 * 4096 - 65 * 4096);
}

#[test]
fn the_cpu_example_runs_for_real() {
    let project = with_examples();
    let ran = project.gate("run --json --manifest manifests/cpu-decode.toml --filter 'decode/*tiny*'").exits(0);
    let time = |case: &str| ran.metric(&format!("{case}/time"))["value"].as_f64().unwrap();
    let linear = |inputs, outputs| time(&format!("linear/inputs={inputs}/outputs={outputs}/tokens=1/variant=scalar"));
    let plain = |op: &str| time(&format!("{op}/model=tiny/tokens=1"));
    let attention =
        linear(256, 768) + 4.0 * (linear(64, 256) + linear(256, 64)) + time("softmax/kv_len=256/model=tiny");
    let mlp = 2.0 * linear(256, 704) + plain("swiglu") + linear(704, 256);
    let layer = attention + linear(256, 256) + mlp + 2.0 * (plain("rmsnorm") + plain("residual_add"));
    let total = ran.metric("decode/kv_len=256/model=tiny/tokens=1/step_time")["value"].as_f64().unwrap();
    assert_near(&json!(total / (4.0 * layer + plain("rmsnorm") + linear(256, 4096))), 1.0);
}
