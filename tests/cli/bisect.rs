//! `bisect`, over commits whose case prints a fixed number.

use crate::paired::case;
use crate::support::Project;

/// The build fails where the value is `broken`.
fn commit(project: &Project, value: &str) -> String {
    project.write("metrics", format!("time {value} ms\nother 1\n"));
    project.commit(&format!("Take {value}"))
}

fn history(values: &[&str]) -> (Project, Vec<String>) {
    let project = Project::new();
    project.write(".gitignore", "/built\n");
    let built = case("c", "build = '! grep broken metrics && cp metrics built'\ncommand = 'cat built'");
    project.write("bench-gate.toml", built + &case("unrelated", "command = 'false'"));
    let commits = values.iter().map(|value| commit(&project, value)).collect();
    (project, commits)
}

fn line(commits: &[String]) -> String {
    format!("bisect {} HEAD --filter c", commits[0])
}

#[test]
fn the_culprit_is_found_past_commits_that_do_not_build_and_confirmed() {
    let (project, commits) = history(&["100", "100", "101", "broken", "101", "120", "120"]);
    let found = project.gate(&format!("{} --json", line(&commits))).exits(1).json();
    assert_eq!([&found["conclusion"], &found["culprit"], &found["metric"]], ["found", &commits[5], "c/time"]);
    assert_eq!(found["skipped"][0]["commit"], commits[3]);
    assert_eq!(found["confirmation"]["base"], 0.101);
    assert_eq!(project.git(&["rev-parse", "HEAD"]), commits[6]);
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_culprit_behind_a_broken_commit_is_not_guessed() {
    let (project, commits) = history(&["100", "broken", "120"]);
    project.gate(&line(&commits)).exits(1).says("one of these").says(&commits[1]).says(&commits[2]);
}

#[test]
fn equal_ends_are_said_to_be() {
    let (project, commits) = history(&["100", "150", "100"]);
    project.gate(&line(&commits)).exits(0).says("do not differ");
}

#[test]
fn a_slow_creep_blames_nobody() {
    let (project, commits) = history(&["100", "105", "110", "115", "120"]);
    project.gate(&line(&commits)).exits(1).says("spread out").never_says("first bad commit");
}

#[test]
fn the_search_goes_into_a_merged_branch() {
    let (project, commits) = history(&["100"]);
    project.git(&["checkout", "-q", "-b", "topic"]);
    let branch = ["101", "130", "131"].map(|value| commit(&project, value));
    project.git(&["checkout", "-q", "main"]);
    project.commit("Meanwhile");
    project.git(&["merge", "-q", "topic"]);
    project.gate(&line(&commits)).exits(1).says(&format!("The first bad commit is\n  {} Take 130", branch[1]));
}

#[test]
fn ends_that_cannot_be_compared_are_no_verdict() {
    let (project, commits) = history(&["broken", "120"]);
    project.gate(&line(&commits)).exits(3).says("the build exited with code 1");
    project.gate(&format!("bisect HEAD {}", commits[0])).exits(2).says("is not an ancestor");
}
