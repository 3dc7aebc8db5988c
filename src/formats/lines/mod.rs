//! A program's own metrics, one a line: `NAME VALUE [UNIT]` or a JSON object. docs/probe.md has the
//! format.

mod entry;
mod series;
#[cfg(test)]
mod tests;
mod totals;

use anyhow::{Context, Result};

use crate::results::Metric;
use crate::system::secrets::redact_message;

/// How much of a bad line an error quotes, in characters.
const QUOTED: usize = 80;

/// Passes over lines that are not metrics, since a program's stdout is also its log. Text without
/// any metric gives an empty list.
pub fn parse(text: &str) -> Result<Vec<Metric>> {
    let mut families = series::Families::default();
    for (index, line) in text.lines().map(str::trim).enumerate() {
        entry::parse(line).and_then(|entry| entry.map_or(Ok(()), |entry| families.add(entry))).with_context(|| {
            format!("line {} (`{}`)", index + 1, redact_message(line).chars().take(QUOTED).collect::<String>())
        })?;
    }
    families.in_order.iter_mut().for_each(series::Family::take_unit_from_name);
    totals::metrics(&families.in_order)
}
