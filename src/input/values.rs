//! Times, percentages and amounts, each written as a number or as text. A doc comment on one would enter the JSON schemas.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::Deserialize;

use super::units;
use crate::results::Unit;

/// A `Duration` would round anything shorter to nothing.
const SHORTEST_SECONDS: f64 = 1e-9;
/// Far above any benchmark, and low enough that adding it to an `Instant` cannot overflow.
const LONGEST_SECONDS: f64 = 30.0 * 24.0 * 3600.0;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number or a string")]
pub enum NumberOrText {
    Number(f64),
    Text(String),
}

impl fmt::Display for NumberOrText {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

// Written `"500ms"`, `"1m 30s"` or as a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "NumberOrText")]
pub struct TimeSpan(pub Duration);

impl FromStr for TimeSpan {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let spelled = || text.parse::<SignedDuration>().map(|span| span.as_secs_f64());
        match text.parse::<f64>().or_else(|_| spelled()) {
            Ok(seconds) if (SHORTEST_SECONDS..=LONGEST_SECONDS).contains(&seconds) => {
                Ok(Self(Duration::from_secs_f64(seconds)))
            }
            _ => Err(format!("`{text}` is not a time above 0 and up to 30 days; write \"500ms\", \"60s\" or \"5m\"")),
        }
    }
}

impl TryFrom<NumberOrText> for TimeSpan {
    type Error = String;

    fn try_from(written: NumberOrText) -> Result<Self, String> {
        written.to_string().parse()
    }
}

// Written `5` or `"5%"`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "NumberOrText")]
pub struct Percent(pub f64);

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().trim_end_matches('%').trim_end().parse::<f64>();
        match number {
            Ok(percent) if (0.0..=1e6).contains(&percent) => Ok(Self(percent)),
            _ => Err(format!("`{text}` is not a percentage of 0 or more; write 5, 2.5 or \"5%\"")),
        }
    }
}

impl TryFrom<NumberOrText> for Percent {
    type Error = String;

    fn try_from(written: NumberOrText) -> Result<Self, String> {
        written.to_string().parse()
    }
}

// An absolute amount, written `"50 us"`, `"2 GiB"` or as a number in the metric's stored unit.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "NumberOrText")]
pub struct Quantity {
    value: f64,
    #[schemars(skip)]
    unit: Option<Unit>,
}

impl Quantity {
    /// `None` for a metric of another kind, so that `"5 ms"` on `engine/*` leaves its memory alone.
    pub fn in_unit(self, unit: Unit) -> Option<f64> {
        self.unit.is_none_or(|own| own == unit).then_some(self.value)
    }
}

impl TryFrom<NumberOrText> for Quantity {
    type Error = String;

    fn try_from(written: NumberOrText) -> Result<Self, String> {
        let text = written.to_string();
        let text = text.trim();
        let split_at = |at: usize| {
            let (number, spelling) = text.split_at_checked(at)?;
            let value: f64 = number.trim_end().parse().ok()?;
            match spelling.trim_start() {
                "" => Some(Self { value, unit: None }),
                "%" => None,
                spelling if continues_a_number(spelling) => None,
                spelling => {
                    units::parse(spelling).map(|(unit, factor)| Self { value: value * factor, unit: Some(unit) })
                }
            }
        };
        let quantity = (1..=text.len().min(400)).rev().find_map(split_at);
        quantity.filter(|quantity| quantity.value.is_finite() && quantity.value >= 0.0).ok_or_else(|| {
            format!("`{text}` is not an absolute amount; write \"50 us\", \"2 GiB\", \"40 tok/s\" or a plain number, with no mark between its thousands")
        })
    }
}

/// Any word over a time is a rate, so `1,000 tok/s` would otherwise be 1 of `,000 tok/s`.
fn continues_a_number(spelling: &str) -> bool {
    !spelling.starts_with("1/") && !spelling.starts_with(|first: char| first.is_alphabetic() || "/×".contains(first))
}
