//! A length of time, written `"500ms"`, `"1m 30s"` or as a number of seconds.

use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::Deserialize;

use super::toml_file::NumberOrText;

/// A `Duration` would round anything shorter to nothing.
const SHORTEST_SECONDS: f64 = 1e-9;
/// Far above any benchmark, and low enough that adding it to an `Instant` cannot overflow.
const LONGEST_SECONDS: f64 = 30.0 * 24.0 * 3600.0;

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
