//! The library half of bench-gate: [`probe`], which times the inside of an inference engine for the
//! `bench-gate` command to judge. With `default-features = false` it has no dependencies.

#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]

pub mod probe;
