//! What is pinned on the CPU, what is stored of it, and what is said when it cannot be.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::rig::{RUN, Rig};
use crate::support::fake_sysfs::FakeSysfs;
use crate::support::{Project, finish};

#[test]
fn every_policy_is_pinned_while_measuring_and_put_back_after() {
    for machine in [FakeSysfs::intel, FakeSysfs::amd] {
        let rig = Rig::new(machine, "");
        let mut run = rig.start_held();
        rig.sysfs.assert_pinned();
        let watchdog = run.watchdog();
        rig.let_go();

        assert!(run.wait().success(), "{}", run.stderr());
        rig.assert_as_found();
        assert!(!fs::exists(format!("/proc/{watchdog}")).unwrap());
        assert_eq!(
            rig.stored_clocks(),
            json!({"gpu_mhz": null, "gpu_memory_mhz": null, "cpu": "performance, boost off"})
        );
        assert_eq!(rig.nvml.calls(), "", "the GPU is left alone without kernel cases");
    }
}

#[test]
fn what_the_kernel_changes_as_a_side_effect_comes_back_too() {
    let side_effects = [
        (FakeSysfs::intel as fn(&Project) -> FakeSysfs, "cpufreq/policy0/energy_performance_preference", "performance"),
        (FakeSysfs::amd, "cpufreq/policy10/scaling_setspeed", "5700000"),
        (FakeSysfs::amd, "cpufreq/policy1/boost", "1"),
    ];
    for (machine, file, value) in side_effects {
        let rig = Rig::new(machine, "");
        let mut run = rig.start_held();
        rig.sysfs.set(file, value);
        rig.let_go();
        assert!(run.wait().success(), "{}", run.stderr());
        rig.assert_as_found();
    }
}

#[test]
fn each_way_of_saying_off_pins_nothing_and_does_not_complain() {
    for (clocks, flag, variable) in
        [("cpu = 'off'", "", ""), ("gpu = 'max'", "--clocks off", ""), ("gpu = 'max'", "", "off")]
    {
        let rig = Rig::new(FakeSysfs::intel, clocks);
        finish(rig.command(&format!("{RUN} {flag}")).env("BENCH_GATE_CLOCKS", variable))
            .exits(0)
            .never_says("not pinned");
        assert_eq!((rig.stored_clocks()["cpu"].clone(), rig.nvml.calls()), (Value::Null, String::new()));
    }
}

#[test]
fn an_unknown_value_of_the_variable_is_refused() {
    let rig = Rig::new(FakeSysfs::intel, "");
    finish(rig.command(RUN).env("BENCH_GATE_CLOCKS", "0")).exits(2).says("set it to `off`");
    assert_eq!(rig.attempts(), 0);
}

#[test]
fn a_virtual_machine_fails_strict_until_the_manifest_says_off() {
    let rig = Rig::new(FakeSysfs::without_cpufreq, "");
    rig.gate(RUN).exits(0).says("no cpufreq");
    rig.gate("record .bench-gate/results.json --history history").exits(0);
    rig.gate(&format!("{RUN} --history history --strict")).exits(3).says("set `cpu = \"off\"` under [clocks]");
    rig.set_clocks("cpu = 'off'");
    rig.gate(&format!("{RUN} --history history --strict")).exits(0);
}

#[test]
fn without_the_privilege_the_remedy_is_said_once_and_the_run_goes_on() {
    let rig = Rig::new(FakeSysfs::intel, "");
    for path in rig.sysfs.snapshot().keys() {
        fs::set_permissions(path, Permissions::from_mode(0o444)).unwrap();
    }
    let ran = rig.gate_unprivileged(RUN).exits(0);
    assert_eq!(ran.output().matches("sudo").count(), 1, "{}", ran.output());
    assert_eq!(rig.stored_clocks()["cpu"], Value::Null);
    assert!(rig.results()["unpinned"][0].as_str().unwrap().contains("takes root"));
    rig.assert_as_found();
}

#[test]
fn a_partial_pin_is_stored_as_what_it_is() {
    let machine = |project: &Project| {
        let sysfs = FakeSysfs::amd(project);
        sysfs.set("cpufreq/policy1/scaling_available_governors", "schedutil");
        sysfs
    };
    let rig = Rig::new(machine, "");
    rig.gate(RUN).exits(0).says("policy1 has no performance governor");
    assert_eq!(rig.stored_clocks()["cpu"], "performance on 2 of 3 policies, boost off");
    rig.assert_as_found();
}

#[test]
fn a_cpu_that_an_operator_pinned_needs_no_journal_and_its_cap_is_stored() {
    let machine = |project: &Project| {
        let sysfs = FakeSysfs::intel(project);
        sysfs.set("intel_pstate/no_turbo", "1");
        sysfs.set_on_policies(&[("scaling_governor", "performance"), ("scaling_max_freq", "2000000")]);
        sysfs
    };
    let rig = Rig::new(machine, "");
    finish(rig.command(RUN).env("BENCH_GATE_STATE", "/dev/null/state")).exits(0).never_says("not pinned");
    assert_eq!(rig.stored_clocks()["cpu"], "performance, boost off, capped at 2000 MHz");
    rig.assert_as_found();
}

#[test]
fn an_unpinned_run_is_not_compared_with_pinned_history() {
    let rig = Rig::new(FakeSysfs::intel, "");
    rig.gate(RUN).exits(0);
    rig.gate("record .bench-gate/results.json --history history").exits(0);
    rig.gate(&format!("{RUN} --history history --clocks off"))
        .exits(3)
        .says("CPU clock was performance, boost off and is now unpinned");
}
