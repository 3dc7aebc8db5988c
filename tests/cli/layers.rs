//! Phases, layers and derived metrics, from a program's lines to the verdict.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{Project, finish};

const DECODE_ATTENTION: &str = "transformer/decode/forward/attention";

/// Builds the example against nothing but the library and the standard one, as `./transformer`.
fn build_example(project: &Project) {
    let rustc = |source: &str| {
        let mut command = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
        command.current_dir(env!("CARGO_MANIFEST_DIR")).args(["--edition=2024", source, "-o"]);
        command
    };
    let library = project.outside("libbench_gate.rlib");
    finish(rustc("src/lib.rs").arg(&library).args(["--crate-type=lib", "--crate-name=bench_gate"])).exits(0);
    let link = format!("--extern=bench_gate={}", library.display());
    finish(rustc("examples/transformer/main.rs").arg(project.path("transformer")).args([&link, "-Copt-level=1"]))
        .exits(0);
}

#[track_caller]
fn measured(project: &Project, name: &str) -> Option<Value> {
    let results = project.read_json(".bench-gate/results.json");
    results["metrics"].as_array().unwrap().iter().find(|metric| metric["name"] == name).cloned()
}

#[test]
fn slowing_one_layers_attention_is_attributed_to_it() {
    let project = Project::new();
    build_example(&project);
    let manifest = "[[case]]\nname = 'transformer'\ncommand = './transformer'\nformat = 'lines'\n";
    project.write("bench-gate.toml", manifest);
    project.commit("Add the engine");

    finish(project.program(project.path("transformer")).env("REPETITIONS", "1")).exits(0).says("generated");
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "", "on its own it writes nothing");

    finish(project.command("run").env("REPETITIONS", "9")).exits(0);
    let attention = measured(&project, DECODE_ATTENTION).unwrap();
    assert_eq!((&attention["gated"], attention["stats"]["count"].as_u64()), (&Value::from(false), Some(9)));
    assert_eq!(measured(&project, &format!("{DECODE_ATTENTION}/items")).unwrap()["value"], 32.0);
    assert_eq!(measured(&project, "transformer/decode/rate").unwrap()["better"], "higher");
    assert!(measured(&project, "transformer/decode/forward/ffn/layer=5/precision=3").is_some());
    project.gate("record .bench-gate/results.json").exits(0);

    // Tens of times the whole phase, which no load on the machine can hide or outweigh.
    let slowed = [("REPETITIONS", "1"), ("SLOW_LAYER", "5"), ("SLOW_FACTOR", "1500")];
    let ran = finish(project.command("run --json").envs(slowed)).exits(1);
    let decode = ran.metric("transformer/decode");
    let explanation = decode["explanation"].as_str().unwrap();
    assert_eq!(decode["verdict"], "regressed");
    assert!(explanation.starts_with("attention accounts for") && explanation.contains("in layer 5"), "{explanation}");
    assert_eq!(ran.metric(DECODE_ATTENTION)["verdict"], "ungated");
    project.gate("report --markdown report.md").exits(1);
    assert!(project.read("report.md").contains(explanation));
}

fn with_derive(table: &str, lines: &str) -> Project {
    let project = Project::new();
    project.write("metrics.txt", lines);
    let case = "[[case]]\nname = 'engine'\ncommand = 'cat metrics.txt'\nformat = 'lines'\n[case.derive]\n";
    project.write("bench-gate.toml", format!("{case}{table}\n"));
    project
}

#[test]
fn metrics_are_derived_from_totals_and_a_zero_divisor_gives_none() {
    let table = r#"
        hit_rate = { value = "ready / (ready + late)", better = "higher" }
        share = "late / ready"
        per_wait = { value = "`io/time` / waits", unit = "s" }"#;
    let lines = r#"
        {"name": "ready", "value": 4, "labels": {"layer": 0}, "worker": 0}
        {"name": "ready", "value": 3, "labels": {"layer": 0}, "worker": 1}
        {"name": "ready", "value": 1, "labels": {"layer": 1}, "worker": 1}
        late 2
        io/time 5 ms
        waits 0"#;
    let project = with_derive(table, lines);
    project.gate("run").exits(0);
    let (hit_rate, share) =
        (measured(&project, "engine/hit_rate").unwrap(), measured(&project, "engine/share").unwrap());
    assert_eq!(
        (&hit_rate["value"], &hit_rate["better"], &hit_rate["gated"]),
        (&0.8.into(), &"higher".into(), &Value::Null)
    );
    assert_eq!((&share["value"], &share["unit"], &share["gated"]), (&0.25.into(), &"ratio".into(), &false.into()));
    assert_eq!(measured(&project, "engine/per_wait"), None);
}

#[test]
fn a_wrong_derivation_is_explained() {
    with_derive("x = 'redy / 2'", "ready 1\nlate 2").gate("run").exits(3).says("no `redy`; the nearest is `ready`");
    with_derive("late = 'ready'", "ready 1\nlate 2").gate("run").exits(3).says("already reports");
    with_derive("x = 'ready /'", "").gate("check").exits(2).says("cannot read `ready /`");
    with_derive("x = { value = 'ready', unit = 'furlong' }", "").gate("check").exits(2).says("unknown unit `furlong`");
}

#[test]
#[ignore = "needs a release build of the example"]
fn the_shipped_manifest_runs() {
    let scratch = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_bench-gate"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).env("BENCH_GATE_CLOCKS", "off").env_remove("GITHUB_ACTIONS");
    command.args(["run", "--manifest", "manifests/inference.toml", "--json", "--history"]);
    command.arg(scratch.path().join("none"));
    let ran = finish(command.arg("--out").arg(scratch.path().join("results.json"))).exits(3).says("is empty");
    for name in ["load", "prefill/rate", "decode/rate", "round_trip", "prefetch_hit_rate"] {
        assert!(ran.metric(&format!("transformer/{name}"))["value"].as_f64() > Some(0.0), "{name}");
    }
}
