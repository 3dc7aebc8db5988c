//! The end of a stream of any length.

use std::io::{self, Write};

use crate::system::text_safety::redact;

const KEPT_BYTES: usize = 4096;
const KEPT_LINES: usize = 20;

/// Fill it with `io::copy`.
#[derive(Default)]
pub struct Tail(Vec<u8>);

impl Tail {
    pub fn text(&self) -> String {
        let text = redact(&String::from_utf8_lossy(&self.0));
        let lines: Vec<&str> = text.trim_end().lines().collect();
        lines[lines.len().saturating_sub(KEPT_LINES)..].join("\n")
    }
}

impl Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let newest = &bytes[bytes.len().saturating_sub(KEPT_BYTES)..];
        self.0.drain(..(self.0.len() + newest.len()).saturating_sub(KEPT_BYTES));
        self.0.extend_from_slice(newest);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
