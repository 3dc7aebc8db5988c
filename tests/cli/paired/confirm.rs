//! History screens, and pairs decide.

use super::printing;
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
