//! Numbers and units as harnesses print them.

use crate::input::units;
use crate::results::Unit;

/// A stored unit, and the factor that converts a written value to it.
pub type Scale = (Unit, f64);

pub const SECONDS: Scale = (Unit::Seconds, 1.0);
pub const NANOSECONDS: Scale = (Unit::Seconds, 1e-9);
pub const BYTES: Scale = (Unit::Bytes, 1.0);
pub const PER_SECOND: Scale = (Unit::PerSecond, 1.0);
pub const BYTES_PER_SECOND: Scale = (Unit::BytesPerSecond, 1.0);
pub const COUNT: Scale = (Unit::Count, 1.0);

/// A finite number, with or without commas between its thousands.
pub fn printed(text: &str) -> Option<f64> {
    text.trim().replace(',', "").parse().ok().filter(|number: &f64| number.is_finite())
}

/// The scale of a unit that is free text. A percentage stays the number that its author knows.
pub fn known_scale(spelling: &str) -> Option<Scale> {
    units::parse(spelling).map(|scale| if scale.0 == Unit::Ratio { COUNT } else { scale })
}

pub fn scale(spelling: &str) -> Scale {
    known_scale(spelling).unwrap_or(COUNT)
}

/// What to call a measure of which only the unit is known, the same in every format.
pub fn measure_of(spelling: &str) -> &str {
    match scale(spelling).0 {
        Unit::Seconds => "time",
        Unit::BytesPerSecond => "bytes_per_second",
        Unit::PerSecond => "items_per_second",
        _ => spelling.split('/').next().unwrap_or(spelling),
    }
}

/// What a unit says besides its scale: the `alloc` of `allocs`, the `tok` of `ktok/s`, the `token` of
/// `ms/token`. Values that differ in it are different things, though they are stored in one unit.
pub fn subject_of(spelling: &str) -> String {
    let spelling = spelling.to_lowercase().replace(" per ", "/").replace("_per_", "/");
    let subject = |part: &str| {
        let is_scale = known_scale(part).is_some_and(|scale| matches!(scale.0, Unit::Seconds | Unit::Bytes));
        let is_multiple = known_scale(&format!("{part}/s")).is_some_and(|scale| scale.1 != 1.0);
        let noun = if is_multiple { part.trim_start_matches(['k', 'm', 'g']).trim() } else { part };
        match noun.strip_suffix('s').unwrap_or(noun) {
            _ if is_scale => None,
            "" | "1" | "count" => None,
            "token" => Some("tok".to_owned()),
            "request" => Some("req".to_owned()),
            "allocation" => Some("alloc".to_owned()),
            "percent" => Some("%".to_owned()),
            noun => Some(noun.to_owned()),
        }
    };
    spelling.split('/').map(str::trim).filter_map(subject).collect::<Vec<_>>().join("/")
}

/// libtest and Catch2 may round to whole nanoseconds, so that 6 to 7 is no evidence of anything.
pub fn rounding(number: &str, scale: Scale) -> f64 {
    if scale == NANOSECONDS && !number.contains('.') { 1.5e-9 } else { 0.0 }
}
