//! History screens, and pairs decide.

use super::{Nights, manifest};
use crate::paired::printing;
use crate::support::Project;

fn with_history(metrics: &str) -> Project {
    let project = printing(metrics);
    project.gate("run --reference").exits(0);
    project.gate("record .bench-gate/results.json").exits(0);
    project
}

#[test]
fn a_suspect_that_the_base_shares_is_cleared() {
    let project = with_history("time 100 ms\n");
    project.write("metrics", "time 150 ms\n");
    project.commit("Slow the base down too");
    let ran = project.gate("run --confirm HEAD --json").exits(0);
    assert_eq!(ran.metric("c/time")["baseline"], 0.15);
    project.gate("run --confirm HEAD~1").exits(1).says("alternating pairs");
}

#[test]
fn historys_verdict_stands_when_the_base_does_not_build() {
    let project = with_history("time 100 ms\n");
    project.write(
        "bench-gate.toml",
        project.read("bench-gate.toml").replace("cp metrics", "grep -q time metrics && cp metrics"),
    );
    project.write("metrics", "");
    project.commit("Break the build");
    project.write("metrics", "time 150 ms\n");
    project.gate("run --confirm HEAD").exits(1).says("the build exited with code 1");
}

#[test]
fn history_clears_a_case_only_when_its_last_nightly_measured_the_base() {
    let nights = Nights::after(6);
    nights.branch();
    nights.change("a", "t 120");
    let ran = nights.gate("run --confirm main --json").exits(1);
    assert!(ran.metric("a/t")["paired"].is_object() && ran.metric("b/t")["paired"].is_null());
    assert_eq!(nights.executions("b"), 1);

    nights.project.git(&["checkout", "-q", "main"]);
    nights.change("a", "t 70");
    nights.branch();
    nights.change("a", "t 100");
    let lost_gain = nights.gate("run --confirm main --json").exits(1);
    assert_eq!(lost_gain.metric("a/t")["change_pct"].as_f64().unwrap().round(), 43.0);
    assert_eq!(lost_gain.json()["untouched"][0]["case"], "b");
}

#[test]
fn a_gain_is_the_changes_own_or_is_not_claimed() {
    let nights = Nights::after(6);
    nights.branch();
    nights.change("a", "t 70");
    assert_eq!(nights.gate("run --confirm main --json").exits(0).metric("a/t")["paired"]["verdict"], "improved");
    let plain = nights.gate("run --json").exits(0).metric("a/t");
    assert_eq!((&plain["verdict"], &plain["attempts"]), (&"improved".into(), &3.into()));

    nights.project.git(&["checkout", "-q", "main"]);
    nights.machine.set(70);
    nights.gate("run --confirm main").exits(0).says("2 unchanged");
}

#[test]
fn a_faster_machine_hides_no_slowdown_whether_or_not_its_software_is_new() {
    for os in [Some("an older system"), None] {
        let nights = Nights::after(0);
        nights.os.set(os);
        nights.project.commit("Begin");
        (0..5).for_each(|_| drop(nights.night()));
        nights.machine.set(80);
        nights.branch();
        nights.change("a", "t 125");
        let ran = nights.gate("run --confirm main --json").exits(1);
        assert_eq!([&ran.metric("a/t")["verdict"], &ran.json()["untouched"][0]["case"]], ["regressed", "b"]);
    }
}

#[test]
fn a_release_branch_is_held_to_its_own_nightlies_in_a_clone_of_one_commit() {
    let nights = Nights::after(4);
    nights.project.git(&["branch", "release"]);
    nights.change("a", "t 120");
    (0..2).for_each(|_| drop(nights.night()));
    let url = nights.project.publish();
    nights.project.git(&["checkout", "-q", "release"]);
    nights.change("README", "words");
    nights.change("a", "t 120");
    nights.project.git(&["push", "-q", "origin", "release", "bench-history"]);
    let clone = Nights { project: Project::clone_of(&url, &["--depth=1", "--branch=release"]), ..nights };
    clone.gate("run").exits(1).says("2 runs of commits that this one lacks");
    clone.gate("run --confirm HEAD~1").exits(1).says("alternating pairs");
}

#[test]
fn a_metric_that_the_base_has_dropped_too_is_not_this_changes_loss() {
    let nights = Nights::after(0);
    nights.change("a", "t 100\nother 5");
    nights.night();
    nights.change("a", "t 100");
    nights.branch();
    nights.change("bench-gate.toml", &manifest("# A comment"));
    nights.gate("run --confirm main").exits(0).never_says("other");
}

#[test]
fn another_branchs_nightlies_are_left_out_though_they_are_older_than_an_ancestors() {
    let nights = Nights::after(1);
    nights.project.git(&["checkout", "-q", "-b", "release"]);
    nights.change("a", "t 130");
    (0..5).for_each(|_| drop(nights.night()));
    nights.project.git(&["checkout", "-q", "main"]);
    nights.change("README", "words");
    nights.night();
    nights.change("a", "t 130");
    let url = nights.project.publish();
    nights.project.git(&["push", "-q", "origin", "release", "bench-history"]);
    let clone = Nights { project: Project::clone_of(&url, &["--depth=1"]), ..nights };
    clone.gate("run").exits(1).says("5 runs of commits that this one lacks");
}
