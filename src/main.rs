//! The `bench-gate` command. docs/architecture.md is the map.

mod checkout;
mod cli;
mod clocks;
mod formats;
mod github;
mod history;
mod input;
mod instrument;
mod manifest;
mod process;
mod pull_request;
mod render;
mod results;
mod rollup;
mod run;
mod sample;
mod scaffold;
mod system;
mod verdict;
mod workload;

fn main() -> std::process::ExitCode {
    // SAFETY: no thread has been started.
    unsafe { system::uvx::uncover_users_python() };
    cli::main()
}
