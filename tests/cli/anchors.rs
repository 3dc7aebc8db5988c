//! `run --reference --anchor`, on a machine whose speed the test sets for each night.

use serde_json::{Value, json};

use crate::paired::case;
use crate::support::{Project, Ran, finish};

/// Prints each line of `work` as a time, on a machine that is `$SLOWNESS` percent slower than the usual one.
const BENCH: &str = "while read -r name work; do echo $name $((work * (100 + SLOWNESS))) us; done < built";
const BUILD: &str = "build = '! grep -x \"$UNBUILDABLE\" work && cp work built'";

fn project(work: &str) -> Project {
    let project = Project::new();
    project.write(".gitignore", "/built\n");
    project.write("bench.sh", BENCH);
    project.write("bench-gate.toml", case("c", &format!("{BUILD}\ncommand = 'sh bench.sh'")));
    change(&project, work);
    project
}

fn change(project: &Project, work: &str) -> String {
    project.write("work", format!("{work}\n"));
    project.commit(&format!("Do *{}*", work.replace('\n', ", ")))
}

/// A tree whose `work` has the line `unbuildable` does not build tonight.
fn night(project: &Project, slowness: u32, unbuildable: &str) -> Ran {
    let mut run = project.command("run --reference --anchor --device box");
    let ran = finish(run.env("SLOWNESS", slowness.to_string()).env("UNBUILDABLE", unbuildable)).exits(0);
    project.gate("record").exits(0);
    ran
}

/// Each anchor of tonight's `metric`, with its ratio in percent.
fn anchors(project: &Project, metric: &str) -> Vec<(String, i64)> {
    let results = project.read_json(".bench-gate/results.json");
    let metric = results["metrics"].as_array().unwrap().iter().find(|it| it["name"] == metric).unwrap();
    let entry =
        |it: &Value| (it["commit"].as_str().unwrap().into(), (it["ratio"].as_f64().unwrap() * 100.0).round() as i64);
    metric["anchors"].as_array().into_iter().flatten().map(entry).collect()
}

fn head(project: &Project) -> String {
    project.git(&["rev-parse", "HEAD"])
}

#[test]
fn a_small_step_shows_through_any_machine_and_its_commit_is_named() {
    let project = project("time 100");
    let (anchor, mut culprit) = (head(&project), String::new());
    for (day, slowness) in [0, 30, 10, 25, 5, 0, 30, 15].into_iter().enumerate() {
        if day == 5 {
            project.commit("Before");
            culprit = change(&project, "time 103");
        }
        if day > 0 {
            project.commit("Meanwhile");
        }
        let ran = night(&project, slowness, "none");
        assert_eq!(ran.output().contains("made c/time 3.0% worse"), day == 5, "{}", ran.output());
        assert_eq!(anchors(&project, "c/time"), [(anchor.clone(), if day < 5 { 100 } else { 103 })]);
    }
    let named = format!("{culprit:.9} \"Do *time 103*\" made c/time 3.0% worse");
    project.gate("history changes").exits(1).says("+3.0%").says(&named);
    let listed = project.gate("history changes --json").json();
    assert_eq!(listed["changes"][0]["culprits"][0]["commit"], culprit);
    project.gate("backtest").exits(0).says("Scored by ratios to an anchor: 1 metric");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn the_anchor_moves_for_a_new_benchmark_and_the_series_reads_as_one() {
    let project = project("time 100");
    let first = head(&project);
    for slowness in [0, 30, 10] {
        night(&project, slowness, "none");
        project.commit("Meanwhile");
    }
    let second = change(&project, "time 110\nnew 50");
    night(&project, 20, "none").says("is the anchor from now on");
    assert_eq!(anchors(&project, "c/time"), [(first, 110), (second.clone(), 100)]);
    for slowness in [0, 30] {
        project.commit("Meanwhile");
        night(&project, slowness, "none").never_says("from now on").never_says("bisecting").says("× anchor");
        assert_eq!([anchors(&project, "c/time"), anchors(&project, "c/new")], [0, 1].map(|_| [(second.clone(), 100)]));
    }
    project.gate("history changes").exits(1).says("+10.0%");
}

#[test]
fn the_anchor_moves_for_a_new_case_or_definition() {
    let project = project("time 100");
    night(&project, 0, "none");
    for addition in ["env.MODE = 'fast'\n", &case("d", "command = 'echo time 1 s'")] {
        project.write("bench-gate.toml", project.read("bench-gate.toml") + addition);
        let commit = project.commit("Edit the manifest");
        night(&project, 0, "none");
        assert_eq!(anchors(&project, "c/time")[1], (commit, 100));
    }
}

#[test]
fn an_anchor_that_no_longer_builds_gives_way_to_the_last_nightly() {
    let project = project("time 100\nold 1");
    night(&project, 0, "none");
    let second = change(&project, "time 100");
    night(&project, 30, "none");
    change(&project, "time 101");
    night(&project, 10, "old 1").says("could not be measured").says("the build exited");
    assert_eq!(anchors(&project, "c/time"), [(second.clone(), 101)]);
    project.commit("Meanwhile");
    night(&project, 10, "old 1").never_says("could not be measured");
    assert_eq!(anchors(&project, "c/time"), [(second, 101)]);
}

#[test]
fn a_night_without_any_anchor_keeps_its_values_and_the_next_goes_on() {
    let project = project("time 100");
    let anchor = head(&project);
    night(&project, 0, "none");
    change(&project, "time 101");
    night(&project, 20, "time 100").says("could not be measured");
    assert_eq!(anchors(&project, "c/time"), []);
    project.gate("history show c/time").exits(0).says("12.1");
    night(&project, 0, "none");
    assert_eq!(anchors(&project, "c/time"), [(anchor, 101)]);
}

#[test]
fn a_shallow_clone_of_a_plain_history_anchors_at_its_last_nightly() {
    let origin = project("time 100");
    let (anchor, url) = (head(&origin), origin.publish());
    finish(origin.command("run --reference --device box").env("SLOWNESS", "0").env("UNBUILDABLE", "none")).exits(0);
    origin.gate("record --push").exits(0);
    let culprit = change(&origin, "time 120");
    origin.commit("Meanwhile");
    origin.git(&["push", "-q"]);
    let clone = Project::clone_of(&url, &["--depth=1"]);
    night(&clone, 30, "none").says(&format!("{culprit:.9}"));
    assert_eq!(anchors(&clone, "c/time"), [(anchor, 120)]);
}

#[test]
fn ratios_that_make_no_sense_are_passed_over() {
    let project = crate::backtest::history(8, |day| {
        let mut run = crate::support::results("box", day, &[("time", if day < 4 { 1.0 } else { 2.0 })]);
        let ratio = [0.0, -1.0, 1e300][day as usize % 3];
        run["metrics"][0]["anchors"] = json!([{"commit": "--help", "ratio": ratio, "interval": [ratio, ratio]}]);
        run
    });
    project.gate("history changes --history past").exits(1).says("+100.0%");
}

/// Twenty nights, of which those from `anchored[0]` to the tenth have one anchor, and those from there to
/// `anchored[1]` another that nothing leads to.
fn with_a_break(anchored: [i64; 2], value: impl Fn(i64) -> f64, cpu: impl Fn(i64) -> &'static str) -> Project {
    crate::backtest::history(20, |day| {
        let mut run = crate::support::results("box", day, &[("time", value(day))]);
        run["fingerprint"] = json!({"cpu": cpu(day), "cores": 2, "gpu": null, "clocks": {}});
        if (anchored[0]..anchored[1]).contains(&day) {
            let commit = if day < 10 { "a" } else { "b" }.repeat(40);
            run["metrics"][0]["anchors"] = json!([{"commit": commit, "ratio": 1.0, "interval": [1.0, 1.0]}]);
        }
        run
    })
}

#[test]
fn a_step_where_no_ratio_leads_across_is_judged_by_the_plain_values() {
    let slowed = |day| if day < 10 { 1.0 } else { 1.5 };
    for anchored in [[0, 20], [10, 20], [0, 10]] {
        with_a_break(anchored, slowed, |_| "one").gate("history changes --history past").exits(1).says("+50.0%");
    }
    let is_slow_machine = |day| day % 4 == 0 || day > 14;
    let value = |day| slowed(day) * if is_slow_machine(day) { 3.0 } else { 1.0 };
    let project = with_a_break([0, 20], value, |day| if is_slow_machine(day) { "slow" } else { "fast" });
    project.gate("history changes --history past").exits(1).says("+50.0%");
}

#[test]
fn a_noisy_or_another_machine_makes_no_step_of_such_a_break() {
    for seed in 0..10 {
        let noisy = |day| 1.0 + 0.3 * crate::backtest::scatter(100 * seed + day);
        with_a_break([0, 20], noisy, |_| "one").gate("history changes --history past").exits(0);
    }
    let project =
        with_a_break([0, 20], |day| if day < 10 { 1.0 } else { 1.5 }, |day| if day < 10 { "old" } else { "new" });
    project.gate("history changes --history past").exits(0);
}

#[test]
fn it_is_only_for_nightlies() {
    let project = project("time 100");
    project.gate("run --anchor").exits(2).says("--reference");
    project.gate("run --reference --anchor --against HEAD").exits(2).says("cannot be used with");
    project.gate("run --budget 1s").exits(2).says("--reference");
}
