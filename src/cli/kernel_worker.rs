//! The hidden subcommand that `run` starts for each kernel case.

use anyhow::Result;

use super::Exit;
use crate::workload::kernel;

#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_: Args) -> Result<Exit> {
    kernel::serve()?;
    Ok(Exit::Pass)
}
