//! TOML errors that name the file, the line and the likely fix.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;

use super::stray_bytes;

pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    stray_bytes::refuse(text, |text| text.parse::<toml::Table>().ok().map(|table| table.to_string()))
        .with_context(|| path.display().to_string())?;
    toml::from_str(text).map_err(|error| {
        let (message, offset) = (error.message(), error.span().map_or(0, |span| span.start));
        let hint = pasting_hint(line_at(text, offset).1).map_or_else(|| likely_fix(message), str::to_owned);
        error_at(path, text, offset, format!("{message}{hint}"))
    })
}

/// An error about the line that holds byte `offset`, which it quotes.
pub fn error_at(path: &Path, text: &str, offset: usize, message: impl fmt::Display) -> anyhow::Error {
    let (number, line) = line_at(text, offset);
    anyhow!("{}:{number}: {message}\n  line {number}: {:.160}", path.display(), line.trim())
}

fn line_at(text: &str, offset: usize) -> (usize, &str) {
    let index = text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    (index + 1, text.lines().nth(index).unwrap_or_default())
}

/// What pasting from a web page leaves behind, which the parser's own words would not reveal.
fn pasting_hint(line: &str) -> Option<&'static str> {
    let is_invisible = |c: char| !c.is_ascii() && (c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'));
    match line.split('#').next()? {
        code if code.trim_start().starts_with("```") => Some("; remove this Markdown fence"),
        code if code.contains(is_invisible) => Some("; this line holds a no-break or invisible space, so retype it"),
        code if code.contains(['“', '”', '‘', '’']) => Some("; use straight quotes"),
        _ => None,
    }
}

/// `; did you mean ...?` for the candidate closest to `written`, or nothing when none is close.
pub fn did_you_mean<'a>(written: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&written.to_lowercase(), candidate), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or_else(String::new, |(_, candidate)| format!("; did you mean `{candidate}`?"))
}

/// Serde words these as "unknown field `x`, expected one of `a`, `b`".
pub fn likely_fix(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(written) if message.starts_with("unknown ") => did_you_mean(written, quoted),
        _ if quotes_a_literal(message) => "; remove the quotes".into(),
        _ => String::new(),
    }
}

fn quotes_a_literal(message: &str) -> bool {
    let text = message.strip_prefix("invalid type: string \"").and_then(|rest| rest.split('"').next());
    text.is_some_and(|text| text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok())
        && !message.contains("sequence")
}
