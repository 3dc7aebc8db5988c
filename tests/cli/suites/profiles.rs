//! The function behind a red, in the harnesses that run in a worker.

use super::native::edit;
use super::{pytest, vitest};
use crate::allocations::{assert_red_at, explaining};
use crate::support::finish;

const PYTHON: &str = "def work():\n    lex()\n    parse()\ndef lex():\n    for _ in range(3000): pass\n\
                      def parse():\n    for _ in range(100): pass\n";
/// Its preparation would outweigh what is timed.
const TEST: &str = "from shop import text\n@pytest.mark.benchmark(timer=time.perf_counter)\n\
                    def test_work(benchmark):\n    for _ in range(300): text.lex()\n    benchmark(text.work)\n";
const BENCHMARK: &str = "py/tests/test_shop.py::test_work";

fn python_project() -> crate::support::Project {
    let project = pytest::flat(TEST, "");
    project.write("shop/text.py", PYTHON);
    project.commit("Add the shop");
    project
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn pytest_is_profiled_in_its_timed_calls() {
    let project = python_project();
    edit(&project, "shop/text.py", "range(100)", "range(12000)");
    let ran = explaining(&project, "run --against HEAD --json").exits(1);
    assert_red_at(&ran.metric(&format!("{BENCHMARK}/time")), "parse", "shop/text.py:6");
}

#[test]
#[ignore = "needs pytest-benchmark and Valgrind"]
fn pytest_has_the_instructions_of_one_call_counted() {
    let project = python_project();
    edit(&project, "shop/text.py", "range(100)", "range(200)");
    let mut command = project.command("run --against HEAD --instructions --json");
    let red =
        finish(command.env("BENCH_GATE_COUNTER", "valgrind")).exits(1).metric(&format!("{BENCHMARK}/instructions"));
    // Small numbers are ready-made, so those hundred turns cost less than the others.
    assert!((1.0..3.3).contains(&red["change_pct"].as_f64().unwrap()), "{red}");
    assert!((2e5..2e6).contains(&red["baseline"].as_f64().unwrap()), "{red}");
}

/// The types take lines that the compiled code lacks.
const TYPESCRIPT: &str = "export type Steps = number;
export interface Unused {
  steps: Steps;
}
export function nap(): void {}
export let kept = 0;
function lex(steps: Steps): void {
  for (let at = 0; at < steps; at++) kept += Math.sin(at);
}
const parse = (steps: Steps): void => {
  for (let at = 0; at < steps * 1; at++) kept += Math.cos(at);
};
export function work(): void {
  lex(2000);
  parse(100);
}
";

#[test]
#[ignore = "needs vitest"]
fn vitest_names_the_function_at_its_line_in_the_typescript() {
    let projects = vitest::projects(&[("a.bench.js", "bench('work', work, brief);")], "");
    for (version, project) in [&projects[0], &projects[projects.len() - 1]] {
        project.write("shop.ts", TYPESCRIPT);
        project.commit("Do some work");
        edit(project, "shop.ts", "steps * 1", "steps * 90");
        let ran = explaining(project, "run --against HEAD --json").exits(1);
        let name = vitest::full_name(*version, "a.bench.js > work");
        assert_red_at(&ran.metric(&format!("{name}/time")), "parse", "shop.ts:10");
    }
}
