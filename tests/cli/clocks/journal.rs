//! No journal, no pinning; and a journal is never a way to make root write somewhere else.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown, lchown, symlink};

use serde_json::{Value, json};

use super::rig::{NOBODY, RUN, Rig};
use crate::support::fake_sysfs::FakeSysfs;
use crate::support::finish;

/// A machine left pinned, and the journal that says so.
fn left_pinned() -> (Rig, Value) {
    let rig = Rig::new(FakeSysfs::intel, "");
    rig.kill_run_and_watchdog();
    let journal = serde_json::from_slice(&fs::read(rig.journal()).unwrap()).unwrap();
    (rig, journal)
}

#[test]
fn without_a_journal_nothing_is_pinned() {
    let rig = Rig::new(FakeSysfs::intel, "gpu = 'max'");
    fs::write(rig.project.outside("state"), "").unwrap();
    let mut run = rig.start_held();
    rig.assert_as_found();
    rig.let_go();
    assert!(run.wait().success());
    assert_eq!(run.stderr().matches("set BENCH_GATE_STATE").count(), 1, "{}", run.stderr());
    assert_eq!(rig.stored_clocks(), json!({"gpu_mhz": null, "gpu_memory_mhz": null, "cpu": null}));
}

#[test]
fn the_clocks_come_back_even_if_the_journal_is_deleted_meanwhile() {
    let rig = Rig::new(FakeSysfs::amd, "");
    let mut run = rig.start_held();
    fs::remove_dir_all(rig.project.outside("state")).unwrap();
    rig.let_go();
    assert!(run.wait().success());
    rig.assert_as_found();
}

#[test]
fn a_journal_from_before_a_reboot_is_dropped_unapplied() {
    let (rig, mut journal) = left_pinned();
    journal["boot_id"] = json!("an earlier boot");
    fs::write(rig.journal(), journal.to_string()).unwrap();
    rig.gate("clocks restore").exits(0).says("before the last boot");
    rig.sysfs.assert_pinned();
    assert!(!rig.journal().exists());
}

#[test]
fn a_damaged_journal_is_an_error_and_is_kept() {
    let (rig, journal) = left_pinned();
    let with = |key: &str, value: Value| {
        let mut changed = journal.clone();
        changed[key] = value;
        changed.to_string()
    };
    let damaged = [
        (String::new(), "damaged"),
        (" ".repeat(2 << 20), "limit of 1 MiB"),
        (with("schema", json!(99)), "another version"),
        (with("sysfs", json!(rig.project.root)), "BENCH_GATE_SYSFS="),
        (with("cpu", json!([["../../../../victim", "1"]])), "damaged"),
        (with("cpu", json!([[{"governor": "0/../../victim"}, "1"]])), "damaged"),
        (with("cpu", json!([[{"governor": 0}, "two\nlines"]])), "not a cpufreq setting"),
    ];
    for (text, complaint) in damaged {
        fs::write(rig.journal(), &text).unwrap();
        rig.gate("clocks restore").exits(2).says(complaint).says("journal.json");
        assert_eq!(fs::read_to_string(rig.journal()).unwrap(), text);
        rig.sysfs.assert_pinned();
    }
}

#[test]
fn a_journal_that_others_could_have_written_is_not_believed() {
    let (rig, _) = left_pinned();
    let elsewhere = rig.project.path("elsewhere");
    fs::set_permissions(rig.journal(), Permissions::from_mode(0o666)).unwrap();
    rig.gate("clocks restore").exits(2).says("only root or you");

    fs::set_permissions(rig.journal(), Permissions::from_mode(0o644)).unwrap();
    fs::hard_link(rig.journal(), &elsewhere).unwrap();
    rig.gate("clocks restore").exits(2).says("only root or you");

    fs::remove_file(rig.journal()).unwrap();
    symlink(&elsewhere, rig.journal()).unwrap();
    rig.gate("clocks restore").exits(2);
    rig.sysfs.assert_pinned();
}

#[test]
fn a_link_planted_in_the_folder_is_not_written_through() {
    let rig = Rig::new(FakeSysfs::intel, "");
    rig.project.write("victim", "untouched");
    fs::create_dir(rig.project.outside("state")).unwrap();
    symlink(rig.project.path("victim"), rig.project.outside("state/journal.draft")).unwrap();
    rig.gate(RUN).exits(0).never_says("not pinned");
    assert_eq!(rig.project.read("victim"), "untouched");
}

#[test]
fn a_link_on_the_way_to_the_folder_is_followed_only_if_nobody_else_can_swap_it() {
    let rig = Rig::new(FakeSysfs::intel, "");
    let (parent, target) = (rig.project.outside("parent"), rig.project.outside("target"));
    [&parent, &target].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
    symlink(&target, parent.join("link")).unwrap();
    let run = |mode| {
        fs::set_permissions(&parent, Permissions::from_mode(mode)).unwrap();
        finish(rig.command(RUN).env("BENCH_GATE_STATE", parent.join("link/state"))).exits(0)
    };
    run(0o777).says("a link that another user controls");
    assert!(!target.join("state").exists());
    run(0o755).never_says("not pinned");
    assert!(target.join("state").exists());
}

#[test]
#[ignore = "needs root"]
fn root_believes_no_journal_and_follows_no_link_of_another_user() {
    let (rig, _) = left_pinned();
    chown(rig.journal(), Some(NOBODY), None).unwrap();
    rig.gate("clocks restore").exits(2).says("only root or you");

    chown(rig.journal(), Some(0), None).unwrap();
    let link = rig.project.outside("link");
    symlink(rig.project.outside("state"), &link).unwrap();
    lchown(&link, Some(NOBODY), None).unwrap();
    finish(rig.command("clocks restore").env("BENCH_GATE_STATE", link)).exits(2).says("another user controls");
    rig.sysfs.assert_pinned();
}

#[test]
fn the_watchdog_is_not_for_starting_by_hand() {
    Rig::new(FakeSysfs::intel, "").gate("watchdog").exits(2).says("use `bench-gate clocks restore`");
}
