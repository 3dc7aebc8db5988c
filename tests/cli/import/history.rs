//! `history import` of tract's and github-action-benchmark's files.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::metrics;
use crate::formats::{listing, sample};
use crate::support::{Project, Ran};

pub fn import_history(content: impl AsRef<[u8]>, options: &str) -> (Project, Ran) {
    let project = Project::without_git();
    project.write("past", content);
    let ran = project.gate(&format!("history import past --history h {options}"));
    (project, ran)
}

fn runs_under(path: &Path) -> Vec<Value> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| runs_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![serde_json::from_slice(&fs::read(path).unwrap()).unwrap()],
    }
}

/// `DAY DEVICE METRIC` for every stored value, sorted.
pub fn stored(project: &Project) -> Vec<String> {
    let lines = |run: Value| {
        let start = format!("{} {}", &run["time"].as_str().unwrap()[..10], run["device"].as_str().unwrap());
        listing(&run).into_iter().map(move |line| format!("{start} {line}"))
    };
    let mut lines: Vec<String> = runs_under(&project.path("h/runs")).into_iter().flat_map(lines).collect();
    lines.sort();
    lines
}

#[test]
fn tract_has_a_run_for_each_day_with_a_value_and_units_from_names() {
    let (project, ran) = import_history(sample("tract.json"), "--format tract --device pi");
    ran.exits(0).says("added 3 runs of 3 metrics");
    let expected = [
        "2026-02-27 pi llm.b.tg128.cpu = 4e1 1/s, higher",
        "2026-02-27 pi net.a.evaltime.pass = 5e-1 s",
        "2026-02-27 pi net.a.rsz_at_model_ready.pass = 1.024e3 B",
        "2026-03-01 pi llm.b.tg128.cpu = 4.1e1 1/s, higher",
        "2026-03-02 pi net.a.evaltime.pass = 2.5e-1 s",
    ];
    assert_eq!(stored(&project), expected);
}

#[test]
fn a_second_import_adds_only_what_is_new_even_from_another_clone() {
    let first = Project::new();
    let url = first.publish();
    first.write("past", sample("tract.json"));
    first.gate("history import past --device pi --push").exits(0).says("added 3 runs");

    let second = Project::clone_of(&url, &[]);
    second.write("past", sample("tract.json").replace("0.25]", "0.25, 0.3]"));
    let counts = second.gate("history import past --device pi --json").exits(0).json();
    assert_eq!((&counts["added"], &counts["known"]), (&json!(1), &json!(3)));
}

#[test]
fn a_data_js_gets_the_names_that_import_gives_and_no_author() {
    let (project, ran) = import_history(sample("gab-history.txt"), "--format gab-history --device ci --case all");
    ran.exits(0).says("pytest-benchmark's means");
    let expected = [
        "2026-01-01 ci all/App.P.Run(N: 1)/time = 3e-8 s",
        "2026-01-01 ci all/a.B.hash/kind=x/size=8/threads=4/thrpt = 2.5e3 1/s, higher",
        "2026-01-01 ci all/a.py::A::test_a[1]/ops = 4e0 1/s, higher, tracked",
        "2026-01-01 ci all/a.py::A::test_a[1]/time = 2.5e-1 s",
        "2026-01-01 ci all/accuracy = 9.7e1 count, higher",
        "2026-01-01 ci all/example.invalid/a/BenchmarkSum-8/alloc_bytes = 1.6e1 B",
        "2026-01-01 ci all/example.invalid/a/BenchmarkSum-8/time = 2e-8 s",
        "2026-01-01 ci all/sort/time = 5e-3 s",
        "2026-01-01 ci all/text::split/time = 2e-3 s",
        "2026-01-02 ci all/text::split/time = 1.2346e-3 s",
    ];
    assert_eq!(stored(&project), expected);
    let runs = runs_under(&project.path("h/runs"));
    assert!(runs.iter().all(|run| run["commit"] == "ab".repeat(20) && !run.to_string().contains("someone")));

    let harnesses = ["benchmarkdotnet.json", "jmh.json", "pytest-benchmark.json", "gbench.json", "libtest.txt"];
    let imported = [
        harnesses.map(|file| metrics(&sample(file))).concat(),
        metrics("pkg: example.invalid/a\nBenchmarkSum-8 1 2 ns/op 1 B/op\n"),
    ]
    .concat();
    for line in expected.iter().filter(|line| !line.contains("accuracy")) {
        let name = line["2026-01-01 ci all/".len()..].split(" = ").next().unwrap();
        assert!(imported.iter().any(|line| line.starts_with(&format!("{name} = "))), "{name}");
    }
}

#[test]
fn suites_that_share_a_name_stay_apart() {
    let suite =
        |value: u32| json!([{"date": 1767236400000_u64, "benches": [{"name": "a", "value": value, "unit": "s"}]}]);
    let text = format!("window.BENCHMARK_DATA = {};", json!({"entries": {"Linux": suite(1), "macOS": suite(2)}}));
    let (project, ran) = import_history(&text, "--device ci");
    ran.exits(0).says("--suite");
    assert_eq!(stored(&project), ["2026-01-01 ci a = 1e0 s", "2026-01-01 ci a [macOS] = 2e0 s"]);
    assert_eq!(stored(&import_history(&text, "--device mac --suite macOS").0), ["2026-01-01 mac a = 2e0 s"]);
    import_history(&text, "--suite Windows").1.exits(2).says("only: Linux; macOS");
}

#[test]
fn a_bad_or_empty_file_stores_nothing() {
    let too_long = json!({"start_day": "2026-01-01", "metrics": {"a": vec![1; 100_001]}}).to_string();
    let files = [
        (r#"{"start_day": "2026-01-01", "metrics": {"a": [null]}}"#, "no results in the tract format"),
        (r#"{"start_day": "2026-01-01", "metrics": {"a": [1, "x"]}}"#, "at line 1"),
        (r#"{"start_day": "9999-12-30", "metrics": {"a": [1, 1, 1, 1]}}"#, "out of range"),
        (&too_long, "more than 100000 runs"),
        ("window.BENCHMARK_DATA = {\"entries\": {}}", "no results in the gab-history format"),
    ];
    for (text, message) in files {
        let (project, ran) = import_history(text, "--device ci");
        ran.exits(2).says(message);
        assert!(!project.path("h").exists());
    }
}

#[test]
fn imported_history_judges_both_an_import_and_the_case_of_that_name() {
    let entry = |day: u64| {
        let benches = json!([{"name": "parse", "value": 1000, "unit": "ns/iter"}]);
        json!({"date": 1767236400000 + day * 86_400_000, "tool": "cargo", "benches": benches})
    };
    let history = json!({"entries": {"Rust": (0..12).map(entry).collect::<Vec<_>>()}}).to_string();
    let (project, ran) = import_history(history, "--format gab-history --case core");
    ran.exits(0);
    project.write("output", "test parse ... bench: 2,000 ns/iter (+/- 9) = 5 MB/s\n");
    project.write("bench-gate.toml", "[[case]]\nname = 'core'\ncommand = 'cat output'\nformat = 'auto'\n");

    project.gate("import output --case core").exits(0);
    assert_eq!(project.gate("report --history h --json").exits(1).metric("core/parse/time")["verdict"], "regressed");
    let ran = project.gate("run --history h --json").exits(1);
    assert_eq!(ran.metric("core/parse/time")["attempts"], 3);
    assert_ne!(ran.metric("core/parse/bytes_per_second")["verdict"], "regressed");
}
