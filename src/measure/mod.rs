//! Cases turned into metrics.

pub mod command;
pub mod cuda;
pub mod fit;
pub mod process;
pub mod suite;
