//! `completions`.

use anyhow::{Result, bail};

use super::Exit;

#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_: Args) -> Result<Exit> {
    bail!("not built yet")
}
