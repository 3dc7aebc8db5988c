//! Harnesses' output, read into metrics.

mod clean;
mod collector;
pub mod duplicate_names;
mod findings;
mod format;
mod harness;
pub mod history_import;
mod json;
mod json_text;
pub mod lines;
mod measure;
mod number;
#[cfg(test)]
mod properties;
mod table;

use anyhow::Result;

pub use collector::{Collector, names};
pub use findings::Parsed;
pub use format::Format;

/// One execution's output. Having no results is an error, which names the format tried.
pub fn parse(bytes: &[u8], format: Format) -> Result<Parsed> {
    let mut collector = Collector::of_one_run();
    collector.read(bytes, format)?;
    Ok(collector.finish())
}
