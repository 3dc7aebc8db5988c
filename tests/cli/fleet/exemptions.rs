//! `optional`, `devices`, `instructions` and `budget`, and that no change passes by adding them.

use super::{Nights, manifest};
use crate::support::{Project, finish};

const MODES: [&str; 3] = ["run --against main", "run --confirm main", "run"];

#[test]
fn an_optional_case_may_fail_but_not_be_slower() {
    let nights = Nights::after(0);
    nights.change("bench-gate.toml", &manifest("optional = true"));
    (0..3).for_each(|_| drop(nights.night()));
    nights.branch();
    nights.change("a", "t 150");
    MODES.into_iter().for_each(|mode| drop(nights.gate(mode).exits(1)));

    nights.project.git(&["checkout", "-q", "main"]);
    nights.change("a", "crash");
    nights.branch();
    for mode in MODES {
        nights.gate(mode).exits(0).says("broken: a: exited with code 9 (optional, so this blocks nothing)");
        let report = nights.gate("report --json").exits(0).json();
        assert_eq!(
            [&report["broken"][0]["optional"], &report["benchmarks"][0]["outcome"]],
            [&true.into(), &serde_json::json!("quarantined")]
        );
    }
    nights.night();
    nights.change("a", "t 100");
    nights.gate("run --against main").exits(0).says("The base commit could not be measured");
}

#[test]
fn a_change_cannot_excuse_what_it_breaks_or_slows() {
    for key in ["optional = true", "devices = ['h100*']"] {
        let nights = Nights::after(3);
        nights.branch();
        nights.change("bench-gate.toml", &manifest(key));
        nights.gate("run --confirm main").exits(0).says("2 unchanged");
        nights.change("a", "t 150");
        MODES.into_iter().for_each(|mode| drop(nights.gate(mode).exits(1)));
        nights.change("a", "crash");
        for mode in MODES {
            nights.gate(mode).exits(3).says("a worked before this change").says("1 broken case");
            nights.gate("report").exits(3);
        }
    }
}

#[test]
fn a_change_may_excuse_what_is_broken_in_its_base() {
    for key in ["optional = true", "devices = 'h100*'"] {
        let nights = Nights::after(3);
        nights.change("a", "crash");
        nights.branch();
        nights.gate("run --confirm main").exits(3);
        nights.change("bench-gate.toml", &manifest(key));
        nights.gate("run --confirm main").exits(0);
        nights.gate("run --against main").exits(0);
    }
}

#[test]
fn a_case_runs_only_on_its_devices_and_is_not_missed_on_the_others() {
    let nights = Nights::after(3);
    nights.change("bench-gate.toml", &manifest("devices = ['h100*', 'L4']"));
    nights.branch();
    nights.change("a", "crash");
    for mode in MODES {
        nights.gate(mode).exits(0).says("their `devices` match none here: a.");
        assert_eq!(nights.executions("a"), 0);
    }
    for (device, code) in [("H100-pcie", 3), ("l4", 3), ("l40", 0)] {
        let mut run = nights.project.command(&format!("run --against main --device {device}"));
        finish(run.env("MACHINE", "100").env("LOG", "/dev/null")).exits(code);
    }
    nights.change("bench-gate.toml", &manifest("devices = ['']"));
    nights.gate("run").exits(2).says("an empty name matches no device");
}

#[test]
fn nor_does_a_new_axis_or_a_moved_manifest_excuse_it() {
    for (file, keys) in [("bench-gate.toml", "optional = true\nmatrix = { n = 1 }"), ("moved.toml", "optional = true")]
    {
        let nights = Nights::after(3);
        nights.branch();
        nights.change(file, &manifest(keys));
        nights.change("a", "crash");
        for mode in MODES {
            nights.gate(&format!("{mode} --manifest {file}")).exits(3).says("worked before");
        }
    }
}

#[test]
fn no_shard_gets_only_what_is_for_other_devices() {
    let nights = Nights::after(0);
    let case = |(name, keys)| crate::paired::case(name, &format!("command = 'sh bench.sh a'\n{keys}"));
    nights.change("bench-gate.toml", &[("a", ""), ("b", "devices = 'h100'"), ("c", "")].map(case).concat());
    for shard in ["1/2", "2/2"] {
        nights.gate(&format!("run --reference --shard {shard}")).exits(0).says("1 metric");
    }
}

#[test]
fn a_change_cannot_stop_its_case_from_being_timed() {
    // A count fails with this counter, which shows whether one was tried.
    let run = |project: &Project, line: &str| finish(project.command(line).env("BENCH_GATE_COUNTER", "abacus"));
    let table = |name, keys| format!("[[case]]\nname = '{name}'\ncommand = 'true'\nbudget = '50ms'\n{keys}\n");
    for name in ["a", "renamed"] {
        let project = Project::new();
        project.write("bench-gate.toml", table("a", ""));
        project.commit("Time it");
        project.git(&["checkout", "-qb", "proposal"]);
        project.write("bench-gate.toml", table(name, "instructions = true"));
        project.commit("Count it");
        for mode in MODES {
            let ran = run(&project, &format!("{mode} --json")).never_says("install valgrind");
            assert!(ran.metric(&format!("{name}/wall_time"))["value"].is_number());
            project.gate("report").says("its new `instructions` applies once it is merged");
        }
        run(&project, "run --against main --instructions").exits(3).says("install valgrind");
        project.git(&["checkout", "-qB", "main"]);
        run(&project, "run --against HEAD").exits(3).says("install valgrind").never_says("once it is merged");
    }
}

#[test]
fn a_change_cannot_cut_its_own_budget_but_may_raise_it() {
    for (before, after, is_held_back) in
        [("", "1ns", true), ("budget = '5m'", "1ns", true), ("budget = '1ns'", "30s", false), ("", "5m", false)]
    {
        let nights = Nights::after(0);
        nights.change("bench-gate.toml", &manifest(before));
        nights.branch();
        nights.change("bench-gate.toml", &manifest(&format!("budget = '{after}'")));
        nights.change("a", "t 150");
        let said = nights.gate("run --against main").exits(1).output();
        assert_eq!(said.contains("its new `budget` applies once it is merged"), is_held_back, "{said}");
    }
}

#[test]
fn a_warmup_that_only_the_head_gets_is_pointed_out() {
    let nights = Nights::after(1);
    nights.branch();
    nights.change("bench-gate.toml", &manifest("warmup = 3"));
    nights.gate("run --against main").exits(0);
    nights.gate("report --markdown ../comment.md").exits(0);
    assert!(nights.project.read("../comment.md").contains("the manifest changes its warmup"));
}
