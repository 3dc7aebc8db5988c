//! `clocks restore`.

use anyhow::Result;
use serde_json::json;

use super::Exit;
use super::options::OutputOptions;
use crate::clocks::{self, Recovered};
use crate::results::SCHEMA;

const EXAMPLE: &str = "Example:\n  sudo bench-gate clocks restore";

/// Put back the clocks that a killed run left pinned
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Undo what the journal lists, and remove it
    #[command(after_help = EXAMPLE)]
    Restore(OutputOptions),
}

pub fn execute(Args { action: Action::Restore(output) }: Args) -> Result<Exit> {
    let recovered = clocks::restore()?;
    output.print(json!({"schema": SCHEMA, "outcome": recovered}), || match recovered {
        Recovered::Nothing => "nothing to restore",
        Recovered::Restored => "restored the clocks",
        Recovered::Outdated => "nothing to restore: the journal was from before the last boot, which reset the clocks",
    })?;
    Ok(Exit::Pass)
}
