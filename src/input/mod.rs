//! Reading what people write: files in any encoding, TOML with helpful errors, and small values.

#[cfg(test)]
pub mod damage;
pub mod duration;
pub mod glob;
pub mod non_finite;
pub mod percent;
#[cfg(test)]
mod properties;
pub mod quantity;
pub mod stray_bytes;
pub mod text;
pub mod toml_file;
pub mod units;
pub mod versioned;
