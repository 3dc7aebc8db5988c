//! An absolute amount, written `"50 us"`, `"2 GiB"` or as a number in the metric's stored unit.

use schemars::JsonSchema;
use serde::Deserialize;

use super::toml_file::NumberOrText;
use super::units;
use crate::results::Unit;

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
