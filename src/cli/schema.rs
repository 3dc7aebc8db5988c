//! `schema`: JSON Schemas for editors, from the types that parse the two TOML files.

use anyhow::Result;

use super::Exit;
use crate::system::console;
use crate::{manifest, verdict};

/// Print the JSON Schema of the manifest or the thresholds, for an editor
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bench-gate schema manifest > bench-gate.schema.json")]
pub struct Args {
    file: File,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum File {
    /// bench-gate.toml
    Manifest,
    /// thresholds.toml
    Thresholds,
}

pub fn execute(args: Args) -> Result<Exit> {
    console::json(&match args.file {
        File::Manifest => manifest::schema(),
        File::Thresholds => schemars::schema_for!(verdict::Thresholds),
    })?;
    Ok(Exit::Pass)
}
