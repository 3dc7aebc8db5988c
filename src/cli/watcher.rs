//! `watcher`: the helper process that runs a job and logs the files that it opens.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::Exit;
use crate::process;

#[derive(clap::Args)]
pub struct Args {
    log: PathBuf,
    program: OsString,
    /// The program's name, and its arguments
    words: Vec<OsString>,
}

pub fn execute(args: Args) -> Result<Exit> {
    match process::run_watched(&args.log, &args.program, &args.words)? {}
}
