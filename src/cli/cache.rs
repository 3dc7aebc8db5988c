//! `cache clean`.

use anyhow::Result;
use serde_json::json;

use super::Exit;
use super::options::OutputOptions;
use crate::checkout::clean_caches;
use crate::results::SCHEMA;
use crate::system::git::Git;

const EXAMPLE: &str = "Example:\n  bench-gate cache clean";

/// Free the space that other commits' checkouts and builds take
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Remove what paired runs keep, for all of your repositories
    #[command(after_help = EXAMPLE)]
    Clean(OutputOptions),
}

pub fn execute(Args { action: Action::Clean(output) }: Args) -> Result<Exit> {
    let removed = clean_caches(Git::here().as_ref().map_or(".".as_ref(), Git::folder))?;
    let removed: Vec<String> = removed.iter().map(|folder| folder.display().to_string()).collect();
    output.print(json!({"schema": SCHEMA, "removed": removed}), || match removed.is_empty() {
        true => "nothing to remove".into(),
        false => format!("removed {}", removed.join("\nremoved ")),
    })?;
    Ok(Exit::Pass)
}
