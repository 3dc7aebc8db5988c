//! Instruction counts, and the function behind a red. Those that need Valgrind, perf or Go run from .ci/steps/explaining.

use crate::support::{Project, Ran, finish};

const WORK: &str = r#"
static volatile long sink;
static inline void resolve_names(long count) {
    for (long at = 0; at < count * NAMES; at++) sink += at;
}
__attribute__((noinline)) void parse(long count) {
    for (long at = 0; at < count * 70; at++) sink += at;
}
int main(void) {
    parse(200000);
    resolve_names(200000);
}
"#;

fn with_names(project: &Project, names: u32) {
    project.write("work.c", WORK.replace("NAMES", &names.to_string()));
}

fn c_project(keys: &str) -> Project {
    let project = Project::new();
    project.write("bench-gate.toml", format!("[[case]]\nname = 'work'\nbuild = 'cc -O2 -g work.c -o work'\n{keys}"));
    project.write(".gitignore", "/work");
    with_names(&project, 30);
    project.commit("Add a program");
    project
}

fn profiling(project: &Project, line: &str) -> Ran {
    finish(project.command(line).env("BENCH_GATE_PROFILE", "on").env("BENCH_GATE_COUNTER", "valgrind"))
}

/// Its metric is scripted, so that only the profile depends on the machine.
fn python_project(change: &str) -> Project {
    let project = Project::new();
    let source = "import time\ndef lex():\n    sum(x * x for x in range(600_000))\n\
                  def parse():\n    for _ in range(PARSES): pass\n    time.sleep(WAIT)\n\
                  lex(); parse(); print('time', COST, 's')\n";
    let write = |[parses, wait, cost]: [&str; 3]| {
        project.write("work.py", source.replace("PARSES", parses).replace("WAIT", wait).replace("COST", cost));
    };
    let case = "[[case]]\nname = 'work'\ncommand = 'python3 work.py'\nformat = 'lines'\nmatrix.n = [1, 2]";
    project.write("bench-gate.toml", case);
    write(["1", "0", "1"]);
    project.commit("Add a program");
    write(if change == "work" { ["20_000_000", "0", "5"] } else { ["1", "0.4", "1.5"] });
    project
}

#[test]
fn a_python_red_names_its_function_once_for_all_and_has_a_flame_graph() {
    let project = python_project("work");
    let ran = profiling(&project, "run --against HEAD --json").exits(1);
    let red = ran.metric("work/n=1/time");
    let explanation = red["explanation"].as_str().unwrap_or_else(|| panic!("{}", ran.output()));
    assert!(explanation.starts_with("`parse` (work.py:4) accounts for"), "{explanation}");
    assert!(explanation.ends_with("; this change edits it"), "{explanation}");
    let graph = red["flame_graph"].as_str().unwrap();
    assert!(project.read(&format!(".bench-gate/{graph}")).contains("<title>work.&lt;module&gt;: +"));

    project.gate("report --markdown comment.md").exits(1).says("2 benchmarks, all through `parse`");
    let comment = project.read("comment.md");
    assert!(comment.contains("- 2 benchmarks, all through `parse`") && comment.contains(graph), "{comment}");
    project.gate("dashboard .bench-gate/results.json --out site").exits(0);
    assert!(project.path(&format!("site/{graph}")).is_file() && project.read("site/data/catalogue.js").contains(graph));
}

#[test]
#[cfg(target_os = "linux")]
fn time_that_went_to_waiting_names_no_function() {
    let ran = profiling(&python_project("sleep"), "run --against HEAD --filter '*=1' --json").exits(1);
    assert_eq!(ran.metric("work/n=1/time")["explanation"], "the time went to waiting, not to more work");
}

/// The head's cost is scripted, and only the head meets a neighbour on its core, which is no child of bench-gate's.
#[test]
#[cfg(target_os = "linux")]
fn queueing_for_a_core_is_not_waiting_and_a_sleep_beside_a_neighbour_is() {
    use std::sync::atomic::{AtomicBool, Ordering};

    let (project, crowd) = (c_project("command = 'sh run.sh'\nformat = 'lines'"), tempfile::tempdir().unwrap());
    let crowded = crowd.path().join("crowded");
    let write = |first: &str, nap: f64, cost: f64| {
        project.write("run.sh", format!("{first} {}; ./work; sleep {nap}; echo time {cost} s", crowded.display()));
    };
    write("rm -f", 0.0, 1.0);
    project.commit("Report");
    let explanation = || {
        let is_over = AtomicBool::new(false);
        std::thread::scope(|scope| {
            for _ in 0..2 * std::thread::available_parallelism().unwrap().get() {
                scope.spawn(|| {
                    while !is_over.load(Ordering::Relaxed) {
                        if !crowded.exists() {
                            std::thread::sleep(std::time::Duration::from_millis(1));
                        }
                    }
                });
            }
            let ran = profiling(&project, "run --against HEAD --json");
            is_over.store(true, Ordering::Relaxed);
            ran.exits(1).metric("work/time")["explanation"].to_string()
        })
    };
    write("touch", 0.0, 1.25);
    let found = explanation();
    assert!(!found.contains("waiting"), "{found}");
    write("touch", 0.2, 1.25);
    let found = explanation();
    assert!(found.contains("the time went to waiting"), "{found}");
}

#[test]
fn what_cannot_be_counted_is_refused_and_a_missing_counter_breaks_the_case() {
    let project = c_project("command = './work'\nformat = 'lines'\ninstructions = true");
    project.gate("check").exits(2).says("only a command without a `format`");
    let project = c_project("command = './work'");
    finish(project.command("run --instructions").env("BENCH_GATE_COUNTER", "abacus")).exits(3).says("install valgrind");
}

#[test]
fn gungraun_gives_the_newest_total_of_each_benchmark() {
    let project = Project::new();
    project.write("printed.txt", include_str!("../samples/gungraun.txt"));
    project.gate("import printed.txt").exits(0);
    let ran = project.gate("report --json");
    assert_eq!(ran.metric("sums/small/add/short/instructions")["value"], 1734.0);
    assert_eq!(ran.metric("sums/small/add/short/l1_hits")["verdict"], "ungated");
    assert_eq!(ran.metric("sums/small/mul/instructions")["value"], 90.0);
}

#[test]
#[ignore = "needs Valgrind"]
fn one_percent_more_instructions_is_red_paired_and_against_history_and_names_the_inlined_function() {
    let project = c_project("command = './work'\nsamples = 1");
    profiling(&project, "run --instructions").exits(0);
    project.gate("record .bench-gate/results.json").exits(0);
    profiling(&project, "run --against HEAD --instructions").exits(0);
    // History has only counts, and a timed run does not miss them.
    project.gate("run").never_says("missing");

    with_names(&project, 31);
    let red = profiling(&project, "run --against HEAD --instructions --json").exits(1).metric("work/instructions");
    assert!((red["change_pct"].as_f64().unwrap() - 1.0).abs() < 0.1, "{red}");
    assert_eq!(red["explanation"], "`resolve_names` (work.c:3) accounts for 100%; this change edits it");
    with_names(&project, 50);
    profiling(&project, "run --instructions").exits(1).says("median of 3 attempts");
}

#[test]
#[ignore = "needs perf"]
fn perf_names_a_native_function() {
    let project = c_project("command = 'sh -c \"./work; cat cost\"'\nformat = 'lines'");
    project.write("cost", "time 1 s");
    project.commit("Report");
    project.write("cost", "time 3 s");
    with_names(&project, 230);
    let ran = profiling(&project, "run --against HEAD --json").exits(1);
    assert_eq!(ran.metric("work/time")["culprit"], "resolve_names", "{}", ran.output());
}

/// It reports a time that is 8% worse where `luck` holds.
fn go_project(luck: &str) -> Project {
    let source = r#"package p
import ("os"; "strings"; "testing")
func BenchmarkWork(b *testing.B) {
	for i := 0; i < b.N; i++ { sink++ }
	isShuffled, cost := strings.Contains(os.Args[0], "shuffled"), 100.0
	_ = isShuffled
	if LUCK { cost = 108 }
	b.ReportMetric(cost, "ns/op")
}
var sink int
"#;
    let project = Project::new();
    project.write("go.mod", "module p\ngo 1.23\n");
    project.write("bench-gate.toml", "[[case]]\nname = 'go'\nsuite = 'go'\ncommand = 'go test -bench . -cpu 1'");
    project.write("p_test.go", source.replace("LUCK", "false"));
    project.commit("Add a suite");
    project.write("p_test.go", source.replace("LUCK", luck));
    project
}

#[test]
#[ignore = "needs Go"]
fn a_small_red_must_hold_over_other_layouts() {
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/go-cache");
    let gate = |project: &Project| finish(project.command("run --against HEAD --json").env("GOCACHE", cache));
    let lucky = go_project("!isShuffled");
    assert_eq!(gate(&lucky).exits(0).metric("go/p/BenchmarkWork/time")["layout"], true);
    lucky.gate("report").exits(0).says("Slower only by code layout");
    assert_eq!(gate(&go_project("true")).exits(1).metric("go/p/BenchmarkWork/time")["paired"]["method"], "layouts");
}

#[test]
#[ignore = "needs perf"]
fn perf_names_the_function_inside_a_stripped_library_that_python_calls() {
    let project = Project::new();
    let calls =
        "import ctypes\nwork = ctypes.CDLL('./work.so')\nfor _ in range(30): work.main()\nprint(open('cost').read())";
    let case = "[[case]]\nname = 'work'\nbuild = 'cc -O2 -g0 -s -shared -fPIC work.c -o work.so'\nformat = 'lines'";
    project.write("bench-gate.toml", format!("{case}\ncommand = 'python3 calls.py'"));
    project.write("calls.py", calls);
    project.write(".gitignore", "work.so");
    project.write("cost", "time 1 s");
    with_names(&project, 30);
    project.commit("Add a library");
    project.write("cost", "time 3 s");
    with_names(&project, 230);
    let explanation =
        profiling(&project, "run --against HEAD --json").exits(1).metric("work/time")["explanation"].clone();
    assert!(explanation.to_string().contains("`resolve_names` (work.c:3)"), "{explanation}");
}
