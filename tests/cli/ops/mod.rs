//! Python ops. Those of `torch` need PyTorch, and run from .ci/steps/torch; the rest need only Python.

mod torch;
mod triton;

use serde_json::Value;

use crate::support::{Project, Ran};

/// Its clock is one that the op itself moves, so that no test depends on how long anything takes.
pub const SCRIPTED_CLOCK: &str = r#"
import os, random, sys
import bench_gate_op_cpu as cpu
now = [0.0]
cpu.perf_counter = lambda: now[0]
cpu.Stopwatch.reply = lambda self, calls: {"seconds": self.seconds / calls}
def spend(seconds):
    now[0] += seconds
with open(os.environ["STARTS"], "a") as log:
    print(os.getpid(), os.environ["TRITON_CACHE_DIR"], os.environ["TORCH_EXTENSIONS_DIR"], file=log)
"#;

fn project(case_keys: &str, python_keys: &str, source: &str) -> Project {
    let project = Project::new();
    project.write("bench-gate.toml", manifest(&project, case_keys, python_keys));
    write_op(&project, source);
    project
}

fn manifest(project: &Project, case_keys: &str, python_keys: &str) -> String {
    let starts = project.outside("starts");
    let case = format!("[[case]]\nname = 'op'\nenv.STARTS = '{}'\n{case_keys}", starts.display());
    format!("{case}\n[case.python]\nop = 'bench/op.py:make'\n{python_keys}")
}

fn write_op(project: &Project, source: &str) {
    project.write("bench/op.py", format!("{SCRIPTED_CLOCK}{source}"));
}

/// A line for each worker that has imported the op.
fn starts(project: &Project) -> Vec<String> {
    std::fs::read_to_string(project.outside("starts")).unwrap().lines().map(String::from).collect()
}

#[track_caller]
fn broken(ran: &Ran, case: &str) -> String {
    let all = ran.json()["broken"].as_array().unwrap().clone();
    let found: &Value = all.iter().find(|it| it["case"] == case).unwrap_or_else(|| panic!("{}", ran.output()));
    format!("{}\n{}", found["reason"].as_str().unwrap(), found["stderr"].as_str().unwrap_or_default())
}

#[test]
fn one_worker_serves_a_sweep_and_gives_each_point_the_axes_and_fields_that_it_names() {
    let source = "def make(n, hidden_size, unused=3):\n    return lambda: spend(n * hidden_size * 1e-6)\n";
    let project = project("matrix.n = [1, 2, 4]\nmodels = ['llama_3_8b']\nsamples = 3", "", source);
    project.commit("Add an op");
    let ran = project.gate("run --json").exits(0);
    let seconds = ran.metric("op/model=llama_3_8b/n=4/wall_time")["value"].as_f64().unwrap();
    assert!((seconds - 0.016384).abs() < 1e-6, "{seconds}");
    assert_eq!((starts(&project).len(), project.git(&["status", "--porcelain"])), (1, String::new()));
}

#[test]
fn a_slowdown_of_one_point_is_red_over_fresh_workers_with_each_sides_own_code_and_caches() {
    let source = "import library\ndef make(n):\n    return lambda: spend(library.cost(n))\n";
    let project = project("matrix.n = [1, 2]", "", source);
    project.write("library.py", "def cost(n): return 1.00\n");
    project.commit("Add an op");
    project.write("library.py", "def cost(n): return 1.05 if n == 2 else 1\n");
    let ran = project.gate("run --against HEAD --json").exits(1);
    let red = ran.metric("op/n=2/wall_time");
    assert_eq!((&red["verdict"], &red["paired"]["method"]), (&"regressed".into(), &"starts".into()));
    assert_eq!(ran.metric("op/n=1/wall_time")["verdict"], "unchanged");
    let starts = starts(&project);
    let caches: std::collections::BTreeSet<_> = starts.iter().map(|line| line.split_once(' ').unwrap().1).collect();
    assert_eq!((starts.len(), caches.len(), red["paired"]["pairs"].as_u64()), (14, 2, Some(6)));
    project.gate("report").exits(1).says("paired starts").says("64 KiB");
}

#[test]
fn one_unlucky_worker_is_no_red() {
    // The proof takes two starts, and the first round the next two.
    let source = "is_early = len(open(os.environ['STARTS']).readlines()) <= 4\n\
                  def make():\n    return lambda: spend(1 + LUCK * is_early)\n";
    let project = project("", "", &format!("LUCK = 0.0\n{source}"));
    project.commit("Add an op");
    write_op(&project, &format!("LUCK = 0.08\n{source}"));
    let ran = project.gate("run --against HEAD --json").exits(0);
    assert_ne!(ran.metric("op/wall_time")["verdict"], "regressed");
    assert!(starts(&project).len() <= 18);
}

#[test]
fn more_memory_is_red() {
    let source = |bytes| format!("def make():\n    return lambda: (spend(1), len(bytearray({bytes})))\n");
    let project = project("", "", &source(1_000_000));
    project.commit("Add an op");
    write_op(&project, &source(2_000_000));
    let ran = project.gate("run --against HEAD --json").exits(1);
    assert_eq!(ran.metric("op/peak_memory")["verdict"], "regressed");
    assert_eq!(ran.metric("op/wall_time")["verdict"], "unchanged");
}

#[test]
fn a_failure_breaks_its_own_point_and_a_lack_of_memory_skips_it() {
    let source = r#"
import time
def make(kind):
    if kind == "returns": return 3
    def call():
        if kind == "raises": return 1 / 0
        if kind == "crashes": os.abort()
        if kind == "hangs": time.sleep(600)
        if kind == "exits": sys.exit(0)
        if kind == "huge": bytearray(1 << 60)
        spend(1)
    return call
"#;
    let kinds = "matrix.kind = ['raises', 'crashes', 'hangs', 'exits', 'returns', 'huge', 'works']\ntimeout = '5s'";
    let ran = project(kinds, "", source).gate("run --json").exits(3);
    for (kind, said) in [
        ("raises", "raised ZeroDivisionError"),
        ("raises", "return 1 / 0"),
        ("crashes", "SIGABRT"),
        ("hangs", "timed out after 5s"),
        ("exits", "raised SystemExit"),
        ("returns", "have it return the callable"),
    ] {
        assert!(broken(&ran, &format!("op/kind={kind}")).contains(said), "{said}: {}", ran.output());
    }
    assert!(ran.json()["devices"][0]["skipped"]["op/kind=huge"].as_str().unwrap().contains("will not fit"));
    assert_eq!(ran.metric("op/kind=works/wall_time")["value"], 1.0);
}

#[test]
fn running_out_of_memory_where_the_base_does_not_is_no_skip() {
    let source = |bytes| format!("def make(n):\n    return lambda: (spend(1), len(bytearray({bytes})))\n");
    let project = project("matrix.n = [1, 2]", "", &source("1 << 60 if n == 2 else 1"));
    project.commit("Add an op");
    project.gate("run --against HEAD").exits(0).says("will not fit");
    write_op(&project, &source("1 << 60"));
    project.gate("run --against HEAD").exits(3).says("does not now, so it was not measured: op/n=1.");
}

#[test]
fn a_wrong_variant_is_broken_and_the_table_has_every_other() {
    let source = r#"
def make(variant):
    inputs = [random.random() for _ in range(9)]
    cost, error, size = {"plain": (4, 0, 400_000), "fused": (1, 1e-12, 100_000), "lazy": (2, 0, 400_000), "wrong": (0.1, 0.01, 0)}[variant]
    return lambda: (spend(cost), bytearray(size).clear(), [x + error for x in inputs])
"#;
    let project = project("matrix.variant = ['plain', 'fused', 'lazy', 'wrong']", "", source);
    let said = broken(&project.gate("run --filter '*wrong' --json").exits(3), "op/variant=wrong");
    assert!(said.starts_with("wrong output against the variant `plain`: 9 of 9 elements differ"), "{said}");
    let ran = project.gate("run").exits(3).says("plain (reference)").says("fused (fastest)").says("no result: wrong");
    ran.says("4.00×").says("2.00×").says("0.25×");
    for keys in ["atol = 0.1", "check = false"] {
        project.write("bench-gate.toml", manifest(&project, "matrix.variant = ['plain', 'wrong']", keys));
        project.gate("run").exits(0);
    }
}

#[test]
fn a_variant_that_the_base_does_not_know_is_new() {
    let source = |costs| format!("def make(variant):\n    cost = {costs}[variant]\n    return lambda: spend(cost)\n");
    let project = project("matrix.variant = ['a']", "", &source("{'a': 1}"));
    project.commit("Add an op");
    write_op(&project, &source("{'a': 1, 'b': 2}"));
    project.write("bench-gate.toml", manifest(&project, "matrix.variant = ['a', 'b']", ""));
    let ran = project.gate("run --against HEAD --json").exits(0);
    assert_eq!(ran.metric("op/variant=a/wall_time")["verdict"], "unchanged");
    assert_eq!(ran.metric("op/variant=b/wall_time")["verdict"], "new");
}

#[test]
fn a_probe_skips_the_size_that_will_not_fit_and_a_schedule_totals_the_rest() {
    let source = "def make(n):\n    held = b'x' * (n << 20)\n    return lambda: spend(len(held) >> 20)\n";
    let step = "[[schedule]]\nname = 'step'\ncalls = [{ op = 'op', shape.n = 64, count = 3 }]";
    let project = project("matrix.n = [64, 100000000]\nmemory = { probe = 'n', on = 'host' }", step, source);
    let ran = project.gate("run --json").exits(0);
    assert!(ran.json()["devices"][0]["skipped"]["op/n=100000000"].as_str().unwrap().contains("by extrapolation"));
    assert_eq!(ran.metric("step/step_time")["value"], 192.0);
}

#[test]
fn mistakes_say_what_to_write() {
    project("", "", "def make(size): pass").gate("run").exits(3).says("takes `size`, which is no axis");
    project("", "", "").gate("run").exits(3).says("defines no function `make`");
    project("", "", "import absent").gate("run").exits(3).says("No module named 'absent'");
    project("", "", "async def f(): pass\ndef make(): return f").gate("run").exits(3).says("returns a coroutine");
    project("", "modes = ['full']", "def make(): return int").gate("run").exits(3).says("has no backward pass");
    project("", "interpreter = 'pyton'", "").gate("run").exits(3).says("`pyton` was not found");
    project("", "modes = ['reverse']", "").gate("check").exits(2).says("expected one of `forward`");
    project("matrix.mode = [1]", "modes = ['full']", "").gate("check").exits(2).says("is the axis `mode` already");
    project("command = 'true'", "", "").gate("check").exits(2).says("does not go with `python`");
}

#[test]
fn confirming_asks_the_base_whether_a_point_used_to_fit() {
    let op =
        |most: u32| format!("def make(n):\n    if n > {most}: raise MemoryError\n    return lambda: spend(1e-3)\n");
    let project = project("matrix.n = [1, 2, 3]", "", &op(2));
    project.commit("Add an op");
    project.gate("run --confirm HEAD").exits(0);
    write_op(&project, &op(1));
    project.gate("run --confirm HEAD").exits(3).says("so it was not measured: op/n=2.");
}

#[test]
fn one_slow_call_in_many_is_red_by_the_total() {
    let source = |factor: u32| {
        format!(
            "import itertools, time\ndef make():\n    calls = itertools.count(1)\n    \
             return lambda: (time.sleep(0.002), spend({factor} if next(calls) % 16 == 0 else 1))\n"
        )
    };
    let project = project("", "", &source(1));
    project.commit("Add an op");
    write_op(&project, &source(33));
    project.gate("run --against HEAD --profile off").exits(1).says("some calls are much slower");
}
