//! The lines that SGLang's `bench_serving` appends to its `--output-file`. Its figures are those of vLLM's.

use anyhow::Result;
use serde_json::Value;

use super::{Harness, Reader, vllm};
use crate::formats::findings::Findings;

pub const HARNESS: Harness = Harness {
    advice: "run `sglang.bench_serving` with `--output-file FILE`",
    reader: Reader::Json { recognises, read },
};

/// With their defaults, which stay out of a name.
const LOAD: [(&str, &str); 5] = [
    ("max_concurrency", ""),
    ("random_input_len", ""),
    ("random_output_len", ""),
    ("request_rate", "inf"),
    ("tag", ""),
];

fn recognises(record: &Value) -> bool {
    record.get("dataset_name").is_some() && record.get("completed").is_some() && record.get("model_id").is_none()
}

fn read(record: &Value, found: &mut Findings) -> Result<()> {
    let dataset = record["dataset_name"].as_str().unwrap_or_default();
    // Older releases write the lengths of random prompts whatever the dataset.
    let load = LOAD.into_iter().filter(|(key, _)| dataset.starts_with("random") || !key.starts_with("random"));
    vllm::read_as(&format!("sglang/{dataset}{}", vllm::axes(record, load)), record, found)
}
