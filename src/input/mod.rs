//! Reading what people write: files in any encoding, TOML with helpful errors, and small values.

pub mod duration;
pub mod glob;
pub mod percent;
pub mod quantity;
pub mod text;
pub mod toml_file;
pub mod units;
pub mod versioned;
