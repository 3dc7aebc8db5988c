//! Reading what people write: files in any encoding, TOML with helpful errors, and small values.

#[cfg(test)]
pub mod damage;
pub mod glob;
pub mod non_finite;
#[cfg(test)]
mod properties;
pub mod stray_bytes;
pub mod text;
pub mod toml_file;
pub mod units;
pub mod values;
pub mod versioned;

/// For a regular expression that is written in our own source.
pub fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a valid pattern")
}
