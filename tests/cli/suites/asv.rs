//! Real asv, from the environment that ASV_ENVIRONMENT names. Times come from a clock that only `work` moves.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::pytest::library;
use crate::support::{Project, finish};

const CONFIG: &str = r#"{
    // As `asv quickstart` writes it, with comments.
    "version": 1, "project": "shop", "project_url": "", "repo": "..", "branches": ["HEAD"], "environment_type": "existing",
}"#;

const EVERY_KIND: &str = r#"
import shop
from asv_runner.benchmarks.mark import SkipNotImplemented, skip_benchmark, skip_for_params
timer, warmup_time = shop.clock, 0.001
def time_plain():
    shop.work()
def time_spoils_the_process():
    shop.work.__defaults__ = (9,)
    shop.work(2)
def time_unspoilt():
    shop.work()
class Grid:
    params = [[1, 2], ["a.b", None, len]]
    def setup(self, times, label):
        if label is None:
            raise NotImplementedError
    @skip_for_params([(2, "a.b")])
    def time_it(self, times, label):
        shop.work(times)
class UsesItUp:
    number, repeat = 1, 3
    def setup(self):
        self.stock = [3]
    def time_pop(self):
        shop.work(self.stock.pop())
    def teardown(self):
        assert len(self.stock) <= 1
class Cached:
    params = [1, 2]
    def setup_cache(self):
        open("made", "x").write("2")
        return 2
    def time_it(self, cache, times):
        shop.work(cache * times * int(open("made").read()))
def mem_list():
    return [0] * 1000
def track_requests_per_second():
    return 12.5
def track_nothing():
    return float("nan")
def time_gives_up():
    raise SkipNotImplemented
@skip_benchmark
def time_never():
    pass
def peakmem_block():
    b"x" * 80_000_000
def timeraw_import():
    return "import json"
"#;

fn asv() -> PathBuf {
    PathBuf::from(std::env::var_os("ASV_ENVIRONMENT").expect("ASV_ENVIRONMENT names an environment")).join("bin/asv")
}

pub fn project(benchmarks: &str, options: &str) -> Project {
    let project = Project::new();
    project.write("shop/__init__.py", library(1));
    project.write("perf/asv.conf.json", CONFIG);
    project.write("perf/benchmarks/__init__.py", "");
    project.write("perf/benchmarks/basket.py", benchmarks);
    project.write(".gitignore", "/perf/results\n__pycache__");
    let command = format!("{} run --config perf/asv.conf.json {options}", asv().display());
    project.write("bench-gate.toml", format!("[[case]]\nname = 'asv'\nsuite = 'asv'\ncommand = '{command}'\n"));
    project.commit("Add a suite");
    project
}

fn metrics(project: &Project) -> BTreeMap<String, Value> {
    let results = project.read_json(".bench-gate/results.json");
    results["metrics"].as_array().unwrap().iter().map(|it| (it["name"].as_str().unwrap().into(), it.clone())).collect()
}

#[test]
#[ignore = "needs asv"]
fn every_kind_of_benchmark_gives_what_asv_gives() {
    let project = project(EVERY_KIND, "");
    let own = |words: &[&str]| {
        let mut command = project.program(asv());
        finish(command.args(words).current_dir(project.path("perf")).env("ASV_PYTHONPATH", project.path(""))).exits(0)
    };
    own(&["machine", "--yes", "--machine", "box"]);
    own(&["run", "--python=same", "--quick", "--show-stderr", "--machine=box", "--set-commit-hash=HEAD"]);
    let files = std::fs::read_dir(project.path("perf/results/box")).unwrap().map(|it| it.unwrap().path());
    let file = files.into_iter().find(|file| !file.ends_with("machine.json")).unwrap();
    project.gate(&format!("import perf/results/box/{} --case asv", file.file_name().unwrap().display())).exits(0);
    let theirs = metrics(&project);
    assert_eq!(theirs.len(), 13, "{theirs:?}");

    for launch in ["", r#""launch_method": "spawn","#] {
        project.write("perf/asv.conf.json", CONFIG.replacen('{', &format!("{{{launch}"), 1));
        project.gate("run").exits(0).says("basket.time_gives_up");
        let ours = metrics(&project);
        assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(theirs.keys()));
        for (name, metric) in &ours {
            let ratio = metric["value"].as_f64().unwrap() / theirs[name]["value"].as_f64().unwrap();
            let tolerance = if name.contains("peakmem") { 0.2 } else { 1e-3 };
            assert!((ratio - 1.0).abs() < tolerance || name.contains("timeraw"), "{name}: {ratio}");
            assert_eq!([&metric["unit"], &metric["better"]], [&theirs[name]["unit"], &theirs[name]["better"]]);
        }
    }
}

#[test]
#[ignore = "needs asv"]
fn each_side_runs_its_own_code_and_only_what_the_change_reaches_is_sampled_fully() {
    let benchmarks = "import shop\ntimer = shop.clock\ndef time_work(): shop.work()\n\
        def time_other(): shop.now += 1\ndef track_price(): return shop.work(0) + shop.now\n\
        def timeraw_sleep(): return 'import shop, time; shop.work(); time.sleep(shop.now ** 3 / 50)'\n";
    let project = project(benchmarks, "");
    project.write("shop/__init__.py", library(2));
    let ran = project.gate("run --against HEAD --json").exits(1);
    for (name, verdict) in [("time_work", "regressed"), ("timeraw_sleep", "regressed"), ("time_other", "unchanged")] {
        assert_eq!(ran.metric(&format!("asv/basket.{name}/time"))["verdict"], verdict, "{}", ran.output());
    }
    assert_eq!(metrics(&project)["asv/basket.time_other/time"]["pairs"]["not_reached"], true);
    assert_eq!(project.git(&["status", "--porcelain", "--ignored", "perf", "shop"]).trim(), "M shop/__init__.py");
}

#[test]
#[ignore = "needs asv"]
fn what_fails_crashes_or_is_not_selected_is_named_and_the_rest_goes_on() {
    let benchmarks = "import os\ndef time_raises(): 1 / 0\ndef time_aborts(): os.abort()\ndef time_fine(): pass\n\
        def time_unwanted(): pass\nclass Cache:\n def setup_cache(self): raise KeyError('stock')\n def time_it(self): pass\n";
    let project = project(benchmarks, r#"-b "^(?!.*unwanted)""#);
    project.write("perf/benchmarks/lost.py", "import nowhere");
    let ran = project.gate("run").exits(3).says("ZeroDivisionError").says("killed by signal 6").says("stock");
    ran.says("No module named 'nowhere'").says("`--bench` leaves out 1");
    assert_eq!(Vec::from_iter(metrics(&project).into_keys()), ["asv/basket.time_fine/time"]);

    project.write("perf/asv.conf.json", "{\n  benchmark_dir: 3 }");
    project.gate("run").exits(3).says("has a mistake in perf/asv.conf.json").says("line 2");
}
