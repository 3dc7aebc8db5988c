//! A TOML manifest, turned into a validated list of cases.

mod case;
pub mod clocks;
pub mod kernel;

pub use case::{Case, CommandCase, Invocation, Manifest, Workload};
