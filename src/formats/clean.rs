//! Removes what terminals, shells and CI logs add to a harness's output.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::input::{pattern, text};

/// Each line of a downloaded GitHub Actions log starts with one.
static LOG_STAMP: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[0-9]{4}-[0-9-]{5}T[0-9:]{8}\.[0-9]{7}Z "));

pub fn clean(bytes: &[u8]) -> String {
    let mut text = text::decode(bytes);
    if text.contains('\x1b') {
        // Piece by piece, since the library drops tabs, and an unclosed escape would eat all that follows.
        text = text.split_inclusive(['\t', '\n']).map(without_escapes).collect();
    }
    if !text.is_ascii() {
        // Joined files keep their byte order marks, and text copied from a web page has hard spaces.
        text = text.replace('\u{feff}', "").replace('\u{a0}', " ");
    }
    if text.contains("Z ") { LOG_STAMP.replace_all(&text, "").into_owned() } else { text }
}

fn without_escapes(piece: &str) -> Cow<'_, str> {
    if !piece.contains('\x1b') {
        return piece.into();
    }
    let body = piece.trim_end_matches(['\t', '\n']);
    (strip_ansi_escapes::strip_str(body) + &piece[body.len()..]).into()
}
