//! `report`: merging files, Markdown, and the Actions runner.

use serde_json::json;

use crate::support::fake_github::FakeGithub;
use crate::support::{Project, finish, results, steady};

fn with_history(metrics: &[&str]) -> Project {
    let project = Project::new();
    project.record(steady(metrics), "");
    project
}

#[test]
fn markdown_has_the_worst_first_and_names_everything_else() {
    let project = with_history(&["mild", "worst", "better", "same", "lost"]);
    let mut now = results("box", 13, &[("mild", 1.2), ("worst", 2.0), ("better", 0.5), ("same", 1.0), ("fresh", 1.0)]);
    now["broken"] = json!([{"case": "sort", "reason": "timed out after 60s", "stderr": "```\nlast words"}]);
    let file = project.file("now.json", &now);
    let mut command =
        project.command(&format!("report {file} --markdown out.md --dashboard-url https://example.invalid/site/"));
    command.env("GITHUB_STEP_SUMMARY", "summary.md").env("GITHUB_OUTPUT", "outputs").env("GITHUB_ACTIONS", "true");
    finish(&mut command).exits(1).says("::error title=Performance regression::worst on box");

    let markdown = project.read("out.md");
    let in_order = [
        "### 🔴 bench-gate: 2 regressions and 1 broken case",
        "| `worst` | 1 s → 2 s | +100.0% |",
        "▁█](https://example.invalid/site/#view=series&device=box&metric=worst) | not re-measured |",
        "| `mild` |",
        "- `sort`: timed out after 60s\n\n````text\n```\nlast words\n````",
        "**Missing**\n\n- `lost`",
        "baseline from 2026-01-12, 2 days old",
        "<details><summary>1 improvement</summary>\n\n|",
        "1 new metric</summary>\n\n- `fresh`",
    ];
    in_order
        .iter()
        .fold(&markdown[..], |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("{part}\n{markdown}")).1);
    assert!(!markdown.contains("`same`") && project.read("summary.md").contains("| `same` |"));
    assert_eq!(project.read("outputs"), "verdict=regression\nexit-code=1\n");
}

#[test]
fn with_nothing_comparable_there_is_no_file_and_no_request() {
    let project = Project::new();
    let github = FakeGithub::start();
    project.write("out.md", "### ✅ bench-gate: Yesterday's");
    let file = project.file("now.json", &results("box", 0, &[("a/t", 1.0)]));
    let mut command = project.command(&format!("report {file} --markdown out.md --pr 7"));
    finish(github.connect(&mut command).env("GITHUB_STEP_SUMMARY", "summary.md")).exits(0);
    assert!(!project.path("out.md").exists() && github.requests().is_empty());
    let summary = project.read("summary.md");
    assert!(summary.contains("No metric is comparable") && summary.contains("no history for this device"), "{summary}");
    project.record(steady(&["other/t"]), "");
    project.gate(&format!("report {}", project.file("now.json", &results("box", 13, &[("a/t", 1.0)])))).exits(3);
}

#[test]
fn a_recorded_run_is_judged_against_the_runs_before_it_and_never_itself() {
    let project = with_history(&["a/t"]);
    project.record((12..30).map(|day| results("box", day, &[("a/t", 2.0)])), "");
    let file = project.file("now.json", &results("box", 12, &[("a/t", 2.0)]));
    assert_eq!(project.gate(&format!("report {file} --json")).exits(1).metric("a/t")["points"], 12);
}

#[test]
fn devices_and_shards_merge_and_the_absent_are_named() {
    let project = with_history(&["a/t", "b/t"]);
    project.record((0..5).map(|day| results("gpu", day, &[("a/t", 5.0)])), "");
    for (shard, metric) in [("1/3", "a/t"), ("3/3", "b/t")] {
        let mut part = results("box", 12, &[(metric, 1.0)]);
        part["shard"] = json!(shard);
        project.file(&format!("artifacts/{metric}/results.json"), &part);
    }
    project.file("artifacts/gpu.json", &results("gpu", 12, &[("a/t", 5.0)]));
    let report = project.gate("report ../artifacts --expect gpu --expect arm").exits(3);
    report.says("3 metrics: 3 unchanged").says("box: Shard 2/3 never reported").says("arm: This device never reported");
    project.gate("report ../artifacts").exits(3).says("`bench-gate run --shard 2/3`");
    project.gate("report ../none --expect gpu").exits(3).says("gpu: This device never reported");
}

#[test]
fn a_bad_file_is_an_error_that_hides_no_regression() {
    let project = with_history(&["a/t"]);
    let (good, slow) = (results("box", 12, &[("a/t", 1.0)]), results("box", 12, &[("a/t", 2.0)]));
    let (good, slow) = (project.file("good.json", &good), project.file("slow.json", &slow));
    let twice = results("box", 12, &[("a/t", 1.0), ("a/t", 2.0)]).to_string();
    for (text, cause) in [
        ("{\"schema\": 1,", "line 1"),
        ("{\"schema\": 2}", "upgrade"),
        (&twice, "twice"),
        (&"[".repeat(9999), "bad.json"),
    ] {
        project.write("bad.json", text);
        project.gate(&format!("report bad.json {good}")).exits(2).says("bad.json").says(cause);
        project.gate(&format!("report bad.json {slow}")).exits(1).says(cause);
    }
    project
        .gate(&format!("report {}", project.file("empty.json", &results("box", 12, &[]))))
        .exits(3)
        .says("Nothing was measured");
}

#[test]
fn a_baseline_file_stands_in_for_history() {
    let project = Project::without_git();
    let before = project.file("before.json", &results("box", 5, &[("a/t", 1.0)]));
    let now = project.file("now.json", &results("box", 1, &[("a/t", 2.0)]));
    project.gate(&format!("report {now} --baseline {before}")).exits(1).says("not re-measured");
}

#[test]
fn a_huge_report_drops_its_mildest_rows_and_keeps_its_crash() {
    let names: Vec<String> = (0..2000).map(|number| format!("kernel-{number}/gpu_time")).collect();
    let project = with_history(&Vec::from_iter(names.iter().map(String::as_str)));
    let slower: Vec<_> = (0..).zip(&names).map(|(number, name)| (name.as_str(), 2.0 + f64::from(number))).collect();
    let mut now = results("box", 12, &slower);
    now["broken"] = json!([{"case": "sort", "reason": "crashed"}]);
    project.gate(&format!("report {} --markdown out.md", project.file("now.json", &now))).exits(1);
    let markdown = project.read("out.md");
    assert!((60_000..65_000).contains(&markdown.len()), "{}", markdown.len());
    assert!(markdown.contains("kernel-1999/") && !markdown.contains("kernel-0/"));
    assert!(markdown.contains("more, left out for size") && markdown.contains("`sort`: crashed"));
}

#[test]
fn hostile_names_and_output_stay_text_everywhere() {
    let name = "`a|b` <img src=x>\n::error::x ##[group]\u{1b}[2J";
    let project = with_history(&[name]);
    let mut now = results("box", 12, &[(name, 2.0)]);
    now["broken"] =
        json!([{"case": "c", "reason": "@everyone <b>[x](http://y)", "stderr": "\r::warning::y\nsecret-token-value"}]);
    let file = project.file("now.json", &now);
    for options in ["--markdown out.md", "--json"] {
        let ran =
            finish(project.command(&format!("report {file} {options}")).env("GITHUB_TOKEN", "secret-token-value"));
        let ran = ran.exits(1).never_says("##[").never_says("\u{1b}").never_says("\r").never_says("secret-token-value");
        assert!(ran.output().lines().all(|line| !line.trim_start().starts_with("::")));
    }
    assert_eq!(project.gate(&format!("report {file} --json")).json()["metrics"][0]["name"], name);
    let markdown = project.read("out.md");
    assert!(markdown.contains("| `` `a\\|b` <img src=x>\\n::error::x ## [group]\\u{1b}[2J `` |"), "{markdown}");
    assert!(
        markdown.contains("@\u{200b}everyone &lt;b&gt;\\[x\\](http:\u{200b}//y)") && !markdown.contains("secret-token")
    );
}
