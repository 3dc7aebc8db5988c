//! `watchdog`, which `run` starts.

use anyhow::Result;

use super::Exit;
use crate::clocks::watchdog;

/// Restore the clocks when the run that started this process dies
#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_: Args) -> Result<Exit> {
    watchdog::keep_watch().map(|()| Exit::Pass)
}
