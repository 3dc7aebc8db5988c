use super::native::{OWN_BENCHMARKS, assert_regressed, broken, cargo_project, edit, gate, imported, manifest, names};

/// A slice that kept the group's own times would be taken to hang.
const BENCHMARKS: &str = r#"
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use std::time::Duration;

fn all(criterion: &mut Criterion) {
    criterion.bench_function("empty", |b| b.iter(|| ()));
    let mut group = criterion.benchmark_group("a+b (x)");
    if cfg!(target_os = "linux") && std::env::var("PLAIN").is_err() {
        group.warm_up_time(Duration::from_secs(20)).measurement_time(Duration::from_secs(40));
    }
    group.throughput(Throughput::Bytes(8));
    group.bench_function("own", |b| {
        if std::env::var("PLAIN").is_err() { print!("."); }
        b.iter(|| lib::work(100))
    });
    group.finish();
    criterion.bench_function(&"long".repeat(30), |b| b.iter(|| lib::work(300)));
    for first in ["one", "two"] {
        criterion.bench_function(&format!("{first}\n  lines"), |b| b.iter(|| lib::work(200)));
    }
    criterion.bench_function("left out", |b| b.iter(|| lib::work(400)));
}
criterion_group!(benches, all);
criterion_main!(benches);
"#;
const COMMAND: &str = "cargo bench --bench all -- \"empty|own|long|lines\"";

fn check(package: &str, version: &str) {
    let features = "default-features = false, features = ['cargo_bench_support']";
    let dependency = format!("criterion = {{ package = '{package}', version = '{version}', {features} }}");
    let project =
        cargo_project(&format!("[dev-dependencies]\n{dependency}\n[[bench]]\nname = 'all'\nharness = false\n"));
    project.write("benches/all.rs", BENCHMARKS);
    project.write("bench-gate.toml", manifest("criterion", COMMAND, "timeout = '30s'") + OWN_BENCHMARKS);
    project.commit("Add a suite");
    edit(&project, "benches/all.rs", "work(100)", "work(1000)");

    let ran = gate(&project, "run --against HEAD --json").exits(1).says("optimised away");
    assert_regressed(&ran, "s/a+b (x)/own/time", "shared-core");
    assert_ne!(ran.metric("s/empty/time")["verdict"], "inconclusive");
    assert_eq!(broken(&ran), []);
    assert!(!project.path("target/criterion").exists());
    let plain = format!("PLAIN=1 {COMMAND} --warm-up-time 1 --measurement-time 1 --nresamples 10 --noplot");
    assert_eq!(names(&ran.json()), names(&imported(&project, "criterion", &plain)));
}

#[test]
#[ignore = "needs crates.io"]
fn the_oldest_release() {
    check("criterion", "0.3");
}

#[test]
#[ignore = "needs crates.io"]
fn the_release_without_help() {
    check("criterion", "0.5");
}

#[test]
#[ignore = "needs crates.io"]
fn the_newest_release() {
    check("criterion", "0.8");
}

#[test]
#[ignore = "needs crates.io"]
fn codspeeds_stand_in() {
    check("codspeed-criterion-compat", "2.10");
}

#[test]
#[ignore = "needs crates.io"]
fn the_fork_whose_filters_are_plain_text() {
    let dependency = "criterion2 = { version = '3', default-features = false }";
    let project =
        cargo_project(&format!("[dev-dependencies]\n{dependency}\n[[bench]]\nname = 'all'\nharness = false\n"));
    project.write("benches/all.rs", BENCHMARKS.replace(r#"["one", "two"]"#, "[0; 0]"));
    project.write("bench-gate.toml", manifest("cargo", "cargo bench", "timeout = '30s'") + OWN_BENCHMARKS);
    project.commit("Add a suite");
    edit(&project, "benches/all.rs", "work(100)", "work(1000)");
    let ran = gate(&project, "run --against HEAD --json").exits(1).says("longlong").says("s/left out/time");
    assert_regressed(&ran, "s/a+b (x)/own/time", "shared-core");
    assert_eq!(broken(&ran), []);
}
