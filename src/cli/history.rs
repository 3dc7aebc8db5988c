//! `history`, and its subcommands' shared options.

use anyhow::Result;

use super::options::HistoryOptions;
use super::{Exit, history_changes, history_import, history_notes, history_views};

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
    List(history_views::ListArgs),
    Show(history_views::ShowArgs),
    Changes(history_changes::Args),
    Exclude(history_notes::ExcludeArgs),
    Acknowledge(history_notes::AcknowledgeArgs),
}

pub fn execute(Args { options, command }: Args) -> Result<Exit> {
    match command {
        Command::Import(args) => history_import::execute(args, &options),
        Command::List(args) => history_views::list(args, &options),
        Command::Show(args) => history_views::show(args, &options),
        Command::Changes(args) => history_changes::execute(args, &options),
        Command::Exclude(args) => history_notes::exclude(args, &options),
        Command::Acknowledge(args) => history_notes::acknowledge(args, &options),
    }
}
