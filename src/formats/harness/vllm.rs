//! The results that `vllm bench serve`, `latency` and `throughput` save.

use anyhow::Result;
use serde_json::Value;

use super::{Harness, Reader};
use crate::formats::duplicate_names::folders;
use crate::formats::findings::{Findings, reading};
use crate::formats::json::{members, number, plain, samples};
use crate::formats::number::{COUNT, PER_SECOND, SECONDS};
use crate::results::serving::{self, COMPLETED, INPUT_TOKENS, OUTPUT_TOKENS};
use crate::results::{Better, Metric, Unit, stats};

pub const HARNESS: Harness = Harness {
    advice: "run `vllm bench serve` with `--save-result`, or `latency` and `throughput` with `--output-json FILE`",
    reader: Reader::Json { recognises, read },
};

/// In each group the first that a run has is gated, and the rest repeat it.
const GATED: [&[&str]; 3] = [
    &["median_ttft_ms", "mean_ttft_ms", "median_e2el_ms", "median_e2e_latency_ms"],
    &["median_tpot_ms", "mean_tpot_ms", "median_itl_ms"],
    &["output_throughput", "request_throughput", "tokens_per_second", "requests_per_second"],
];
/// Likewise, of which the tail is gated.
const TAILS: [&[&str]; 2] = [&["ttft", "e2el", "e2e_latency"], &["tpot", "itl"]];
/// The most wanted first.
const PERCENTILES: [f64; 6] = [99.0, 98.0, 95.0, 99.5, 99.9, 90.0];

fn recognises(record: &Value) -> bool {
    GATED.iter().flat_map(|group| *group).chain(&["avg_latency"]).any(|key| number(&record[key]).is_some())
        || (record.get("completed").is_some()
            && record.get("num_prompts").is_some()
            && record.get("model_id").is_some())
}

fn read(record: &Value, found: &mut Findings) -> Result<()> {
    read_as(&name(record), record, found)
}

pub fn read_as(name: &str, record: &Value, found: &mut Findings) -> Result<()> {
    found.set_origin(workload(record));
    let inconclusive =
        failed_requests(record).filter(|failed| *failed > 0.0).map(|failed| format!("{failed} of its requests failed"));
    if let Some(reason) = &inconclusive {
        found.fail(name, reason)?;
    }
    if number(&record["completed"]) == Some(0.0) {
        return found.fail(name, "no request was completed");
    }
    // SGLang does not say how many it sent. Lost requests make the rest look faster, and show only as a fall in this.
    let hides_losses = record.get("dataset_name").is_some() && failed_requests(record).is_none();
    if let Some(completed) = number(&record["completed"]).filter(|_| hides_losses) {
        found.add(Metric { better: Better::Higher, ..reading(name, COMPLETED, completed, COUNT) })?;
    }
    let latencies = samples(&record["latencies"], 1.0);
    if let Some(latency) = stats::median(&latencies).or(number(&record["avg_latency"])) {
        // `serve` saves them too, where they repeat the time to first token and the time per token.
        let gated = GATED.iter().flat_map(|group| *group).all(|key| record.get(key).is_none());
        found.add(Metric { samples: latencies, gated, ..reading(name, "latency", latency, SECONDS) })?;
    }
    for group in GATED {
        // Another of the group must not stand in for it.
        let first = group.iter().find(|key| record.get(key).is_some());
        if let Some(key) = first.filter(|key| number(&record[key]).is_none()) {
            found.fail(&format!("{name}/{}", key.trim_end_matches("_ms")), "its value is not a finite number")?;
        }
    }
    let gated = GATED.map(|group| group.iter().copied().find(|key| number(&record[key]).is_some()));
    let tails = TAILS.map(|group| {
        let mut all = group.iter().flat_map(|measure| PERCENTILES.map(|rank| (format!("p{rank}_{measure}_ms"), rank)));
        all.find(|(key, _)| number(&record[key]).is_some())
    });
    let requests = number(&record["completed"]).or(number(&record["num_prompts"]));
    for (key, value) in members(record) {
        let Some(metric) = number(value).and_then(|value| metric(name, key, value, record)) else { continue };
        let metric = Metric { inconclusive: inconclusive.clone(), ..metric };
        found.add(match tails.iter().flatten().find(|(tail, _)| tail == key) {
            Some((_, rank)) => serving::tail(metric, rank / 100.0, requests.unwrap_or(0.0)),
            None => Metric { gated: gated.contains(&Some(key)), ..metric },
        })?;
    }
    for (measure, key) in [(INPUT_TOKENS, "total_input_tokens"), (OUTPUT_TOKENS, "total_output_tokens")] {
        let mean = number(&record[key]).zip(requests).map(|(total, requests)| total / requests);
        mean.map(|mean| found.add(serving::work(&format!("{name}/{measure}"), mean))).transpose()?;
    }
    Ok(())
}

/// What sweeps vary besides the name. The file has no lengths, but their totals follow from the seed.
fn workload(record: &Value) -> Vec<String> {
    let totals = [("total_input_tokens", "input tokens"), ("total_num_tokens", "tokens"), ("num_requests", "requests")];
    let totals = totals.into_iter().filter_map(|(key, what)| Some(format!("{} {what}", number(&record[key])?)));
    let output = output_length(record).map(|length| format!("{length} output tokens each"));
    let path = record["model_id"].as_str().unwrap_or_default().trim_end_matches('/');
    folders(path).chain(record["backend"].as_str().map(str::to_owned)).chain(totals).chain(output).collect()
}

/// Exact where it was fixed. Answers that end by themselves differ between runs of one benchmark, so
/// their mean is rounded to a power of two.
fn output_length(record: &Value) -> Option<f64> {
    let mean =
        number(&record["total_output_tokens"])? / number(&record["completed"]).or(number(&record["num_prompts"]))?;
    Some(if mean.fract() == 0.0 { mean } else { mean.log2().round().exp2() })
}

/// `None` where the record does not tell. SGLang's `--output-details` has an entry in `errors` for each request.
fn failed_requests(record: &Value) -> Option<f64> {
    let sent = number(&record["num_prompts"]).or(record["errors"].as_array().map(|each| each.len() as f64));
    let lost = sent.zip(number(&record["completed"])).map(|(sent, done)| sent - done);
    number(&record["failed"]).or(lost)
}

fn metric(name: &str, key: &str, value: f64, record: &Value) -> Option<Metric> {
    let key = key.trim_end_matches(':');
    if ["_throughput", "_goodput", "_per_second"].iter().any(|end| key.ends_with(end)) {
        return Some(reading(name, key, value, PER_SECOND));
    }
    let measure = key.strip_suffix("_ms").filter(|measure| !measure.starts_with("std_"))?;
    // `--save-detailed` keeps each request's time, in seconds.
    let samples = if measure == "median_ttft" { samples(&record["ttfts"], 1.0) } else { Vec::new() };
    Some(Metric { samples, ..reading(name, measure, value, (Unit::Seconds, 1e-3)) })
}

/// The model and the load. A model on disk goes by its folder's name, since the path is the machine's.
fn name(record: &Value) -> String {
    let model = record["model_id"].as_str().unwrap_or("vllm").trim_end_matches('/');
    let model = if model.starts_with(['/', '.']) { model.rsplit('/').next().unwrap_or(model) } else { model };
    let load =
        [("burstiness", "1"), ("label", ""), ("max_concurrency", ""), ("num_prompts", ""), ("request_rate", "inf")];
    model.to_owned() + &axes(record, load)
}

/// `/KEY=VALUE` for each of these keys that does not have its default.
pub fn axes<'a>(record: &Value, keys: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let axis = |(key, default): (&str, &str)| {
        let value = plain(record.get(key).filter(|value| !value.is_null())?);
        (value != default).then(|| format!("/{key}={value}"))
    };
    keys.into_iter().filter_map(axis).collect()
}
