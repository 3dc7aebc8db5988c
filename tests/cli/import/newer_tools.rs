//! A harness's new version, or another way to save its output, gives the names that history has.

use serde_json::{Value, json};

use super::{import, metrics};
use crate::formats::sample;
use crate::support::Project;

#[test]
fn hyperfine_2_reads_as_hyperfine_1() {
    let old = json!({"results": [{"command": "wait", "parameters": {"n": "1"}, "times": [1, 3, 2], "user": 0.5, "system": 0.25}]});
    let run =
        |seconds: u32, code: u32| json!({"time_wall_clock": {"value": seconds, "unit": "second"}, "exit_code": code});
    let mut new = json!({"schema_version": 2, "results": [{"command": "sleep 1", "name": "wait",
        "parameters": {"n": {"value": "1"}}, "measurements": [run(1, 0), run(3, 0), run(2, 0)],
        "summary": {"time_user": {"mean": 0.5}, "time_system": {"mean": 0.25}}}]});
    assert_eq!(metrics(&new.to_string()), metrics(&old.to_string()));
    new["results"][0]["measurements"][1] = run(0, 7);
    import(&new.to_string(), "").exits(2).says("a run exited with 7");
}

#[test]
fn a_new_default_or_setting_of_llama_bench_renames_nothing() {
    let row = |more: Value| {
        let mut row = json!({"model_type": "tiny", "n_prompt": 512, "avg_ts": 100});
        row.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        format!("{row}\n")
    };
    let (old, new) =
        (row(json!({"flash_attn": false, "poll": 50})), row(json!({"flash_attn": -1, "poll": -1, "repack": 1})));
    assert_eq!(metrics(&new), metrics(&old));
    assert_eq!(
        metrics(&[0, 1, -1].map(|it| row(json!({"flash_attn": it}))).concat()).len(),
        3,
        "rows are never averaged"
    );
}

#[test]
fn the_latencies_that_vllm_serve_saves_are_only_tracked() {
    let found = metrics(r#"{"model_id": "m", "median_ttft_ms": 5, "latencies": [1, 2, 3]}"#);
    assert_eq!(found, ["m/latency = 2e0 s, tracked, n=3", "m/median_ttft = 5e-3 s"]);
}

#[test]
fn go_test_json_reads_as_the_plain_output() {
    let text = sample("go.txt");
    let event = |output: &str| format!("{}\n", json!({"Action": "output", "Package": "m", "Output": output}));
    let events: String = text.split_inclusive(['\t', '\n']).map(event).collect();
    assert_eq!(metrics(&format!("{{\"Action\":\"start\",\"Package\":\"m\"}}\n{events}")), metrics(&text));
}

fn imported(project: &Project, file: &str) -> String {
    project.gate(&format!("history import {file} --history h")).exits(0).output()
}

#[test]
fn a_results_folder_of_asv_is_a_history_with_a_device_for_each_environment() {
    let project = Project::without_git();
    project.write("results/benchmarks.json", "{\"version\": 2}");
    project.write("results/box/machine.json", "{\"machine\": \"box\"}");
    project.write("results/box/a.json", sample("asv.json"));
    project.write("results/box/b.json", sample("asv.json").replace("0123", "ffff").replace("17816", "17826"));
    assert!(imported(&project, "results").contains("added 2 runs of 4 metrics on box to"));
    project.write("results/box/c.json", sample("asv.json").replace("py3.11", "py3.12"));
    assert!(imported(&project, "results").contains("on box-virtualenv-py3.11, box-virtualenv-py3.12"));
}

#[test]
fn ligers_table_is_a_run_for_each_day_under_the_names_of_import() {
    let project = Project::without_git();
    let header = "kernel_name,kernel_provider,kernel_operation_mode,metric_name,metric_unit,x_name,x_value,y_value_50,\
                  extra_benchmark_config_str,gpu_name,timestamp\n";
    let row = |(kernel, time)| format!("{kernel},liger,full,speed,ms,T,1024,2.5,,H100,{time}\n");
    let rows = [("rope", "2026-06-01 10:00:00"), ("swiglu", "2026-06-01 11:30:00"), ("rope", "2026-06-09 10:00:00")];
    project.write("all.csv", header.to_owned() + &rows.map(row).concat());
    assert!(imported(&project, "all.csv").contains("added 2 runs of 2 metrics"));
    project.gate("history show 'rope/liger/full/T=1024/gpu=H100/speed' --history h").exits(0).says("2026-06-09");
}

#[test]
fn a_data_js_without_a_tool_goes_by_its_units_or_says_that_it_cannot() {
    let file = |unit: &str| {
        let entry = json!({"date": 1781665200000_u64, "benches": [{"name": "parse", "value": 20, "unit": unit}]});
        format!("window.BENCHMARK_DATA = {}", json!({"entries": {"suite": [entry]}}))
    };
    assert_eq!(metrics(&file("ns/iter")), metrics("test parse ... bench: 20 ns/iter (+/- 1)\n"));
    let project = Project::without_git();
    project.write("data.js", file("ms"));
    assert!(imported(&project, "data.js").contains("names no `tool`"));
}
