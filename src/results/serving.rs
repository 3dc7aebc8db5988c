//! What an inference server's metrics mean, whichever client gave them. History has only names, so it follows from those.

use super::{Metric, Unit};

/// Of one request, on average.
pub const INPUT_TOKENS: &str = "input_tokens";
pub const OUTPUT_TOKENS: &str = "output_tokens";
pub const COMPLETED: &str = "completed";

/// How clients name each.
const LATENCIES: [(Latency, &[&str]); 3] = [
    (Latency::FirstToken, &["ttft", "first_token"]),
    (Latency::PerToken, &["tpot", "_itl_", "per_token", "per_output_token", "inter_token"]),
    (Latency::WholeRequest, &["e2e"]),
];
/// A tail that one request sets must be this much worse, as a share of itself. More requests narrow that to the least.
const WIDEST_TAIL_SHARE: f64 = 1.0 / 3.0;
const LEAST_TAIL_SHARE: f64 = 0.1;
/// Answers that end by themselves differ in length from run to run.
const FREE_LENGTH_SHARE: f64 = 0.1;

#[derive(Clone, Copy, PartialEq)]
pub enum Latency {
    FirstToken,
    PerToken,
    WholeRequest,
}

impl Latency {
    pub fn of(metric: &str) -> Option<Self> {
        let words = words(metric);
        LATENCIES.iter().find(|(_, names)| names.iter().any(|name| words.contains(name))).map(|(latency, _)| *latency)
    }
}

pub fn is_tail(metric: &str) -> bool {
    words(metric).contains("_p9") && Latency::of(metric).is_some()
}

/// Its last part, with a `_` around each word.
fn words(metric: &str) -> String {
    format!("_{}_", metric.rsplit('/').next().unwrap_or(metric).to_lowercase().replace(['-', ' '], "_"))
}

/// `metric` is that `quantile` of so many requests.
pub fn tail(metric: Metric, quantile: f64, requests: f64) -> Metric {
    let beyond = (requests * (1.0 - quantile)).max(1.0);
    Metric { resolution: metric.value * LEAST_TAIL_SHARE.max(WIDEST_TAIL_SHARE / beyond.sqrt()), ..metric }
}

/// A mean that is a whole number comes of fixed lengths.
pub fn work(name: &str, mean: f64) -> Metric {
    let resolution = if mean.fract() == 0.0 { 0.0 } else { FREE_LENGTH_SHARE * mean };
    Metric { resolution, ..Metric::new(name, mean, Unit::Count) }
}
