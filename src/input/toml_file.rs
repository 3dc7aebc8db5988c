//! TOML errors that name the file, the line and the likely fix.

use std::fmt;
use std::path::Path;

use anyhow::{Result, anyhow};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number or a string")]
pub enum NumberOrText {
    Number(f64),
    Text(String),
}

impl fmt::Display for NumberOrText {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let message = error.message();
        error_at(path, text, error.span().map_or(0, |span| span.start), format!("{message}{}", likely_fix(message)))
    })
}

/// An error about the line that holds byte `offset`, which it quotes.
pub fn error_at(path: &Path, text: &str, offset: usize, message: impl fmt::Display) -> anyhow::Error {
    let index = text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    let line: String = text.lines().nth(index).unwrap_or_default().trim().chars().take(160).collect();
    anyhow!("{}:{}: {message}\n  line {}: {line}", path.display(), index + 1, index + 1)
}

/// `; did you mean ...?` for the candidate closest to `written`, or nothing when none is close.
pub fn did_you_mean<'a>(written: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&written.to_lowercase(), candidate), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or_else(String::new, |(_, candidate)| format!("; did you mean `{candidate}`?"))
}

/// Serde words these as "unknown field `x`, expected one of `a`, `b`".
pub fn likely_fix(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(written) if message.starts_with("unknown ") => did_you_mean(written, quoted),
        _ => String::new(),
    }
}
