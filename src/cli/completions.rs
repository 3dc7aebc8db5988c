//! `completions`: a shell's completion script, from the definitions that parse the arguments.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Command, Exit};
use crate::system::console;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  bench-gate completions bash > ~/.local/share/bash-completion/completions/bench-gate"
)]
pub struct Args {
    shell: Shell,
}

pub fn execute(args: Args) -> Result<Exit> {
    let all = Command::command();
    // clap_complete would offer the hidden subcommands too.
    let visible = all.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()).cloned();
    let mut command = clap::Command::new("bench-gate").version(env!("CARGO_PKG_VERSION")).subcommands(visible);
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, all.get_name(), &mut script);
    console::out_verbatim(String::from_utf8(script)?.trim_end());
    Ok(Exit::Pass)
}
