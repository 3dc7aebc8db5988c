//! `backtest`, on histories whose false reds and catches are known.

use serde_json::Value;

use crate::support::{Project, results};

/// A project whose history, in the folder `past`, has `nights` nightlies.
pub fn history(nights: i64, nightly: impl Fn(i64) -> Value) -> Project {
    let project = Project::without_git();
    for day in 0..nights {
        project.write(&format!("runs/{day}.json"), nightly(day).to_string());
    }
    project.gate("record runs --history past").exits(0);
    project
}

/// Scatter between -1 and 1, the same on every call.
pub fn scatter(day: i64) -> f64 {
    2.0 * fastrand::Rng::with_seed(day as u64).f64() - 1.0
}

fn trials(project: &Project) -> Vec<Value> {
    project.gate("backtest --history past --trials trials.jsonl").exits(0);
    project.read("trials.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn constant_but_for_a_spike(day: i64) -> Value {
    results("box", day, &[("steady", 1.0), ("spiky", if day == 20 { 1.2 } else { 1.0 })])
}

#[test]
fn a_spike_is_a_false_red_and_a_step_is_not() {
    let project = history(44, |day| {
        let (spiky, stepped) = (if day == 20 { 1.5 } else { 1.0 }, if day >= 30 { 1.5 } else { 1.0 });
        results("box", day, &[("spiky", spiky), ("stepped", stepped)])
    });
    let ran = project.gate("backtest --history past --json").exits(0);
    let score = ran.json();
    // The first night has no limit, the last three no hindsight, and the step's is not quiet.
    assert_eq!((&score["runs"], &score["quiet_trials"]), (&40.into(), &79.into()));
    assert_eq!((&score["false_reds"], &score["reds_at_changes"]), (&1.into(), &1.into()));
    assert_eq!(score["false_reds_per_1000"], 1000.0 / 79.0);
    assert_eq!(score["false_reds_per_run"], 1.0 / 40.0);
    assert_eq!(score["falsely_red_runs_pct"], 2.5);
    assert_eq!((&ran.metric("spiky")["false_reds"], &ran.metric("stepped")["false_reds"]), (&1.into(), &0.into()));
}

#[test]
fn two_thresholds_files_are_scored_side_by_side() {
    let project = history(24, |day| results("box", day, &[("steady", 1.0)]));
    project.write("thresholds.toml", "floor = 4\nk = 0");
    project.write("loose.toml", "floor = 8\nk = 0");
    let score = project.gate("backtest --history past --compare loose.toml --json").exits(0).json();
    let caught = |score: &Value| [0, 1, 2].map(|at| score["catches"][at]["caught_pct"].as_f64().unwrap());
    assert_eq!((caught(&score), caught(&score["compared"])), ([0.0, 100.0, 100.0], [0.0, 0.0, 100.0]));
    project.gate("backtest --history past --compare loose.toml").exits(0).says("4.0% → 8.0%").says("loose.toml");
    project.gate("backtest --history past --compare absent.toml").exits(2).says("absent.toml");
}

#[test]
fn a_metric_that_could_not_show_ten_percent_is_named() {
    let project = history(30, |day| results("box", day, &[("calm", 1.0), ("wild", 1.0 + 0.2 * scatter(day))]));
    let ran = project.gate("backtest --history past --json").exits(0);
    assert_eq!(ran.metric("calm")["smallest_detectable_pct"], 2.5);
    assert_eq!((&ran.metric("calm")["too_noisy"], &ran.metric("wild")["too_noisy"]), (&false.into(), &true.into()));
    project.gate("backtest --history past").exits(0).says("1 metric could not have shown a 10% slowdown");
    project.write("thresholds.toml", "[[rule]]\nmetric = 'wild'\ngated = false");
    project.gate("backtest --history past").exits(0).never_says("wild").never_says("could not have shown");
}

#[test]
fn the_suggested_thresholds_give_the_wanted_rate() {
    let project = history(40, |day| results("box", day, &[("a", if day == 20 { 1.035 } else { 1.0 })]));
    let suggested = |rate: &str| {
        project.gate(&format!("backtest --history past --false-reds {rate} --json")).exits(0).json()["suggested"].take()
    };
    let (calm, keen) = (suggested("0"), suggested("100"));
    assert_eq!((&calm["floor"], &calm["false_reds"], &calm["well_founded"]), (&5.0.into(), &0.into(), &false.into()));
    assert_eq!((&keen["false_reds"], &keen["well_founded"]), (&1.into(), &true.into()));
    assert!(keen["catches"][0]["caught_pct"].as_f64() > calm["catches"][0]["caught_pct"].as_f64());
    project.write("thresholds.toml", format!("floor = {}\nk = {}", calm["floor"], calm["k"]));
    assert_eq!(project.gate("backtest --history past --json").json()["catches"], calm["catches"]);
    project.gate("backtest --history past --false-reds lots").exits(2).says("from 0 to 1000");
}

#[test]
fn a_rate_that_no_thresholds_reach_is_said_to_be_so() {
    let project = history(30, |day| results("box", day, &[("a", if day == 20 { 3.0 } else { 1.0 })]));
    project.gate("backtest --history past").exits(0).says("No floor and k give at most 2 false reds per 1000");
}

#[test]
fn trials_see_only_the_past() {
    let all = trials(&history(30, constant_but_for_a_spike));
    let early = trials(&history(21, constant_but_for_a_spike));
    assert_eq!((all.len(), early.len()), (60, 42));
    assert!(early.iter().all(|trial| all.contains(trial)));
    let spiky: Vec<&Value> = all.iter().filter(|trial| trial["name"] == "spiky").collect();
    assert_eq!((&spiky[0]["limit"], &spiky[20]["limit"]), (&Value::Null, &1.025.into()));
    assert_eq!(spiky[20]["time"], "2026-01-21T03:00:00Z");
}

#[test]
fn an_excluded_run_is_not_scored() {
    let project = history(30, constant_but_for_a_spike);
    project.gate("history exclude 2026-01-21 --reason fan --history past").exits(0);
    assert_eq!(project.gate("backtest --history past --json").exits(0).json()["false_reds"], 0);
}

#[test]
fn expectations_run_report_and_backtest_give_one_limit() {
    let project = history(100, |day| results("box", day, &[("engine/decode", 1.0 + 0.02 * scatter(day))]));
    project.write("bench-gate.toml", "[[case]]\nname = 'engine'\ncommand = 'echo decode 1.5 s'\nformat = 'lines'");
    project.write("next.json", results("box", 100, &[("engine/decode", 1.5)]).to_string());
    let metric =
        |line: &str| project.gate(&format!("{line} --history past --device box --json")).metric("engine/decode");
    let (limit, run) = (metric("expectations")["limit"].take(), metric("run"));
    assert!(limit.as_f64() > Some(1.03) && run["attempts"].as_u64() > Some(1), "{run}");
    assert_eq!((&run["limit"], &metric("report next.json")["limit"]), (&limit, &limit));
    project.gate("record next.json --history past").exits(0);
    assert_eq!(trials(&project).last().unwrap()["limit"], limit);
}

#[test]
fn too_little_history_is_said_and_none_is_an_error() {
    history(3, constant_but_for_a_spike).gate("backtest --history past").exits(0).says("Nothing to score yet");
    Project::new().gate("backtest").exits(2).says("is empty");
}
