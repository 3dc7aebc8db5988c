//! The many spellings of a unit.

use crate::results::Unit;

/// The stored unit that `spelling` stands for, and the factor that converts a value to it.
pub fn parse(spelling: &str) -> Option<(Unit, f64)> {
    Some(match spelling {
        "s" => (Unit::Seconds, 1.0),
        "ms" => (Unit::Seconds, 1e-3),
        "B" => (Unit::Bytes, 1.0),
        "1/s" | "tok/s" => (Unit::PerSecond, 1.0),
        _ => return None,
    })
}
