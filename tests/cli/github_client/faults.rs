//! GitHub refusing, throttling, failing or hanging.

use serde_json::json;

use super::{HEAD, SAME, SLOW, Scene};
use crate::support::fake_github::{Fault, REPOSITORY, TOKEN};
use crate::support::{finish, results};

const ALWAYS: usize = usize::MAX;

#[test]
fn a_post_that_was_stored_before_its_5xx_is_not_sent_again() {
    let scene = Scene::new();
    scene.github.fail("POST", 1, Fault::DoneThen(502));
    scene.report(SAME, "").exits(0).says("502");
    assert_eq!(scene.github.writes(), ["POST"]);
}

#[test]
fn a_lost_post_and_a_failed_read_are_tried_again() {
    let scene = Scene::new();
    scene.github.fail("GET", 1, Fault::Status(503, "Unavailable"));
    scene.github.fail("POST", 1, Fault::Status(500, "Server Error"));
    scene.report(SAME, "").exits(0);
    assert_eq!(scene.ids(), [1]);
}

#[test]
fn a_server_that_stays_down_is_exit_2_and_the_old_comment_stays() {
    let scene = Scene::new();
    scene.report(SAME, "").exits(0);
    scene.github.fail("POST", ALWAYS, Fault::Status(502, "Bad Gateway"));
    scene.report(SLOW, "--markdown out.md").exits(1).says("502");
    assert_eq!(scene.ids(), [1]);
    assert_eq!(scene.github.writes(), ["POST"; 4]);
    assert!(scene.project.read("out.md").contains("decode"));

    scene.github.fail("GET", ALWAYS, Fault::Status(500, "Server Error"));
    scene.report(SAME, "").exits(2).says("500");
}

#[test]
fn a_rate_limit_is_waited_out_unless_it_outlasts_the_deadline() {
    let scene = Scene::new();
    scene.github.fail("GET", 1, Fault::Header(403, "retry-after", "1".into()));
    scene.github.fail("POST", 1, Fault::Header(429, "retry-after", "1".into()));
    scene.report(SAME, "").exits(0).says("rate limit; waiting 1 s");
    assert_eq!(scene.ids(), [1]);

    let asked = scene.github.requests().len();
    scene.github.fail("GET", ALWAYS, Fault::Header(429, "retry-after", u64::MAX.to_string()));
    scene.report(SAME, "").exits(2).says("rate limit").says("BENCH_GATE_GITHUB_TIMEOUT");
    assert_eq!(scene.github.requests().len(), asked + 1);
}

#[test]
fn a_read_only_token_is_a_warning_and_the_verdict_stands() {
    let scene = Scene::new();
    scene.github.fail("POST", ALWAYS, Fault::Status(403, "Resource not accessible by integration"));
    scene.report(SAME, "").exits(0).says("warning: no comment was posted").says("pull-requests: write");
    scene.report(SLOW, "").exits(1);
    assert_eq!(scene.github.writes(), ["POST"; 2]);
}

#[test]
fn a_refusal_is_explained_and_not_repeated() {
    for (status, message, advice) in [
        (401, "Bad credentials", "GITHUB_TOKEN"),
        (404, "Not Found", "GITHUB_REPOSITORY"),
        (422, "Body is too long", "too long"),
    ] {
        let scene = Scene::new();
        scene.github.fail("POST", ALWAYS, Fault::Status(status, message));
        scene.report(SAME, "").exits(2).says(&status.to_string()).says(advice);
        assert_eq!(scene.github.writes(), ["POST"]);
    }
}

#[test]
fn a_comment_deleted_meanwhile_is_posted_again() {
    let scene = Scene::new();
    scene.report(SLOW, "").exits(1);
    scene.github.fail("PATCH", 1, Fault::Status(404, "Not Found"));
    scene.report(3.0, "").exits(1);
    assert_eq!(scene.ids(), [2]);
}

#[test]
fn a_hanging_or_absent_server_ends_at_the_deadline() {
    let scene = Scene::new();
    scene.github.fail("GET", ALWAYS, Fault::Hang);
    let mut command = scene.command(SAME, json!(HEAD), "--pr 7");
    finish(command.env("BENCH_GATE_GITHUB_TIMEOUT", "500ms")).exits(2).says("no answer from 127.0.0.1");
    finish(command.env("GITHUB_API_URL", "http://127.0.0.1:9")).exits(2).says("127.0.0.1:9").never_says("acktrace");
}

#[test]
fn a_redirect_keeps_its_method_and_never_leaves_the_server() {
    let (scene, other) = (Scene::new(), Scene::new());
    let comments = |scene: &Scene| format!("{}/repos/{REPOSITORY}/issues/7/comments", scene.github.api_url());
    scene.github.fail("POST", 1, Fault::Header(307, "location", comments(&other)));
    scene.report(SAME, "").exits(2).says("not following");
    assert!(other.github.requests().is_empty());
    scene.github.fail("POST", 1, Fault::Header(301, "location", comments(&scene)));
    scene.report(SAME, "").exits(0);
    assert_eq!(scene.ids(), [1]);
}

#[test]
fn bad_settings_are_named() {
    let scene = Scene::new();
    for (name, value) in [
        ("GITHUB_TOKEN", ""),
        ("GITHUB_TOKEN", "first-line\nsecond-line"),
        ("GITHUB_REPOSITORY", "../.."),
        ("GITHUB_API_URL", "127.0.0.1:9"),
        ("GITHUB_API_URL", "http://user:second-line@127.0.0.1:9"),
        ("GITHUB_EVENT_PATH", "absent.json"),
        ("BENCH_GATE_GITHUB_TIMEOUT", "soon"),
    ] {
        finish(scene.command(SAME, json!(HEAD), "--pr 7").env(name, value))
            .exits(2)
            .says(name)
            .never_says("second-line");
    }
    assert!(scene.github.requests().is_empty());
}

#[test]
fn the_token_is_in_no_output_file_or_comment() {
    let scene = Scene::new();
    let mut command = scene.command(SLOW, json!(HEAD), "--pr 7 --markdown out.md");
    let mut now = results("box", 1, &[(TOKEN, SLOW)]);
    now["commit"] = json!(HEAD);
    now["broken"] = json!([{"case": "leaky", "reason": format!("printed {TOKEN}")}]);
    scene.project.write("now.json", now.to_string());
    scene.project.write("base.json", results("box", 0, &[(TOKEN, SAME)]).to_string());
    command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "summary.md");
    scene.github.fail("GET", 1, Fault::Status(400, TOKEN));
    let mut written = vec![finish(&mut command).says("400").output(), finish(&mut command).exits(1).output()];
    written.extend([scene.project.read("out.md"), scene.project.read("summary.md")]);
    written.push(scene.github.comments(7).remove(0).body);
    // Markdown may have escaped its underscore.
    let secret = TOKEN.trim_start_matches("ghs_");
    written.iter().for_each(|text| assert!(!text.contains(secret), "{text}"));
}
