//! Heap allocations, of commands and of one iteration of a benchmark.

use serde_json::Value;

use crate::support::{Project, Ran, finish};

const PROGRAM: &str = r#"#include <stdlib.h>
void *volatile kept;
__attribute__((noinline)) void parse(void) {
    free(kept = malloc(100));
    EXTRA
}
__attribute__((noinline)) void print(void) {
    kept = realloc(calloc(10, 100), 50000);
    free(kept);
}
int main(void) {
    for (int at = 0; at < 1000; at++) parse(), print();
}
"#;

pub const NO_TIMES: &str = "[[rule]]\nmetric = '*time'\ngated = false\n[[rule]]\nmetric = '*rss'\ngated = false";

fn program(build: &str, command: &str) -> Project {
    let project = Project::new();
    let case = format!("[[case]]\nname = 'work'\nbuild = 'cc -O1 -g work.c -o work {build}'\n{command}");
    project.write("bench-gate.toml", case);
    project.write("thresholds.toml", NO_TIMES);
    project.write(".gitignore", "/work");
    project.write("work.c", PROGRAM.replace("EXTRA", ""));
    project.commit("Add a program");
    project
}

pub fn explaining(project: &Project, line: &str) -> Ran {
    finish(project.command(line).env("BENCH_GATE_PROFILE", "on"))
}

/// Its allocations, their bytes and its peak.
pub fn figures(ran: &Ran, benchmark: &str) -> [f64; 3] {
    let value = |measure| ran.metric(&format!("{benchmark}/{measure}"))["value"].as_f64().unwrap();
    ["allocations", "allocated_bytes", "peak_heap"].map(value)
}

#[track_caller]
pub fn assert_red_at(red: &Value, function: &str, place: &str) {
    let explanation = red["explanation"].as_str().unwrap_or_default();
    assert!(red["verdict"] == "regressed" && explanation.contains(&format!("{function}` ({place})")), "{red}");
}

#[test]
fn a_command_is_counted_exactly_with_its_children_and_without_its_shell() {
    let project = program("", "command = './work && ./work'");
    let ran = project.gate("run --allocations --json").exits(0);
    assert_eq!(figures(&ran, "work"), [6000.0, 2000.0 * 51_100.0, 50_000.0]);
    assert!(ran.metric("work/wall_time")["value"].is_f64());

    project.gate("record .bench-gate/results.json").exits(0);
    project.gate("run").exits(0).never_says("missing");
    project.write("work.c", PROGRAM.replace("EXTRA", "free(kept = malloc(1));"));
    assert_eq!(project.gate("run --allocations --json").exits(1).metric("work/allocations")["attempts"], 3);
}

#[test]
fn more_allocations_are_red_with_their_call_site_though_the_change_takes_the_key_out() {
    let project = program("", "command = './work'\nallocations = true");
    let equal = project.gate("run --against HEAD --all --json").exits(0);
    assert_eq!(equal.metric("work/allocated_bytes")["change_pct"], 0.0);

    project.write("bench-gate.toml", project.read("bench-gate.toml").replace("allocations = true", ""));
    project
        .write("work.c", PROGRAM.replace("EXTRA", "static int calls; if (++calls % 50 == 0) free(kept = malloc(1));"));
    let ran = explaining(&project, "run --against HEAD --json").exits(1);
    assert_red_at(&ran.metric("work/allocations"), "parse", "work.c:5");
    assert_eq!(ran.metric("work/peak_heap")["verdict"], "unchanged");
}

#[test]
fn an_allocator_that_cannot_be_seen_is_named_and_gives_no_zero() {
    let own = "void *__libc_malloc(unsigned long); void *malloc(unsigned long size) { return __libc_malloc(size); }";
    for (build, source, command, why) in [
        ("-static", "", "'./work'", "allocations were not counted"),
        ("-static", "", "'cat /dev/null; ./work'", "work is a static program"),
        ("own.c", own, "'./work'", "work has an allocator of its own"),
        ("own.c", "const char *said = \"<jemalloc>: Error\";", "'./work'", "work has jemalloc linked in"),
        ("", "", "'echo time 1 s'\nformat = 'lines'", "not driven as a `suite`"),
    ] {
        let project = program(build, &format!("command = {command}"));
        project.write("own.c", source);
        project.gate("run --allocations").exits(0).says(why);
        assert!(!project.read(".bench-gate/results.json").contains("work/allocat"), "{why}");
    }
    program("", "command = './work'\nformat = 'lines'\nallocations = true")
        .gate("check")
        .exits(2)
        .says("can be counted");
}

#[test]
fn a_program_that_stops_printing_its_own_allocations_still_misses_them() {
    let project = program("", "command = 'cat said'\nformat = 'lines'");
    project.write("said", "time 1 s\nallocations 4");
    project.gate("run").exits(0);
    project.gate("record .bench-gate/results.json").exits(0);
    project.write("said", "time 1 s");
    assert_eq!(project.gate("run --json").exits(3).metric("work/allocations")["verdict"], "missing");
}
