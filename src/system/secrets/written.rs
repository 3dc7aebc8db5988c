//! Credentials that the text around them gives away, whether or not a variable holds them.

use std::ops::Range;

use super::Reach;
use super::variables::{Kind, kind, reach};

/// Far enough for any name or credential, and so near that a hostile text takes linear time.
const FURTHEST: usize = 4096;

pub fn credentials(text: &str, least: Reach) -> Vec<Range<usize>> {
    let mut places: Vec<_> = text.match_indices("://").filter_map(|(at, _)| login(text, at)).collect();
    if least == Reach::Messages || text.contains('?') {
        places.extend(text.match_indices('=').filter_map(|(at, _)| setting(text, at, least)));
    }
    if least == Reach::Messages {
        let schemes = ["Bearer ", "bearer ", "ation: Basic ", "ation: basic ", "ation: token ", "ation: Token "];
        let starts = schemes.iter().flat_map(|scheme| text.match_indices(scheme)).map(|(at, found)| at + found.len());
        let is_token = |place: &Range<usize>| reach(Kind::Secret, &text[place.clone()]) == Some(Reach::Everywhere);
        places.extend(starts.map(|start| word(text, start, "',")).filter(is_token));
    }
    places
}

/// The `user:password` or the token before a URL's host. The `git` of `ssh://git@host` is neither.
fn login(text: &str, scheme_end: usize) -> Option<Range<usize>> {
    let authority = word(text, scheme_end + "://".len(), "/?#");
    let login = &text[authority.clone()].rsplit_once('@')?.0;
    let is_web = ["http", "https"].iter().any(|scheme| text[..scheme_end].ends_with(scheme));
    (login.contains(':') || (is_web && !is_masked(login))).then_some(authority.start..authority.start + login.len())
}

/// The value of a URL's `?token=...`, and in a message of any `API_KEY=...`.
fn setting(text: &str, sign: usize, least: Reach) -> Option<Range<usize>> {
    let before = text[..sign].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
    let name = &text[before.len()..sign];
    let is_parameter = before.ends_with(['?', '&']);
    let is_signature = is_parameter && (name == "sig" || name.to_ascii_lowercase().ends_with("signature"));
    let kind = if is_signature { Kind::Secret } else { kind(name)? };
    let start = sign + 1 + usize::from(text[sign + 1..].starts_with(['\'', '"']));
    // In a name, a `/` is followed by the metric.
    let value = word(text, start, if least == Reach::Messages { "&'" } else { "&'/)" });
    let needed = if kind == Kind::Doubtful { Reach::Everywhere } else { Reach::Messages };
    let is_secret = reach(kind, &text[value.clone()]).is_some_and(|reach| reach >= needed);
    (is_secret && (is_parameter || least == Reach::Messages) && !is_masked(&text[value.clone()])).then_some(value)
}

fn word(text: &str, start: usize, also_ends: &str) -> Range<usize> {
    let ends = |&(at, c): &(usize, char)| {
        at >= FURTHEST || c.is_whitespace() || c.is_control() || "\"`<>".contains(c) || also_ends.contains(c)
    };
    start..text[start..].char_indices().find(ends).map_or(text.len(), |(at, _)| start + at)
}

/// Markdown's escapes may have been added since.
fn is_masked(text: &str) -> bool {
    text.chars().all(|c| "*\\".contains(c))
}
