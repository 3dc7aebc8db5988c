//! `doctor` says what works and how to fix the rest, and changes no clock.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::rig::Rig;
use crate::support::fake_sysfs::FakeSysfs;
use crate::support::{Project, Ran, finish, results};

#[track_caller]
fn assert_check(ran: &Ran, name: &str, ok: bool, detail: &str) {
    let document = ran.json();
    let check = document["checks"].as_array().unwrap().iter().find(|check| check["name"] == name);
    let check = check.unwrap_or_else(|| panic!("no {name} in {document}"));
    assert!(check["ok"] == ok && check["detail"].as_str().unwrap().contains(detail), "{check}");
}

#[test]
fn a_machine_that_can_be_pinned_is_not_touched() {
    let rig = Rig::new(FakeSysfs::amd, "");
    let ran = rig.gate("doctor --json").exits(0);
    assert_check(&ran, "cpu-clock", true, "can be pinned");
    assert_check(&ran, "journal", true, "nothing is left pinned");
    assert_check(&ran, "gpu-load", true, "not throttled");
    assert_check(&ran, "repository", false, "--history DIR");
    rig.assert_as_found();
    assert!(rig.nvml.calls().is_empty() && !rig.project.outside("state").exists());
}

#[test]
fn a_missing_privilege_and_a_busy_gpu_come_with_remedies() {
    let rig = Rig::new(FakeSysfs::intel, "");
    fs::set_permissions(rig.sysfs.path("intel_pstate/no_turbo"), Permissions::from_mode(0o444)).unwrap();
    fs::create_dir(rig.project.outside("state")).unwrap();
    fs::set_permissions(rig.project.outside("state"), Permissions::from_mode(0o555)).unwrap();
    rig.nvml.set("others", 4242);
    let ran = rig.gate_unprivileged("doctor --json").exits(0);
    for name in ["journal", "cpu-clock", "gpu-clock"] {
        assert_check(&ran, name, false, "sudo");
    }
    assert_check(&ran, "gpu-load", false, "pid 4242");
}

#[test]
fn clocks_left_pinned_are_pointed_out() {
    let rig = Rig::new(FakeSysfs::intel, "");
    rig.kill_run_and_watchdog();
    assert_check(&rig.gate("doctor --json").exits(0), "journal", false, "clocks restore");
    rig.sysfs.assert_pinned();
}

#[test]
fn history_and_its_remote_are_checked_separately() {
    let project = Project::new();
    let ran = project.gate("doctor --json").exits(0);
    assert_check(&ran, "remote", false, "git remote add");
    assert_check(&ran, "history", false, "`record`");
    assert_check(&ran, "journal", false, "BENCH_GATE_CLOCKS=off");
    assert_check(&ran, "cpu-clock", false, "virtual machine");

    project.publish();
    project.write("night.json", results("bench", 0, &[("a/time", 1.0)]).to_string());
    project.gate("record night.json --push").exits(0);
    project.gate("doctor").exits(0).says("ok  remote      `origin` can be read");

    fs::remove_dir_all(project.outside("remote.git")).unwrap();
    let ran = project.gate("doctor --json").exits(0);
    assert_check(&ran, "remote", false, "check its URL");
    assert_check(&ran, "history", true, "git:bench-history has 1 run of bench");
}

#[test]
fn a_machine_without_git_is_still_examined() {
    let ran = finish(Project::without_git().command("doctor --json").env("PATH", "")).exits(0);
    assert_check(&ran, "git", false, "is it installed?");
    assert_check(&ran, "cpu-clock", false, "cannot be pinned");
}
