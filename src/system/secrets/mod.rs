//! Masks credentials before text is stored or shown. CI masks only its own log, and not a results file
//! or a comment.
//!
//! The launcher uses this too, so it has no regular expressions: they would add to its children's memory.

mod pieces;
mod variables;
mod written;

use std::collections::BTreeMap;
use std::env;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock, PoisonError, RwLock, RwLockReadGuard};

pub use variables::{TOKEN_VARIABLES, holds_github_token};

const MASK: &str = "***";
/// The keys of our JSON under which a program's own words stand.
const MESSAGE_KEYS: [&str; 6] = ["stderr", "reason", "notes", "inconclusive", "base_failure", "fallback"];
/// No word of a message is longer, and a credential seldom is.
const LONGEST_WORD: usize = 1024;

/// Where a secret is masked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    /// It could be an ordinary word or number, as the password `postgres` is, and names must keep those.
    Messages,
    Everywhere,
}

type Secrets = BTreeMap<String, Reach>;

#[derive(Default)]
struct Known {
    secrets: Secrets,
    /// Made when there is first something to mask.
    pieces: OnceLock<pieces::Index>,
}

static KNOWN: LazyLock<RwLock<Known>> = LazyLock::new(|| {
    let mut known = Known::default();
    env::vars_os().for_each(|(name, value)| add(&mut known, &name.to_string_lossy(), &value.to_string_lossy()));
    RwLock::new(known)
});

/// Takes note of a variable that a child is given besides our own.
pub fn learn(name: &str, value: &str) {
    add(&mut KNOWN.write().unwrap_or_else(PoisonError::into_inner), name, value);
}

fn add(known: &mut Known, name: &str, value: &str) {
    for (spelling, reach) in variables::spellings(name, value) {
        if known.secrets.get(&spelling) < Some(&reach) {
            known.secrets.insert(spelling, reach);
            known.pieces.take();
        }
    }
}

fn known() -> RwLockReadGuard<'static, Known> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner)
}

/// For any text but JSON, names and numbers included.
pub fn redact(text: &str) -> String {
    mask(text, Reach::Everywhere)
}

/// For what a program said, in which a garbled word costs less than a leak.
pub fn redact_message(text: &str) -> String {
    mask(text, Reach::Messages)
}

/// Masks each string as it reads, whatever its escapes, and leaves the numbers and the structure alone.
pub fn redact_json(json: &str) -> String {
    let (mut masked, mut rest, mut reach) = (String::with_capacity(json.len()), json, Reach::Everywhere);
    while let Some(place) = first_string(rest) {
        masked += &rest[..place.start];
        let literal = &rest[place.clone()];
        rest = &rest[place.end..];
        let text: String = serde_json::from_str(literal).unwrap_or_else(|_| literal.trim_matches('"').to_owned());
        let is_key = rest.trim_start().starts_with(':');
        if is_key {
            reach = if MESSAGE_KEYS.contains(&text.as_str()) { Reach::Messages } else { Reach::Everywhere };
        }
        match mask(&text, if is_key { Reach::Everywhere } else { reach }) {
            same if same == text => masked += literal,
            changed => masked += &serde_json::Value::from(changed).to_string(),
        }
    }
    masked + rest
}

/// With its quotes.
fn first_string(json: &str) -> Option<Range<usize>> {
    let (start, mut is_escaped) = (json.find('"')?, false);
    let length = json[start + 1..].bytes().position(|byte| {
        let is_end = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_end
    })?;
    Some(start..start + length + 2)
}

/// For text whose start was cut off: drops what may be the end of a credential.
pub fn without_cut_start(text: &str) -> &str {
    let text = text.trim_start_matches(char::REPLACEMENT_CHARACTER);
    let overlap = |secret: &String| {
        secret.char_indices().map(|(at, _)| &secret[at..]).find(|end| text.starts_with(end)).map(str::len)
    };
    let rest = &text[known().secrets.keys().filter_map(overlap).max().unwrap_or(0)..];
    let word = rest.char_indices().find(|&(at, c)| c.is_whitespace() || at >= LONGEST_WORD);
    word.map_or("", |(at, _)| &rest[at..])
}

fn mask(text: &str, least: Reach) -> String {
    let (known, mut places) = (known(), written::credentials(text, least));
    if !text.is_empty() {
        places.extend(known.pieces.get_or_init(|| pieces::Index::of(&known.secrets)).places(text, least));
    }
    for (secret, _) in known.secrets.iter().filter(|(secret, reach)| **reach >= least && secret.len() <= text.len()) {
        places.extend(text.match_indices(secret.as_str()).map(|(at, _)| at..at + secret.len()));
    }
    // All are found first, since masking one could split another that holds it.
    places.sort_by_key(|place| place.start);
    let (mut masked, mut copied) = (String::with_capacity(text.len()), 0);
    for place in places {
        if place.start >= copied {
            masked += &text[copied..place.start];
            masked += MASK;
        }
        copied = copied.max(place.end);
    }
    masked + &text[copied..]
}
