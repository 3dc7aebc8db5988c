//! Verdicts as text, Markdown, JSON and HTML. No I/O.

pub mod dashboard;
