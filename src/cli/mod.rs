//! Arguments, one file a subcommand. Each describes itself on its `Args`.

mod acceptances;
mod backtest;
mod baseline_source;
mod bisect;
mod cache;
mod check;
mod clocks;
mod completions;
mod dashboard;
mod doctor;
mod exit;
mod expectations;
mod history;
mod history_changes;
mod history_import;
mod history_notes;
mod history_views;
mod import;
mod init;
mod options;
mod outcome;
mod output_file;
mod pairing;
#[cfg(test)]
mod properties;
mod provenance;
mod publication;
mod record;
mod report;
mod results_files;
mod rollup;
mod run;
mod schema;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::system::{console, interrupt, sudo};
use crate::{process, workload};
use exit::Exit;

/// Stops performance regressions in CI
#[derive(Parser)]
#[command(name = "bench-gate", version, max_term_width = 100, after_help = AFTER_HELP)]
enum Command {
    Init(init::Args),
    Check(check::Args),
    Run(run::Args),
    Report(report::Args),
    Record(record::Args),
    Expectations(expectations::Args),
    Import(import::Args),
    History(history::Args),
    Backtest(backtest::Args),
    Bisect(bisect::Args),
    Rollup(rollup::Args),
    Dashboard(dashboard::Args),
    Doctor(doctor::Args),
    Clocks(clocks::Args),
    Cache(cache::Args),
    Completions(completions::Args),
    Schema(schema::Args),
    /// Start, time and end every child of a run
    #[command(hide = true)]
    Launcher,
    /// Hold the CUDA context of a kernel case
    #[command(hide = true)]
    KernelWorker,
    /// Send a service its load
    #[command(hide = true)]
    LoadClient {
        load: String,
    },
    /// Restore the clocks when the run that started this process dies
    #[command(hide = true)]
    Watchdog,
    /// Give up root, and become a program
    #[command(hide = true)]
    AsUser {
        program: OsString,
        words: Vec<OsString>,
    },
    /// Stand in for an executable of Cargo's, and say how it was started
    #[command(hide = true)]
    DescribeLaunch {
        executable: String,
        _arguments: Vec<OsString>,
    },
    /// Run a job and log the files that it opens
    #[command(hide = true)]
    Watcher {
        log: PathBuf,
        program: OsString,
        /// The program's name, and its arguments
        words: Vec<OsString>,
    },
}

const AFTER_HELP: &str = "\
Exit codes:
  0  no regression
  1  a regression
  2  could not start or finish
  3  no verdict to trust: a broken case, nothing measured or nothing comparable

Examples:
  bench-gate init
  bench-gate run --against HEAD";

pub fn main() -> ExitCode {
    let mut exit = execute(Command::parse()).unwrap_or_else(|error| {
        interrupt::yield_to_signal();
        console::error(&error);
        Exit::Error
    });
    interrupt::yield_to_signal();
    if let Some(error) = console::lost_output() {
        console::note(format_args!("error: cannot write to stdout: {error}"));
        exit = if exit == Exit::Regression { exit } else { Exit::Error };
    }
    ExitCode::from(exit.code())
}

fn execute(command: Command) -> Result<Exit> {
    // The hidden roles get the environment that we give them.
    if !matches!(
        command,
        Command::Launcher
            | Command::KernelWorker
            | Command::LoadClient { .. }
            | Command::Watchdog
            | Command::Watcher { .. }
            | Command::AsUser { .. }
            | Command::DescribeLaunch { .. }
    ) {
        sudo::require_variables()?;
    }
    match command {
        Command::Init(args) => init::execute(args),
        Command::Check(args) => check::execute(args),
        Command::Run(args) => run::execute(args),
        Command::Report(args) => report::execute(args),
        Command::Record(args) => record::execute(args),
        Command::Expectations(args) => expectations::execute(args),
        Command::Import(args) => import::execute(args),
        Command::History(args) => history::execute(args),
        Command::Backtest(args) => backtest::execute(args),
        Command::Bisect(args) => bisect::execute(args),
        Command::Rollup(args) => rollup::execute(args),
        Command::Dashboard(args) => dashboard::execute(args),
        Command::Doctor(args) => doctor::execute(args),
        Command::Clocks(args) => clocks::execute(args),
        Command::Cache(args) => cache::execute(args),
        Command::Completions(args) => completions::execute(args),
        Command::Schema(args) => schema::execute(args),
        Command::Launcher => process::serve().map(|()| Exit::Pass),
        Command::KernelWorker => workload::kernel::serve().map(|()| Exit::Pass),
        Command::LoadClient { load } => workload::send_load(&load).map(|()| Exit::Pass),
        Command::Watchdog => crate::clocks::watchdog::keep_watch().map(|()| Exit::Pass),
        Command::AsUser { program, words } => match process::run_as_user(&program, &words)? {},
        Command::DescribeLaunch { executable, .. } => workload::suite::describe_launch(executable).map(|()| Exit::Pass),
        Command::Watcher { log, program, words } => match process::run_watched(&log, &program, &words)? {},
    }
}
