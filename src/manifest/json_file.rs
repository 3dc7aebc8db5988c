//! The JSON files that a manifest names: models' configs and traces.

use std::path::Path;

use anyhow::Result;
use serde::de::DeserializeOwned;

use crate::input::toml_file::{error_at, likely_fix};
use crate::input::{non_finite, text};

pub fn read<T: DeserializeOwned>(root: &Path, path: &str) -> Result<T> {
    let text = text::read(&root.join(path), text::CONFIG_LIMIT)?;
    let text = non_finite::as_json(&text, "null");
    serde_json::from_str(&text).map_err(|error| {
        let offset = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let message = error.to_string();
        error_at(Path::new(path), &text, offset, format_args!("{message}{}", likely_fix(&message)))
    })
}
