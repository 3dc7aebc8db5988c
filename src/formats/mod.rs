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
mod tract;

pub use collector::{Collector, names, parse};
pub use findings::Parsed;
pub use format::Format;
pub use harness::asv::metric as asv_metric;
