//! Exit 0 means compared: each way of not comparing exits 3, and says its way out.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::paired::{case, printing};
use crate::support::{Project, results, steady};

/// Nightlies of `c/x` at the project's commit, oldest first, of which the newest is yesterday's.
fn record_nights(project: &Project, values: &[f64]) {
    let days = (1..=values.len() as i64).rev();
    project.record(days.zip(values).map(|(days_ago, &value)| night(project, days_ago, value)), "");
}

fn night(project: &Project, days_ago: i64, value: f64) -> Value {
    let mut night = results("box", 0, &[("c/x", value)]);
    night["commit"] = json!(project.git(&["rev-parse", "HEAD"]));
    night["time"] = json!(Timestamp::now() - SignedDuration::from_hours(24 * days_ago));
    night
}

/// A case `c` whose time is `base` seconds in the commit, and `head` in the working tree.
fn changed(base: f64, head: f64) -> Project {
    let project = printing(&format!("x {base} s\n"));
    project.write("metrics", format!("x {head} s\n"));
    project
}

#[test]
fn a_changed_build_line_or_variable_is_the_heads_alone() {
    let built = |level| case("c", &format!("build = 'echo x {level} s > built'\ncommand = 'cat built'"));
    let set = |level| case("c", &format!("env.LEVEL = '{level}'\ncommand = 'echo x $LEVEL s'"));
    for (before, after, key) in [(built(1), built(2), "build"), (set(1), set(2), "env")] {
        let project = printing("");
        project.write("bench-gate.toml", before);
        project.commit("Be fast");
        record_nights(&project, &[1.0; 5]);
        project.write("bench-gate.toml", after);
        for mode in ["--against", "--confirm"] {
            project
                .gate(&format!("run --device box {mode} HEAD"))
                .exits(1)
                .says(&format!("manifest changes its {key}"));
        }
    }
}

#[test]
fn changed_work_is_said_beside_the_verdict() {
    let sized = |size| case("c", &format!("matrix.n = {size}\ncommand = 'echo x {{n}} s'"));
    let project = printing("");
    project.write("bench-gate.toml", sized(1));
    project.commit("Sweep");
    project.write("bench-gate.toml", sized(2));
    project.gate("run --against HEAD").exits(0);
    project.gate("report --markdown comment.md").exits(0).says("other values of its axes");
    assert!(project.read("comment.md").contains("other values of its axes"));
}

#[test]
fn history_under_another_name_is_not_a_first_run() {
    let project = changed(1.0, 9.0);
    project.gate("run").exits(0).says("Nothing to compare");
    record_nights(&project, &[1.0; 5]);
    project.gate("run --device Box").exits(3).says("`--device box`");
    project.gate("report").exits(3);
    project.gate("run --device box --history git:bench-histroy").exits(3).says("Correct `--history`");
    project.gate("run --device new --reference").exits(0);
}

#[test]
fn a_metric_that_the_base_has_may_go_only_by_acceptance() {
    let project = printing("x 1 s\ny 1 s\n");
    project.write("metrics", "x 1 s\n");
    let ran = project.gate("run --against HEAD").exits(3).never_says("No regression");
    let trailer = ran.stdout.split('`').find(|part| part.starts_with("Bench-Accept")).unwrap();
    project.commit(&format!("Drop a benchmark\n\n{}", trailer.replace("REASON", "it was noise")));
    project.gate("run --against HEAD~1").exits(0).says("removed: it was noise");
}

#[test]
fn a_deleted_case_is_named_and_passes() {
    let project = printing("x 1 s\n");
    let kept = project.read("bench-gate.toml");
    project.write("bench-gate.toml", kept.clone() + &case("old", "command = 'echo x 1 s'"));
    project.commit("Add another case");
    project.write("bench-gate.toml", kept);
    project.gate("run --against HEAD").exits(0).says("removed from the manifest: old");
}

#[test]
fn a_value_far_worse_than_every_nightly_is_measured_again_and_then_paired() {
    let project = changed(1.0, 2.2);
    record_nights(&project, &[0.5, 1.6, 0.6, 1.5, 1.0, 0.5, 1.6, 1.1]);
    let ran = project.gate("run --device box --json").exits(3).says("run --confirm base").metric("c/x");
    assert_eq!((&ran["verdict"], &ran["attempts"]), (&json!("inconclusive"), &json!(3)));
    project.gate("run --device box --confirm HEAD").exits(1);
    project.write("metrics", "x 1.7 s\n");
    project.gate("run --device box").exits(0).says("too noisy");
}

#[test]
fn confirm_pairs_a_baseline_that_is_stale_or_unconfirmed() {
    let after_a_jump = [&[1.0; 11][..], &[2.0]].concat();
    let before_a_gain = [&[2.0; 8][..], &[1.0; 4]].concat();
    for nights in [after_a_jump, before_a_gain] {
        let project = changed(1.0, 2.0);
        record_nights(&project, &nights);
        project.gate("run --device box --confirm HEAD").exits(1);
    }
    let project = changed(1.0, 1.0);
    project.record(steady(&["c/x"]), "");
    project.gate("run --device box").exits(3).says("stale");
    project.gate("run --device box --confirm HEAD").exits(0);
}

#[test]
fn a_run_from_the_future_sets_no_baseline() {
    let project = changed(1.0, 2.0);
    let future = project.file("future.json", &night(&project, -3650, 2.0));
    project.gate(&format!("record {future}")).exits(0).says("check that machine's clock");
    project.gate("run --device box").exits(3).says("clocks");
    record_nights(&project, &[1.0; 5]);
    project.gate("run --device box").exits(1);
    assert_eq!(project.gate("expectations --device box").exits(0).metric("c/x")["baseline"], 1.0);
}

#[test]
fn of_two_results_for_one_metric_the_worse_counts_in_either_order() {
    let project = Project::new();
    project.record(steady(&["c/x"]), "");
    for (slow_day, fast_day) in [(12, 13), (13, 12)] {
        let slow = project.file("gcc.json", &results("box", slow_day, &[("c/x", 2.0)]));
        let fast = project.file("clang.json", &results("box", fast_day, &[("c/x", 1.0)]));
        assert_eq!(project.gate(&format!("report {slow} {fast} --json")).exits(1).metric("c/x")["value"], 2.0);
    }
}

#[test]
fn a_change_cannot_loosen_its_own_gate() {
    for loose in ["paired_floor = 500", "[[rule]]\ngated = false", "[[rule]]\nbetter = 'higher'"] {
        let project = printing("x 1 s\n");
        project.write("metrics", "x 2 s\n");
        project.write("thresholds.toml", loose);
        project.commit("Slow down, and loosen");
        project.gate("run --against HEAD~1").exits(1).says("looser ones apply once merged");
        project.gate("report").exits(1);
        project.gate("report --thresholds thresholds.toml").exits(0);
        project.gate("run --against HEAD~1 --floor 200").exits(0);
    }
}

#[test]
fn a_budget_holds_whatever_the_base_measured_and_a_rule_may_name_the_case() {
    for head in [1.0, 0.9] {
        let project = changed(1.0, head);
        project.write("thresholds.toml", "[[rule]]\nmetric = 'c'\nbudget = '500 ms'");
        project.gate("run --against HEAD").exits(1).says("over its hard limit");
    }
}

#[test]
fn a_rule_that_can_never_apply_is_reported() {
    let project = changed(1.0, 1.0);
    project.write("thresholds.toml", "[[rule]]\nmetric = 'sort/*'\nbudget = '500 ms'");
    project.gate("check").exits(0).says("`sort/*`");
    project.gate("run --against HEAD").exits(0).says("`sort/*`");
    project.write("thresholds.toml", "[[rule]]\nmetric = 'c/x'\nbudget = '1 GiB'");
    project.gate("run --against HEAD").exits(0).says("`budget`");
}

#[test]
fn a_direction_that_the_change_flips_is_no_improvement() {
    let reading = |value, better| json!({"name": "x", "value": value, "unit": "s", "better": better}).to_string();
    let project = printing(&reading(1, "lower"));
    project.write("metrics", reading(2, "higher"));
    assert_eq!(project.gate("run --against HEAD --json").exits(3).metric("c/x")["verdict"], "inconclusive");
}

#[test]
fn what_the_base_calls_inconclusive_makes_no_pair() {
    let project = printing(r#"{"name": "x", "value": 2, "unit": "s", "inconclusive": "the GPU throttled"}"#);
    project.write("metrics", "x 2 s\n");
    project.gate("run --against HEAD").exits(3).says("in the base, the GPU throttled");
}

/// Results in which `c/x` has twelve pairs, whose heads are these multiples of their bases in turn.
fn pairs_of(ratios: &[f64]) -> Value {
    let head: Vec<f64> = ratios.iter().cycle().take(12).copied().collect();
    let mut file = results("box", 0, &[("c/x", 1.0), ("c/y", 1.0)]);
    let pairs = |head| json!({"method": "solo", "base": vec![1.0; 12], "head": head, "risk": 0.005, "seconds": 10});
    (file["metrics"][0]["pairs"], file["metrics"][1]["pairs"]) = (pairs(head), pairs(vec![1.0; 12]));
    file
}

#[test]
fn a_wide_interval_denies_a_green_and_a_narrow_one_bounds_it() {
    let project = Project::new();
    let report = |ratios| project.gate(&format!("report {}", project.file("pairs.json", &pairs_of(ratios))));
    report(&[0.7, 1.4])
        .exits(3)
        .says("10% or more is not ruled out for c/x")
        .says("--budget")
        .never_says("No regression");
    report(&[0.96, 1.05]).exits(0).says("No regression above 5.0%").never_says("--budget");
    project.gate("report ../pairs.json --strict").exits(3).says("s more would settle it");
}

#[test]
fn no_more_time_is_advised_than_a_ci_job_has() {
    let project = Project::new();
    let report = |seconds: f64, cases: usize| {
        let mut file = pairs_of(&[0.9, 1.15]);
        file["metrics"][0]["pairs"]["seconds"] = seconds.into();
        let of_case = |at| {
            let mut metric = file["metrics"][0].clone();
            metric["name"] = format!("c{at}/x").into();
            metric
        };
        file["metrics"] = (0..cases).map(of_case).collect();
        project.gate(&format!("report {}", project.file("pairs.json", &file))).exits(3).says("higher `paired_floor`")
    };
    // It would take far longer to rule out the floor, but that blocks nothing.
    report(100.0, 1).says("s more would settle it");
    report(1000.0, 1).says("a quieter machine").never_says("--budget");
    report(1.0, 1000).says("a quieter machine").never_says("--budget");
}

#[test]
fn report_judges_stored_pairs_by_its_own_thresholds() {
    let project = changed(1.0, 1.05);
    project.gate("run --against HEAD").exits(1);
    let pairs = project.read_json(".bench-gate/results.json")["metrics"][0]["pairs"].clone();
    assert_eq!((&pairs["base"][0], &pairs["head"][0]), (&json!(1.0), &json!(1.05)));
    project.write("other.toml", "paired_floor = 10");
    let row = project.gate("report --thresholds other.toml --json").exits(0).metric("c/x");
    assert_eq!((&row["verdict"], &row["baseline"]), (&json!("unchanged"), &json!(1.0)));
}
