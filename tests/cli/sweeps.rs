//! Models, ranges, overrides, variants and the pre-probe.

use serde_json::{Value, json};

use crate::manifest::{cases, names, refusal, with_manifest};
use crate::support::Project;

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

    project.write("vision.json", "{\n  \"hidden_size\": 96\n  \"n_head\": 3\n}");
    project.gate("check").exits(2).says("bench-gate.toml:11: ").says("vision.json:3: ");
    project.write("vision.json", "[".repeat(100_000));
    project.gate("check").exits(2).says("vision.json:1: ");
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
