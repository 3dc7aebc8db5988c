//! What the property tests of all parsers share: a fixed seed, and damage done to good input.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner, contextualize_config};

#[rustfmt::skip]
const INSERTS: &[&str] = &[
    "", "\n", " ", "\t", "\"", "\\", ",", ";", ":", ".", "/", "-", "[", "]", "{", "}", "0", "NaN", "null", "1e308", "e999",
    "99999999999999999999", "µ", "│", "╰─ ", "\x1b[", "\0",
];

/// Set PROPTEST_CASES for a longer search.
pub fn runner() -> TestRunner {
    let config =
        ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() };
    TestRunner::new(contextualize_config(config))
}

/// A few spans replaced by a troublesome token or by another span.
pub fn mutations_of(text: &'static str) -> impl Strategy<Value = Vec<u8>> {
    let edit = (any::<Index>(), 0..12_usize, select(INSERTS), prop::option::weighted(0.3, any::<Index>()));
    prop::collection::vec(edit, 1..5).prop_map(move |edits| {
        let mut bytes = text.as_bytes().to_vec();
        for (at, length, token, source) in edits {
            let copied =
                source.map(|from| text.as_bytes()[from.index(text.len())..].iter().take(8 * length).copied().collect());
            let start = at.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), copied.unwrap_or_else(|| token.as_bytes().to_vec()));
        }
        bytes
    })
}
