//! A TOML manifest, turned into a validated list of cases.

mod case;
pub mod clocks;
pub mod expression;
pub mod kernel;
mod template;
mod value;
mod variables;

pub use case::{Case, CommandCase, Invocation, Manifest, Workload};
pub use value::Value;
pub use variables::Variables;
