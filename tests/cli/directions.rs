//! Which way is better, for units that are free text.

use serde_json::json;

use crate::support::Project;

const RATES: &str = "frames/sec|img/s|QPS|fps|Mpps|ops per second|GiB/min|it/s|Hz|OPS|rpm|MIPS|GCUPS|req/10s|s^-1|\
                     framesPerSecond|tok_s|B/cycle|GFLOPS/W|tokens/$|ops/s(total)|tokens/s/user";

fn project(format: &str) -> Project {
    let project = Project::new();
    project.write("bench-gate.toml", format!("[[case]]\nname = 'c'\ncommand = 'cat out'\nformat = '{format}'"));
    project
}

/// The metrics are `m0`, `m1` and so on.
fn output(format: &str, units: &str, value: f64) -> String {
    let line = |(at, unit): (usize, &str)| match format {
        "lines" => format!("m{at} {value} {unit}\n"),
        "go" => format!("BenchmarkM{at} \t 10\t {value} {}\n", unit.replace(' ', "_")),
        "bmf" => format!("{}\n", json!({format!("m{at}"): {unit: {"value": value}}})),
        _ => format!("{}\n", json!([{"name": format!("m{at}"), "value": value, "unit": unit}])),
    };
    units.split('|').enumerate().map(line).collect::<String>() + if format == "go" { "PASS\n" } else { "" }
}

#[test]
fn a_rate_that_halves_is_red_however_it_is_spelt() {
    for format in ["lines", "custom-json", "go", "bmf"] {
        let project = project(format);
        project.write("out", output(format, RATES, 100.0));
        project.commit("Report");
        project.write("out", output(format, RATES, 50.0));
        let report = project.gate("run --against HEAD --json").exits(1).json();
        let metrics = report["metrics"].as_array().unwrap();
        let missed: Vec<_> = metrics.iter().filter(|it| it["verdict"] != "regressed").map(|it| &it["name"]).collect();
        assert_eq!((metrics.len(), missed), (RATES.split('|').count(), vec![]), "{format}");
    }
}

#[test]
fn a_cost_or_a_bare_number_that_halves_has_improved() {
    for format in ["lines", "custom-json"] {
        let (project, costs) = (project(format), "|count|allocs|widgets/op|cycles/byte|B/row|ms/widget|J/token");
        project.write("out", output(format, costs, 100.0));
        project.commit("Report");
        project.write("out", output(format, costs, 50.0));
        let report = project.gate("run --against HEAD --json").exits(0).json();
        assert!(report["metrics"].as_array().unwrap().iter().all(|it| it["verdict"] == "improved"), "{report}");
    }
}

#[test]
fn a_large_fall_in_an_unknown_unit_has_no_verdict_until_a_rule_gives_its_direction() {
    for (format, unit) in [("custom-json", "points"), ("bmf", "score"), ("lines", "widgets/core")] {
        let project = project(format);
        project.write("out", output(format, unit, 100.0));
        project.commit("Report");
        project.gate("run").exits(0);
        project.gate("record .bench-gate/results.json").exits(0);
        project.write("out", output(format, unit, 200.0));
        project.gate("run --against HEAD").exits(1);
        project.write("out", output(format, unit, 95.0));
        project.gate("run --against HEAD").exits(0);
        project.write("out", output(format, unit, 50.0));
        for line in ["run --against HEAD", "report", "run"] {
            project.gate(line).exits(3).says("say which in a rule's `better`");
        }
        for (better, code) in [("lower", 0), ("higher", 1)] {
            project.write("thresholds.toml", format!("[[rule]]\nmetric = '*'\nbetter = '{better}'"));
            project.gate("run --against HEAD").exits(code);
        }
    }
}

#[test]
fn history_that_has_a_rate_as_a_lower_is_better_count_carries_on() {
    let project = project("custom-json");
    project.write("out", output("custom-json", "Mpps", 100.0));
    project.gate("run").exits(0);
    let mut night = project.read_json(".bench-gate/results.json");
    night["metrics"] = json!([{"name": "c/m0", "value": 100.0, "unit": "count", "better": "lower"}]);
    project.write("night.json", night.to_string());
    project.gate("record night.json").exits(0);
    assert_eq!(project.gate("run --json").exits(0).metric("c/m0")["verdict"], "unchanged");
    project.write("out", output("custom-json", "Mpps", 50.0));
    project.gate("run").exits(1);
}
