//! Stops performance regressions in CI.

pub mod probe;
