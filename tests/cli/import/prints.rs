//! What a benchmark prints itself changes neither names nor values.

use super::{import, metrics};
use crate::formats::sample;

#[track_caller]
fn assert_unchanged(file: &str, changes: &[(&str, &str)]) {
    let text = sample(file);
    for (from, to) in changes {
        assert!(text.contains(from), "{from}");
        assert_eq!(metrics(&text.replacen(from, to, 1)), metrics(&text), "{to}");
    }
}

#[test]
fn go_passes_over_prints() {
    let changes = [
        ("hello\n", "100 200 items\n5 3 ms\n"),
        ("hello\n", "hello\nBenchmark setup done\nBenchmarkPrints\npkg: mine\nFAIL to connect\n"),
        ("hello\n", "no newline"),
        ("BenchmarkPrints-8 ", "ok so far\nno newlineBenchmarkPrints-8 "),
    ];
    assert_unchanged("go.txt", &changes);
}

#[test]
fn criterion_passes_over_prints_and_caught_panics() {
    let changes = [
        ("work                    time", "no newlinework                    time"),
        ("Benchmarking work: Analyzing", "step time: [1 2 3 4 5 6]\nBenchmarking work: Analyzing"),
        ("Benchmarking work: Analyzing", "thread 'main' panicked at a.rs:1:1:\nBenchmarking work: Analyzing"),
    ];
    assert_unchanged("criterion.txt", &changes);
    let long_name = "Benchmarking a rather long name\n     time:   [1 s 1 s 1 s]\n";
    assert_eq!(metrics(long_name), ["Benchmarking a rather long name/time = 1e0 s"]);
}

#[test]
fn catch2_passes_over_prints() {
    let cell = format!("{:37}", "short");
    let after_name = |print: &str| format!("{cell}{print}");
    let changes = [
        (cell.as_str(), &*after_name("hello\n\nhello\nstep 3 4 5 ms\n")),
        (&cell, &after_name("no newline")),
        (&cell, &format!("setting up\n{}\n{cell}", "-".repeat(30))),
        ("1.36065 m \n", "1.36065 m \nstep 3 4 5 ms\nlaps 1 ms 2 ms 3 ms\nno newline"),
    ];
    assert_unchanged("catch2.txt", &changes);
}

#[test]
fn a_debug_dump_before_json_is_a_log_but_a_damaged_record_is_not() {
    let map = std::collections::BTreeMap::from([("sizes", Some(vec![1, 2]))]);
    let dumps = [format!("{map:#?}"), format!("{map:?}"), format!("{:#?}", [1, 2]), format!("{:#?}", [0..1, 2..3])];
    for dump in dumps {
        for results in [sample("hyperfine.json"), sample("custom-json.json"), "decode 41.5 tok/s\n".into()] {
            assert_eq!(metrics(&format!("{dump}\n{results}")), metrics(&results), "{dump}");
        }
    }
    let damaged = "[{\"name\": \"a\", \"value\": 1}]\n[{\"name\": \"b\", \"value\": 1,}]\n";
    import(damaged, "").exits(2).says("line 2: invalid JSON");
}
