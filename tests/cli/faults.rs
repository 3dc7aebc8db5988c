//! Things going wrong around the gate: each ends in a clear message, with nothing lost.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use crate::support::{Project, finish, results, steady, wait_until};

fn run_count(project: &Project, options: &str) -> usize {
    project.gate(&format!("history list --json {options}")).exits(0).json()["runs"].as_array().unwrap().len()
}

fn newest_file(project: &Project) -> PathBuf {
    fs::read_dir(project.path("store/runs/box/2026/01")).unwrap().map(|entry| entry.unwrap().path()).max().unwrap()
}

#[test]
fn a_killed_run_leaves_unfinished_results_that_neither_pass_nor_enter_history() {
    let project = Project::scripted(&["a"]);
    project.record(steady(&["a/t"]), "");
    project.play("a", &["t 1 s"]);
    let stuck = "[[case]]\nname = \"stuck\"\ncommand = \"touch ../started; sleep 60\"\n";
    project.write("bench-gate.toml", project.read("bench-gate.toml") + stuck);
    let mut run = project.command("run --device box").stderr(Stdio::null()).spawn().unwrap();
    wait_until("the second case starts", || project.outside("started").exists());
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(project.gate("report --json").exits(3).says("unfinished").metric("a/t")["value"], 1.0);
    project.gate("record --allow-dirty").exits(3);
    assert_eq!(run_count(&project, ""), 12);
}

/// The delays only spread the kills over a record's life: the outcome must be the same at any.
#[test]
fn a_record_killed_at_any_point_can_simply_be_run_again() {
    let origin = Project::new();
    let url = origin.publish();
    for (first_day, kind, options) in
        [(0, "--no-tags", "--push"), (8, "--depth=1", "--push"), (0, "--no-tags", "--history store")]
    {
        let project = Project::clone_of(&url, &[kind]);
        for step in 0..8 {
            let file = project.file("night.json", &results("box", first_day + step, &[("a/t", 1.0)]));
            let line = format!("record {file} {options}");
            let mut record = project.command(&line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(Duration::from_millis((3 * step * step) as u64));
            record.kill().unwrap();
            record.wait().unwrap();
            project.gate(&line).exits(0);
        }
        assert_eq!(run_count(&project, options.trim_start_matches("--push")), first_day as usize + 8);
    }
    assert_eq!(run_count(&origin, ""), 16);
}

/// A limit on file sizes refuses writes as a full disk does, and needs no privilege.
#[test]
fn a_full_disk_is_an_error_that_leaves_history_whole() {
    let project = Project::scripted(&["a"]);
    let file = project.file("night.json", &results("box", 12, &[("a/t", 1.0)]));
    let on_full_disk = |line: &str| {
        finish(project.program("sh").args(["-c", &format!("trap '' XFSZ; ulimit -f 0; exec bench-gate {line}")]))
    };
    for history in ["--history store", "--history git:bench-history"] {
        project.record(steady(&["a/t"]), history);
        on_full_disk(&format!("record {file} {history}")).exits(2).says("cannot write");
        assert_eq!(run_count(&project, history), 12);
    }
    on_full_disk("run --out out.json").exits(2).says("cannot write out.json");
    assert!(project.played().is_empty() && !project.path("out.json").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_report_that_cannot_be_written_keeps_its_red() {
    let project = Project::new();
    project.record(steady(&["a/t"]), "");
    for (value, code) in [(1.0, 2), (2.0, 1)] {
        let file = project.file("now.json", &results("box", 12, &[("a/t", value)]));
        project.gate(&format!("report {file} --markdown /dev/full")).exits(code).says("No space left");
    }
    finish(project.command("expectations").stdout(fs::File::create("/dev/full").unwrap())).exits(2).says("stdout");
}

#[test]
fn a_read_only_folder_is_named() {
    let project = Project::without_git();
    project.record(steady(&["a/t"]), "--history store");
    let file = project.file("night.json", &results("box", 12, &[("a/t", 1.0)]));
    let month = project.path("store/runs/box/2026/01");
    fs::set_permissions(&month, Permissions::from_mode(0o555)).unwrap();
    // Root may write anywhere, so it becomes nobody, who needs a copy that it can reach.
    let copy = project.outside("bench-gate");
    finish(project.program("cp").arg(env!("CARGO_BIN_EXE_bench-gate")).arg(&copy)).exits(0);
    fs::set_permissions(project.outside(""), Permissions::from_mode(0o755)).unwrap();
    let mut record = project.program(copy);
    record.args(["record", &file, "--history", "store"]).env("PATH", "/usr/bin:/bin");
    // SAFETY: geteuid takes nothing and cannot fail.
    if unsafe { libc::geteuid() } == 0 {
        record.uid(65534);
    }
    finish(&mut record).exits(2).says("cannot write store/runs/box/2026/01/").says("Permission denied");
    fs::set_permissions(&month, Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_corrupt_or_newer_history_file_is_an_error_with_a_way_out() {
    let project = Project::without_git();
    project.record(steady(&["a/t"]), "--history store");
    let report = format!("report {} --history store", project.file("now.json", &results("box", 12, &[("a/t", 1.0)])));
    fs::write(newest_file(&project), "{\"schema\": 2, \"columns\": []}").unwrap();
    project.gate(&report).exits(2).says("format 2").says("upgrade bench-gate");
    fs::write(newest_file(&project), "{\"schema\":1,\"dev").unwrap();
    let complaint = project.gate(&report).exits(2).says("20260112T").stderr;
    let remedy = complaint.split_once("set it aside: bench-gate ").unwrap().1.trim();
    project.gate(&format!("{remedy} --history store")).exits(0);
    assert_eq!(project.gate(&format!("{report} --json")).exits(0).metric("a/t")["points"], 11);
    project.write("a-file", "");
    project.gate("expectations --history a-file").exits(2).says("cannot list");
}

#[test]
fn a_lost_git_object_is_not_an_empty_history() {
    let project = Project::new();
    project.record(steady(&["a/t"]), "");
    for object in ["bench-history:runs/box", "bench-history"] {
        let hash = project.git(&["rev-parse", object]);
        fs::remove_file(project.path(&format!(".git/objects/{}/{}", &hash[..2], &hash[2..]))).unwrap();
        project.gate("expectations --device box").exits(2).says("cannot list bench-history");
    }
}

#[test]
fn an_unreachable_remote_is_never_no_history_and_its_token_is_not_shown() {
    let project = Project::scripted(&["a"]);
    project.git(&["remote", "add", "origin", "http://x-access-token:hunter2hunter2@127.0.0.1:9/r.git"]);
    project.gate("run").exits(2).says("cannot fetch the history branch").never_says("hunter2");
    let file = project.file("night.json", &results("box", 0, &[("a/t", 1.0)]));
    project
        .gate(&format!("record {file} --push"))
        .exits(2)
        .says("recorded in this clone, but not pushed")
        .never_says("hunter2");
    project.gate("history list").exits(0).says("using this clone's copy of history").says("2026-01-01");
}

#[test]
fn a_rejected_push_is_kept_and_lands_with_the_next() {
    let origin = Project::new();
    let clone = Project::clone_of(&origin.publish(), &["--depth=1"]);
    let hook = origin.outside("remote.git/hooks/pre-receive");
    finish(
        origin
            .program("sh")
            .args(["-c", "printf '#!/bin/sh\necho protected branch; exit 1' > \"$0\"; chmod +x \"$0\""])
            .arg(&hook),
    )
    .exits(0);
    let file = clone.file("night.json", &results("box", 0, &[("a/t", 1.0)]));
    clone.gate(&format!("record {file} --push")).exits(2).says("protected branch").says("contents: write");
    fs::remove_file(hook).unwrap();
    clone.record([results("box", 1, &[("a/t", 1.0)])], "--push");
    assert_eq!(run_count(&origin, ""), 2);
}

#[test]
fn another_users_repository_gets_gits_own_remedy() {
    let project = Project::new();
    project.record(steady(&["a/t"]), "");
    finish(project.command("expectations").env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")).exits(2).says("safe.directory");
}

#[test]
fn closed_output_does_not_turn_a_red_green() {
    let project = Project::scripted(&["a"]);
    project.record(steady(&["a/t"]), "");
    project.play("a", &["t 2 s"]);
    for line in ["run --device box", "report", "report --json"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = project.command(line).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(1), "{line}");
    }
}

#[test]
fn a_token_that_a_case_prints_reaches_no_output_and_no_file() {
    let project = Project::scripted(&["a"]);
    project.write("bench-gate.toml", "[[case]]\nname = \"a\"\ncommand = \"cat ../token >&2; exit 1\"\n");
    fs::write(project.outside("token"), "ghs_0123456789abcdef").unwrap();
    finish(project.command("run").env("GITHUB_TOKEN", "ghs_0123456789abcdef")).exits(3).says("***").never_says("ghs_");
    assert!(!project.read(".bench-gate/results.json").contains("ghs_"));
}

#[test]
fn a_broken_reference_or_link_is_not_taken_for_no_history() {
    let project = Project::new();
    project.record(steady(&["a/t"]), "");
    project.gate("history acknowledge a/t --date 2020-01-01 --reason typo").exits(2).says("no run has that --date");
    project.write(".git/refs/heads/bench-history", "\0\0\0");
    project.gate("expectations").exits(2).says("refs/heads/bench-history is corrupt");
    std::os::unix::fs::symlink("unmounted", project.path("disk")).unwrap();
    project.gate("expectations --history disk/history").exits(2).says("leads nowhere");
    project.gate("expectations --history typo").exits(0).says("typo does not exist");
}
