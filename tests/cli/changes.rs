//! `history changes`: what it lists, and when it fails the nightly job.

use serde_json::{Value, json};

use crate::backtest::{history, scatter};
use crate::support::{Project, results};

const CHANGES: &str = "history changes --history past";

/// A nightly of the one metric `sort/time`, scattered by up to 1% around `level`.
fn nightly(day: i64, level: f64) -> Value {
    results("box", day, &[("sort/time", level * (1.0 + 0.01 * scatter(day)))])
}

fn stepping(nights: i64, at: i64, to: f64) -> Project {
    history(nights, |day| nightly(day, if day >= at { to } else { 1.0 }))
}

fn drifting(day: i64) -> Value {
    nightly(day, 1.003_f64.powi((day - 19).max(0) as i32))
}

#[track_caller]
fn listed(project: &Project, exit_code: i32) -> Vec<Value> {
    let mut document = project.gate(&format!("{CHANGES} --json")).exits(exit_code).json();
    assert_eq!(document["exit_code"], exit_code);
    serde_json::from_value(document["changes"].take()).unwrap()
}

#[track_caller]
fn assert_size(metric: &Value, pct: f64) {
    assert!((metric["change_pct"].as_f64().unwrap() - pct).abs() < 1.0, "{metric}");
}

#[test]
fn a_step_has_its_date_commits_size_and_the_metrics_that_moved_together() {
    let project = history(25, |day| {
        let (level, driver) = if day >= 20 { (1.2_f64, "580") } else { (1.0, "570") };
        let mut run = results("box", day, &[("time", level), ("rate", 1.0 / level.powi(2)), ("steady", 1.0)]);
        (run["metrics"][1]["unit"], run["metrics"][1]["better"]) = ("1/s".into(), "higher".into());
        (run["commit"], run["environment"]) = (format!("{day:a<40}").into(), json!({"driver": driver}));
        run
    });
    let [step] = &listed(&project, 1)[..] else { panic!("not one change") };
    assert_eq!((&step["kind"], &step["date"]), (&"step".into(), &"2026-01-21".into()));
    let [rate, time] = &step["metrics"].as_array().unwrap()[..] else { panic!("{step}") };
    assert_size(rate, 44.0);
    assert_size(time, 20.0);
    let ran = project.gate(CHANGES).exits(1).says("2026-01-21: a step for the worse in 2 metrics on box");
    ran.says("19aaaaaaa..20aaaaaaa").says("+20.0%").says("driver changed from 570 to 580").never_says("steady");
    project.gate(&format!("{CHANGES} steady")).exits(0);
    project.gate(&format!("{CHANGES} absent")).exits(2).says("matches no metric");
}

#[test]
fn scatter_spikes_and_an_unconfirmed_jump_are_no_change() {
    let project = history(40, |day| nightly(day, if [0, 9, 20, 21, 38, 39].contains(&day) { 1.3 } else { 1.0 }));
    assert_eq!(listed(&project, 0), Vec::<Value>::new());
    assert_eq!(listed(&stepping(23, 20, 1.1), 1).len(), 1);
}

#[test]
fn a_slow_drift_is_found_though_no_night_is_red() {
    let project = history(50, drifting);
    let score = project.gate("backtest --history past --json").json();
    assert_eq!((&score["false_reds"], &score["reds_at_changes"]), (&0.into(), &0.into()));
    let [drift] = &listed(&project, 1)[..] else { panic!("not one change") };
    assert_eq!(drift["kind"], "drift");
    assert_size(&drift["metrics"][0], 9.0);
}

#[test]
fn only_a_recent_worsening_that_still_stands_and_is_gated_fails() {
    let standing = |project: &Project| listed(project, 0)[0]["metrics"][0]["standing"].take();
    assert_eq!(standing(&stepping(20, 15, 0.8)), "improved");
    assert_eq!(
        standing(&history(25, |day| nightly(day, if (15..20).contains(&day) { 1.2 } else { 1.0 }))),
        "recovered"
    );
    let old = stepping(35, 10, 1.2);
    assert_eq!(standing(&old), "old");
    old.gate(&format!("{CHANGES} --recent 30")).exits(1);
    old.write("thresholds.toml", "[[rule]]\ngated = false");
    old.gate(&format!("{CHANGES} --recent 30")).exits(0).says("not gated");
    old.write("thresholds.toml", "floor = 25");
    old.gate(&format!("{CHANGES} --recent 30")).exits(0).says("0 steps");
}

#[test]
fn the_command_that_it_prints_acknowledges_that_step_and_no_later_one() {
    let project = stepping(20, 15, 1.2);
    let advice = project.gate(CHANGES).exits(1).stdout;
    let command = advice.lines().last().unwrap().trim().strip_prefix("bench-gate ").unwrap();
    project.gate(&format!("{command} --history past")).exits(0);
    project.gate(CHANGES).exits(0).says("acknowledged: WHY");
    (20..24).for_each(|day| project.write(&format!("runs/{day}.json"), nightly(day, 1.5).to_string()));
    project.gate("record runs --history past").exits(0);
    assert_eq!(listed(&project, 1).iter().map(|step| &step["open"]).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn an_acknowledged_drift_fails_again_once_it_has_gone_on() {
    let project = history(50, drifting);
    project.gate("history acknowledge 'sort/*' --reason 'more rows' --history past").exits(0);
    for (days, exit_code) in [(50..55, 0), (55..75, 1)] {
        days.for_each(|day| project.write(&format!("runs/{day}.json"), drifting(day).to_string()));
        project.gate("record runs --history past").exits(0);
        project.gate(CHANGES).exits(exit_code);
    }
}

#[test]
fn a_merged_acceptance_acknowledges_its_own_step_up_to_its_size() {
    for (metric, up_to_pct, merged_on, exit_code) in
        [("sort/*", 12, 15, 0), ("sort/*", 5, 15, 1), ("hash/*", 12, 15, 1), ("sort/*", 12, 8, 1)]
    {
        let project = history(20, |day| {
            let mut run = nightly(day, if day >= 15 { 1.1 } else { 1.0 });
            if day == merged_on {
                run["acceptances"] =
                    json!([{"metric": metric, "up_to_pct": up_to_pct, "reason": "stable", "merged": true}]);
            }
            run
        });
        let ran = project.gate(CHANGES).exits(exit_code);
        ran.says(if exit_code == 0 { "acknowledged: stable" } else { "NOT ACKNOWLEDGED" });
    }
}

#[test]
fn excluded_runs_and_new_hardware_make_no_step() {
    let project = stepping(18, 15, 1.2);
    for date in ["2026-01-16", "2026-01-17", "2026-01-18"] {
        project.gate(&format!("history exclude {date} --reason fan --history past")).exits(0);
    }
    assert!(listed(&project, 0).is_empty());
    let project = history(20, |day| {
        let (level, cpu) = if day >= 12 { (1.5, "new") } else { (1.0, "old") };
        let mut run = nightly(day, level);
        run["fingerprint"] = json!({"cpu": cpu});
        run
    });
    assert!(listed(&project, 0).is_empty());
}

#[test]
fn a_series_that_keeps_flipping_stops_failing() {
    let project = history(56, |day| nightly(day, if day / 4 % 2 == 1 { 1.2 } else { 1.0 }));
    assert!(listed(&project, 0).len() < 6);
}

#[test]
fn a_count_that_leaves_zero_is_a_step() {
    let project = history(12, |day| results("box", day, &[("spills", if day >= 8 { 64.0 } else { 0.0 })]));
    assert_eq!(listed(&project, 1)[0]["metrics"][0]["change_pct"], Value::Null);
}

#[test]
fn a_history_too_short_to_show_a_change_says_so() {
    let project = stepping(5, 3, 2.0);
    project.gate(CHANGES).exits(0).says("Too short to show a change");
    project.gate(&format!("{CHANGES} --strict")).exits(3);
}
