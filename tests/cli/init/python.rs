//! The cases that `init` writes for pytest, in each kind of environment.

use std::{env, fs};

use serde_json::json;

use super::{WORKFLOW, cases, cases_for, column, project_with};
use crate::support::{Project, finish};

const BENCHMARK: (&str, &str) = ("tests/test_speed.py", "def test_sort(benchmark): pass\n");

#[test]
fn pure_python_needs_only_an_import_path() {
    let cases = cases_for(&[
        BENCHMARK,
        ("pyproject.toml", "[project]\n[tool.setuptools.packages.find]\nwhere = ['spaces']\n"),
        ("spaces/company/tool.py", ""),
        ("lib/engine/__init__.py", ""),
        ("lib/engine/ops/__init__.py", ""),
        ("tests/fixtures/json/__init__.py", ""),
    ]);
    assert_eq!(cases[0]["command"], "python3 -m pytest tests");
    assert_eq!(cases[0]["env"], json!({"PYTHONPATH": "spaces:.:lib"}));
    assert!(cases[0]["build"].is_null());
}

#[test]
fn an_environment_in_the_project_is_used_unless_another_is_activated() {
    let settings = ("setup.cfg", "[options.extras_require]\ndocs =\n  sphinx\ntests =\n  pytest-benchmark\n");
    let files = [BENCHMARK, settings, ("setup.py", "setup(ext_modules=[])"), (".venv/pyvenv.cfg", "")];
    let project = project_with(&files);
    project.gate("init --no-trial").exits(0);
    let case = &cases(&project)[0];
    assert_eq!(case["command"], ".venv/bin/python -m pytest tests");
    assert_eq!(case["link"], json!([".venv"]));
    assert!(case["build"].as_str().unwrap().contains("uv pip install"), "it has no pip: {case}");
    let step = "python3 -m venv .venv && .venv/bin/python -m pip install './[tests]'";
    assert!(project.read(WORKFLOW).contains(step), "{}", project.read(WORKFLOW));

    let project = project_with(&files);
    project.write("../other/bin/pip", "");
    finish(project.command("init --no-trial").env("VIRTUAL_ENV", project.outside("other"))).exits(0);
    let case = &cases(&project)[0];
    assert!(case["build"].as_str().unwrap().contains(" python3 -m pip install") && case["link"].is_null(), "{case}");
}

#[test]
fn uv_and_poetry_install_the_group_or_extra_that_has_the_plugin() {
    let project = project_with(&[
        ("a/uv.lock", ""),
        ("a/pyproject.toml", "[project]\n[dependency-groups]\nlint = ['ruff']\nperf = ['pytest-benchmark>=4']"),
        ("a/test_speed.py", BENCHMARK.1),
        ("b/uv.lock", ""),
        ("b/pyproject.toml", "[tool.uv.workspace]"),
        ("b/core/pyproject.toml", "[project.optional-dependencies]\ntest = ['pytest_benchmark']"),
        ("b/core/test_speed.py", BENCHMARK.1),
        ("c/pyproject.toml", "[tool.poetry.group.perf.dependencies]\npytest-benchmark = '*'"),
        ("c/test_speed.py", BENCHMARK.1),
    ]);
    project.gate("init --no-trial").exits(0);
    let cases = cases(&project);
    assert_eq!(column(&cases, "cwd"), ["a", "b", "c"]);
    let builds = [
        "uv sync --quiet --frozen --group perf",
        "uv sync --quiet --frozen --all-packages --extra test",
        "env -u VIRTUAL_ENV -u CONDA_PREFIX poetry install --no-interaction --with perf",
    ];
    assert_eq!(column(&cases, "build"), builds);
    assert_eq!(cases[1]["command"], "uv run --no-sync python -m pytest core");
    let workflow = project.read(WORKFLOW);
    assert!(workflow.contains("pipx install uv") && workflow.contains("pipx install poetry"), "{workflow}");
}

const CODE: &str = "lib/engine/side.py";
const SETTINGS: &str = "[project]\nname = 'engine'\nversion = '1'\nrequires-python = '>=3.9'
[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'
[tool.setuptools]\npackage-dir = { '' = 'lib' }\n";

/// A project whose benchmark logs the side that it imported.
fn engine(more: &[(&str, &str)]) -> Project {
    let test = "import engine.side, os\ndef test_side(benchmark):
    with open(os.environ['SIDES'], 'a') as log: print(engine.side.NAME, file=log)
    benchmark(sum, range(1000))\n";
    let own = [("pyproject.toml", SETTINGS), ("tests/test_side.py", test), ("lib/engine/__init__.py", "")];
    project_with(&[&own, &[(CODE, "NAME = 'base'"), (".gitignore", "*.egg-info\n__pycache__\n")][..], more].concat())
}

/// With this machine's way to its package index.
fn online(project: &Project, mut command: std::process::Command) -> crate::support::Ran {
    let is_setting = |name: &str| ["PIP_", "UV_", "SSL_", "REQUESTS_"].iter().any(|start| name.starts_with(start));
    finish(command.envs(env::vars().filter(|(name, _)| is_setting(name))).env("SIDES", project.outside("sides")))
}

#[track_caller]
fn each_side_imports_its_own_code_and_nothing_deleted(project: &Project) {
    project.commit("Write the engine");
    online(project, project.command("init")).exits(0).says("1 benchmark ran");
    project.write(CODE, "NAME = 'changed'");
    let ran = online(project, project.command("run --against HEAD"));
    let sides = fs::read_to_string(project.outside("sides")).unwrap_or_default();
    assert!(sides.contains("base") && sides.contains("changed"), "{sides}{}", ran.output());

    fs::remove_file(project.path(CODE)).unwrap();
    online(project, project.command("run")).exits(3).says("engine.side");
    assert!(!project.path("build").exists() && !project.path(".venv").exists());
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn a_pure_project_runs_unedited() {
    each_side_imports_its_own_code_and_nothing_deleted(&engine(&[]));
}

const EXTENSION: [(&str, &str); 3] = [
    ("setup.py", "from setuptools import *\nsetup(ext_modules=[Extension('engine.fast', ['fast.c'])])"),
    ("fast.c", "int unused;"),
    ("lib/engine/__init__.py", "import importlib.util\nassert importlib.util.find_spec('engine.fast')"),
];

#[test]
#[ignore = "needs pip, a package index and pytest-benchmark"]
fn a_project_with_an_extension_runs_unedited() {
    each_side_imports_its_own_code_and_nothing_deleted(&engine(&EXTENSION));
}

#[test]
#[ignore = "needs uv and a package index"]
fn a_uv_project_runs_unedited() {
    for more in [&[][..], &EXTENSION] {
        let project = engine(more);
        let mut lock = project.program("uv");
        lock.args(["add", "--no-sync", "--group", "perf", "pytest-benchmark"]);
        online(&project, lock).exits(0);
        let _ = fs::remove_dir_all(project.path(".venv"));
        each_side_imports_its_own_code_and_nothing_deleted(&project);
    }
}

#[test]
#[ignore = "needs Poetry and a package index"]
fn a_poetry_project_runs_unedited() {
    let settings = "[tool.poetry]\nname = 'engine'\nversion = '1'\npackages = [{ include = 'engine', from = 'lib' }]
        [tool.poetry.dependencies]\npython = '>=3.10'
        [tool.poetry.group.perf]\noptional = true\ndependencies = { pytest-benchmark = '*' }";
    each_side_imports_its_own_code_and_nothing_deleted(&engine(&[("pyproject.toml", settings)]));
}

#[test]
#[ignore = "needs a package index"]
fn a_fresh_clone_gets_an_environment_from_its_own_lists_and_what_cannot_run_is_named() {
    let settings = format!(
        "{SETTINGS}[project.optional-dependencies]\nnames = ['six']\n[dependency-groups]\nspeed = ['pytest-codspeed']
        [tool.pytest.ini_options]\naddopts = \"-m 'not benchmark'\""
    );
    let project = engine(&[
        ("pyproject.toml", &settings),
        ("bench/bench_marked.py", "import pytest, six\n@pytest.mark.benchmark\ndef test_marked(): six.b('a')\n"),
        ("bench/test_unlisted.py", "import nobodys_package\ndef test_unlisted(benchmark): benchmark(int)\n"),
    ]);
    project.commit("Write the engine");
    let ran = online(&project, project.command("init")).exits(0);
    ran.says("installing the packages of names").says("leaving out bench/test_unlisted.py").says("2 benchmarks ran");
    assert!(!cases(&project)[0]["build"].as_str().unwrap().contains("nobodys"));
    project.write("bench/bench_later.py", "def test_later(benchmark): benchmark(int)\n");
    let ran = online(&project, project.command("check --trial")).exits(0);
    ran.says("pytest/bench/bench_later.py::test_later")
        .says("skipped: pytest/bench/test_unlisted.py: pytest is set to ignore it");
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn the_build_of_a_projects_own_backend_is_what_gets_imported() {
    let settings = SETTINGS.replace("'setuptools.build_meta'", "'own'\nbackend-path = ['.']")
        + "[tool.pytest.ini_options]\npythonpath = ['lib']";
    let backend = "import setuptools, sys\nfrom setuptools.build_meta import *\nplain = setuptools.setup
setuptools.setup = lambda: plain(ext_modules=[setuptools.Extension('engine.fast', ['fast.c'])])";
    let project = engine(&[("pyproject.toml", &settings), ("own.py", backend), EXTENSION[1], EXTENSION[2]]);
    project.commit("Write the engine");
    online(&project, project.command("init")).exits(0).says("1 benchmark ran");
}

#[test]
fn an_asv_suite_gets_the_packages_of_its_matrix_that_are_known_to_be_on_pypi() {
    let config = r#"{"environment_type": "conda", // A comment.
        "matrix": {"req": {"numpy": ["2.2", "1.26"], "stranger": [], "pip+emcee": [""], "six": [null]}, "env": {"N": ["1"]}}}"#;
    let settings = "[project]\ndependencies = ['numpy>=1', 'six']";
    let project = project_with(&[("perf/asv.conf.json", config), ("pyproject.toml", settings)]);
    project.gate("init --no-trial").exits(0);
    let case = &cases(&project)[0];
    assert_eq!([&case["suite"], &case["command"]], ["asv", "python3 -m asv run --config perf/asv.conf.json"]);
    assert_eq!(case["env"]["N"], "1");
    assert!(project.read(WORKFLOW).contains("pip install asv 'numpy==2.2.*' emcee ./"), "{}", project.read(WORKFLOW));
}
