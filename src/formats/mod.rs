//! Harnesses' output, read into metrics.

mod clean;
mod collector;
pub mod duplicate_names;
mod findings;
mod format;
mod harness;
pub mod history_import;
mod json;
pub mod lines;
mod measure;
mod number;
#[cfg(test)]
mod properties;
mod table;

use anyhow::Result;

use crate::results::{Broken, Metric};
pub use collector::{Collector, names};
pub use format::Format;

/// Names are within the case, and unique.
#[derive(Debug)]
pub struct Parsed {
    /// Never empty.
    pub metrics: Vec<Metric>,
    /// Benchmarks that failed while others ran.
    pub broken: Vec<Broken>,
    /// The output ended early, and `metrics` holds what was whole.
    pub cut_off: bool,
    /// What the user should know about how it was read.
    pub notes: Vec<String>,
}

/// One execution's output. Having no results is an error, which names the format tried.
pub fn parse(bytes: &[u8], format: Format) -> Result<Parsed> {
    let mut collector = Collector::of_one_run();
    collector.read(bytes, format)?;
    Ok(collector.finish())
}
