//! Every listed benchmark ends in one outcome, and the exit code follows from those.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};

use crate::paired::{case, printing};
use crate::support::{Project, Ran, results};

/// What can become of a benchmark, the outcome that it must get, and its exit code without and with `--strict`.
type Fate = (&'static str, Option<&'static str>, [i32; 2]);

const FATES: [Fate; 21] = [
    ("equal", Some("compared"), [0, 0]),
    ("faster", Some("compared"), [0, 0]),
    ("accepted", Some("compared"), [0, 0]),
    ("added", Some("new"), [0, 0]),
    ("tracked", Some("ungated"), [0, 0]),
    ("removed on purpose", Some("removed"), [0, 0]),
    ("skips itself", Some("skipped"), [0, 0]),
    ("never fitted", Some("skipped"), [0, 0]),
    ("filtered out", None, [0, 0]),
    ("unsure of 5%", Some("inconclusive"), [0, 3]),
    ("unsure of 50%", Some("doubtful"), [3, 3]),
    ("throttled", Some("doubtful"), [3, 3]),
    ("vanished", Some("doubtful"), [3, 3]),
    ("skips itself now", Some("doubtful"), [3, 3]),
    ("crashes", Some("broken"), [3, 3]),
    ("crashes in the base", Some("base-failed"), [3, 3]),
    ("outgrew memory", Some("no-longer-fits"), [3, 3]),
    ("outgrew memory, accepted as removed", Some("no-longer-fits"), [3, 3]),
    ("never reached", Some("unfinished"), [3, 3]),
    ("listed without a metric", Some("unfinished"), [3, 3]),
    ("slower", Some("regressed"), [1, 1]),
];

fn add(file: &mut Value, benchmark: &str, fate: &str) {
    let (name, owner) = (format!("s/{benchmark}/time"), json!({"case": "s", "benchmark": benchmark}));
    let plain = json!({"name": name, "owner": owner, "value": 1.0, "unit": "s", "better": "lower"});
    let with = |key: &str, value: Value| {
        let mut metric = plain.clone();
        metric[key] = value;
        Some(metric)
    };
    let paired = |low: f64, high: f64| {
        let (change, method) = (low.midpoint(high), "solo");
        let found = json!({"base": 1.0, "change_pct": change, "interval_pct": [low, high], "better": "lower",
            "floor_pct": 2.0, "pairs": 20, "method": method, "verdict": "unchanged"});
        with("paired", found)
    };
    let state = |state: &str| json!({"state": state, "reason": "why"});
    let (measured, too_large) =
        (state("measured"), json!({"state": "failed", "reason": "why", "kind": "out-of-memory"}));
    let (head, base, metric) = match fate {
        "equal" => (&measured, &measured, paired(-1.0, 1.0)),
        "faster" => (&measured, &measured, paired(-30.0, -20.0)),
        "slower" | "accepted" => (&measured, &measured, paired(20.0, 30.0)),
        "unsure of 5%" => (&measured, &measured, paired(-3.0, 5.0)),
        "unsure of 50%" => (&measured, &measured, paired(-49.0, 50.0)),
        "throttled" => (&measured, &measured, with("inconclusive", "throttled".into())),
        "added" => (&measured, &state("absent"), Some(plain.clone())),
        "tracked" => (&measured, &measured, with("gated", false.into())),
        "crashes in the base" => (&measured, &state("failed"), Some(plain.clone())),
        "listed without a metric" => (&measured, &measured, None),
        "removed on purpose" | "vanished" => (&state("absent"), &measured, None),
        "skips itself" => (&state("skipped"), &state("skipped"), None),
        "skips itself now" => (&state("skipped"), &measured, None),
        "never fitted" => (&too_large, &too_large, None),
        "filtered out" => (&state("omitted"), &Value::Null, None),
        "crashes" => (&state("failed"), &measured, None),
        "never reached" => (&state("pending"), &Value::Null, None),
        _ => (&too_large, &measured, None),
    };
    let mut push = |list: &str, item: Value| file[list].as_array_mut().unwrap().push(item);
    push("benchmarks", json!({"case": "s", "benchmark": benchmark, "head": head, "base": base}));
    metric.into_iter().for_each(|metric| push("metrics", metric));
    if *head != measured && *base == measured {
        push("base_only", plain);
    }
    if fate.contains("accepted") || fate == "removed on purpose" {
        push(
            "acceptances",
            json!({"metric": name, "up_to_pct": 50.0, "removed": fate != "accepted", "reason": "meant"}),
        );
    }
}

fn outcome(ran: &Ran, key: &str, name: &str) -> Option<String> {
    let all = ran.json()["benchmarks"].as_array().unwrap().clone();
    let own: Vec<&Value> = all.iter().filter(|benchmark| benchmark[key] == name).collect();
    assert!(own.len() <= 1, "{own:?}");
    own.first().map(|benchmark| benchmark["outcome"].as_str().unwrap().into())
}

#[test]
fn exit_0_comes_only_when_every_benchmark_is_accounted_for() {
    let project = Project::new();
    // Were all fates equally likely, nearly every mix would hold one that blocks.
    let fate = prop_oneof![3 => select(&FATES[..9]), 1 => select(&FATES[..])];
    let check = |(fates, shards, strict): (Vec<Fate>, usize, bool)| {
        let mut file = results("box", 0, &[]);
        (file["mode"], file["base_commit"]) = ("against".into(), "b".repeat(40).into());
        ["benchmarks", "base_only", "acceptances"].into_iter().for_each(|list| file[list] = json!([]));
        let mut files = vec![file; shards];
        // Each shard has something to compare, so that no gap in the run as a whole decides.
        files.iter_mut().for_each(|file| add(file, "steady", "equal"));
        for (at, (fate, ..)) in fates.iter().enumerate() {
            for (shard, file) in files.iter_mut().enumerate() {
                add(file, &format!("b{at}"), if at % shards == shard { fate } else { "filtered out" });
            }
        }
        let paths =
            Vec::from_iter(files.iter().enumerate().map(|(at, file)| project.file(&format!("{at}.json"), file)));
        let ran = project.gate(&format!("report {} --json {}", paths.join(" "), if strict { "--strict" } else { "" }));
        let codes = Vec::from_iter(fates.iter().map(|(.., codes)| codes[usize::from(strict)]));
        let expected = if codes.contains(&1) { 1 } else { codes.into_iter().max().unwrap_or(0) };
        prop_assert_eq!(ran.code, Some(expected), "{}", ran.output());
        for (at, (fate, expected, _)) in fates.iter().enumerate() {
            prop_assert_eq!(outcome(&ran, "benchmark", &format!("b{at}")), expected.map(String::from), "{}", fate);
        }
        Ok(())
    };
    FATES.into_iter().for_each(|fate| check((vec![fate], 1, false)).unwrap());
    let config = Config { cases: 200, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    runner.run(&(vec(fate, 0..7), 1..3_usize, any::<bool>()), check).unwrap();
}

#[test]
fn a_case_that_fits_in_the_base_and_not_now_has_no_verdict() {
    let manifest = |large: &str| {
        let need = |name, bytes| {
            case(name, &format!("command = 'echo time 1 s'\nmemory = {{ need = '{bytes}', on = 'host' }}"))
        };
        [need("small", "1 MiB"), need("large", large), need("huge", "900 TiB")].concat()
    };
    let project = Project::new();
    project.write("bench-gate.toml", manifest("1 MiB"));
    project.commit("Add cases");
    project.gate("run --against HEAD --strict").exits(0);
    project.write("bench-gate.toml", manifest("900 TiB"));
    for mode in ["--against", "--confirm"] {
        let ran = project.gate(&format!("run {mode} HEAD --json")).exits(3).never_says("Bench-Accept");
        let outcomes = ["small", "large", "huge"].map(|name| outcome(&ran, "case", name).unwrap());
        assert_eq!(outcomes, ["compared", "no-longer-fits", "skipped"]);
        project
            .gate("report")
            .exits(3)
            .says("It used to fit in memory and does not now, so it was not measured: large.");
    }
}

#[test]
fn results_without_a_list_keep_their_outcomes() {
    let project = Project::new();
    let mut file = results("box", 0, &[("a/time", 1.0)]);
    (file["mode"], file["base_commit"]) = ("against".into(), "b".repeat(40).into());
    (file["base_failure"], file["unpaired"]) = ("a the build exited with code 1".into(), json!(["a"]));
    file["broken"] = json!([{"case": "b", "reason": "timed out"}]);
    file["cases"] = json!([{"name": "a", "state": "measured"}, {"name": "b", "state": "broken"},
        {"name": "idle", "state": "measured", "suite": true},
        {"name": "c", "state": "skipped", "reason": "will not fit: it needs 1 TiB"}]);
    let ran = project.gate(&format!("report {} --json", project.file("old.json", &file))).exits(3);
    assert_eq!(["a", "b", "c"].map(|name| outcome(&ran, "case", name).unwrap()), ["base-failed", "broken", "skipped"]);
    assert_eq!(outcome(&ran, "case", "idle"), None);
    ran.says("history has no verdict: a the build exited with code 1").says("will not fit: it needs 1 TiB");
}

#[test]
fn a_comment_claims_pairs_only_if_there_were_any() {
    let project = printing("time 1 s\n");
    for night in 0..5 {
        project.commit(&format!("Night {night}"));
        project.gate("run --reference").exits(0);
        project.gate("record").exits(0);
    }
    for (mode, is_paired) in [("--confirm", false), ("--against", true)] {
        project.gate(&format!("run {mode} HEAD")).exits(0);
        project.gate("report --markdown ../comment.md").exits(0);
        assert_eq!(project.read("../comment.md").contains("paired with"), is_paired, "{mode}");
    }
}

#[test]
fn what_a_failed_build_prints_does_not_make_its_case_new() {
    let project = Project::new();
    project.write("make.sh", "echo 'out: not found' >&2; exit 1");
    project.commit("Add a broken build");
    project.write("make.sh", "echo time 1 s > out");
    project.write("bench-gate.toml", case("c", "build = 'sh make.sh'\ncommand = 'cat out'"));
    assert_eq!(outcome(&project.gate("run --against HEAD --json").exits(3), "case", "c").unwrap(), "base-failed");
}

#[test]
fn shards_share_the_risk_of_a_false_red() {
    let project = printing("time 100 ms\n");
    for (shard, risk) in [("1/1", 0.01), ("1/4", 0.0025)] {
        project.gate(&format!("run --against HEAD --shard {shard}"));
        assert_eq!(project.read_json(".bench-gate/results.json")["metrics"][0]["pairs"]["risk"], risk);
    }
}

#[test]
fn a_metric_that_failed_in_the_base_is_not_new() {
    let project = Project::new();
    let bmf = |value: Value| json!({"a": {"latency": {"value": 1}}, "b": {"latency": {"value": value}}}).to_string();
    project.write("bench-gate.toml", "[[case]]\nname = 'c'\ncommand = 'cat out.json'\nformat = 'bmf'");
    project.write("out.json", bmf(Value::Null));
    project.commit("Add a case");
    project.write("out.json", bmf(9999.into()));
    project.gate("run --against HEAD").exits(3).says("history has no verdict");
    assert_eq!(project.read_json(".bench-gate/results.json")["unpaired"], json!(["c/b/latency"]));
}

/// Google Benchmark, as far as a suite needs it. Each line of `table` is a name and its time.
const GBENCH: &str = r#"
for word; do case $word in
  --help) echo '<integer>x'; exit;;
  --benchmark_list_tests=true) lists=1;;
  --benchmark_filter='^$') exit;;
  --benchmark_filter=*) name=$(echo "${word#*=}" | tr -d '^$');;
  --benchmark_out=*) out=${word#*=};;
esac; done
if [ "$lists" ]; then cut -d' ' -f1 table; exit; fi
time=$(grep "^$name " table | cut -d' ' -f2)
echo '{"context": {}, "benchmarks": [{"name": "'$name'", "run_type": "iteration", "iterations": 10,
  "real_time": '$time', "cpu_time": '$time', "time_unit": "us"}]}' > "$out"
"#;

fn suite_with_a_nightly(table: &str) -> Project {
    let project = suite(table);
    project.gate("run --reference").exits(0);
    project.gate("record").exits(0);
    project
}

#[test]
fn confirming_one_benchmark_does_not_hide_that_another_is_gone() {
    let project = suite_with_a_nightly("a 10\nb 10\n");
    project.write("table", "a 10\n");
    project.gate("run --confirm HEAD").exits(3).says("no longer reported: s/b/time");
}

#[test]
fn the_change_that_repairs_a_suite_can_add_to_it() {
    let project = suite_with_a_nightly("a 10\n");
    project.write("suite.sh", "exit 1");
    project.commit("Break it");
    project.write("suite.sh", GBENCH);
    project.write("table", "a 10\nb 10\n");
    let ran = project.gate("run --against HEAD --json").exits(0);
    assert_eq!(["a", "b"].map(|name| outcome(&ran, "benchmark", name).unwrap()), ["compared", "new"]);
}

#[test]
fn a_change_that_narrows_its_suites_command_misses_what_it_leaves_out() {
    let project = suite_with_a_nightly("a 10\nb 10\n");
    project.write("narrow.sh", GBENCH.replace("-f1 table", "-f1 table | grep a"));
    project.write("bench-gate.toml", project.read("bench-gate.toml").replace("suite.sh", "narrow.sh"));
    project.gate("run --against HEAD").exits(3).says("no longer reported: s/b/time");
}

/// Beside a case that works, one whose script is `before` in the base and `after` in the working tree.
fn mending(keys: &str, before: &str, after: &str) -> Project {
    let project = Project::new();
    project.write(".gitignore", "/data\n/made\n");
    project.write(
        "bench-gate.toml",
        case("sound", "command = 'echo t 1 s'") + &case("c", &format!("command = 'sh c.sh'\n{keys}")),
    );
    project.write("c.sh", before);
    project.commit("Add cases");
    project.write("c.sh", after);
    project.write("data/input", "t 1 s\n");
    project
}

#[test]
fn a_case_that_the_change_mends_is_new_if_the_base_otherwise_works() {
    let project = mending("link = 'data'", "exit 1", "cat data/input");
    let ran = project.gate("run --against HEAD --json").exits(0);
    assert_eq!(outcome(&ran, "case", "c").unwrap(), "new");
    project.gate("report").exits(0).says("Mended by this change, and so not paired: c.");
    project.gate("run --against HEAD --filter c").exits(3).never_says("Mended");
}

#[test]
fn a_base_that_lacks_a_file_or_does_not_build_is_not_mended() {
    for (keys, script, said) in [
        ("", "cat data/input", "the head uses data/input, which git does not track"),
        ("", "echo > data/log && echo t 1 s", "the head uses data, which git does not track"),
        ("", "cat ../beside", "history has no verdict"),
        ("build = 'cat data/input > made || true'", "grep t made", "history has no verdict"),
        ("build = 'grep edited c.sh'", "echo t 1 s", "the build exited"),
    ] {
        let project = mending(keys, script, &format!("{script} # edited"));
        project.write("../beside", "t 1 s\n");
        project.gate("run --against HEAD").exits(3).says(said).never_says("Mended");
    }
    let only_here = "test -d data && echo t 1 s";
    let project = mending("", only_here, only_here);
    project.write(".gitignore", "/data\n");
    project.gate("run --against HEAD").exits(3).never_says("Mended");
}

pub fn suite(table: &str) -> Project {
    let project = Project::new();
    project.write("bench-gate.toml", "[[case]]\nname = 's'\nsuite = 'gbench'\ncommand = 'sh suite.sh'");
    project.write("suite.sh", GBENCH.replace("echo '{", "test $time = crash && exit 1\necho '{"));
    project.write("table", table);
    project.commit("Add a suite");
    project
}

#[test]
fn a_suites_benchmark_that_the_change_mends_is_new() {
    let project = suite("a 10\nb crash\n");
    project.write("table", "a 10\nb 10\n");
    let ran = project.gate("run --against HEAD --json").exits(0).says("Mended by this change, and so not paired: s/b.");
    assert_eq!(["a", "b"].map(|name| outcome(&ran, "benchmark", name).unwrap()), ["compared", "new"]);
}

#[test]
fn a_suite_that_is_all_optimised_away_has_no_verdict_unless_a_rule_ungates_it() {
    let project = suite("a 0.000001\nb 0.000001\n");
    project.gate("run --against HEAD").exits(3).says("every gated benchmark was optimised away");
    project.gate("report").exits(3);
    project.write("thresholds.toml", "[[rule]]\ngated = false\n");
    project.gate("run --against HEAD").exits(0).says("No metric is gated");
    suite("a 0.000001\nb 10\n").gate("run --against HEAD").exits(0);
}
