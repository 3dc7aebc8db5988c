//! tract's nightly results, beside its imported history.

use crate::support::Project;

fn history(seconds: f64) -> String {
    let metrics = serde_json::json!({"net.en_tdnn.evaltime.pass": [seconds], "llm.tiny.tg128.cuda": [48.0]});
    serde_json::json!({"start_day": jiff::Timestamp::now().strftime("%Y-%m-%d").to_string(), "metrics": metrics})
        .to_string()
}

#[test]
fn its_metrics_file_and_its_boards_lines_compare_with_its_history() {
    let project = Project::new();
    project.write("pi.json", history(0.5));
    project.gate("history import pi.json --device pi").exits(0);
    let lines =
        "{\"metric\":\"net.en-tdnn.evaltime.pass\",\"value\":0.5}\n{\"metric\":\"llm.tiny.tg128.cuda\",\"value\":24}";
    for metrics in ["net.en-tdnn.evaltime.pass 0.5\nllm.tiny.tg128.cuda 24\n", lines] {
        project.write("metrics", metrics);
        project.gate("import metrics --device pi").exits(0);
        let ran = project.gate("report --json").exits(1);
        let verdicts = ["net.en_tdnn.evaltime.pass", "llm.tiny.tg128.cuda"].map(|it| ran.metric(it)["verdict"].clone());
        assert_eq!(verdicts, ["unchanged", "regressed"]);
    }
    project.write("metrics", lines.replace("0.5", "NaN"));
    project.gate("import metrics").exits(2).says("not a finite number");
}

#[test]
fn two_devices_files_are_never_merged_unsaid() {
    let project = Project::new();
    project.write("pi.json", history(0.5));
    project.write("m1.json", history(0.1));
    project.gate("history import pi.json m1.json --device one").exits(2).says("import each with its own --device");
    project.gate("history import pi.json m1.json").exits(0).says("on m1, pi");
    project.write("a", "net.a.evaltime.pass 1\n");
    project.write("b", "net.a.evaltime.pass 5\n");
    project.gate("import a b").exits(0).says("Several files have the same 1 metric");
}

#[test]
fn llama_benchs_names_are_rates_unless_they_say_otherwise() {
    let project = Project::new();
    project.write("metrics", "llama/tg128 40\npp512_q4 900\ntg128_ms 25\npp512.rss 7\n");
    let results = project.gate("import metrics --json").exits(0).json();
    let directions: Vec<_> = results["metrics"].as_array().unwrap().iter().map(|it| it["better"].clone()).collect();
    assert_eq!(directions, ["higher", "higher", "lower", "lower"]);
}
