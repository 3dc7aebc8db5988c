//! llama.cpp's `llama-bench -o json` and `-o jsonl`.

use anyhow::Result;
use serde_json::Value;

use super::{Harness, Reader};
use crate::formats::duplicate_names::folders;
use crate::formats::findings::{Findings, reading};
use crate::formats::json::{members, number, plain, samples};
use crate::formats::number::PER_SECOND;
use crate::results::{Metric, stats};

pub const HARNESS: Harness =
    Harness { advice: "run llama-bench with `-o json` or `-o jsonl`", reader: Reader::Json { recognises, read } };

/// Settings and their defaults. A default is left out of the name, so that a llama.cpp that adds or
/// drops a field renames nothing.
const SETTINGS: [(&str, &[&str]); 25] = [
    ("cpu_mask", &["0x0"]),
    ("cpu_strict", &["0"]),
    ("devices", &[]),
    ("embeddings", &["0"]),
    ("f16_kv", &["1"]),
    ("fit_min_ctx", &["0"]),
    ("fit_target", &["0"]),
    ("flash_attn", &["0"]),
    ("main_gpu", &["0"]),
    ("mul_mat_q", &["1"]),
    ("n_batch", &["2048"]),
    ("n_cpu_moe", &["0"]),
    ("n_gpu_layers", &["99"]),
    ("n_threads", &[]),
    ("n_ubatch", &["512"]),
    ("no_host", &["0"]),
    ("no_kv_offload", &["0"]),
    ("no_op_offload", &["0"]),
    ("poll", &["50"]),
    ("split_mode", &["layer"]),
    ("tensor_buft_overrides", &["none"]),
    ("tensor_split", &["0.00"]),
    ("type_k", &["f16"]),
    ("type_v", &["f16"]),
    ("use_mmap", &["1"]),
];

/// How llama.cpp spells "you choose", which is what a default turns into when it changes.
const AUTOMATIC: [&str; 2] = ["-1", "auto"];

/// Before `backends`, each had a flag.
const BACKEND_FLAGS: [(&str, &str); 6] = [
    ("cuda", "CUDA"),
    ("metal", "Metal"),
    ("vulkan", "Vulkan"),
    ("opencl", "OpenCL"),
    ("sycl", "SYCL"),
    ("kompute", "Kompute"),
];

fn recognises(record: &Value) -> bool {
    record.get("avg_ts").is_some() && record.get("n_prompt").is_some()
}

fn read(record: &Value, found: &mut Findings) -> Result<()> {
    let name = format!("{}/{}{}/{}", model(record), backend(record), settings(record), test(record));
    found.set_origin(folders(record["model_filename"].as_str().unwrap_or_default()).chain(other_fields(record)));
    let samples = samples(&record["samples_ts"], 1.0);
    match stats::median(&samples).or(number(&record["avg_ts"])).filter(|rate| *rate > 0.0) {
        Some(rate) => found.add(Metric { samples, ..reading(&name, "tokens_per_second", rate, PER_SECOND) }),
        None => found.fail(&name, "it has no rate"),
    }
}

/// The type alone is the same for two fine-tunes, and the file may be a plain `ggml-model.gguf`.
fn model(record: &Value) -> String {
    let file = record["model_filename"].as_str().and_then(|path| path.rsplit(['/', '\\']).next());
    let parts = [record["model_type"].as_str(), file.map(|file| file.trim_end_matches(".gguf"))];
    parts.into_iter().flatten().collect::<Vec<_>>().join("/")
}

fn backend(record: &Value) -> &str {
    let flagged = BACKEND_FLAGS.iter().find(|(flag, _)| record[flag] == true).map(|(_, backend)| *backend);
    record["backends"].as_str().or(flagged).unwrap_or("CPU")
}

fn setting(value: &Value) -> String {
    value.as_bool().map_or_else(|| plain(value), |on| u8::from(on).to_string())
}

fn settings(record: &Value) -> String {
    let changed = |(key, defaults): &(&str, &[&str])| {
        let value = setting(record.get(key)?);
        (!defaults.iter().chain(&AUTOMATIC).any(|default| *default == value)).then(|| format!("/{key}={value}"))
    };
    SETTINGS.iter().filter_map(changed).collect()
}

/// As llama-bench's own table has it: `pp512`, `tg128`, `pp512+tg128@d4096`.
fn test(record: &Value) -> String {
    let part = |label: &str, key: &str| number(&record[key]).filter(|n| *n > 0.0).map(|n| format!("{label}{n}"));
    let phases: Vec<String> = [part("pp", "n_prompt"), part("tg", "n_gen")].into_iter().flatten().collect();
    phases.join("+") + &part("@d", "n_depth").unwrap_or_default()
}

/// The hardware, and every setting. They keep rows apart that would collide, such as flash attention off and automatic.
fn other_fields(record: &Value) -> Vec<String> {
    let is_other = |key: &str| {
        let changes_each_run = ["build_", "test_time", "avg_", "stddev_", "samples_", "model_"];
        !changes_each_run.iter().any(|start| key.starts_with(start)) && !matches!(key, "n_prompt" | "n_gen" | "n_depth")
    };
    let others = members(record).filter(|(key, _)| is_other(key));
    others.map(|(key, value)| format!("{key}={}", setting(value))).collect()
}
