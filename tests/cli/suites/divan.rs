use super::native::{OWN_BENCHMARKS, assert_regressed, broken, cargo_project, edit, gate, imported, manifest, names};

const BENCHMARKS: &str = r#"
#[global_allocator]
static ALLOCATOR: divan::AllocProfiler = divan::AllocProfiler::system();

fn main() { divan::main() }

#[divan::bench(args = ["a/b", "c (d)"])]
fn text(name: &str) -> u64 { lib::work(if name == "a/b" { 100 } else { 200 }) }

#[divan::bench(threads = [1, 2])]
fn shared() -> u64 { lib::work(300) }

#[divan::bench]
fn crashes(bencher: divan::Bencher) { lib::work(400); bencher.bench(|| lib::work(1)) }

#[divan::bench(args = [1])]
fn talks(bencher: divan::Bencher, _: u64) {
    println!("prepared the input");
    bencher.bench(|| lib::work(500))
}

#[divan::bench(ignore)]
fn ignored() {}

#[divan::bench]
fn skipped() {}

mod inner {
    #[divan::bench(types = [u8])]
    fn boxes<T: Default>() -> [Box<T>; 1] { std::array::from_fn(|_| Box::default()) }
}
"#;
const COMMAND: &str = "cargo bench --bench all -- --skip skipped";

#[test]
#[ignore = "needs crates.io"]
fn arguments_types_threads_and_allocations() {
    check("0.1");
}

#[test]
#[ignore = "needs crates.io"]
fn a_release_without_a_list_for_nextest() {
    check("=0.1.17");
}

fn check(version: &str) {
    let project =
        cargo_project(&format!("[dev-dependencies]\ndivan = '{version}'\n[[bench]]\nname = 'all'\nharness = false\n"));
    project.write("benches/all.rs", BENCHMARKS);
    project.write("bench-gate.toml", manifest("divan", COMMAND, OWN_BENCHMARKS));
    project.commit("Add a suite");
    let mut plain = names(&imported(&project, "divan", COMMAND));
    edit(&project, "benches/all.rs", "{ 100 }", "{ 1000 }");
    edit(&project, "benches/all.rs", "; 1]", "; 2]");
    edit(&project, "benches/all.rs", "lib::work(400)", "panic!()");

    let ran = gate(&project, "run --against HEAD --json").exits(1);
    assert_regressed(&ran, "s/all/text/a/b/time", "shared-core");
    assert_eq!(ran.metric("s/all/inner/boxes/u8/alloc_count")["change_pct"], 100.0);
    assert_eq!(ran.metric("s/all/shared/t=2/time")["paired"]["method"], "solo");
    assert_eq!(broken(&ran), [("s/all/crashes".into(), "exited with code 101".into())]);
    let mut driven = names(&ran.json());
    [&mut plain, &mut driven].into_iter().for_each(|names| names.retain(|name| !name.contains("crashes")));
    assert_eq!(driven, plain);
}
