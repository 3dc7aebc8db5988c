//! Tells a stray byte that is harmless, as in a log line or a comment, from one in a name or a unit.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::{Captures, Regex};

use super::pattern;

/// A byte that was not UTF-8, or a number's `µs` after PowerShell's `>` has read it in the console's code page.
static STRAY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([0-9][ \t,;"]*)[[^\x00-\x7f]&&\S]{2}(s\b)|\u{fffd}"#));

/// A stray byte matters if what `read` finds depends on it, which a `µ` in its place shows.
pub fn refuse<T: PartialEq>(text: &str, read: impl Fn(&str) -> T) -> Result<()> {
    let strays: Vec<usize> =
        if text.is_ascii() { Vec::new() } else { STRAY.find_iter(text).map(|it| it.start()).collect() };
    let Some(as_it_is) = (!strays.is_empty()).then(|| read(text)) else { return Ok(()) };
    let micro = |found: &Captures| found.get(1).map_or("µ".into(), |number| format!("{}µs", number.as_str()));
    let counts: Vec<usize> = (1..=strays.len()).collect();
    let harmless = counts.partition_point(|&count| read(&STRAY.replacen(text, count, micro)) == as_it_is);
    let Some(&offset) = strays.get(harmless) else { return Ok(()) };
    bail!("line {}: a name or a unit is not UTF-8; save the file as UTF-8", text[..offset].matches('\n').count() + 1)
}
