//! What holds for every reader, whatever is done to a sample of its format.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner, contextualize_config};

use super::past::{self, CsvOptions, HistoryFormat};
use super::table::numbers::{self, Decimal};
use super::{Format, parse};
use crate::input::units;
use crate::results::Metric;

macro_rules! sample {
    ($file:literal) => {
        include_str!(concat!("../../tests/samples/", $file))
    };
}

const SAMPLES: [(Format, &str); 17] = [
    (Format::Criterion, sample!("criterion.txt")),
    (Format::Libtest, sample!("libtest.txt")),
    (Format::Divan, sample!("divan.txt")),
    (Format::Gbench, sample!("gbench.json")),
    (Format::Nvbench, sample!("nvbench.json")),
    (Format::PytestBenchmark, sample!("pytest-benchmark.json")),
    (Format::Hyperfine, sample!("hyperfine.json")),
    (Format::Go, sample!("go.txt")),
    (Format::Jmh, sample!("jmh.json")),
    (Format::Catch2, sample!("catch2.txt")),
    (Format::Benchmarkdotnet, sample!("benchmarkdotnet.json")),
    (Format::LlamaBench, sample!("llama-bench.json")),
    (Format::Vllm, sample!("vllm.json")),
    (Format::Liger, sample!("liger.csv")),
    (Format::Bmf, sample!("bmf.json")),
    (Format::CustomJson, sample!("custom-json.json")),
    (Format::GabHistory, sample!("gab-history.txt")),
];

const HISTORIES: [(HistoryFormat, &str); 3] = [
    (HistoryFormat::GabHistory, sample!("gab-history.txt")),
    (HistoryFormat::Csv, sample!("history.csv")),
    (HistoryFormat::Tract, sample!("tract.json")),
];

#[rustfmt::skip]
const INSERTS: &[&str] = &[
    "", "\n", " ", "\t", "\"", "\\", ",", ";", ":", ".", "/", "-", "[", "]", "{", "}", "0", "NaN", "null", "1e308", "e999",
    "99999999999999999999", "µ", "│", "╰─ ", "\x1b[", "\0",
];

/// Set PROPTEST_CASES for a longer search.
fn runner() -> TestRunner {
    let config =
        ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() };
    TestRunner::new(contextualize_config(config))
}

/// A few spans replaced by a troublesome token or by another span.
fn mutations_of(text: &'static str) -> impl Strategy<Value = Vec<u8>> {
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

/// Names are unique, and every number survives being saved.
fn assert_sound(metrics: &[Metric]) {
    assert!(!metrics.is_empty());
    assert_eq!(metrics.iter().map(|metric| &metric.name).collect::<HashSet<_>>().len(), metrics.len());
    let saved = serde_json::to_string(metrics).unwrap();
    assert_eq!(serde_json::from_str::<Vec<Metric>>(&saved).unwrap(), metrics);
}

#[test]
fn damaged_output_gives_an_error_or_sound_metrics() {
    for (format, text) in SAMPLES {
        let check = |(bytes, format): (Vec<u8>, Format)| {
            parse(&bytes, format).iter().for_each(|parsed| assert_sound(&parsed.metrics));
            Ok(())
        };
        runner().run(&(mutations_of(text), select(vec![format, format, Format::Auto])), check).unwrap();
    }
}

#[test]
fn damaged_history_gives_an_error_or_sound_runs() {
    for (format, text) in HISTORIES {
        let check = |bytes: Vec<u8>| {
            let past = past::parse(&bytes, format, None, &CsvOptions::default());
            past.iter().flat_map(|past| &past.runs).for_each(|run| assert_sound(&run.metrics));
            Ok(())
        };
        runner().run(&mutations_of(text), check).unwrap();
    }
}

/// A number that lost its last digits would look like a win.
#[test]
fn a_file_cut_anywhere_gives_only_names_and_values_of_the_whole() {
    for (format, text) in SAMPLES {
        let whole = parse(text.as_bytes(), format).unwrap().metrics;
        // Without their later rows, these two rightly fall back on a mean or an older entry.
        let falls_back = matches!(format, Format::Gbench | Format::GabHistory);
        let is_known = |metric: &Metric| {
            let values = |known: &Metric| [&known.samples[..], &[known.value]].concat();
            let has_value = |known| !metric.samples.is_empty() || values(known).contains(&metric.value);
            whole.iter().any(|known| known.name == metric.name && (has_value(known) || falls_back))
        };
        let check = |end: Index| {
            let cut = parse(&text.as_bytes()[..end.index(text.len())], format);
            let strange = cut.iter().flat_map(|cut| &cut.metrics).find(|metric| !is_known(metric));
            prop_assert_eq!(strange, None, "{} cut at {}", format, end.index(text.len()));
            Ok(())
        };
        runner().run(&any::<Index>(), check).unwrap();
    }
}

#[test]
fn a_number_reads_back_in_either_locale() {
    let check = |(thousands, units, cents): (u32, u32, u32)| {
        let expected: f64 = format!("{thousands}{units:03}.{cents:02}").parse().unwrap();
        for (group, mark, decimal) in
            [(",", ".", Decimal::Point), (".", ",", Decimal::Comma), ("\u{a0}", ",", Decimal::Comma)]
        {
            let cell = format!("{thousands}{group}{units:03}{mark}{cents:02}");
            prop_assert_eq!(numbers::evidence(&cell), Some(decimal));
            prop_assert_eq!(numbers::parse(&cell, None).unwrap(), (expected, ""));
        }
        Ok(())
    };
    runner().run(&(1..1000_u32, 0..1000_u32, 0..100_u32), check).unwrap();
}

#[test]
fn a_unit_s_factor_is_finite_and_positive() {
    let pieces = select(&["k", "M", "Gi", "µ", "İ", "s", "B", "b", "ops", "flop", "/", " per ", " ", "%", "tok"][..]);
    let check = |pieces: Vec<&str>| {
        prop_assert!(units::parse(&pieces.concat()).is_none_or(|(_, factor)| factor.is_finite() && factor > 0.0));
        Ok(())
    };
    runner().run(&prop::collection::vec(pieces, 0..6), check).unwrap();
}
