//! The requests that the built-in client sends to a service.

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::expression::Expression;
use super::kernel::within;
use super::variables::Variables;

const MOST_USERS: u32 = 10_000;
const MOST_REQUESTS: u32 = 1_000_000;
const MOST_TOKENS: u32 = 1 << 22;
/// With fewer, the slowest request alone would set the 99th percentile.
const USUAL_REQUESTS: u32 = 100;

/// Streamed completions, as vLLM, SGLang and llama.cpp serve them. A number is an expression, and by default the
/// axis of its name.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, which may be empty")]
pub struct LoadSpec {
    /// Where `/v1/completions` is. Default `http://127.0.0.1:{port}`.
    url: Option<String>,
    /// Default: the first that the server lists.
    model: Option<String>,
    /// Each sends its next request when its last is answered. Default 1.
    users: Option<Expression>,
    /// Instead of `users`: requests a second, which arrive at random whether or not others are answered.
    rate: Option<Expression>,
    /// Of each prompt. Default 128.
    input_tokens: Option<Expression>,
    /// Of each answer. Default 32.
    output_tokens: Option<Expression>,
    /// The fewest for one start of the server. Default: 100, or four for each user.
    requests: Option<Expression>,
    /// For the prompts and the arrivals.
    #[serde(default)]
    seed: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Load {
    pub url: String,
    pub model: Option<String>,
    pub arrivals: Arrivals,
    pub input_tokens: u32,
    pub output_tokens: u32,
    pub requests: u32,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arrivals {
    Users(u32),
    Rate(f64),
}

impl LoadSpec {
    pub fn resolve(&self, point: &Variables) -> Result<Load> {
        let stated = |key: &str, written: &Option<Expression>| {
            written.clone().or_else(|| point.axes.contains_key(key).then(|| Expression::of_name(key)))
        };
        let count =
            |key, written, least, most| stated(key, written).map(|it| within(key, &it, least, most, point)).transpose();
        let users = count("users", &self.users, 1, MOST_USERS)?;
        let rate = stated("rate", &self.rate).map(|rate| rate.number(point)).transpose().context("in `rate`")?;
        ensure!(users.is_none() || rate.is_none(), "give `users` or `rate`, not both");
        ensure!(rate.is_none_or(|rate| rate >= 1e-3), "`rate` is in requests a second, and must be at least 0.001");
        let url = point.fill(self.url.as_deref().unwrap_or("http://127.0.0.1:{port}").trim()).context("in `url`")?;
        ensure!(
            url.to_lowercase().starts_with("http://"),
            "`url` starts with http://, as in \"http://127.0.0.1:8000\""
        );
        let url = ["/", "/completions", "/v1"].iter().fold(&*url, |url, end| url.trim_end_matches(end)).into();
        Ok(Load {
            url,
            model: self.model.as_ref().map(|model| point.fill(model)).transpose().context("in `model`")?,
            arrivals: rate.map_or(Arrivals::Users(users.unwrap_or(1)), Arrivals::Rate),
            input_tokens: count("input_tokens", &self.input_tokens, 1, MOST_TOKENS)?.unwrap_or(128),
            output_tokens: count("output_tokens", &self.output_tokens, 1, MOST_TOKENS)?.unwrap_or(32),
            requests: count("requests", &self.requests, 1, MOST_REQUESTS)?
                .unwrap_or(USUAL_REQUESTS.max(4 * users.unwrap_or(1))),
            seed: self.seed,
        })
    }
}
