//! What can be measured, one folder a kind of case.

pub mod command;
pub mod kernel;
