//! What `report` gives the Actions runner, within its limits.

use serde_json::json;

use super::{HEAD, SAME, SLOW, Scene};
use crate::support::fake_github::{REPOSITORY, pull};
use crate::support::{finish, results};

#[test]
fn a_push_gets_a_summary_outputs_and_annotations_but_no_comment() {
    let scene = Scene::new();
    scene.project.write("summary.md", "An earlier line");
    let mut command = scene.in_workflow(&json!({"ref": "refs/heads/main"}), SLOW, HEAD, "");
    let ran = finish(command.env("GITHUB_STEP_SUMMARY", "summary.md").env("GITHUB_OUTPUT", "outputs")).exits(1);
    assert!(
        ran.output().lines().any(|line| line.starts_with("::error ") && line.contains("decode")),
        "{}",
        ran.output()
    );
    let summary = scene.project.read("summary.md");
    assert!(summary.starts_with("An earlier line\n\n") && summary.contains("decode"), "{summary}");
    let outputs = scene.project.read("outputs");
    assert!(outputs.contains("verdict=regression\n") && outputs.contains("exit-code=1\n"), "{outputs}");
    assert!(scene.github.requests().is_empty());
}

#[test]
fn json_stays_one_document_in_a_workflow() {
    let scene = Scene::new();
    let event = json!({"pull_request": pull(7, REPOSITORY, HEAD)});
    assert_eq!(finish(&mut scene.in_workflow(&event, SLOW, HEAD, "--json")).json()["exit_code"], 1);
    assert_eq!(scene.ids(), [1]);
}

#[test]
fn a_step_without_a_token_warns() {
    let scene = Scene::new();
    let event = json!({"pull_request": pull(7, REPOSITORY, HEAD)});
    finish(scene.in_workflow(&event, SAME, HEAD, "").env_remove("GITHUB_TOKEN"))
        .exits(0)
        .says("GITHUB_TOKEN is not set");
}

#[test]
fn a_huge_report_fits_the_comment_the_summary_and_the_annotations() {
    let scene = Scene::new();
    let mut command = scene.in_workflow(&json!({}), SLOW, HEAD, "--pr 7");
    let names: Vec<String> = (0..600).map(|index| format!("{}/{index}", "µ".repeat(60))).collect();
    for (file, day) in [("base.json", 0), ("now.json", 1)] {
        let metrics: Vec<(&str, f64)> =
            (1..).zip(&names).map(|(rank, name)| (&**name, (1 + day * rank) as f64)).collect();
        let mut written = results("box", day, &metrics);
        written["commit"] = json!(HEAD);
        scene.project.write(file, written.to_string());
    }
    scene.project.write("summary.md", "x".repeat((1 << 20) - 20_000));
    let ran = finish(command.env("GITHUB_STEP_SUMMARY", "summary.md")).exits(1);
    assert_eq!(ran.output().lines().filter(|line| line.starts_with("::error ")).count(), 10);
    let (comment, summary) = (scene.github.comments(7).remove(0).body, scene.project.read("summary.md"));
    assert!(comment.len() <= 65_536 && comment.contains(&names[599]));
    assert!(summary.len() <= 1 << 20 && summary.contains(&names[599]));
}
