//! Which benchmarks a change reaches. No verdict is asked for, so nothing here depends on timing.

use std::collections::BTreeSet;

use super::native::{cargo_project, edit, gate, manifest};
use super::{pytest, vitest};
use crate::support::{Project, Ran};

const RUN: &str = "run --against HEAD --floor 500 --budget 1ms --json";

/// A text to replace in a file, its replacement, and the last words of the benchmarks that are then sampled in full.
type Mutation = (&'static str, &'static str, &'static str, &'static str);

fn in_full(ran: &Ran) -> BTreeSet<String> {
    let report = ran.json();
    assert_eq!(report["broken"], serde_json::json!([]), "{}", ran.output());
    let all = report["benchmarks"].as_array().unwrap().iter();
    let names = all.filter(|it| it["reach"] != "not-reached" && it["outcome"] != "untouched");
    let words = ["first", "second", "late"];
    let word = |name: String| words.iter().find(|word| name.contains(*word)).unwrap().to_string();
    names.map(|it| word(it["benchmark"].as_str().unwrap().to_lowercase())).collect()
}

/// Each must reach what it lists. With a `+`, doubt may add others.
#[track_caller]
fn check(project: &Project, mutations: &[Mutation]) {
    project.commit("Add a suite");
    for &(file, from, to, reached) in mutations {
        edit(project, file, from, to);
        let (ran, expected) = (gate(project, RUN), reached.split_whitespace().filter(|it| *it != "+"));
        let (found, expected) = (in_full(&ran), expected.map(String::from).collect::<BTreeSet<_>>());
        let is_right = if reached.ends_with('+') { found.is_superset(&expected) } else { found == expected };
        assert!(is_right, "{from} to {to} reaches {found:?}: {}", ran.output());
        project.git(&["checkout", "."]);
    }
}

const RUST: &str = r#"use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
const STEPS: u64 = 101;
static TABLE: [u64; 3] = [1, 102, 3];
static CALLS: AtomicU32 = AtomicU32::new(0);
trait Knob { fn steps(&self) -> u64 { 103 } }
impl Knob for u8 {}
fn generic<T: From<u8>>() -> T { 104.into() }
#[inline(never)]
pub fn one() -> u64 {
    black_box(STEPS) + TABLE[black_box(1)] + black_box(&0_u8 as &dyn Knob).steps() + black_box(generic::<u64>())
}
#[derive(Debug)]
enum Shade { Red, Amber, Yellowish, Green }
#[inline(never)]
pub fn other() -> u64 {
    black_box(format!("{:?}", black_box([Shade::Red, Shade::Amber, Shade::Yellowish, Shade::Green])));
    black_box(include_str!("embedded.txt")).len() as u64 + [1, 2][black_box(0)] + black_box(105)
}
#[inline(never)]
fn flush() -> u64 {
    black_box(106)
}
pub fn buffered() -> u64 {
    if CALLS.fetch_add(1, Relaxed) % 100_000 == 99_999 { flush() } else { 0 }
}
pub fn idle() -> u64 {
    107
}
"#;

fn rust_project() -> Project {
    let project = cargo_project("");
    project.write(".gitignore", "target\nCargo.lock\n");
    project.write("src/lib.rs", RUST);
    project.write("src/embedded.txt", "abc");
    project.write("README.md", "Old");
    let benchmark = |(name, call)| format!("#[bench]\nfn {name}(b: &mut test::Bencher) {{ b.iter(lib::{call}) }}\n");
    let benchmarks = [("first", "one"), ("second", "other"), ("late", "buffered")].map(benchmark).concat();
    project.write("benches/all.rs", format!("#![feature(test)]\nextern crate test;\n{benchmarks}"));
    project.write("bench-gate.toml", manifest("libtest", "cargo bench --bench all", ""));
    project
}

#[test]
fn machine_code_is_compared_with_its_data_wherever_it_lies() {
    check(
        &rust_project(),
        &[
            ("src/lib.rs", "const STEPS", "// Every line moves.\nconst STEPS", ""),
            ("src/lib.rs", "101", "201", "first"),
            ("src/lib.rs", "102", "202", "first"),
            ("src/lib.rs", "for u8 {}", "for u8 { fn steps(&self) -> u64 { 203 } }", "first"),
            ("src/lib.rs", "104", "204", "first"),
            ("src/embedded.txt", "abc", "abd", "second"),
            ("src/lib.rs", "Yellowish", "Yellowing", "second"),
            ("src/lib.rs", "black_box(STEPS)", "black_box(\"This moves other texts\").len() as u64", "first"),
            ("src/lib.rs", "106", "206", "late"),
        ],
    );
}

#[test]
fn a_reviewer_reads_how_many_benchmarks_run_the_edits_and_which_edits_none_runs() {
    let project = rust_project();
    project.commit("Add a suite");
    edit(&project, "src/lib.rs", "105", "205");
    edit(&project, "src/lib.rs", "107", "207");
    gate(&project, RUN);
    gate(&project, "report --floor 500 --markdown out.md")
        .says("1 of 3 benchmarks runs code that this change edits")
        .says("None of them runs this edited function: idle (src/lib.rs).");
    assert!(project.read("out.md").contains("1 of 3 benchmarks"));
    assert_eq!(in_full(&gate(&project, &format!("{RUN} --all"))).len(), 3);
}

#[test]
fn after_a_nightly_a_change_to_the_docs_starts_no_benchmark() {
    let (project, mark) = (rust_project(), "target/mark");
    edit(
        &project,
        "benches/all.rs",
        "{ b.iter(lib::one)",
        &format!("{{ std::fs::write({mark:?}, \"\").unwrap(); b.iter(lib::one)"),
    );
    project.commit("Add a suite");
    gate(&project, "run --reference").exits(0);
    gate(&project, "record --history ../history").exits(0);
    std::fs::remove_file(project.path(mark)).unwrap();
    project.write("README.md", "New");
    gate(&project, "run --against HEAD").exits(0).says("nothing was timed");
    gate(&project, "run --confirm HEAD --history ../history").exits(0).says("nothing was timed");
    assert!(!project.path(mark).exists());
}

#[test]
#[ignore = "needs crates.io"]
fn criterion_is_watched_for_a_stretch_without_its_statistics() {
    let criterion = "criterion = { version = '0.5', default-features = false }";
    let project =
        cargo_project(&format!("[dev-dependencies]\n{criterion}\n[[bench]]\nname = 'all'\nharness = false\n"));
    project.write(".gitignore", "target\nCargo.lock\n");
    project.write("src/lib.rs", RUST);
    project.write("src/embedded.txt", "abc");
    project.write(
        "benches/all.rs",
        r#"fn main() {
            let mut all = criterion::Criterion::default().configure_from_args();
            all.bench_function("first", |b| b.iter(lib::one));
            all.bench_function("second", |b| b.iter(lib::other));
            all.bench_function("late", |b| b.iter(lib::buffered));
        }"#,
    );
    project.write("bench-gate.toml", manifest("criterion", "cargo bench --bench all", ""));
    check(&project, &[("src/lib.rs", "101", "201", "first"), ("src/lib.rs", "106", "206", "late")]);
}

#[test]
#[ignore = "needs Go"]
fn go_functions_tables_texts_and_initialisers() {
    let project = Project::new();
    project.write("go.mod", "module example.com/m\n\ngo 1.21\n");
    project.write(
        "m.go",
        "package m\nvar table, text, start, at, calls, Sink = []int{1, 102}, \"a text of more than eight bytes\", 0, 1, 0, 0\n\
         func init() { start = at * 103 }\n\
         func One() { Sink += table[at] + 101 }\n\
         func Other() { Sink += int(text[20*at]) + start }\n\
         //go:noinline\nfunc flush() { Sink += 106 }\n\
         func Buffered() { if calls++; calls%100000 == 0 { flush() } }\n",
    );
    let benchmark =
        |(name, call)| format!("func Benchmark{name}(b *testing.B) {{ for i := 0; i < b.N; i++ {{ {call}() }} }}\n");
    let benchmarks = [("First", "One"), ("Second", "Other"), ("Late", "Buffered")].map(benchmark).concat();
    project.write("m_test.go", format!("package m\nimport \"testing\"\n{benchmarks}"));
    project.write("bench-gate.toml", manifest("go", "go test -bench .", ""));
    check(
        &project,
        &[
            ("m.go", "func init", "// Every line moves.\nfunc init", ""),
            ("m.go", "101", "201", "first"),
            ("m.go", "102", "202", "first"),
            ("m.go", "eight", "seven", "second"),
            ("m.go", "103", "203", "second +"),
            ("m.go", "106", "206", "late"),
        ],
    );
}

#[test]
#[ignore = "needs Go"]
fn go_is_spared_in_a_later_major_version_with_a_program_and_a_server() {
    let project = Project::new();
    project.write("go.mod", "module example.com/m/v2\n\ngo 1.21\n");
    project.write("README.md", "Old");
    project.write("tool/main.go", "package main\nfunc main() {}\n");
    project.write("m.go", "package m\nfunc Idle() []string { return []string{\"a text\"} }\n");
    project.write(
        "m_test.go",
        "package m\nimport (\"go/token\"; \"net/http/httptest\"; \"testing\")\n\
         func TestIdle(t *testing.T) { t.Log(Idle(), token.Lookup(\"if\")) }\n\
         func BenchmarkFirst(b *testing.B) { for i := 0; i < b.N; i++ { httptest.NewRequest(\"GET\", \"/\", nil) } }\n",
    );
    project.write("bench-gate.toml", manifest("go", "go test -bench . ./...", ""));
    // So much more that the sections after it move, and with them the standard library's data.
    let more = format!("text\", \"*/*\", \"{}", "long ".repeat(1000)).leak();
    let test = "func TestMore(t *testing.T) {}\nfunc TestIdle";
    check(&project, &[("m.go", "text", more, ""), ("m_test.go", "func TestIdle", test, "")]);
    project.write("README.md", "New");
    gate(&project, "run --against HEAD").exits(0).says("nothing was timed");
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn pytest_bodies_and_all_that_runs_before_them_or_elsewhere() {
    let tests = [("first", "one"), ("second", "other"), ("late", "buffered")]
        .map(|(name, call)| format!("def test_{name}(benchmark):\n    benchmark(shop.more.{call})\n"));
    let project = pytest::flat(&format!("import shop.more\n{}", tests.concat()), "");
    project.write(
        "shop/more.py",
        "import functools, itertools, shop\nSTEPS, CALLS = 101, itertools.count(1)\n\
         @functools.cache\ndef cached():\n    return 105\n\
         def one(steps=102):\n    shop.work()\n    return STEPS + 103 + cached()\n\
         def other():\n    shop.work()\n    return 104 + cached()\n\
         def flush():\n    return 106\n\
         def buffered():\n    shop.work()\n    return next(CALLS) % 20_000 or flush()\n\
         def idle():\n    return 107\n",
    );
    check(
        &project,
        &[
            ("shop/more.py", "def one", "# Every line moves.\ndef one", ""),
            ("shop/more.py", "107", "207", ""),
            ("shop/more.py", "101", "201", "first +"),
            ("shop/more.py", "102", "202", "first +"),
            ("shop/more.py", "def other", "@functools.cache\ndef other", "second +"),
            ("shop/more.py", "104", "204", "second"),
            ("shop/more.py", "105", "205", "first second"),
            ("shop/more.py", "106", "206", "late"),
        ],
    );
    let starts = "__import__('subprocess').run([__import__('sys').executable, '-c', 'import shop.more'])";
    edit(&project, "shop/more.py", "return 104", &format!("{starts}\n    return 104"));
    check(&project, &[("shop/more.py", "107", "207", "second")]);
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn pytest_sees_through_an_installed_copy_that_is_imported_inside_a_function() {
    let tests = [("first", "one"), ("second", "other")].map(|(name, call)| {
        format!("def test_{name}(benchmark):\n    from shop import more\n    benchmark(more.{call})\n")
    });
    let keys = "build = 'rm -rf site; mkdir site; cp -r src/shop site'\nenv = { PYTHONPATH = 'site' }";
    let project = pytest::project("src/shop", &tests.concat(), &format!("{} -m pytest", pytest::python()), keys);
    project.write(".gitignore", "site\n");
    project.write(
        "src/shop/more.py",
        "import shop\ndef one():\n    return shop.work() + 101\ndef other():\n    return shop.work() + 102\n",
    );
    check(&project, &[("src/shop/more.py", "102", "202", "second")]);
}

#[test]
#[ignore = "needs vitest"]
fn vitest_bodies_and_module_code() {
    let benchmarks =
        "import { one, other } from '../more.js';\nbench('first', one, brief); bench('second', other, brief);";
    for (_, project) in vitest::projects(&[("a.bench.js", benchmarks)], "") {
        project.write(
            "more.js",
            "const STEPS = 101;\nexport function one() { return STEPS + 103; }\n\
             export function other(steps = 104) { return steps; }\nexport function idle() { return 107; }\n",
        );
        check(
            &project,
            &[
                ("more.js", "107", "207", ""),
                ("more.js", "101", "201", "first +"),
                ("more.js", "103", "203", "first"),
                ("more.js", "104", "204", "second"),
            ],
        );
    }
}
