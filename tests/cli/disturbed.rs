//! Runs whose scatter is the machine's, and values that are only noise.

use serde_json::json;

use crate::backtest::{history, scatter};
use crate::support::{Project, results, steady};

fn names() -> Vec<String> {
    (0..20).map(|number| format!("c/m{number}")).collect()
}

/// Judges a run in which each metric, steady at 1 s until now, takes `seconds(its number)`.
fn report(seconds: impl Fn(usize) -> f64) -> crate::support::Ran {
    let (project, names) = (Project::new(), names());
    project.record(steady(&names.iter().map(String::as_str).collect::<Vec<_>>()), "");
    let values: Vec<(&str, f64)> = names.iter().enumerate().map(|(at, name)| (&**name, seconds(at))).collect();
    project.gate(&format!("report {} --json", project.file("now.json", &results("box", 12, &values))))
}

#[test]
fn a_run_that_scatters_both_ways_has_no_verdict() {
    let ran = report(|at| [0.94, 1.0, 1.06][at % 3]).exits(3).says("--confirm");
    assert_eq!([&ran.metric("c/m2")["verdict"], &ran.metric("c/m2")["doubt"]], ["inconclusive", "disturbed"]);
}

#[test]
fn a_slowdown_of_everything_or_one_beyond_the_scatter_stays_red() {
    report(|_| 1.06).exits(1);
    let ran = report(|at| if at == 1 { 1.5 } else { [0.94, 1.0, 1.06][at % 3] }).exits(1);
    assert_eq!([&ran.metric("c/m1")["verdict"], &ran.metric("c/m2")["verdict"]], ["regressed", "inconclusive"]);
}

#[test]
fn retries_clear_a_red_of_its_disturbance_only_if_they_were_quiet() {
    for (gain_after_retries, exit_code) in [(0.95, 3), (1.0, 1)] {
        let (project, names) = (Project::new(), names());
        project.record(steady(&names.iter().map(String::as_str).collect::<Vec<_>>()), "");
        let mut run = results("box", 12, &names.iter().map(|name| (&**name, 1.0)).collect::<Vec<_>>());
        for (at, metric) in run["metrics"].as_array_mut().unwrap().iter_mut().enumerate() {
            let value = *[gain_after_retries, 1.05].get(at).unwrap_or(&1.0);
            (metric["value"], metric["attempts"]) = (json!(value), json!([([0.9, 1.1][at % 2]), value, value]));
        }
        project.gate(&format!("report {}", project.file("now.json", &run))).exits(exit_code);
    }
}

#[test]
fn confirm_pairs_what_a_disturbed_run_leaves_open() {
    let line = |(at, name): (usize, &String)| format!("{} {} s\n", &name[2..], [0.94, 1.0, 1.06][at % 3]);
    let project = crate::paired::printing(&names().iter().enumerate().map(line).collect::<String>());
    project.never_stale();
    project.record(steady(&names().iter().map(String::as_str).collect::<Vec<_>>()), "");
    project.gate("run --device box").exits(3);
    assert_eq!(project.gate("run --device box --confirm HEAD --json").exits(0).metric("c/m2")["verdict"], "unchanged");
}

#[test]
fn a_step_is_found_on_cpu_models_that_take_turns() {
    let project = history(60, |day| {
        let model = day / 2 % 3;
        let level = if day >= 45 { 1.5 } else { 1.0 } * (1.0 + 0.2 * model as f64);
        let mut run = results("box", day, &[("time", level * (1.0 + 0.003 * scatter(day)))]);
        run["fingerprint"] = json!({"cpu": format!("Model {model}")});
        run
    });
    let listed = project.gate("history changes --history past --json").exits(1).json();
    let [step] = &listed["changes"].as_array().unwrap()[..] else { panic!("{listed}") };
    assert_eq!(step["date"], "2026-02-15");
}

#[test]
fn swings_of_everything_on_unknown_hardware_blame_no_commit() {
    let all_at = |day, level: f64| results("box", day, &["a", "b", "c", "d"].map(|name| (name, level)));
    let swinging = history(36, |day| all_at(day, if day / 9 % 2 == 1 { 1.3 } else { 1.0 }));
    swinging.gate("history changes --history past").exits(0).says("with the whole machine").says("--anchor");
    let once = history(36, |day| all_at(day, if day >= 27 { 1.3 } else { 1.0 }));
    once.gate("history changes --history past").exits(1).says("it may be the machine");
}

#[test]
fn a_step_is_listed_once_and_at_the_size_that_it_grew_to() {
    let project = history(23, |day| {
        let time = [1857.0, 2151.0, 2476.0, 2479.0][(day - 19).max(0) as usize];
        let mut run = results("box", day, &[("c/test/time", time), ("c/test/ops", 1.0 / time)]);
        let rate = &mut run["metrics"][1];
        (rate["unit"], rate["better"], rate["gated"]) = ("1/s".into(), "higher".into(), false.into());
        run
    });
    project.gate("history changes --history past --all").exits(1).says("+33.3%").never_says("c/test/ops");
}

#[test]
fn a_history_that_cannot_gate_says_so() {
    let project = history(200, |day| results("box", day, &[("time", 1.0 + 0.3 * scatter(day))]));
    project.gate("backtest --history past").exits(0).says("cannot gate").says("--against base");
}

#[test]
fn pairs_of_which_some_are_much_slower_are_red_or_have_no_verdict_but_two_spikes_pass() {
    for (slow_every, exit_code) in [(5, 1), (13, 3), (50, 0)] {
        let head: Vec<f64> =
            (0..100).map(|at| if at % slow_every == 0 { 9.0 } else { 1.0 + 0.002 * scatter(at) }).collect();
        let (project, mut run) = (Project::new(), results("box", 12, &[("c/time", 1.0)]));
        run["metrics"][0]["pairs"] =
            json!({"method": "solo", "base": vec![1.0; 100], "head": head, "risk": 0.01, "seconds": 10});
        project.gate(&format!("report {}", project.file("now.json", &run))).exits(exit_code);
    }
}
