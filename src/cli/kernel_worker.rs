//! The hidden subcommand that `run` starts for each kernel case.

use anyhow::Result;

use super::Exit;
use crate::measure::cuda;

#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_: Args) -> Result<Exit> {
    cuda::serve()?;
    Ok(Exit::Pass)
}
