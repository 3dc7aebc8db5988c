//! Output that is empty, cut off, wrong or too large.

use std::fs::File;

use super::{import, metrics};
use crate::formats::sample;
use crate::support::Project;

#[test]
fn no_results_is_an_error_that_names_the_format_and_the_remedy() {
    import("\nrunning 0 tests\n\ntest result: ok. 0 passed\n", "").exits(2).says("no results in the libtest format");
    import("BM_copy   12 ns   12 ns   1000\n", "--format gbench").exits(2).says("--benchmark_format=json");
    import(&sample("gbench.json"), "--format pytest-benchmark").exits(2).says("it looks like gbench");
    import("[]", "--format jmh").exits(2).says("no results in the jmh format");
    import(r#"{"results": [{"command": "x", "mean": 1, "exit_codes": [1]}]}"#, "")
        .exits(2)
        .says("every benchmark failed");
}

#[test]
fn a_cut_file_yields_what_is_whole_and_says_so() {
    let cuts = [
        ("criterion.txt", "1.0002 m", 1),
        ("libtest.txt", "250 cyc", 3),
        ("divan.txt", "798.1 n", 9),
        ("divan.txt", "517.5 Kchar/s │", 2),
        ("gbench.json", "\"real_time\": 7", 5),
        ("nvbench.json", "\"0.5", 4),
        ("pytest-benchmark.json", "\"median\": 3", 2),
        ("hyperfine.json", "\"median\": 0.5", 2),
        ("go.txt", "2613 ns/", 5),
        ("jmh.json", "\"score\": 3, \"scoreUnit\": \"us", 3),
        ("catch2.txt", "139.31 ns", 1),
        ("benchmarkdotnet.json", "\"Median\": 100", 3),
        ("llama-bench.json", "\"avg_ts\": 13", 1),
        ("vllm.json", "\"median_tpot_ms\": 5", 4),
        ("liger.csv", "llama_7b,2.", 2),
        ("bmf.json", "\"value\": 100", 4),
        ("custom-json.json", "\"value\": 41", 2),
    ];
    for (file, last, whole) in cuts {
        let text = sample(file);
        let results = import(&text[..text.find(last).unwrap() + last.len()], "").exits(0).says("it is cut off").json();
        assert_eq!(results["metrics"].as_array().unwrap().len(), whole, "{file}");
        assert_eq!(results["broken"][0]["case"], "output", "{file}");
    }
}

#[test]
fn invalid_json_is_refused_by_line() {
    import("[\n  {\"name\": \"a\", \"value\": 1},\n  {\"name\": b, \"value\": 2}\n]\n", "")
        .exits(2)
        .says("line 3: invalid JSON");
}

#[test]
fn a_value_that_overflows_is_broken_and_never_saved() {
    let text = r#"[{"name": "a", "value": 1e308, "unit": "GB"}, {"name": "b", "value": 1, "unit": "s"}]"#;
    assert_eq!(metrics(text), ["b = 1e0 s", "broken: a"]);
}

#[test]
fn a_negative_time_is_broken_and_never_a_win() {
    let text = r#"[{"name": "a", "value": -1, "unit": "ms"}, {"name": "b", "value": 1, "unit": "s"}]"#;
    assert_eq!(metrics(text), ["b = 1e0 s", "broken: a"]);
}

#[test]
fn limits_are_stated() {
    import(&"{\"a\":".repeat(100_000), "").exits(2).says("nested more than 64 deep");
    let project = Project::without_git();
    File::create(project.path("huge")).unwrap().set_len(1 << 30).unwrap();
    project.gate("import huge").exits(2).says("limit of 256 MiB");
    project.gate("history import huge --history h").exits(2).says("limit of 256 MiB");
}
