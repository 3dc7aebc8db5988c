//! The `bench-gate` command. docs/architecture.md is the map.

mod cli;
mod clocks;
mod formats;
mod github;
mod history;
mod input;
mod manifest;
mod measure;
mod proposal;
mod render;
mod results;
mod rollup;
mod scaffold;
mod system;
mod verdict;

fn main() -> std::process::ExitCode {
    cli::main()
}
