//! The JSON files that a manifest names: models' configs and traces.

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};
use serde::de::DeserializeOwned;

use crate::input::text;
use crate::input::toml_file::{error_at, likely_fix};

pub fn read<T: DeserializeOwned>(root: &Path, path: &str) -> Result<T> {
    parse(Path::new(path), &without_non_finite(&text::read(&root.join(path), text::CONFIG_LIMIT)?))
}

/// Python writes these bare, as in Mamba's `time_step_limit`. Strings are matched only to be kept.
fn without_non_finite(text: &str) -> Cow<'_, str> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"("(?:[^"\\]|\\.)*")|-?Infinity|NaN"#).expect("a valid pattern"));
    if !text.contains("Infinity") && !text.contains("NaN") {
        return text.into();
    }
    TOKEN.replace_all(text, |found: &Captures| found.get(1).map_or("null", |string| string.as_str()).to_owned())
}

fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        let offset = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let message = error.to_string();
        error_at(path, text, offset, format_args!("{message}{}", likely_fix(&message)))
    })
}
