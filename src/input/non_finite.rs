//! The bare `NaN` and `Infinity` that Python and C write into JSON.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::pattern;

/// With `nan` for each NaN, and `null` for each infinity. Strings are matched only to be kept.
pub fn as_json<'a>(text: &'a str, nan: &str) -> Cow<'a, str> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""(?:[^"\\\n]|\\.)*"|([:,\[]\s*)[-+]?(?i-u:(nan\(ind\)|nan\b)|inf(?:inity)?\b)"#));
    TOKEN.replace_all(text, |found: &Captures| match found.get(1) {
        Some(before) => before.as_str().to_owned() + if found.get(2).is_some() { nan } else { "null" },
        None => found[0].to_owned(),
    })
}
