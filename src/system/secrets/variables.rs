//! Which variables hold a secret, and how a program may spell it.

use std::env;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Reach, written};

/// These can write to the repository, so children are not given them.
pub const TOKEN_VARIABLES: [&str; 7] = [
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITEA_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
];

/// A word of a name may end in these, as `PGPASSWORD` does.
const PASSWORD_ENDINGS: [&str; 3] = ["PASSWORD", "PASSWD", "PASSPHRASE"];
const SECRET_ENDINGS: [&str; 9] =
    ["TOKEN", "SECRET", "SECRETS", "CREDENTIAL", "CREDENTIALS", "APIKEY", "ACCESSKEY", "SECRETKEY", "AUTHORIZATION"];
const SECRET_WORDS: [&str; 10] = ["AUTH", "CREDS", "PAT", "PSW", "JWT", "COOKIE", "BEARER", "DSN", "SAS", "WEBHOOK"];
/// These name a secret, or else something like a sort key or a compiler pass.
const DOUBTFUL_WORDS: [&str; 6] = ["KEY", "KEYS", "TOKENS", "PASS", "PWD", "CONNECTION"];
/// Before one of those, they settle it.
const QUALIFIERS: [&str; 9] = ["API", "ACCESS", "PRIVATE", "SSH", "SIGNING", "ENCRYPTION", "LICENSE", "DB", "MYSQL"];
/// A name that ends in one of these says where a secret is, or what it is like.
const DESCRIPTIONS: [&str; 16] = [
    "FILE", "PATH", "DIR", "SOCK", "NAME", "USER", "USERNAME", "TYPE", "MODE", "METHOD", "PROVIDER", "SIZE", "LEN",
    "LENGTH", "COUNT", "LIMIT",
];
const HARMLESS_VALUES: [&str; 8] = ["true", "false", "none", "null", "auto", "default", "enabled", "disabled"];

const SHORTEST_PASSWORD: usize = 4;
/// Masking anything shorter would garble ordinary words.
const SHORTEST_SECRET: usize = 8;
/// Hardly a word, or a name such as `llama_3_8b`, is this long.
const UNMISTAKABLE: usize = 20;
const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Password,
    Secret,
    Doubtful,
}

pub fn holds_github_token(text: &str) -> bool {
    let mut tokens = TOKEN_VARIABLES.iter().filter_map(|name| env::var(name).ok());
    tokens.any(|token| token.trim().len() >= SHORTEST_SECRET && text.contains(token.trim()))
}

/// What a variable, a header or a URL's parameter of this name holds.
pub fn kind(name: &str) -> Option<Kind> {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).collect();
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let ends = |endings: &[&str]| words.iter().any(|word| endings.iter().any(|ending| word.ends_with(ending)));
    if DESCRIPTIONS.contains(words.last()?) || name == "PWD" || name.starts_with("GIT_CONFIG_KEY") {
        None
    } else if ends(&PASSWORD_ENDINGS) || (has(&["PASS", "PWD"]) && has(&QUALIFIERS)) {
        Some(Kind::Password)
    } else if ends(&SECRET_ENDINGS) || has(&SECRET_WORDS) || (has(&DOUBTFUL_WORDS) && has(&QUALIFIERS)) {
        Some(Kind::Secret)
    } else {
        (has(&DOUBTFUL_WORDS) && !has(&["CACHE", "PUBLIC"])).then_some(Kind::Doubtful)
    }
}

/// `None` for a value that is no secret, whatever its name says.
pub fn reach(kind: Kind, value: &str) -> Option<Reach> {
    let is_number = value.chars().all(|c| c.is_ascii_digit() || "+-.,_".contains(c));
    let shortest = match kind {
        Kind::Password => SHORTEST_PASSWORD,
        Kind::Doubtful if is_number => UNMISTAKABLE,
        _ => SHORTEST_SECRET,
    };
    if value.len() < shortest || HARMLESS_VALUES.iter().any(|word| value.eq_ignore_ascii_case(word)) {
        return None;
    }
    let is_word = value.chars().all(|c| c.is_alphabetic() || "-_ ".contains(c));
    let unmistakable = if kind == Kind::Doubtful || is_word || is_number { UNMISTAKABLE } else { SHORTEST_SECRET };
    Some(if value.len() >= unmistakable { Reach::Everywhere } else { Reach::Messages })
}

/// The texts by which a variable's secret, if it has one, would show.
pub fn spellings(name: &str, value: &str) -> Vec<(String, Reach)> {
    let value = value.trim();
    let mut secrets = Vec::new();
    let mut note = |kind, text: &str| secrets.extend(reach(kind, text).map(|reach| (text.to_owned(), reach)));
    // Under any name, such as DATABASE_URL.
    for place in written::credentials(value, Reach::Everywhere) {
        let (kind, text) = match value[place.clone()].split_once(':') {
            Some((user, password)) if password.is_empty() || password == "x-oauth-basic" => (Kind::Secret, user),
            Some((_, password)) => (Kind::Password, password),
            None => (Kind::Doubtful, &value[place]),
        };
        note(kind, text);
        note(kind, &percent_decode_str(text).decode_utf8_lossy());
    }
    let is_path = || value.contains('/') && Path::new(value).exists();
    if let Some(kind) = kind(name).filter(|_| !is_path()) {
        note(kind, value);
        // A key is printed line by line, a list item by item, and a shell's trace splits a value at its quotes.
        let parts = value.split("\\n").flat_map(|part| part.split(['\n', '\r', ' ', '\'', '"', '\\', ',', ';']));
        let parts = parts.chain(value.lines().map(str::trim)).filter(|part| *part != value);
        parts.for_each(|part| note(Kind::Doubtful, part));
    }
    if TOKEN_VARIABLES.contains(&name) && value.len() >= SHORTEST_SECRET {
        secrets.push((value.to_owned(), Reach::Everywhere));
    }
    let encoded = |(secret, reach): (String, Reach)| {
        let quoted = serde_json::Value::from(secret.as_str()).to_string();
        let in_url = utf8_percent_encode(&secret, ESCAPED_IN_URLS).to_string();
        [quoted[1..quoted.len() - 1].to_owned(), secret.replace('/', "\\/"), in_url, secret].map(|text| (text, reach))
    };
    secrets.into_iter().flat_map(encoded).collect()
}
