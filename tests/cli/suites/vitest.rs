//! Real vitest, in each version that has a folder under VITEST_VERSIONS.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{env, fs};

use serde_json::Value;

use crate::support::{Project, finish};

const RESULTS: &str = ".bench-gate/results.json";
const SHOP: &str = "export function nap(milliseconds: number): void {\n  \
                    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);\n}\n\
                    export function work(): void {}\n";
/// Lets one source serve every version: from vitest 5, a benchmark is run by a test.
const OLD_API: &str = "export { bench, describe } from 'vitest';";
const NEW_API: &str = "import { test } from 'vitest';\nexport { describe } from 'vitest';\n\
                       const using = (test) => (name, fn, options) =>\n  \
                       test(name, async ({ bench }) => { await bench('it', fn).run(options); });\n\
                       export const bench = Object.assign(using(test), { skip: using(test.skip) });";
const HEADER: &str = "import { appendFileSync } from 'node:fs';\nimport { bench, describe } from '../api.js';\n\
                      import { nap, work } from '../shop';\n\
                      const brief = { time: 1, iterations: 3, warmupTime: 1, warmupIterations: 1 };\n";

/// A project for each major version, oldest first.
pub fn projects(files: &[(&str, &str)], more: &str) -> Vec<(u32, Project)> {
    let folder = PathBuf::from(env::var_os("VITEST_VERSIONS").expect("VITEST_VERSIONS names a folder"));
    let versions: BTreeSet<u32> =
        fs::read_dir(&folder).unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
    assert!(!versions.is_empty());
    let project = |version: u32| {
        let project = Project::new();
        symlink(folder.join(format!("{version}/node_modules")), project.path("node_modules")).unwrap();
        project.write(".gitignore", "node_modules\n");
        project.write("package.json", r#"{"type": "module"}"#);
        project.write("api.js", if version < 5 { OLD_API } else { NEW_API });
        project.write("shop.ts", SHOP);
        files.iter().for_each(|(name, source)| project.write(&format!("bench/{name}"), format!("{HEADER}{source}")));
        let case = "[[case]]\nname = 'js'\nsuite = 'vitest'\ncommand = 'npx vitest bench'\nlink = ['node_modules']\n";
        project.write("bench-gate.toml", format!("{case}{more}\n"));
        project.commit("Add the shop");
        (version, project)
    };
    versions.into_iter().map(project).collect()
}

pub fn full_name(version: u32, name: &str) -> String {
    if version < 5 { format!("js/bench/{name}") } else { format!("js/{name} > it") }
}

fn gated(results: &Value) -> BTreeMap<String, bool> {
    let entry = |metric: &Value| (metric["name"].as_str().unwrap().to_owned(), metric["gated"] != false);
    results["metrics"].as_array().unwrap().iter().map(entry).collect()
}

#[test]
#[ignore = "needs vitest"]
fn every_way_to_write_a_benchmark_has_the_name_that_import_gives() {
    let first = "bench('top', () => nap(2), brief);
        describe('outer', () => {
          describe('inner', () => { bench('async', async () => { await null; nap(2); }, brief); });
          bench.skip('skipped', work);
          let depth = 0;
          const hooks = { setup() { depth++; }, teardown() { depth--; } };
          bench('set up', () => { if (depth !== 1) throw new Error(`${depth}`); nap(2); }, { ...brief, ...hooks });
        });
        describe.skip('off', () => { bench('inside', work); });";
    let second = "bench('twin', () => nap(2), brief); bench('twin', () => nap(2), brief);";
    for (version, project) in projects(&[("a.bench.ts", first), ("b.bench.js", second)], "") {
        let json = project.outside("plain.json");
        let options: &[&str] = if version < 5 { &["--outputJson"] } else { &["--reporter=json", "--outputFile"] };
        finish(project.program("node_modules/.bin/vitest").args(["bench", "--run"]).args(options).arg(&json)).exits(0);
        let imported = gated(&project.gate(&format!("import {} --case js --json", json.display())).exits(0).json());
        assert!(imported[&format!("{}/time", full_name(version, "a.bench.ts > outer > inner > async"))]);
        assert_eq!(imported.len(), 10, "{imported:?}");

        project.gate("run").exits(0);
        let results = project.read_json(RESULTS);
        assert_eq!(gated(&results), imported, "vitest {version}");
        for time in results["metrics"].as_array().unwrap().iter().filter(|metric| metric["unit"] == "s") {
            assert!((0.0019..0.5).contains(&time["value"].as_f64().unwrap()), "vitest {version}: {time}");
        }
        assert_eq!(project.git(&["status", "--porcelain"]), "");
    }
}

#[test]
#[ignore = "needs vitest"]
fn an_added_sleep_is_red_and_each_pair_has_new_processes() {
    let source = "const setup = (_, mode) => mode === 'run' && appendFileSync(process.env.LOG, `${process.pid}\\n`);
                  bench('work', () => work(), { setup });";
    for (version, project) in projects(&[("a.bench.ts", source)], "") {
        project.write("shop.ts", SHOP.replace("work(): void {}", "work(): void { nap(2); }"));
        let ran = finish(project.command("run --against HEAD --json").env("LOG", project.outside("log"))).exits(1);
        assert_eq!(ran.metric(&format!("{}/time", full_name(version, "a.bench.ts > work")))["verdict"], "regressed");
        let log = fs::read_to_string(project.outside("log")).unwrap();
        let processes: BTreeSet<&str> = log.lines().collect();
        assert!(processes.len() >= 16 && processes.len() == log.lines().count(), "vitest {version}: {log}");
    }
}

#[test]
#[ignore = "needs vitest"]
fn one_that_fails_crashes_or_hangs_is_broken_by_name_and_the_others_go_on() {
    let source = "bench('throws', () => { throw new Error('no stock'); });
        bench('crashes', () => { process.kill(process.pid, 'SIGKILL'); });
        bench('hangs', () => { for (;;); });
        bench('works', () => nap(1));";
    let check = |(version, project): &(u32, Project)| {
        let ran = project.gate("run --json").exits(3);
        let broken = ran.json()["broken"].as_array().unwrap().clone();
        let reason = |name: &str| {
            let name = full_name(*version, &format!("a.bench.ts > {name}"));
            let found = broken.iter().find(|broken| broken["case"] == name);
            found.unwrap_or_else(|| panic!("vitest {version}: {}", ran.output()))["reason"].to_string()
        };
        assert_eq!(
            (reason("throws"), reason("hangs")),
            (r#""failed: no stock""#.into(), r#""timed out after 15s""#.into())
        );
        // Vitest 3 ends with its worker.
        let crash = if *version == 3 { "exited with code 1" } else { "failed: " };
        assert!(reason("crashes").contains(crash) && broken.len() == 3, "vitest {version}: {}", ran.output());
        assert!(ran.metric(&format!("{}/time", full_name(*version, "a.bench.ts > works")))["value"].is_number());
    };
    // At once, since each waits out a timeout.
    let projects = projects(&[("a.bench.ts", source)], "timeout = '15s'");
    std::thread::scope(|scope| projects.iter().for_each(|project| drop(scope.spawn(move || check(project)))));
}

#[test]
#[ignore = "needs vitest"]
fn a_file_that_cannot_be_loaded_and_a_skipped_benchmark_are_named_and_the_others_run() {
    let works = "bench('works', () => nap(1)); describe.skip('off', () => { bench('inside', work); });";
    for (version, project) in projects(&[("a.bench.ts", "throw new Error('no shop');"), ("b.bench.ts", works)], "") {
        let ran = project.gate("run").exits(3).says("js/bench/a.bench.ts").says("cannot be loaded: no shop");
        ran.says("b.bench.ts > off: it skips itself");
        let works = format!("{}/time", full_name(version, "b.bench.ts > works"));
        assert!(gated(&project.read_json(RESULTS))[&works], "vitest {version}");
    }
}
