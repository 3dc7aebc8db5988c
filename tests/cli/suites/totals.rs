//! Slowdowns that no short slice and no typical call shows. They are so large that load cannot change a verdict.

use super::native::{cargo_project, edit, gate, manifest};
use super::pytest;
use crate::support::{Project, Ran};

const GO: &str = r#"package m
import ("bytes"; "sync"; "testing"; "time")
var sink, calls int
var _, _, _ = bytes.Count, sync.OnceFunc, time.Sleep
func work(steps int) (x int) { for i := 0; i < steps; i++ { x = x*31 + i }; return x }
"#;

fn go(benchmark: &str) -> Project {
    let project = Project::new();
    project.write("go.mod", "module m\n\ngo 1.21\n");
    project.write("m_test.go", format!("{GO}func BenchmarkIt(b *testing.B) {{ {benchmark} }}\n"));
    project.write("bench-gate.toml", manifest("go", "go test -bench . .", "env.GOMAXPROCS = '2'"));
    project.commit("Add a suite");
    project
}

#[track_caller]
fn assert_red_by_its_total(ran: &Ran, name: &str) {
    let row = ran.metric(name);
    assert_eq!([&row["verdict"], &row["paired"]["method"]], ["regressed", "totals"], "{row}");
    assert!(row["notes"].to_string().contains("some calls are much slower"), "{row}");
    let [value, baseline, change] = ["value", "baseline", "change_pct"].map(|key| row[key].as_f64().unwrap());
    assert!((100.0 * (value / baseline - 1.0) - change).abs() < 0.01, "{row}");
}

#[test]
#[ignore = "needs Go"]
fn go_sleep_that_comes_after_any_slice_has_ended_is_red_beside_the_base_and_not_green_against_history() {
    let project = go("for i := 0; i < b.N; i++ { sink += work(20000); /* late */ }");
    project.write("thresholds.toml", "floor = 50.0\n");
    gate(&project, "run --reference").exits(0);
    project.gate("record").exits(0);
    edit(&project, "m_test.go", "/* late */", "if calls++; calls == 15000 { time.Sleep(1500 * time.Millisecond) }");
    gate(&project, "run").exits(3).says("which no nightly has shown");
    gate(&project, "run --confirm HEAD --floor 20 --profile off").exits(1);
    let ran = gate(&project, "run --against HEAD --floor 20 --profile off --json").exits(1);
    assert_red_by_its_total(&ran, "s/m/BenchmarkIt/time");
    assert_red_by_its_total(&project.gate("report --json").exits(1), "s/m/BenchmarkIt/time");

    project.commit("Accept the stall");
    gate(&project, "run --reference").exits(0);
    project.gate("record").exits(0);
    project.write("thresholds.toml", "floor = 100.0\n");
    assert_ne!(gate(&project, "run --json").metric("s/m/BenchmarkIt/time")["verdict"], "new");
}

#[test]
#[ignore = "needs Go"]
fn go_work_in_another_goroutine_rules_out_one_core() {
    let helped = "for i := 0; i < b.N; i++ { c := make(chan int); go func() { c <- work(300000) }(); sink = work(2000000) + <-c }";
    let ran = gate(&go(helped), "run --against HEAD --budget 1s --json");
    assert_eq!(ran.json()["benchmarks"][0]["fallback"], "it runs in parallel", "{}", ran.output());
}

#[test]
#[ignore = "needs Go"]
fn go_work_of_under_a_nanosecond_is_gated() {
    let project =
        go("text := make([]byte, 8192); for n := 0; n < b.N; n += len(text) { sink += bytes.Count(text, []byte{1}) }");
    edit(&project, "m_test.go", "text, []byte{1})", "text, []byte{1}) + work(len(text) / 8)");
    let ran = gate(&project, "run --against HEAD --profile off --json").exits(1);
    assert_eq!(ran.metric("s/m/BenchmarkIt/time")["verdict"], "regressed");
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn pytest_call_that_is_slow_once_in_twenty_is_red() {
    let project = pytest::flat(pytest::ONE_TEST, "");
    let stalling = |factor: u32| {
        let work = "calls = 0\ndef work():\n    global now, calls\n    calls += 1\n";
        format!("{}{work}    now += 0.01 * ({factor} if calls % 20 == 0 else 1)\n", pytest::library(1))
    };
    project.write("shop/__init__.py", stalling(1));
    project.commit("Add the shop");
    project.write("shop/__init__.py", stalling(21));
    let ran = project.gate("run --against HEAD --profile off --json").exits(1);
    assert_red_by_its_total(&ran, "py/tests/test_shop.py::test_work/time");
    let change = ran.metric("py/tests/test_shop.py::test_work/time")["change_pct"].as_f64().unwrap();
    assert!((90.0..110.0).contains(&change), "{change}");
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn pytest_cases_with_random_ids_go_by_their_places() {
    let tests = "import uuid\n@pytest.mark.parametrize('key', [uuid.uuid4().hex for _ in range(2)])\n\
                 def test_keys(benchmark, key):\n    benchmark(shop.work)\n\
                 @pytest.mark.parametrize('key', {'a', 'b'})\ndef test_named(benchmark, key):\n    benchmark(shop.work)\n";
    let project = pytest::flat(tests, "");
    project.commit("Add the shop");
    let ran = project.gate("run --against HEAD --json").exits(0);
    for case in ["keys[0]", "keys[1]", "named[a]", "named[b]"] {
        assert_eq!(ran.metric(&format!("py/tests/test_shop.py::test_{case}/time"))["verdict"], "unchanged");
    }
}

#[test]
fn a_libtest_benchmark_that_waits_gets_short_slices_unless_it_reads_the_clock() {
    let project = cargo_project("");
    let log = project.outside("calls");
    let source = format!(
        "#![feature(test)]\nextern crate test;\nuse std::{{io::Write, time::Duration}};
        #[bench] fn naps(b: &mut test::Bencher) {{
            let mut calls = 0;
            b.iter(|| {{ calls += 1; std::thread::sleep(Duration::from_micros(100)) }});
            writeln!(std::fs::File::options().create(true).append(true).open({log:?}).unwrap(), \"{{calls}}\").unwrap();
        }}
        #[bench] fn times_out(b: &mut test::Bencher) {{
            let (_sender, receiver) = std::sync::mpsc::channel::<()>();
            b.iter(|| receiver.recv_timeout(Duration::from_micros(200)))
        }}"
    );
    project.write("benches/all.rs", source);
    project.write("bench-gate.toml", manifest("libtest", "cargo bench --bench all", "samples = 3"));
    project.commit("Add a suite");
    let ran = gate(&project, "run --json").exits(0);
    let seconds = ran.metric("s/times_out/time")["value"].as_f64().unwrap();
    assert!((200e-6..0.05).contains(&seconds), "{seconds}");
    // One pass of single iterations is the least that libtest makes.
    let calls = std::fs::read_to_string(log).unwrap();
    assert!(calls.lines().filter(|&line| line == "301" || line == "901").count() >= 4, "{calls}");
}

#[test]
#[ignore = "needs Go"]
fn go_benchmark_may_use_a_server_that_is_already_running() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || server.incoming().for_each(drop));
    let project = go(&format!("net.Dial(\"tcp\", \"{address}\"); for i := 0; i < b.N; i++ {{ sink += work(100) }}"));
    edit(&project, "m_test.go", "\"sync\";", "\"net\"; \"sync\";");
    project.commit("Use a server");
    edit(&project, "m_test.go", "work(100)", "work(1000)");
    gate(&project, "run --against HEAD --profile off").exits(1);
}
