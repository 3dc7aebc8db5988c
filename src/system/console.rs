//! The only writer to stdout and stderr. Secrets are masked, text cannot drive a terminal or the
//! Actions runner, and a closed stream never hides a red.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;

use anyhow::Result;
use serde::Serialize;

use super::secrets::{redact, redact_json};
use super::text_safety::inert;

static LOST_OUTPUT: OnceLock<io::Error> = OnceLock::new();

/// A line or a block of text on stdout.
pub fn out(text: impl Display) {
    out_verbatim(inert(&redact(&text.to_string())));
}

/// For text whose escapes or workflow commands are ours, and whose other parts are already inert.
pub fn out_verbatim(text: impl Display) {
    print(&redact(&text.to_string()));
}

fn print(masked: &str) {
    let written = writeln!(io::stdout().lock(), "{masked}");
    // A reader that has gone, such as `head`, wanted no more.
    if let Some(error) = written.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        let _ = LOST_OUTPUT.set(error);
    }
}

/// Why stdout is incomplete, as when it goes to a full disk.
pub fn lost_output() -> Option<&'static io::Error> {
    LOST_OUTPUT.get()
}

/// The one document of `--json`.
pub fn json(document: &impl Serialize) -> Result<()> {
    // Inside a JSON string this escape reads back as the same text.
    print(&redact_json(&serde_json::to_string_pretty(document)?).replace("##[", "#\\u0023["));
    Ok(())
}

/// Progress and remarks, on stderr.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr().lock(), "{}", inert(&redact(&text.to_string())));
}

pub fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}

/// With its chain of causes.
pub fn error(error: &anyhow::Error) {
    note(format_args!("error: {error:#}"));
}
