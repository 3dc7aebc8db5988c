//! Libtest needs nothing but cargo, so what all suites share is tested with it.

use std::collections::BTreeSet;
use std::fs;
use std::process::Stdio;

use super::native::{
    OWN_BENCHMARKS, assert_regressed, broken, cargo_project, edit, gate, imported, manifest, names, with_tools,
};
use crate::support::{Project, wait_until};

/// `benchmarks` are names with the bodies of their loops. Each process logs which it ran.
fn source(project: &Project, benchmarks: &[(&str, &str)]) -> String {
    let log = project.outside("ran");
    let benchmark = |(name, body): &(&str, &str)| {
        format!("#[bench] fn {name}(b: &mut test::Bencher) {{ log(\"{name}\\n\"); b.iter(|| {{ {body} }}) }}\n")
    };
    format!(
        "#![feature(test)]\nextern crate test;\nuse std::io::Write;
        fn log(line: &str) {{
            std::fs::File::options().create(true).append(true).open({log:?}).unwrap().write_all(line.as_bytes()).unwrap()
        }}\n{}",
        benchmarks.iter().map(benchmark).collect::<String>()
    )
}

fn suite(benchmarks: &[(&str, &str)], command: &str, keys: &str) -> Project {
    let project = cargo_project("");
    project.write("benches/first.rs", source(&project, benchmarks));
    project.write("bench-gate.toml", manifest("libtest", command, keys) + OWN_BENCHMARKS);
    project.commit("Add a suite");
    project
}

fn two_benchmarks() -> Project {
    suite(&[("parse", "lib::work(100)"), ("print", "lib::work(200)")], "cargo bench", "")
}

/// How many processes ran each of the two since it was last asked.
fn processes(project: &Project) -> [usize; 2] {
    let log = fs::read_to_string(project.outside("ran")).unwrap_or_default();
    fs::write(project.outside("ran"), "").unwrap();
    ["parse", "print"].map(|name| log.lines().filter(|line| *line == name).count())
}

fn record_a_nightly(project: &Project) {
    project.write("thresholds.toml", "floor = 400.0\n");
    gate(project, "run --reference").exits(0);
    project.gate("record .bench-gate/results.json").exits(0);
    processes(project);
}

#[test]
fn namesakes_in_two_executables_stay_apart_under_the_names_that_import_gives() {
    let project = suite(&[("parse", "lib::work(100)"), ("left_out", "1")], "cargo bench pars", "");
    project.write("benches/second-one.rs", source(&project, &[("parse", "lib::work(100)")]));
    project.commit("Add a namesake");
    edit(&project, "benches/second-one.rs", "work(100)", "work(1000)");
    let ran = gate(&project, "run --against HEAD --all --json").exits(1);
    assert_regressed(&ran, "s/parse/time [second_one]", "shared-core");
    assert_eq!(names(&ran.json()), names(&imported(&project, "libtest", "cargo bench pars")));
    assert_eq!(names(&ran.json()).len(), 2);
}

#[test]
fn a_sleep_counts_and_a_benchmark_that_reads_the_clock_gets_the_true_one() {
    let spin = "let began = std::time::Instant::now(); while began.elapsed().as_micros() < 20 {}";
    let project = suite(&[("parse", "lib::work(100)"), ("spin", spin)], "cargo bench", "samples = 1");
    edit(&project, "benches/first.rs", "lib::work(100)", "std::thread::sleep(std::time::Duration::from_micros(10))");
    let ran = gate(&project, "run --json").exits(0);
    assert!(ran.metric("s/spin/time")["value"].as_f64().unwrap() >= 20e-6, "{}", ran.stdout);
    assert!(ran.metric("s/parse/time")["value"].as_f64().unwrap() >= 10e-6, "{}", ran.stdout);
}

#[test]
fn a_crash_and_a_hang_are_broken_by_name_and_the_rest_goes_on() {
    let benchmarks = [("crashes", "lib::work(1)"), ("hangs", "lib::work(2)"), ("slows", "lib::work(100)")];
    let project = suite(&benchmarks, "cargo bench", "timeout = '10s'");
    edit(&project, "benches/first.rs", "lib::work(1)", "panic!(\"no such key\")");
    edit(&project, "benches/first.rs", "lib::work(2)", "loop { std::thread::park() }");
    edit(&project, "benches/first.rs", "work(100)", "work(10000)");
    let ran = gate(&project, "run --against HEAD --json").exits(1).says("no such key");
    let reasons = [("s/crashes", "exited with code 101"), ("s/hangs", "timed out after 10s")];
    assert_eq!(broken(&ran), reasons.map(|(name, reason)| (name.to_owned(), reason.to_owned())));
    assert_regressed(&ran, "s/slows/time", "shared-core");
}

#[test]
fn a_filter_runs_only_the_benchmarks_that_it_names() {
    let project = two_benchmarks();
    let ran = gate(&project, "run --filter s/print --json").exits(0);
    assert_eq!(names(&ran.json()), BTreeSet::from(["s/print/time".into()]));
    assert_eq!(processes(&project)[0], 0);
}

#[test]
fn retries_and_confirmations_run_only_the_suspect() {
    let project = suite(&[("parse", "lib::work(100)"), ("print", "lib::work(200)")], "cargo bench", "samples = 3");
    record_a_nightly(&project);
    edit(&project, "benches/first.rs", "work(100)", "work(100_000)");
    project.write("thresholds.toml", "[[rule]]\nmetric = 's/print/time'\nfloor = 9000.0\n");
    // Three samples, and four processes at most to calibrate.
    let one_attempt = 3..=7;

    let ran = gate(&project, "run --json").exits(1);
    assert_eq!(["s/parse/time", "s/print/time"].map(|name| ran.metric(name)["attempts"].clone()), [3, 1]);
    let [suspect, other] = processes(&project);
    assert!(suspect >= 9 && one_attempt.contains(&other), "{suspect} and {other}");

    // One nightly vouches for nothing, so only what is not gated is above suspicion.
    project.write("thresholds.toml", "floor = 400.0\n[[rule]]\nmetric = 's/print/time'\ngated = false\n");
    let ran = gate(&project, "run --confirm HEAD --json").exits(1);
    assert_regressed(&ran, "s/parse/time", "shared-core");
    assert!(one_attempt.contains(&processes(&project)[1]));
}

#[test]
fn an_interrupted_run_keeps_what_it_had_decided() {
    let project = two_benchmarks();
    edit(&project, "benches/first.rs", "work(100)", "work(10000)");
    project.write("thresholds.toml", "[[rule]]\nmetric = '*/print/time'\npaired_floor = 0.0001\n");
    // Ten times slower and faster in turn, so that it is never decided.
    let log = project.outside("ran");
    let decoy = format!(
        "static WORK: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| {{
        let runs = std::fs::read_to_string({log:?}).unwrap().matches(\"head\").count();
        log(\"head\\n\");
        if runs % 2 == 0 {{ 20 }} else {{ 2000 }}
    }}); lib::work(*WORK)"
    );
    edit(&project, "benches/first.rs", "lib::work(200)", &decoy);
    let mut command = with_tools(project.command("run --against HEAD --budget 10m"));
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the slowdown is decided", || {
        let log = fs::read_to_string(project.outside("ran")).unwrap_or_default();
        log.contains("parse") && log.lines().rev().take_while(|line| *line != "parse").count() > 18
    });
    // SAFETY: kill takes only integers, and the child has not been waited for.
    unsafe { libc::kill(run.id() as i32, libc::SIGINT) };
    assert!(!run.wait().unwrap().success());
    assert_eq!(project.gate("report --json").exits(1).metric("s/parse/time")["verdict"], "regressed");
}

#[test]
fn a_command_that_builds_no_such_suite_says_what_to_check() {
    let project = two_benchmarks();
    project.write("bench-gate.toml", manifest("divan", "cargo bench", ""));
    gate(&project, "run").exits(3).says("built no divan benchmarks; check `suite`");
    project.write("bench-gate.toml", manifest("libtest", "cargo test", ""));
    gate(&project, "run").exits(3).says("must be `cargo bench`");
    project.write("bench-gate.toml", manifest("libtest", "cargo bench nothing", ""));
    gate(&project, "run").exits(3).says("has no benchmarks");
    project.write("src/lib.rs", "nonsense");
    gate(&project, "run").exits(3).says("`cargo bench --no-run` exited with code 101");
}

#[test]
fn a_space_in_tmpdir_keeps_the_stopwatch_and_its_loss_is_explained() {
    let project = cargo_project("");
    let source =
        "#![feature(test)]\nextern crate test;\n#[bench]\nfn work(b: &mut test::Bencher) { b.iter(|| lib::work(100)) }";
    project.write("benches/all.rs", source);
    project.write("bench-gate.toml", manifest("libtest", "cargo bench --bench all", OWN_BENCHMARKS));
    project.commit("Add a suite");
    edit(&project, "benches/all.rs", "work(100)", "work(1000)");
    let spaced = project.outside("with space");
    std::fs::create_dir(&spaced).unwrap();
    let run = || super::native::with_tools(project.command("run --against HEAD --json --profile off"));
    assert_regressed(&crate::support::finish(run().env("TMPDIR", &spaced)).exits(1), "s/work/time", "shared-core");

    project.write("bench-gate.toml", manifest("libtest", "cargo bench --bench all", "env.CPATH = '../headers'"));
    project.write("../headers/dlfcn.h", "#error");
    let ran = crate::support::finish(&mut run()).exits(1);
    assert_regressed(&ran, "s/work/time", "solo");
    let fallback = ran.json()["benchmarks"][0]["fallback"].as_str().unwrap().to_owned();
    assert!(fallback.contains("Linux"), "{fallback}");
}
