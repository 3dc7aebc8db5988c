//! What a bench's Rust source says of its harness and of the features that it needs.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::scaffold::detect::pattern;
use crate::scaffold::detect::tree::{Tree, join, split, stem};

/// The text of `file` and of the modules that it pulls in, less lines of comment.
pub fn with_modules(tree: &Tree, file: &str) -> String {
    static MODULE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"\bmod\s+(\w+)\s*;|(?:#\[path\s*=|\binclude!\s*\()\s*"([^"]+)""#));
    let (mut text, mut seen, mut unread) = (String::new(), BTreeSet::new(), vec![file.to_owned()]);
    while let Some(file) = unread.pop() {
        if !tree.has(&file) || !seen.insert(file.clone()) {
            continue;
        }
        let source = without_comments(&tree.read(&file));
        let folder = split(&file).0;
        for found in MODULE.captures_iter(&source) {
            unread.extend(found.get(2).map(|path| join(folder, path.as_str())));
            for name in found.get(1).into_iter().flat_map(|name| [".rs", "/mod.rs"].map(|end| [name.as_str(), end])) {
                unread.extend([folder, &join(folder, stem(&file))].map(|parent| join(parent, &name.concat())));
            }
        }
        text += &source;
    }
    text
}

pub fn without_comments(source: &str) -> String {
    source.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
}

pub fn uses_crate(source: &str, name: &str) -> bool {
    let name = regex::escape(&name.replace('-', "_"));
    Regex::new(&format!(r"\b{name}\s*::|\b(use|crate)\s+{name}\b")).is_ok_and(|path| path.is_match(source))
}

/// The features without which benchmarks are compiled out. One that guards anything else, such as an
/// allocator, would change what is measured.
pub fn guarding_features(source: &str) -> BTreeSet<&str> {
    static GUARD: LazyLock<Regex> = LazyLock::new(|| pattern(r"#(!?)\[cfg(_attr)?\(([^\]]*)\]"));
    static BENCHMARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)bench|criterion|divan|\bfn main\b"));
    static TERM: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"\bnot\s*\((?:[^()]|\([^()]*\))*\)|\bfeature\s*=\s*"([^"]+)""#));
    let mut features = BTreeSet::new();
    for guard in GUARD.captures_iter(source) {
        let (Some(condition), whole) = (guard.get(3).map(|found| found.as_str()), guard.get_match()) else { continue };
        // Attributes may stand on either side of the guard.
        let before = source[..whole.start()].trim_end().rsplit('\n').next().filter(|line| line.ends_with(']'));
        let item = source[whole.end()..].split(['{', ';']).next().unwrap_or_default();
        let is_module = item.trim_start().trim_start_matches("pub ").starts_with("mod ");
        let guards_benchmarks = match guard.get(2) {
            Some(_) => condition.contains("feature(test)"),
            None => {
                !guard[1].is_empty()
                    || is_module
                    || before.into_iter().chain([item]).any(|text| BENCHMARK.is_match(text))
            }
        };
        if guards_benchmarks {
            let wanted = TERM.captures_iter(condition).filter_map(|term| Some(term.get(1)?.as_str()));
            // Alternatives may exclude each other.
            features.extend(wanted.take(if condition.contains("any(") { 1 } else { usize::MAX }));
        }
    }
    features
}
