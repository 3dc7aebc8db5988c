//! Cases turned into metrics.

pub mod bisect;
pub mod checkout;
pub mod command;
pub mod cuda;
pub mod fit;
pub mod paired;
pub mod process;
pub mod suite;
