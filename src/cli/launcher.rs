//! `launcher`: the helper process that starts, times and ends every child.

use anyhow::Result;

use super::Exit;
use crate::process;

#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_: Args) -> Result<Exit> {
    process::serve().map(|()| Exit::Pass)
}
