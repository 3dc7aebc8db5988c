//! The cases that `init` writes for Cargo's benches.

use super::{cases, cases_for, column, project_with};

#[test]
fn cargo_benches_are_found_as_cargo_finds_them() {
    let member = r#"
        package = { name = "core" }
        bench = [
          { name = "sort", harness = false, required-features = ["simd"] },
          { name = "hash", harness = false, path = "perf/h.rs" },
        ]"#;
    let project = project_with(&[
        ("Cargo.toml", "[workspace]\nmembers = ['crates/*']"),
        ("crates/core/Cargo.toml", member),
        ("crates/core/benches/sort.rs", "use criterion::Criterion;"),
        ("crates/core/benches/helpers/mod.rs", "use criterion::Criterion;"),
        ("crates/core/perf/h.rs", "fn main() { divan::main() }"),
        ("crates/old/Cargo.toml", "\u{feff}[package]\r\nname = 'old'\r\n"),
        ("crates/old/benches/sort/main.rs", "#[bench] fn sort() {}"),
        ("crates/torn/Cargo.toml", "[package"),
        ("vendor/dep/Cargo.toml", "[package]\nname = 'dep'"),
        ("vendor/dep/benches/theirs.rs", "#[bench] fn theirs() {}"),
    ]);
    project.gate("init").exits(0).says("skipped crates/torn/Cargo.toml").never_says("skipped Cargo.toml");
    let cases = cases(&project);
    assert_eq!(column(&cases, "name"), ["sort", "hash", "sort-2"]);
    assert_eq!(column(&cases, "suite"), ["criterion", "divan", "libtest"]);
    assert_eq!(column(&cases, "cwd"), ["crates/core", "crates/core", "crates/old"]);
    assert_eq!(cases[0]["command"], "cargo bench --bench sort --features simd");
}

#[test]
fn a_harness_is_known_through_renames_workspaces_modules_and_libraries() {
    let workspace = "[workspace.dependencies]\ntimer = { package = 'codspeed-divan-compat', version = '2' }";
    let member = r#"
        package = { name = "core" }
        dev-dependencies = { timer.workspace = true, bench-kit.path = "../kit", iai = "0.1" }
        target.'cfg(unix)'.dev-dependencies.stats = { package = "criterion", version = "0.5" }
        bench = [
          { name = "a_inherited", harness = false }, { name = "b_renamed", harness = false },
          { name = "c_module", harness = false }, { name = "d_path", harness = false },
          { name = "e_library", harness = false }, { name = "f_other", harness = false },
        ]"#;
    let cases = cases_for(&[
        ("Cargo.toml", workspace),
        ("core/Cargo.toml", member),
        ("core/benches/a_inherited.rs", "// Faster than criterion::main.\nfn main() { timer::main() }"),
        ("core/benches/b_renamed.rs", "use stats::*;"),
        ("core/benches/c_module.rs", "mod shared;\nfn main() { shared::main() }"),
        ("core/benches/shared/mod.rs", "mod inner;"),
        ("core/benches/shared/inner.rs", "pub use timer::main;"),
        ("core/benches/d_path.rs", "#[path = \"../../support.rs\"]\nmod support;"),
        ("support.rs", "use stats::Criterion;"),
        ("core/benches/e_library.rs", "bench_kit::main!(sort);"),
        ("kit/Cargo.toml", "package.name = 'bench-kit'\ndependencies.codspeed-criterion-compat = '2'"),
        ("core/benches/f_other.rs", "iai::main!(sort);"),
    ]);
    assert_eq!(column(&cases, "suite"), ["divan", "criterion", "divan", "criterion", "criterion", ""]);
    assert_eq!(cases[5]["format"], "auto");
}

#[test]
fn features_are_switched_on_where_benchmarks_need_them_and_nowhere_else() {
    let manifest = r#"
        package = { name = "core" }
        dependencies.criterion = { version = "0.5", optional = true }
        bench = [{ name = "sort", harness = false }]
        [features]
        default = ["std"]
        timing = ["dep:criterion"]
        std = []
        whole = []
        simd = []
        small = []
        jemalloc = []
        nightly = []
        internal = []"#;
    let source = r#"
        #![cfg(all(feature = "whole", feature = "std", not(feature = "small")))]
        #[cfg(feature = "jemalloc")]
        #[global_allocator]
        static ALLOCATOR: Jemalloc = Jemalloc;
        #[cfg(feature = "simd")]
        fn wide(c: &mut criterion::Criterion) {}
        #[cfg(feature = "nightly")]
        fn wider(c: &mut Criterion) {}
        #[cfg(feature = "gone")]
        fn old(c: &mut Criterion) {}"#;
    let library = "#![cfg_attr(all(test, feature = \"internal\"), feature(test))]\n#[bench] fn inner() {}";
    let cases = cases_for(&[("Cargo.toml", manifest), ("benches/sort.rs", source), ("src/lib.rs", library)]);
    let commands = ["cargo bench --bench sort --features 'simd,timing,whole'", "cargo bench --lib --features internal"];
    assert_eq!(column(&cases, "command"), commands);
}
