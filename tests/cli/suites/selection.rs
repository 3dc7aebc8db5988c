//! `--shard` and `--filter` within a suite, whose times are scripted.

use std::collections::BTreeSet;

use super::native::{edit, names};
use crate::outcomes::suite;
use crate::support::Project;

const TABLE: &str = "a 10\nb 10\nc 10\nd 10\ne 10\nf 10\n";

/// Each shard's exit code and metrics.
fn shards(project: &Project, flags: &str, count: usize, folder: &str) -> Vec<(i32, BTreeSet<String>)> {
    let shard = |index| {
        let ran = project.gate(&format!("run {flags} --shard {index}/{count} --out ../{folder}/{index}.json --json"));
        (ran.code.unwrap(), names(&ran.json()))
    };
    (1..=count).map(shard).collect()
}

#[test]
fn shards_divide_a_suite_and_their_report_is_whole() {
    let project = suite(TABLE);
    let all = names(&project.gate("run --json").exits(0).json());
    project.write("table", TABLE.replace("c 10", "c 30").replace("f 10\n", ""));
    let parts = shards(&project, "--against HEAD", 2, "pairs");
    assert!(parts[0].1.is_disjoint(&parts[1].1) && parts.iter().all(|(_, names)| !names.is_empty()), "{parts:?}");
    let ran = project.gate("report ../pairs --json").exits(1);
    assert_eq!(names(&ran.json()), all);
    let verdicts = ["a", "c", "f"].map(|name| ran.metric(&format!("s/{name}/time"))["verdict"].clone());
    assert_eq!(verdicts, ["unchanged", "regressed", "missing"]);
    project.gate("report ../pairs/1.json").says("Shard 2/2 never reported");
}

#[test]
fn a_sharded_nightly_is_whole_even_with_an_idle_shard() {
    let project = suite("a 10\nb 10\n");
    let night = shards(&project, "--reference", 3, "night");
    assert!(night.iter().all(|(code, _)| *code == 0) && night.iter().any(|(_, names)| names.is_empty()), "{night:?}");
    project.gate("record ../night").exits(0);
    (1..=3).for_each(|index| drop(project.gate(&format!("check --trial --shard {index}/3")).exits(0)));
    let whole = project.gate("run --json").exits(0);
    assert_eq!(["a", "b"].map(|name| whole.metric(&format!("s/{name}/time"))["verdict"].clone()), ["unchanged"; 2]);
    assert_eq!(shards(&project, "", 3, "day"), night);
    project.gate("report ../day").exits(0).says("No regression").never_says("missing");

    project.write("table", "a 10\n");
    shards(&project, "", 3, "day");
    project.gate("report ../day").exits(3).says("no longer reported: s/b/");
}

#[test]
fn a_filter_that_matches_no_benchmark_fails_before_anything_is_measured() {
    let project = suite(TABLE);
    let log = project.outside("log");
    let first = format!("[[case]]\nname = 'first'\ncommand = 'touch {}'\n[[case]]", log.display());
    edit(&project, "bench-gate.toml", "[[case]]", &first);
    project.commit("Add a command");
    for flags in ["", "--against HEAD", "--reference", "--shard 1/2"] {
        let ran = project.gate(&format!("run --filter first --filter s/a --filter s/aa {flags}")).exits(2);
        ran.says("--filter `s/aa` matches no case, and no benchmark");
        assert!(!log.exists(), "{flags}");
    }
    assert!(names(&project.gate("run --filter s/a --against HEAD --json").exits(0).json()).contains("s/a/time"));
}
