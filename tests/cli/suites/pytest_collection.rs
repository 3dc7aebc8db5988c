//! What pytest collects, what it passes over, and what the two sides cannot do at once.

use std::net::TcpListener;

use super::pytest::{ONE_TEST, flat, library};
use crate::support::Project;

const WORK: &str = "py/tests/test_shop.py::test_work/time";

fn fallback(project: &Project, code: i32) -> String {
    let report = project.gate("run --against HEAD --profile off --json").exits(code).json();
    report["benchmarks"][0]["fallback"].to_string()
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn what_is_deselected_or_cannot_be_collected_is_named_and_stops_nothing_else() {
    let project = flat(&format!("{ONE_TEST}def test_slow(benchmark): benchmark(int)\n"), "");
    project.write("pytest.ini", "[pytest]\naddopts = -x -k 'not slow'\n");
    project.write("tests/test_a_unrelated.py", "import absent\n");
    project.write("tests/bench_other.py", ONE_TEST);
    ["tests/test_ignored.py", "tests/test_dropped.py"].iter().for_each(|file| project.write(file, ONE_TEST));
    let hooks = "collect_ignore = ['test_ignored.py']\ndef pytest_collection_modifyitems(items):
    items[:] = [item for item in items if 'dropped' not in item.nodeid]";
    project.write("tests/conftest.py", hooks);
    let ran =
        project.gate("run").exits(0).says("py/tests/test_shop.py: pytest's settings deselect 1 of its benchmarks");
    let ran = ran.says("test_ignored.py: pytest is set to ignore it").says("test_dropped.py: pytest's settings");
    ran.says("test_a_unrelated.py: cannot be collected")
        .says("bench_other.py: the command or `python_files` passes it over");

    project.write("tests/test_b_extra.py", format!("import absent\n{ONE_TEST}"));
    let ran = project.gate("run --json").exits(3);
    assert_eq!(ran.json()["broken"][0]["case"], "py/tests/test_b_extra.py");
    assert!(ran.metric(WORK)["value"].is_number());
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn a_skip_in_the_base_alone_has_no_verdict_unless_the_change_lifts_it() {
    let marked = format!("@pytest.mark.skipif(not os.path.exists('data'), reason='')\n{ONE_TEST}");
    let whole_file = format!("os.path.exists('data') or pytest.skip(allow_module_level=True)\n{ONE_TEST}");
    for tests in [marked, whole_file] {
        let project = flat(&tests, "");
        project.write("tests/test_other.py", project.read("tests/test_shop.py").replace(&tests, ONE_TEST));
        project.write(".gitignore", "data\n");
        project.write("data", "");
        project.commit("Add the shop");
        project.gate("run --against HEAD").exits(3).says("skips itself there, and not here").says("`link`");
        project.write("tests/test_shop.py", project.read("tests/test_other.py"));
        assert!(project.gate("run --against HEAD --json").exits(0).metric(WORK)["paired"].is_object());
        project.write("bench-gate.toml", project.read("bench-gate.toml") + "same_benchmarks = false\n");
        project.git(&["commit", "-qm", "Keep the base's benchmarks", "bench-gate.toml"]);
        assert_eq!(project.gate("run --against HEAD --json").exits(0).metric(WORK)["verdict"], "new");
    }
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn a_path_in_an_id_starts_at_the_root() {
    let project = flat(
        &format!(
            "@pytest.mark.parametrize('path', [__file__])\n{}",
            ONE_TEST.replacen("benchmark", "benchmark, path", 1)
        ),
        "",
    );
    project.commit("Add the shop");
    let ran = project.gate("run --against HEAD --json").exits(0);
    assert_eq!(ran.metric("py/tests/test_shop.py::test_work[tests/test_shop.py]/time")["verdict"], "unchanged");
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn sides_that_use_one_port_or_one_file_take_turns_even_if_neither_complains() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let listens = format!(
        "@pytest.fixture(scope='session', autouse=True)\ndef server():
    with __import__('socket').create_server(('127.0.0.1', {port})): yield\n{ONE_TEST}"
    );
    let project = flat(&listens, "");
    project.commit("Add the shop");
    assert!(fallback(&project, 0).contains(&format!("both sides use port {port}")));

    let project = flat("", "");
    let file = project.outside("work.txt").display().to_string();
    let writes = format!(
        "def test_work(benchmark):\n    open({file:?}, 'w').write(open('times').read())
    benchmark(lambda: shop.work(int(open({file:?}).read())))\n"
    );
    project.write("tests/test_shop.py", project.read("tests/test_shop.py") + &writes);
    project.write("times", "1");
    project.commit("Add the shop");
    project.write("times", "3");
    assert!(fallback(&project, 1).contains(&format!("both sides use {file}")));
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn sides_that_fail_only_together_take_turns() {
    let project = flat("", "");
    let folder = project.outside("lock").display().to_string();
    let locks = format!(
        "def test_work(benchmark):\n    os.mkdir({folder:?})\n    benchmark(shop.work)\n    os.rmdir({folder:?})\n"
    );
    project.write("tests/test_shop.py", project.read("tests/test_shop.py") + &locks);
    project.commit("Add the shop");
    assert!(fallback(&project, 0).contains("it fails beside its copy"));
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn a_suite_that_imports_only_an_installed_copy_has_no_verdict() {
    let project = super::pytest::project("code/shop", ONE_TEST, ".venv/bin/python -m pytest", "link = ['.venv']");
    let packages = super::pytest::own_environment(&project, &project.path(".venv"));
    std::fs::create_dir(packages.join("shop")).unwrap();
    std::fs::write(packages.join("shop/__init__.py"), library(9)).unwrap();
    project.gate("run").exits(3).says("none of this repository's code; add code to PYTHONPATH");
}
