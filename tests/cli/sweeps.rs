//! Models, ranges, overrides, variants and the pre-probe.

use serde_json::{Value, json};

use crate::manifest::{cases, names, refusal, with_manifest};
use crate::support::{Project, Ran};

fn sweep(settings: &str) -> String {
    format!("[[case]]\nname = 'op'\ncommand = 'true'\n{settings}\n")
}

fn arguments(project: &Project) -> Vec<String> {
    let words = |case: &Value| serde_json::from_value::<Vec<String>>(case["command"].clone()).unwrap()[1..].join(" ");
    cases(project, "").iter().map(words).collect()
}

#[test]
fn the_built_in_models_have_their_real_shapes() {
    let project = with_manifest(
        "[[case]]\nname = 'op'\nmodels = '*'\ncommand = 'echo {model} {hidden_size} {intermediate_size} {vocab_size} \
         {num_attention_heads} {num_key_value_heads} {max_position_embeddings} {num_hidden_layers}'",
    );
    let expected = [
        "deepseek_v2_lite 2048 10944 102400 16 16 163840 27",
        "deepseek_v3 7168 18432 129280 128 128 163840 61",
        "llama_2_7b 4096 11008 32000 32 32 4096 32",
        "llama_3_8b 4096 14336 128256 32 8 8192 32",
        "qwen2.5_14b 5120 13824 152064 40 8 32768 48",
        "qwen2.5_72b 8192 29568 152064 64 8 32768 80",
        "qwen2.5_7b 3584 18944 152064 28 4 32768 28",
    ];
    assert_eq!(arguments(&project), expected);
}

#[test]
fn a_field_that_a_model_lacks_is_an_error() {
    refusal(&sweep("models = ['llama_3_8b', 'deepseek_v3']\nbuild = 'make {head_dim}'"))
        .says(":5: ")
        .says("model `deepseek_v3` has no field `head_dim`");
}

const OWN_MODELS: &str = r#"
[model.wide]
base = "llama_3_8b"
hidden_size = 9000

[model."my.model"]
config = "my model"
num_key_value_heads = 2

[model.vision]
config = "vision.json"

[[case]]
name = "op"
models = ["wide", "my.model", "vision"]
command = "echo {hidden_size} {num_key_value_heads} {head_dim}"
"#;

#[test]
fn models_come_from_the_manifest_and_from_config_files() {
    let project = with_manifest(OWN_MODELS);
    let config = json!({"hidden_size": 64, "num_attention_heads": 4, "head_dim": null, "architectures": ["X"]});
    project.write("my model/config.json", format!("\u{feff}{config:#}").replace('\n', "\r\n"));
    project
        .write("vision.json", json!({"hidden_size": 1, "text_config": {"hidden_size": 96, "n_head": 3}}).to_string());
    assert_eq!(arguments(&project), ["9000 8 128", "64 2 16", "96 3 32"]);

    project.write("vision.json", r#"{"hidden_size": 96.0, "n_head": 3, "limit": [0.0, Infinity], "a\"NaN": NaN}"#);
    assert_eq!(arguments(&project)[2], "96 3 32");

    project.write("vision.json", "{\n  \"hidden_size\": 96\n  \"n_head\": 3\n}");
    project.gate("check").exits(2).says("bench-gate.toml:11: ").says("vision.json:3: ");
    project.write("vision.json", "[".repeat(100_000));
    project.gate("check").exits(2).says("vision.json:1: ");
}

#[test]
fn other_families_spellings_are_read() {
    let project = with_manifest(
        "[model.m]\nconfig = 'c.json'\n[[case]]\nname = 'op'\nmodels = 'm'\n\
         command = 'echo {num_key_value_heads} {max_position_embeddings}'",
    );
    let configs = [
        (r#""multi_query": true, "num_kv_heads": 32"#, "1"),
        (r#""multi_query": true, "new_decoder_architecture": true, "num_kv_heads": 8"#, "8"),
        (r#""multi_query_attention": true, "multi_query_group_num": 2"#, "2"),
        (r#""multi_query_attention": false, "multi_query_group_num": 1"#, "32"),
        (r#""attn_config": {"kv_n_heads": 4}"#, "4"),
    ];
    for (fields, heads) in configs {
        project.write("c.json", format!(r#"{{"num_attention_heads": 32, "seq_length": 8192, {fields}}}"#));
        assert_eq!(arguments(&project), [format!("{heads} 8192")], "{fields}");
    }
}

#[test]
fn a_range_stops_at_each_models_context_length() {
    let lengths = |range: &str| {
        let project = with_manifest(&sweep(&format!("models = 'llama*'\nmatrix.len = {{ {range} }}")));
        names(&project, "").join(" ").replace("op/len=", "").replace("/model=llama", "")
    };
    assert_eq!(lengths("from = 4096"), "4096_2_7b 4096_3_8b 8192_3_8b");
    assert_eq!(lengths("from = 4096, to = 65536"), "4096_2_7b 4096_3_8b 8192_3_8b");
    assert_eq!(lengths("from = 8192, to = 10000, capped = false"), "8192_2_7b 8192_3_8b");
    assert_eq!(lengths("from = 2048, to = 'max_position_embeddings / 2'"), "2048_2_7b 2048_3_8b 4096_3_8b");
}

const LISTS: &str = "models = ['llama*']\nmatrix = { n = [1, 2] }\n\
    exclude = [{ model = '*_2_*', n = 2 }]\ninclude = [{ n = 1 }, { model = 'qwen2.5_7b', n = [8, 9] }]";

#[test]
fn include_and_exclude_edit_the_matrix() {
    let expected = ["llama_2_7b/n=1", "llama_3_8b/n=1", "llama_3_8b/n=2", "qwen2.5_7b/n=8", "qwen2.5_7b/n=9"];
    assert_eq!(names(&with_manifest(&sweep(LISTS)), ""), expected.map(|point| format!("op/model={point}")));
    let zipped = with_manifest(&sweep("include = [{ m = 1, n = 2 }, { m = 3, n = 4 }]"));
    assert_eq!(names(&zipped, ""), ["op/m=1/n=2", "op/m=3/n=4"]);
    refusal(&sweep("include = [\n{ m = 1, n = 2 },\n{ m = 3 },\n]")).says(":6: ").says("needs a value for `n`");
}

#[test]
fn overrides_replace_an_axis() {
    let project = with_manifest(&format!("{}[[case]]\nname = 'plain'\ncommand = 'true'", sweep(LISTS)));
    let expected = ["op/model=deepseek_v3/n=2", "op/model=deepseek_v3/n=64", "plain"];
    assert_eq!(names(&project, "--model deepseek_v3 --set n=2,64"), expected);
    assert_eq!(names(&project, "--set n=2"), ["op/model=llama_3_8b/n=2", "plain"]);
    project.gate("check --set modle=x").exits(2).says("did you mean `model`?");
    project.gate("check --set n").exits(2).says("as in tokens=1,2048");
    project.gate("check --model llama3").exits(2).says("no model is called `llama3`");
}

#[test]
fn ten_thousand_cases_are_listed() {
    let hundred = format!("{:?}", (0..100).collect::<Vec<_>>());
    let listed = with_manifest(&sweep(&format!("matrix = {{ a = {hundred}, b = {hundred} }}"))).gate("check").exits(0);
    assert_eq!(listed.says("op/a=99/b=99").stdout.lines().count(), 10_001);
}

#[test]
fn a_shapes_variants_share_a_shard() {
    let project = with_manifest(&sweep("matrix = { variant = ['a', 'b'], width = [1, 2] }"));
    assert_eq!(names(&project, "--shard 2/2"), ["op/variant=a/width=2", "op/variant=b/width=2"]);
}

#[test]
fn the_report_names_the_fastest_variant_of_each_shape() {
    let project = with_manifest(
        r#"[[case]]
        name = "gemm"
        command = "cat {variant}{n}"
        format = "lines"
        matrix = { n = [1, 2], variant = ["tiled", "naive", "split"] }
        reference_variant = "naive"
        main_metric = "rate""#,
    );
    for (file, rate) in [("tiled1", 25), ("naive1", 10), ("split1", 20), ("tiled2", 3), ("naive2", 4)] {
        project.write(file, format!("rate {rate} tok/s\nload 1 s\n"));
    }
    project.gate("run").exits(3).says("2.50×").says("no result: split");
    let variants = &project.gate("report --json").exits(3).json()["variants"];
    let row = |at: usize| json!(["shape", "fastest", "speedup"].map(|key| &variants[at][key]));
    assert_eq!([row(0), row(1)], [json!(["gemm/n=1", "tiled", 2.5]), json!(["gemm/n=2", "naive", 1.0])]);
}

/// The reason that `run` gave for skipping `case`.
#[track_caller]
fn skipped(ran: &Ran, case: &str) -> String {
    ran.json()["devices"][0]["skipped"][case].as_str().unwrap_or_else(|| panic!("{}", ran.output())).to_owned()
}

#[test]
fn what_will_not_fit_is_skipped_by_name_and_is_missed_only_if_it_used_to_fit() {
    let manifest = |bytes: &str| {
        let memory = format!("memory = {{ need = 'n * {bytes}', on = 'host' }}");
        format!("[[case]]\nname = 'op'\ncommand = 'echo time 1 s'\nformat = 'lines'\nmatrix.n = [0, 1024]\n{memory}")
    };
    let project = Project::new();
    project.write("bench-gate.toml", manifest("1"));
    project.commit("Add a sweep");
    project.gate("run --reference --history ../history").exits(0);
    project.gate("record --history ../history").exits(0);

    project.write("bench-gate.toml", manifest("1 TiB"));
    project.commit("Need more memory");
    project.gate("run --history ../history").exits(3).says("It used to fit in memory").never_says("Bench-Accept");
    project.gate("run --history ../history --accept 'op/* removed too large'").exits(3);
    project.gate("run --reference --history ../history").exits(0);
    project.gate("record --history ../history").exits(0);
    let ran = project.gate("run --json --history ../history").exits(0).never_says("\"missing\"");
    assert!(skipped(&ran, "op/n=1024").contains("needs 1024 TiB of host memory, and it may have "));
    assert_eq!(ran.metric("op/n=0/time")["verdict"], "unchanged");
    project.gate("run --filter '*1024' --history ../history").exits(3).says("op/n=1024").says("will not fit");
}

/// Logs its argument, and touches that many MiB, or its square when given a second one.
const HOG: &str = r#"#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    long n = atol(argv[1]), size = (argc > 2 ? n * n : n) << 20;
    FILE *log = fopen("log", "a");
    fprintf(log, "%ld ", n);
    if (n > 64) return 1;
    volatile char *memory = malloc(size);
    for (long at = 0; at < size; at += 1024) memory[at] = 1;
    return 0;
}"#;

#[test]
fn a_probe_extrapolates_from_small_sizes() {
    // Either way the large case needs 1024 TiB.
    for (growth, argument, large, executed) in
        [("linear", "", 1 << 30, "3 6 12 24 48 4 "), ("quadratic", "x", 1 << 15, "3 6 12 4 ")]
    {
        let project = with_manifest(&format!(
            "[[case]]\nname = 'hog'\nbuild = 'cc -o hog hog.c'\ncommand = './hog {{n}} {argument}'\nsamples = 1\nwarmup = 0\n\
             matrix.n = [{large}, 4]\nmemory = {{ probe = 'n', growth = '{growth}', from = 3 }}"
        ));
        project.write("hog.c", HOG);
        let ran = project.gate("run --json").exits(0);
        let reason = skipped(&ran, &format!("hog/n={large}"));
        let need: f64 = reason.split_once("needs ").unwrap().1.split_once(" TiB of host").unwrap().0.parse().unwrap();
        assert!((870.0..1180.0).contains(&need), "{reason}");
        assert_eq!(project.read("log"), executed);
    }
}

#[test]
fn probes_start_small_and_pass_over_sizes_that_are_refused() {
    let project = with_manifest(
        "[[case]]\nname = 'op'\ncommand = 'echo {n} >> log; test {n} -ge 64'\nsamples = 1\nwarmup = 0\n\
         matrix.n = 512\nmemory = { probe = 'n', on = 'host' }",
    );
    project.gate("run").exits(0).never_says("may not fit");
    assert_eq!(project.read("log"), "16\n64\n128\n256\n512\n");
}

#[test]
fn a_failed_probe_is_reported_and_the_case_still_runs() {
    let project = with_manifest(
        "[[case]]\nname = 'op'\ncommand = 'test {n} = 64'\nsamples = 1\nmatrix.n = 64\nmemory = { probe = 'n' }",
    );
    project
        .gate("run")
        .exits(0)
        .says("the memory probe `op/n=16` failed")
        .says("may not fit")
        .says("op/n=64/wall_time");
}

/// Run by .ci/steps/cuda, which installs what the driver's double is built against.
mod cuda {
    use super::{skipped, with_manifest};
    use crate::support::fake_gpu::FakeGpu;

    /// Holds 10 MiB for each unit of its argument, beside another process's 300 MiB.
    const ENGINE: &str = r#"use() { echo $(($1 << 20)) > "$FAKE_NVML/next"; mv "$FAKE_NVML/next" "$FAKE_NVML/used"; }
        use $((300 + 10 * $1)); sleep 0.5; use 300; echo time 1 s"#;

    #[test]
    #[ignore = "needs NVRTC"]
    fn a_commands_need_counts_against_the_gpu() {
        let project = with_manifest(
            r#"memory_share = "50%"
            [[case]]
            name = "probed"
            command = "sh engine.sh {n}"
            format = "lines"
            matrix = { n = [8, 64] }
            memory = { probe = "n" }

            [[case]]
            name = "declared"
            command = "true"
            memory = "600 MiB""#,
        );
        project.write("engine.sh", ENGINE);
        let gpu = FakeGpu::new(&project);
        gpu.nvml.set("used", 300 << 20);
        let ran = gpu.gate("run --json").exits(0);
        assert!(skipped(&ran, "probed/n=64").ends_with("needs 640 MiB of GPU memory, and it may have 512 MiB"));
        assert!(skipped(&ran, "declared").contains("needs 600 MiB of GPU memory"));
        assert_eq!(ran.metric("probed/n=8/time")["value"], 1.0);
    }
}
