//! `history`, and its subcommands' shared options.

use anyhow::Result;

use super::options::HistoryOptions;
use super::{Exit, history_changes, history_import};

/// Bring in, read and annotate history
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bench-gate history show 'sort/*'")]
pub struct Args {
    #[command(flatten)]
    options: HistoryOptions,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Import(history_import::Args),
    Changes(history_changes::Args),
}

pub fn execute(Args { options, command }: Args) -> Result<Exit> {
    match command {
        Command::Import(args) => history_import::execute(args, &options),
        Command::Changes(args) => history_changes::execute(args, &options),
    }
}
