//! The JSON files that a manifest names: models' configs and traces.

use std::path::Path;

use anyhow::Result;
use serde::de::DeserializeOwned;

use crate::input::toml_file::{error_at, likely_fix};
use crate::input::{non_finite, text};

pub fn read<T: DeserializeOwned>(root: &Path, path: &str) -> Result<T> {
    parse(Path::new(path), &non_finite::as_json(&text::read(&root.join(path), text::CONFIG_LIMIT)?, "null"))
}

fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        let offset = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let message = error.to_string();
        error_at(path, text, offset, format_args!("{message}{}", likely_fix(&message)))
    })
}
