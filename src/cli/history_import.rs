//! `history import`.

use anyhow::{Result, bail};

use super::Exit;
use super::options::HistoryOptions;

#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_: Args, _: &HistoryOptions) -> Result<Exit> {
    bail!("not built yet")
}
