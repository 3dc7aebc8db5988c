//! Real pytest-benchmark, from the environment that PYTEST_ENVIRONMENT names.
//!
//! Most benchmarks here read a clock that only the project's `work` moves, so their times are exact.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

use serde_json::Value;

use crate::support::{Project, Ran, finish, wait_until};

const RESULTS: &str = ".bench-gate/results.json";
const HEADER: &str = "import os, time, pytest, shop\npytestmark = pytest.mark.benchmark(timer=shop.clock)\n";
pub const ONE_TEST: &str = "def test_work(benchmark):\n    benchmark(shop.work)\n";

/// A call takes `seconds`, written in as many characters whatever it is.
pub fn library(seconds: u8) -> String {
    format!(
        "now = 0.0\n\
         def clock():\n    global now\n    now += 1e-7\n    return now\n\
         def work(times=1):\n    global now\n    now += {seconds} * times\n    return times\n"
    )
}

fn environment() -> PathBuf {
    env::var_os("PYTEST_ENVIRONMENT").expect("PYTEST_ENVIRONMENT names a virtual environment").into()
}

pub fn python() -> String {
    environment().join("bin/python").display().to_string()
}

pub fn project(package: &str, tests: &str, command: &str, more: &str) -> Project {
    let project = Project::new();
    project.write(&format!("{package}/__init__.py"), library(1));
    project.write("tests/test_shop.py", format!("{HEADER}{tests}"));
    project.write(".gitignore", ".venv\n");
    project.write(
        "bench-gate.toml",
        format!("[[case]]\nname = 'py'\nsuite = 'pytest-benchmark'\ncommand = '{command}'\n{more}\n"),
    );
    project
}

pub fn flat(tests: &str, more: &str) -> Project {
    project("shop", tests, &format!("{} -m pytest", python()), more)
}

/// To the nearest thousandth.
fn values(results: &Value) -> BTreeMap<String, (f64, bool)> {
    let entry = |metric: &Value| {
        let value = (metric["value"].as_f64().unwrap() * 1e3).round() / 1e3;
        (metric["name"].as_str().unwrap().to_owned(), (value, metric["gated"] != false))
    };
    results["metrics"].as_array().unwrap().iter().map(entry).collect()
}

#[track_caller]
fn assert_sides_ran_their_own(ran: &Ran) {
    let metric = ran.metric("py/tests/test_shop.py::test_work/time");
    let seconds = ["baseline", "value"].map(|key| metric[key].as_f64().map(f64::round));
    assert_eq!(seconds, [Some(1.0), Some(2.0)], "{}", ran.output());
}

/// Commits, makes the working tree's `package` twice as slow, and takes a few pairs.
#[track_caller]
fn pair_with_slower(project: &Project, package: &str) {
    project.commit("Add the shop");
    project.write(&format!("{package}/__init__.py"), library(2));
    assert_sides_ran_their_own(&project.gate("run --against HEAD --budget 1ms --json"));
}

/// A virtual environment of the test's own, which borrows pytest. Returns its site-packages.
pub fn own_environment(project: &Project, folder: &Path) -> PathBuf {
    finish(project.program(python()).args(["-m", "venv", "--without-pip"]).arg(folder)).exits(0);
    let packages = |folder: &Path| {
        let script = "import sysconfig; print(sysconfig.get_path('purelib'), end='')";
        finish(project.program(folder.join("bin/python")).args(["-c", script])).exits(0).stdout
    };
    let own = PathBuf::from(packages(folder));
    fs::write(own.join("borrowed.pth"), packages(&environment())).unwrap();
    own
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn every_way_to_write_a_benchmark_gives_what_import_gives_whatever_the_project_sets() {
    let tests = r#"
@pytest.fixture(scope="module")
def three():
    yield 3
    with open(os.environ["LOG"], "a") as log:
        log.write("torn down\n")
def test_fixture(benchmark, three):
    assert benchmark(shop.work, times=three) == 3
    assert round(benchmark.stats.stats.mean) == 3
class TestSizes:
    @pytest.mark.parametrize("size", [2, 5], ids=["a b", "c/é"])
    def test_size(self, benchmark, size):
        benchmark(shop.work, size)
def test_decorator(benchmark):
    @benchmark
    def result():
        return shop.work(4)
    assert result == 4
def test_setup(benchmark):
    made = []
    def setup():
        made.append(shop.work(100))
        return ([6],), {}
    assert benchmark.pedantic(lambda sizes: shop.work(sizes.pop()), setup=setup, rounds=3, warmup_rounds=1) == 6
    assert len(made) == 4
def test_iterations(benchmark):
    benchmark.pedantic(shop.work, args=(7,), rounds=2, iterations=10)
once = [8]
def test_once(benchmark):
    benchmark.pedantic(lambda: shop.work(once.pop()))
@pytest.mark.skip
def test_marked(benchmark):
    benchmark(shop.work)
def test_skips_itself(benchmark):
    pytest.skip()
def test_unused(benchmark):
    pass
def test_ordinary():
    pass
"#;
    let project = flat(tests, "");
    let (log, json) = (project.outside("log"), project.outside("plain.json"));
    let mut plain = project.program(python());
    plain.args(["-B", "-m", "pytest", "-p", "no:cacheprovider", "--benchmark-json"]).arg(&json).env("LOG", "/dev/null");
    finish(&mut plain).exits(0);
    let imported = values(&project.gate(&format!("import {} --case py --json", json.display())).exits(0).json());
    assert_eq!((imported.len(), imported["py/tests/test_shop.py::test_setup/time"]), (14, (6.0, true)));

    let options = "--benchmark-disable --benchmark-skip --benchmark-autosave -n 2 --cov=shop --junitxml=junit.xml -x";
    project.write(
        "pytest.ini",
        format!("[pytest]\naddopts = {options}\nfilterwarnings = error\n  ignore:Benchmark fixture\n  ignore:.*asyncio_default\n"),
    );
    project.commit("Add the shop");
    finish(project.command("run").env("LOG", &log)).exits(0);
    assert_eq!(values(&project.read_json(RESULTS)), imported);
    assert!(fs::read_to_string(log).unwrap().lines().count() >= 3, "each process tears its fixtures down");
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "!! .bench-gate/");
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn an_added_sleep_is_red_and_each_pair_has_new_interpreters_with_one_hash_seed() {
    let tests = "@pytest.mark.benchmark(timer=time.perf_counter)\ndef test_work(benchmark):\n    \
                 open(os.environ['LOG'], 'a').write(f'{os.getpid()} {hash(\"a\")}\\n')\n    benchmark(shop.work)\n";
    let project = flat(tests, "");
    project.commit("Add the shop");
    project.write("shop/__init__.py", library(1) + "def work():\n    __import__('time').sleep(0.002)\n");
    let ran = finish(project.command("run --against HEAD --json").env("LOG", project.outside("log"))).exits(1);
    assert!(ran.metric("py/tests/test_shop.py::test_work/time")["value"].as_f64() >= Some(0.002));

    let log = fs::read_to_string(project.outside("log")).unwrap();
    let mut by_hash: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    // The first two processes of each side are watched, for the files and for the functions that they use.
    log.lines()
        .skip(4)
        .filter_map(|line| line.split_once(' '))
        .for_each(|(pid, hash)| by_hash.entry(hash).or_default().push(pid));
    assert!(by_hash.len() >= 8 && by_hash.values().all(|pids| pids.len() == 2 && pids[0] != pids[1]), "{log}");
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn one_that_fails_crashes_or_hangs_is_broken_by_name_and_the_others_go_on() {
    let tests = format!(
        "def test_raises(benchmark):\n    benchmark(lambda: 1 / 0)\n\
         def test_asserts(benchmark):\n    assert benchmark(shop.work) == 2\n\
         def test_crashes(benchmark):\n    benchmark(os.abort)\n\
         def test_exits(benchmark):\n    benchmark(os._exit, 0)\n\
         def test_hangs(benchmark):\n    benchmark(time.sleep, 600)\n{ONE_TEST}"
    );
    let ran = flat(&tests, "timeout = '10s'").gate("run --json").exits(3);
    let broken = ran.json()["broken"].as_array().unwrap().clone();
    let line = |broken: &Value| format!("{} {}", broken["case"].as_str().unwrap(), broken["reason"].as_str().unwrap());
    let expected = [
        "raises failed: ZeroDivisionError: division by zero",
        "asserts failed: assert 1 == 2",
        "crashes was killed by SIGABRT",
        "exits ended without an answer",
        "hangs timed out after 10s",
    ];
    let mut expected = expected.map(|line| format!("py/tests/test_shop.py::test_{line}"));
    let mut found: Vec<String> = broken.iter().map(line).collect();
    expected.sort();
    found.sort();
    assert_eq!(found, expected);
    assert_eq!(ran.metric("py/tests/test_shop.py::test_work/time")["value"].as_f64().map(f64::round), Some(1.0));
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn a_suite_that_cannot_start_says_why() {
    flat("import absent\n", "")
        .gate("run")
        .exits(3)
        .says("tests/test_shop.py cannot be collected: ModuleNotFoundError");
    flat("def test_ordinary():\n    pass\n", "").gate("run").exits(3).says("has no benchmarks");
    let command = format!("{} -m pytest -p no:benchmark", python());
    project("shop", ONE_TEST, &command, "").gate("run").exits(3).says("neither pytest-benchmark nor");
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn no_worker_outlives_a_killed_run() {
    let tests = "def test_hangs(benchmark):\n    open('pid.new', 'w').write(str(os.getpid()))\n    \
                 os.rename('pid.new', 'pid')\n    benchmark(time.sleep, 600)\n";
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let project = flat(tests, "");
        let mut command = project.command("run");
        let mut run =
            command.env("TMPDIR", project.outside("")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the benchmark runs", || project.path("pid").exists());
        let worker: i32 = project.read("pid").parse().unwrap();
        // SAFETY: kill takes only integers, and signal 0 only asks.
        unsafe { libc::kill(run.id() as i32, signal) };
        run.wait().unwrap();
        wait_until("the worker is gone", || unsafe { libc::kill(worker, 0) } != 0);
    }
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn each_side_imports_its_own_code_however_a_shared_environment_has_it_installed() {
    // What setuptools writes for an editable flat layout is such a finder.
    let finder = "import sys; sys.meta_path.insert(0, type('F', (), {'find_spec': lambda s, name, *_: \
                  __import__('importlib.util').util.spec_from_file_location(name, 'PACKAGE/__init__.py') \
                  if name == 'shop' else None})())";
    for (package, install) in [("src/shop", "path"), ("code/shop", "finder"), ("src/shop", "copy"), ("shop", "copy")] {
        let project = project(package, ONE_TEST, ".venv/bin/python -P -m pytest", "link = ['.venv']");
        let packages = own_environment(&project, &project.path(".venv"));
        let source = project.path(package);
        match install {
            "path" => fs::write(packages.join("shop.pth"), project.path("src").to_str().unwrap()),
            "finder" => fs::write(packages.join("shop.pth"), finder.replace("PACKAGE", source.to_str().unwrap())),
            _ => fs::create_dir(packages.join("shop"))
                .and_then(|()| fs::write(packages.join("shop/__init__.py"), library(9))),
        }
        .unwrap();
        pair_with_slower(&project, package);
    }
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn stale_bytecode_is_never_run() {
    let project = flat(ONE_TEST, "");
    project.commit("Add the shop");
    finish(project.program(python()).args(["-c", "import shop"])).exits(0);
    let source = project.path("shop/__init__.py");
    let compiled_at = source.metadata().unwrap().modified().unwrap();
    project.write("shop/__init__.py", library(2));
    fs::File::open(source).unwrap().set_modified(compiled_at).unwrap();
    finish(project.program(python()).args(["-c", "import shop; shop.work(); assert shop.now == 1"])).exits(0);
    project.gate("run").exits(0);
    assert_eq!(values(&project.read_json(RESULTS))["py/tests/test_shop.py::test_work/time"].0, 2.0);
}

const PYPROJECT: &str = "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.9'\n";

#[test]
#[ignore = "needs pytest-benchmark and uv"]
fn uv_run_in_the_base_leaves_the_users_environment_alone() {
    let project = project("src/shop", ONE_TEST, "uv run --offline python -m pytest", "link = ['.venv']");
    project.write(
        "pyproject.toml",
        format!("{PYPROJECT}[build-system]\nrequires = ['uv_build']\nbuild-backend = 'uv_build'\n"),
    );
    own_environment(&project, &project.path(".venv"));
    finish(project.program("uv").args(["sync", "--offline"])).exits(0);
    pair_with_slower(&project, "src/shop");
    let installed =
        finish(project.program(project.path(".venv/bin/python")).args(["-c", "import shop; print(shop.__file__)"]));
    assert_eq!(Path::new(installed.stdout.trim_end()), project.path("src/shop/__init__.py"));
}

#[test]
#[ignore = "needs pytest-benchmark and Poetry"]
fn poetry_run_in_the_base_borrows_the_working_trees_environment() {
    let project = project("src/shop", ONE_TEST, "poetry run python -m pytest", "");
    project.write("pyproject.toml", PYPROJECT);
    own_environment(&project, &project.path(".venv"));
    finish(project.program("poetry").arg("install")).exits(0);
    pair_with_slower(&project, "src/shop");
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn a_benchmark_that_fails_in_the_base_is_mended_unless_it_lacks_a_file_there() {
    let tests = |line: &str| format!("{ONE_TEST}def test_other(benchmark):\n    {line}\n    benchmark(shop.work)\n");
    for (before, code, said) in
        [("assert False", 0, "Mended by this change"), ("open('data')", 3, "the head uses data")]
    {
        let project = flat(&tests(before), "same_benchmarks = false");
        project.commit("Add the shop");
        project.write("data", "");
        project.write("tests/test_shop.py", format!("{HEADER}{}# Edited\n", tests(&before.replace("False", "True"))));
        project.gate("run --against HEAD").exits(code).says(said);
    }
}
