//! Verdicts as text, Markdown, JSON and HTML. No I/O.

pub mod backtest;
pub mod changes;
pub mod dashboard;
pub mod escape;
pub mod flame_graph;
pub mod markdown;
mod metric_tables;
pub mod quantity;
pub mod rollup;
pub mod table;
pub mod terminal;
pub mod truncate;
pub mod wording;
