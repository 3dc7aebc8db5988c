//! Every way that a run can end leaves the CPU and the GPU as they were found.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use libc::{SIGABRT, SIGHUP, SIGINT, SIGKILL, SIGTERM};

use super::rig::{RUN, Rig, signal};
use crate::support::fake_nvml::GPU_IS_LOST;
use crate::support::fake_sysfs::FakeSysfs;
use crate::support::wait_until;

const BOTH: &str = "gpu = 1500";

#[test]
fn a_signal_restores_before_the_run_ends_and_needs_no_watchdog() {
    for (machine, sent) in
        [FakeSysfs::intel, FakeSysfs::amd, FakeSysfs::intel].into_iter().zip([SIGINT, SIGTERM, SIGHUP])
    {
        let rig = Rig::new(machine, BOTH);
        let mut run = rig.start_held();
        rig.sysfs.assert_pinned();
        assert_eq!(rig.nvml.locks(), [Some(1500), Some(2619)]);
        signal(run.watchdog(), SIGKILL);
        signal(-run.pid(), sent);
        assert_eq!(run.wait().signal(), Some(sent));
        rig.assert_as_found();
    }
}

#[test]
fn the_watchdog_restores_after_the_whole_group_is_killed_or_aborts() {
    for (machine, sent) in [FakeSysfs::intel, FakeSysfs::amd].into_iter().zip([SIGKILL, SIGABRT]) {
        let rig = Rig::new(machine, BOTH);
        let mut run = rig.start_held();
        // A service manager asks every process to stop before it kills the main one.
        signal(run.watchdog(), SIGTERM);
        signal(-run.pid(), sent);
        assert_eq!(run.wait().signal(), Some(sent));
        wait_until("the watchdog reports", || run.stderr().contains("watchdog has restored the clocks"));
        rig.assert_as_found();
    }
}

#[test]
fn when_the_watchdog_dies_too_clocks_restore_does_it() {
    let rig = Rig::new(FakeSysfs::amd, BOTH);
    rig.kill_run_and_watchdog();
    rig.gate(&format!("{RUN} --clocks off")).exits(0).says("a killed run left the clocks pinned");
    rig.sysfs.assert_pinned();

    rig.gate("clocks restore").exits(0).says("restored the clocks");
    rig.assert_as_found();
    assert_eq!(rig.gate("clocks restore --json").exits(0).json()["outcome"], "nothing");
}

#[test]
fn or_the_next_run_does_and_never_takes_the_pinned_state_for_the_original() {
    let rig = Rig::new(FakeSysfs::intel, BOTH);
    rig.kill_run_and_watchdog();
    rig.set_clocks("");
    rig.gate(RUN).exits(0).says("restored the clocks that an earlier run left pinned");
    rig.assert_as_found();
}

#[test]
fn a_broken_case_or_an_error_restores() {
    let rig = Rig::new(FakeSysfs::intel, BOTH);
    let out = rig.project.path("out");
    let manifest = rig.project.read("bench-gate.toml");
    rig.project.write("bench-gate.toml", manifest.replace("echo time 1 s", "exit 1"));
    rig.gate(RUN).exits(3);
    rig.assert_as_found();

    // The results have nowhere to go once the case has replaced their folder with a file.
    fs::create_dir(&out).unwrap();
    rig.project.write("bench-gate.toml", manifest.replace("echo >> attempts", "rm -r out; touch out"));
    rig.gate(&format!("{RUN} --out out/results.json")).exits(2);
    assert_eq!(rig.nvml.calls().matches("ResetGpu").count(), 2);
    rig.assert_as_found();
}

#[test]
fn a_failed_restore_is_an_error_that_keeps_the_journal_and_undoes_the_rest() {
    let rig = Rig::new(FakeSysfs::intel, BOTH);
    let mut run = rig.start_held();
    fs::remove_file(rig.sysfs.path("cpufreq/policy0/scaling_governor")).unwrap();
    rig.let_go();
    assert_eq!(run.wait().code(), Some(2));
    assert!(run.stderr().contains("policy0/scaling_governor") && run.stderr().contains("clocks restore"));
    assert_eq!(rig.sysfs.get("cpufreq/policy1/scaling_governor"), "powersave");
    assert_eq!(rig.nvml.locks(), [None, None]);

    let attempts = rig.attempts();
    rig.gate(RUN).exits(2).says("The journal is kept");
    assert_eq!(rig.attempts(), attempts);
    rig.sysfs.set("cpufreq/policy0/scaling_governor", "performance");
    rig.gate("clocks restore").exits(0);
    rig.assert_as_found();
}

#[test]
fn a_gpu_that_will_not_reset_keeps_the_journal_too() {
    let rig = Rig::new(FakeSysfs::intel, BOTH);
    rig.nvml.set("nvmlDeviceResetGpuLockedClocks", GPU_IS_LOST);
    rig.gate(RUN).exits(2).says("cannot reset the clocks of GPU-00010203");
    rig.gate("clocks restore").exits(2);
    assert_eq!(rig.nvml.locks(), [Some(1500), None]);
    rig.nvml.unset("nvmlDeviceResetGpuLockedClocks");
    rig.gate("clocks restore").exits(0);
    rig.assert_as_found();
}

#[test]
fn a_second_run_waits_for_the_first_and_gives_up_in_time() {
    let rig = Rig::new(FakeSysfs::intel, BOTH);
    let mut first = rig.start_held();
    rig.set_clocks("wait = '100ms'");
    rig.gate(RUN).exits(2).says("raise `wait` under [clocks]");
    rig.gate("clocks restore").exits(2).says("a bench-gate run is in progress");

    rig.set_clocks(BOTH);
    let mut second = rig.start(&format!("{RUN} --out second.json"));
    wait_until("the second run waits", || second.stderr().contains("waiting up to"));
    assert_eq!(rig.attempts(), 1);
    rig.sysfs.assert_pinned();

    rig.let_go();
    assert!(first.wait().success() && second.wait().success(), "{}", second.stderr());
    assert_eq!(rig.project.read_json("second.json")["fingerprint"]["clocks"], rig.stored_clocks());
    rig.assert_as_found();
}
