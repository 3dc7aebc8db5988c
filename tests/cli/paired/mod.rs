//! `run --against` and `run --confirm`. Most cases here print fixed numbers, so that no verdict
//! depends on timing.

mod builds;
mod cache;
mod checkouts;
mod clones;
mod isolation;
mod lfs;
mod timing;
#[cfg(target_os = "linux")]
mod untouched;

use crate::support::{Project, Ran, finish, steady};

/// A committed case `c` that prints the file `metrics`, by way of a build.
pub fn printing(metrics: &str) -> Project {
    let project = Project::new();
    project.write(".gitignore", "/built\n/weights\n");
    project.write("bench-gate.toml", case("c", "build = 'cp metrics built'\ncommand = 'cat built'"));
    project.write("metrics", metrics);
    project.commit("Add a case");
    project
}

pub fn case(name: &str, keys: &str) -> String {
    format!("[[case]]\nname = '{name}'\nformat = 'lines'\n{keys}\n")
}

/// Root writes and removes anything, unless it gives up the right to.
fn unprivileged(project: &Project, line: &str) -> Ran {
    let script = r#"[ "$(id -u)" = 0 ] && set -- setpriv --bounding-set=-dac_override,-fowner "$@"; exec "$@""#;
    finish(project.program("sh").args(["-c", script, "sh", env!("CARGO_BIN_EXE_bench-gate")]).args(line.split(' ')))
}

#[test]
fn a_clean_tree_against_its_own_commit_is_a_real_green() {
    let project = printing("time 100 ms\n");
    let ran = project.gate("run --against HEAD --json").exits(0);
    assert_eq!(ran.metric("c/time")["verdict"], "unchanged");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn each_metric_is_judged_in_its_own_direction() {
    let project = printing("slow 100 ms\nnear 100 ms\nrate 100 tok/s\nquick 100 ms\nerrors 0\ndropped 1\n");
    project.write("metrics", "slow 103 ms\nnear 101 ms\nrate 80 tok/s\nquick 50 ms\nerrors 2\nadded 1\n");
    let ran = project.gate("run --against HEAD --json").exits(1);
    for (name, verdict) in [
        ("slow", "regressed"),
        ("near", "unchanged"),
        ("rate", "regressed"),
        ("quick", "improved"),
        ("errors", "regressed"),
        ("added", "new"),
        ("dropped", "missing"),
    ] {
        assert_eq!(ran.metric(&format!("c/{name}"))["verdict"], verdict, "{name}");
    }
    let rate = ran.metric("c/rate");
    assert_eq!([&rate["value"], &rate["baseline"]], [80.0, 100.0]);
    assert!((rate["change_pct"].as_f64().unwrap() - 25.0).abs() < 1e-6);
    project.gate("report").exits(1).says("+25.0% (+25.0% to +25.0%)").says("alternating pairs");
}

#[test]
fn the_floor_comes_from_the_flag_then_the_thresholds() {
    let project = printing("time 100 ms\n");
    project.write("metrics", "time 101 ms\n");
    project.write("thresholds.toml", "paired_floor = 0.5\n");
    project.gate("run --against HEAD").exits(1);
    project.gate("run --against HEAD --floor 1.5%").exits(0);
}

#[test]
fn many_samples_of_one_process_are_one_pair_and_no_verdict() {
    let project = printing(&"time 100 ms\n".repeat(200));
    project.write("metrics", "time 200 ms\n".repeat(200));
    let ran = project.gate("run --against HEAD --budget 1ns --json").exits(3).says("a verdict needs at least");
    assert_eq!(ran.metric("c/time")["verdict"], "inconclusive");
}

#[test]
fn the_order_is_balanced_and_both_sides_see_equally_long_paths_and_environments() {
    let project = printing("A");
    let script = "echo $(cat metrics) ${#PWD} $(env | wc -c) >> \"$LOG\"; echo x 1 s";
    project.write("look.sh", script);
    project.write("bench-gate.toml", case("c", "command = 'sh look.sh'"));
    project.commit("Look around");
    project.write("metrics", "B");
    let mut command = project.command("run --against HEAD");
    finish(command.env("LOG", project.outside("log")).env("CARGO_TARGET_DIR", "/nowhere")).exits(0);

    let log = std::fs::read_to_string(project.outside("log")).unwrap();
    let (sides, sizes): (String, Vec<&str>) = log.lines().map(|line| line.split_at(1)).unzip();
    assert!(sizes.iter().all(|size| *size == sizes[0]), "{log}");
    // The first execution of each side is the one that is watched.
    assert!(
        sides.len() >= 18 && sides.as_bytes()[2..].chunks_exact(4).all(|four| four == b"ABBA" || four == b"BAAB"),
        "{sides}"
    );
}

#[test]
fn a_case_that_the_base_lacks_is_new() {
    for keys in [
        "command = 'sh added.sh'",
        "build = 'cp added.sh weights'\ncommand = 'sh weights'",
        "command = 'grep -h ad[d]ed metrics'",
    ] {
        let project = printing("time 100 ms\n");
        project.write("bench-gate.toml", project.read("bench-gate.toml") + &case("later", keys));
        project.write("added.sh", "echo added 1");
        project.write("metrics", "time 100 ms\nadded 1\n");
        let ran = project.gate("run --against HEAD --json").exits(0);
        assert_eq!(ran.metric("later/added")["verdict"], "new", "{keys}");
    }
}

#[test]
fn a_base_that_does_not_build_is_said_and_is_no_green() {
    let project = printing("time 100 ms\n");
    project.write("bench-gate.toml", case("c", "build = 'sh make.sh product'\ncommand = 'cat product'"));
    project.write("make.sh", "echo syntax error >&2; exit 1");
    project.commit("Break the build");
    project.write("make.sh", "cp metrics $1");
    project.gate("run --against HEAD").exits(3).says("the build exited with code 1");
}

#[test]
fn a_working_tree_that_fails_is_broken() {
    let project = printing("time 100 ms\n");
    project.write("metrics", "");
    assert_eq!(project.gate("run --against HEAD --json").exits(3).json()["broken"][0]["case"], "c");
}

#[test]
fn pairing_without_a_commit_to_pair_with_says_what_to_give() {
    printing("x 1\n").gate("run --against nonsense").exits(2).says("`nonsense` names no commit");
    let project = Project::without_git();
    project.write("bench-gate.toml", case("c", "command = 'echo x 1'"));
    project.gate("run --against HEAD").exits(2).says("needs a git repository");
}

#[test]
fn renaming_a_cases_file_does_not_make_it_new() {
    let project = printing("time 100 ms\n");
    project.git(&["mv", "metrics", "renamed"]);
    project.write("bench-gate.toml", case("c", "command = 'cat renamed'"));
    project.write("renamed", "time 200 ms\n");
    project.gate("run --against HEAD").exits(1).says("the manifest changes its build, command");
}

#[test]
fn history_stands_in_for_the_base_only_in_the_cases_that_it_has() {
    let project = printing("");
    project.write("bench-gate.toml", case("c", "command = 'cat metrics'") + &case("d", "command = 'cat metrics'"));
    project.commit("Report nothing");
    project.write("metrics", "t 1 s\n");
    project.record(steady(&["c/t"]), "");
    project.never_stale();
    project.gate("run --against HEAD --device box --filter c").exits(0).says("history's verdict stands");
    project.gate("run --against HEAD --device box").exits(3).says("history has no verdict on d");
}

#[test]
fn a_renamed_metric_is_paired_with_its_former_name() {
    let project = printing("old 100 ms\n");
    project.write("metrics", "new 120 ms\n");
    project.gate("run --against HEAD --strict").exits(3).says("has none of these metrics");
    project.write("thresholds.toml", "[[rule]]\nmetric = 'c/new'\nformer_name = 'c/old'\n");
    project.gate("run --against HEAD").exits(1).never_says("missing");
}

#[test]
fn a_forks_own_thresholds_do_not_decide_its_pairs() {
    for lax in ["paired_floor = 50", "[[rule]]\nbetter = 'higher'", "[[rule]]\ngated = false"] {
        let project = printing("time 100 ms\n");
        project.write("metrics", "time 120 ms\n");
        project.write("lax.toml", lax);
        project.gate("run --against HEAD --thresholds lax.toml").exits(0);
        project.gate("report --untrusted").exits(1).says("+20.0%");
    }
}
