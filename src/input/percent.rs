//! A percentage, written `5` or `"5%"`.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::toml_file::NumberOrText;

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
