//! The terminal's table and the comment, letter for letter. `cargo insta review` accepts a change.

use serde_json::{Value, json};

use crate::support::{Project, results, steady};

/// A suite with a red, a gain, a small doubt, exact counts and tracked rates, as `run --against HEAD` stores it.
fn paired_suite() -> Value {
    let times = [
        ("Parse", 41e-9, [1.061, 1.055, 1.066]),
        ("ParseBytes", 38e-9, [1.001, 0.998, 1.002]),
        ("New", 310e-9, [0.97, 1.04, 1.01]),
        ("UUID_String/with|pipe", 52e-9, [0.9, 0.905, 0.897]),
    ];
    let mut metrics = Vec::new();
    for (benchmark, base, ratios) in times {
        let mut add = |measure, unit, gated, base: f64, ratios: &[f64]| {
            let head: Vec<f64> = ratios.iter().cycle().take(12).map(|ratio| ratio * base).collect();
            metrics.push(json!({
                "name": format!("go/github.com/google/uuid/Benchmark{benchmark}-2/{measure}"),
                "value": head[0], "unit": unit, "better": "lower", "gated": gated,
                "pairs": {"method": "shared-core", "base": vec![base; 12], "head": head, "risk": 0.002, "seconds": 6},
            }));
        };
        add("time", "s", true, base, &ratios);
        add("allocs", "count", true, 1.0, &[1.0]);
        add("cpu_time", "s", false, base, &ratios);
    }
    let commit = "d05cff4".repeat(6)[..40].to_owned();
    json!({
        "schema": 1, "device": "box", "time": "2026-01-13T03:00:00Z", "commit": commit, "base_commit": commit,
        "provenance": {"dirty": true}, "cases": [{"name": "go", "state": "measured", "suite": true}],
        "metrics": metrics,
    })
}

#[test]
fn a_paired_suite() {
    let project = Project::new();
    let report = format!("report {}", project.file("suite.json", &paired_suite()));
    let table = project.gate(&format!("{report} --markdown comment.md")).exits(1).stdout;
    assert!(table.lines().all(|line| !line.contains('│') || line.chars().count() <= 120), "{table}");
    insta::assert_snapshot!("paired_table", table);
    insta::assert_snapshot!("paired_comment", project.read("comment.md"));
    project.gate(&format!("{report} --verbose")).says("cpu_time").says("allocs");
}

#[test]
fn values_against_history() {
    let project = Project::new();
    project.record(steady(&["sort/wall_time", "hash/wall_time", "hash/gone"]), "");
    let now = results("box", 12, &[("sort/wall_time", 1.2), ("hash/wall_time", 1.001), ("scan/wall_time", 0.25)]);
    let ran = project.gate(&format!("report {} --markdown comment.md", project.file("now.json", &now))).exits(1);
    insta::assert_snapshot!("history_table", ran.stdout);
    insta::assert_snapshot!("history_comment", project.read("comment.md"));
}
