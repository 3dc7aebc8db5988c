//! Cases turned into metrics.

pub mod cuda;
pub mod fit;
