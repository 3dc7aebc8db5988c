//! What `dashboard` writes. tests/browser has what a browser makes of it.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Project, finish, results};

/// Records a nightly for each of `days`, with the metrics that `night` gives.
fn record(
    project: &Project,
    device: &str,
    days: std::ops::Range<i64>,
    night: impl Fn(i64) -> Vec<(&'static str, f64)>,
) {
    for day in days {
        project.write(&format!("runs/{device}-{day}.json"), results(device, day, &night(day)).to_string());
    }
    project.gate("record runs --history h").exits(0);
}

fn steady() -> Project {
    let project = Project::new();
    record(&project, "gpu", 0..6, |_| vec![("sort/time", 1.0)]);
    project
}

#[track_caller]
fn data(project: &Project, file: &str) -> Value {
    let script = project.read(&format!("site/data/{file}.js"));
    let literal = script.strip_prefix(&format!("deliver(\"{file}\", ")).unwrap().strip_suffix(");\n").unwrap();
    serde_json::from_str(&serde_json::from_str::<String>(literal).unwrap()).unwrap()
}

#[track_caller]
fn entry(project: &Project, name: &str) -> Value {
    data(project, "catalogue").as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap().clone()
}

#[test]
fn the_band_is_the_gates_own_on_each_day() {
    let project = Project::new();
    let night = |day: i64| vec![("sort/time", if day < 12 { 1.0 } else { 1.5 } + 0.004 * (day % 3) as f64)];
    record(&project, "gpu", 0..24, night);
    project.gate("history exclude 2026-01-06 --reason fan --history h").exits(0);
    project.gate("dashboard --out site --history h").exits(0).says("1 metric on 1 device");

    let entry = entry(&project, "sort/time");
    let points = &data(&project, entry["points_file"].as_str().unwrap())[0][1];
    for day in [3, 12, 13, 23] {
        let judged = project.gate(&format!("report runs/gpu-{day}.json --history h --json")).metric("sort/time");
        for field in ["value", "baseline", "limit"] {
            let (shown, gated) = (points[field][day].as_f64().unwrap(), judged[field].as_f64().unwrap());
            assert!((shown - gated).abs() < 1e-6, "{field} on day {day}: {shown} and {gated}");
        }
    }
    assert_eq!((&points["baseline"][0], &points["red"][0]), (&Value::Null, &json!(12)));
    assert_eq!(points["changes"][0]["commits"], json!([format!("{:040x}", 12), format!("{:040x}", 13)]));
    assert_eq!(data(&project, entry["runs_file"].as_str().unwrap())["excluded"][5], "fan");
}

#[test]
fn each_metric_has_a_status_and_each_case_its_worst() {
    let project = Project::new();
    record(&project, "gpu", 0..50, |day| {
        let stepped = |after| if day < 40 { 1.0 } else { after };
        let mut metrics = vec![
            ("a/steady", 1.0),
            ("a/worse", stepped(1.2)),
            ("b/better", stepped(0.7)),
            ("c/noisy", 1.0 + 0.05 * ((day * 7) % 11) as f64),
            ("d/red", if day == 49 { 2.0 } else { 1.0 }),
            ("e/steady", stepped(1.5)),
        ];
        metrics.extend((day < 49).then_some(("b/missing", 1.0)));
        metrics.extend((day < 5).then_some(("f/retired", 1.0)));
        metrics
    });
    project.gate("history acknowledge 'e/*' --reason known --history h").exits(0);
    project.gate("dashboard --out site --history h").exits(0);

    for entry in data(&project, "catalogue").as_array().unwrap() {
        assert_eq!(entry["status"], entry["name"].as_str().unwrap()[2..]);
    }
    let device = &data(&project, "overview")["devices"][0];
    let cases = json!([["a", "worse"], ["d", "red"], ["b", "missing"], ["c", "noisy"], ["e", "steady"]]);
    assert_eq!((&device["cases"]["shown"], &device["worse"]), (&cases, &json!(1)));
    assert_eq!((&device["changes"]["shown"][0]["name"], &device["noisy"]["total"]), (&json!("a/worse"), &json!(1)));
}

#[test]
fn results_stand_on_top_even_without_history() {
    let project = steady();
    let mut proposal = results("gpu", 7, &[("sort/time", 1.25), ("sort/added", 3.0)]);
    proposal["metrics"][0]["paired"] = json!({"base": 1.0, "change_pct": 25.0, "interval_pct": [12.5, 50.0],
        "floor_pct": 3.0, "pairs": 20, "method": "solo", "verdict": "regressed"});
    project.write("pr.json", proposal.to_string());
    project.gate("dashboard pr.json --out site --history h").exits(0);
    let shown = &entry(&project, "sort/time")["proposal"];
    assert_eq!(shown["verdict"], "regressed");
    assert_eq!(shown["interval"], json!({"low": 1.125, "high": 1.5, "meaning": "Confidence interval"}));
    assert_eq!(entry(&project, "sort/added")["proposal"]["verdict"], "new");

    assert_eq!(project.gate("dashboard pr.json --out site --json").exits(0).json()["metrics"], 2);
    project.gate("dashboard --out site").exits(2).says("is empty");
}

#[test]
fn the_first_view_stays_small_and_holds_no_name_in_markup() {
    let project = Project::new();
    let names: Vec<String> = (0..2000).map(|at| format!("<img onerror={at}>{}/time", "x".repeat(600))).collect();
    let metrics: Vec<(&str, f64)> = names.iter().map(|name| (name.as_str(), 1.0)).collect();
    project.write("run.json", results("gpu", 0, &metrics).to_string());
    project.gate("record run.json --history h").exits(0);
    project.gate("dashboard run.json --out site --history h").exits(0);

    let assets = fs::read_dir(project.path("site/assets")).unwrap().map(|file| file.unwrap().metadata().unwrap().len());
    let page = project.read("site/index.html");
    assert!(assets.sum::<u64>() as usize + page.len() + project.read("site/data/overview.js").len() < 1_000_000);
    assert_eq!(data(&project, "overview")["devices"][0]["cases"]["total"], 2000);
    assert!(!page.contains("onerror"));
    assert!(project.read("site/assets/uPlot-LICENSE.txt").contains("MIT"));
}

#[test]
fn commits_link_to_the_remote_without_its_credentials() {
    let project = steady();
    project.git(&["remote", "add", "origin", "unset"]);
    for (remote, link) in [
        ("https://user:secret@localhost:8443/team/engine.git", Some("https://localhost:8443/team/engine/commit/")),
        ("git@localhost:team/engine.git", Some("https://localhost/team/engine/commit/")),
        ("ssh://git@localhost:2222/team/engine/", Some("https://localhost/team/engine/commit/")),
        ("/srv/engine.git", None),
    ] {
        project.git(&["remote", "set-url", "origin", remote]);
        project.gate("dashboard --out site --history h").exits(0);
        assert_eq!(data(&project, "overview")["commit_url"].as_str(), link);
    }
    let actions = [("GITHUB_SERVER_URL", "https://localhost"), ("GITHUB_REPOSITORY", "a/b")];
    finish(project.command("dashboard --out site --history h").envs(actions)).exits(0);
    assert_eq!(data(&project, "overview")["commit_url"], "https://localhost/a/b/commit/");
    project.gate("dashboard --out site --history h --repository-url javascript:1").exits(2).says("expected an address");
}

#[test]
fn only_an_earlier_dashboard_is_replaced() {
    let project = steady();
    record(&project, "other", 0..1, |_| vec![("sort/time", 1.0)]);
    project.write("site/data/notes.js", "mine");
    project.gate("dashboard --out site --history h").exits(0);
    assert!(project.path("site/data/runs-1.js").exists());
    project.gate("dashboard --out site --history h --device gpu").exits(0);
    assert!(!project.path("site/data/runs-1.js").exists());
    assert_eq!(project.read("site/data/notes.js"), "mine");

    project.write("docs/index.html", "my page");
    project.gate("dashboard --out docs --history h").exits(2).says("a folder of its own");
    assert_eq!(project.read("docs/index.html"), "my page");
}
