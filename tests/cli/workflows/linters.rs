//! This repository's workflows and those that `init` writes, under the usual linters.

use std::fs;
use std::path::Path;

use super::runner::{entries, load};
use crate::suites::native::{cargo_project, gate};
use crate::support::{Project, finish};

const OWN_OPTIONS: &str = "--runner hosted --manifest manifests/cpu.toml --action ./";

fn own(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// With a benchmark of each kind that adds steps to the workflows.
fn initialised(options: &str) -> Project {
    let project = Project::new();
    project.write("go.mod", "module m\n");
    project.write("m_test.go", "func BenchmarkSort(b *testing.B) {}\n");
    project.write("test_speed.py", "def test_sort(benchmark): pass\n");
    project.write("pyproject.toml", "[project]\n");
    project.write(".venv/pyvenv.cfg", "");
    project.write("locked/uv.lock", "");
    project.write("locked/test_speed.py", "def test_sort(benchmark): pass\n");
    project.write("web/package.json", "{}");
    project.write("web/yarn.lock", "");
    project.write("web/sort.bench.ts", "import { bench } from 'vitest'\n");
    project.write(".gitmodules", "");
    project.write(".gitattributes", "*.bin filter=lfs\n");
    project.write("speed.cc", "void f(benchmark::State&);\nBENCHMARK(f);\n");
    project.gate(&format!("init {options}")).exits(0);
    project
}

#[test]
fn this_repository_uses_the_workflows_that_init_writes() {
    let project = Project::new();
    project.gate(&format!("init {OWN_OPTIONS}")).exits(0);
    for name in ["bench", "bench-nightly", "bench-fork"] {
        let path = format!(".github/workflows/{name}.yml");
        assert_eq!(own(&path), project.read(&path), "delete {path}, and run `bench-gate init {OWN_OPTIONS}`");
    }
}

#[test]
fn only_jobs_that_run_no_benchmark_may_write() {
    let project = initialised("--runner dedicated");
    let mut writers = Vec::new();
    for name in ["bench", "bench-nightly", "bench-fork"] {
        let workflow = load(&project.read(&format!(".github/workflows/{name}.yml")));
        assert_eq!(workflow["permissions"].to_string(), "{}");
        for (job, definition) in entries(&workflow["jobs"]) {
            let writes = entries(&definition["permissions"]).filter(|(_, level)| *level == "write");
            writers.extend(writes.map(|(scope, _)| format!("{job} {scope}")));
        }
    }
    let expected =
        ["report pull-requests", "record contents", "publish pages", "publish id-token", "comment pull-requests"];
    assert_eq!(writers, expected);
}

#[test]
fn pull_requests_read_the_caches_that_only_the_nightly_writes() {
    let steps = |project: &Project, name: &str| {
        let workflow = load(&project.read(&format!(".github/workflows/{name}.yml")));
        let all = entries(&workflow["jobs"]).flat_map(|(_, job)| job["steps"].as_array().unwrap().clone());
        Vec::from_iter(all.filter(|step| step["uses"].as_str().is_some_and(|it| it.starts_with("actions/cache"))))
    };
    let project = cargo_project("");
    project.write("benches/speed.rs", "");
    gate(&project, "init --runner hosted --no-trial").exits(0);
    let ([read], [written]) = (&steps(&project, "bench")[..], &steps(&project, "bench-nightly")[..]) else {
        panic!("each needs one step")
    };
    assert_eq!([&read["uses"], &written["uses"]], ["actions/cache/restore@v5", "actions/cache/save@v5"]);
    let folders = "target\n~/.cache/bench-gate\n~/.cargo/git/db\n~/.cargo/registry/cache\n~/.cargo/registry/index\n";
    assert_eq!([&read["with"]["path"], &written["with"]["path"]], [folders; 2]);
    assert!(written["with"]["key"].as_str().unwrap().starts_with(read["with"]["restore-keys"].as_str().unwrap()));
    assert!(steps(&project, "bench-fork").is_empty());
    let dedicated = initialised("--runner dedicated --no-trial");
    assert!(steps(&dedicated, "bench").is_empty() && steps(&dedicated, "bench-nightly").is_empty());
}

#[test]
#[ignore = "needs actionlint, shellcheck and zizmor"]
fn what_init_writes_passes_the_linters() {
    for options in [
        "--runner hosted --shards 3 --source https://git.example/bench-gate#v1",
        "--runner dedicated --device a100 --device h100 --action example/bench-gate@v1 --source tools/gate",
        "--runner dedicated --enterprise-server",
    ] {
        let project = initialised(options);
        finish(&mut project.program("actionlint")).exits(0);
        finish(project.program("zizmor").args(["--offline", "--strict-collection", "."])).exits(0);
    }
}

/// actionlint looks into workflows only.
#[test]
#[ignore = "needs shellcheck"]
fn the_scripts_of_the_action_pass_shellcheck() {
    let project = Project::without_git();
    let action = load(&own("action.yml"));
    let scripts: Vec<&str> =
        action["runs"]["steps"].as_array().unwrap().iter().filter_map(|step| step["run"].as_str()).collect();
    assert_eq!(scripts.len(), 3);
    for script in scripts {
        project.write("step.sh", format!("set -e\n{script}"));
        finish(project.program("shellcheck").args(["--shell=sh", "step.sh"])).exits(0);
    }
}
