//! Our own JSON files, each of which starts with the version of its format.

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::results::SCHEMA;

/// Says "upgrade" for a newer format, whatever else in the file fails to parse.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    #[derive(Deserialize)]
    struct Version {
        schema: u64,
    }
    // The way that we write it, which saves reading each history file twice.
    if !text.starts_with("{\"schema\":1,") {
        let Version { schema } = serde_json::from_str(text)?;
        ensure!(
            schema <= SCHEMA.into(),
            "it has format {schema}, newer than this bench-gate's {SCHEMA}; upgrade bench-gate"
        );
        ensure!(schema > 0, "there is no format 0; write \"schema\": {SCHEMA}");
    }
    Ok(serde_json::from_str(text)?)
}
