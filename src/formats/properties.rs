//! What holds for every reader, whatever is done to a sample of its format.

use std::collections::HashSet;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::history_import::{self, CsvOptions, HistoryFormat};
use super::table::dates::{self, DateOrder};
use super::table::numbers::{self, Decimal};
use super::{Format, parse};
use crate::input::damage::{mutations_of, runner};
use crate::input::units;
use crate::results::Metric;

macro_rules! sample {
    ($file:literal) => {
        include_str!(concat!("../../tests/samples/", $file))
    };
}

const SAMPLES: [(Format, &str); 22] = [
    (Format::Criterion, sample!("criterion.txt")),
    (Format::Libtest, sample!("libtest.txt")),
    (Format::Divan, sample!("divan.txt")),
    (Format::Gungraun, sample!("gungraun.txt")),
    (Format::Gbench, sample!("gbench.json")),
    (Format::Nvbench, sample!("nvbench.json")),
    (Format::PytestBenchmark, sample!("pytest-benchmark.json")),
    (Format::Hyperfine, sample!("hyperfine.json")),
    (Format::Go, sample!("go.txt")),
    (Format::Jmh, sample!("jmh.json")),
    (Format::Catch2, sample!("catch2.txt")),
    (Format::Benchmarkdotnet, sample!("benchmarkdotnet.json")),
    (Format::Vitest, sample!("vitest.json")),
    (Format::LlamaBench, sample!("llama-bench.json")),
    (Format::Vllm, sample!("vllm.json")),
    (Format::Liger, sample!("liger.csv")),
    (Format::Asv, sample!("asv.json")),
    (Format::Julia, sample!("julia.json")),
    (Format::Benchmarkjs, sample!("benchmarkjs.txt")),
    (Format::Bmf, sample!("bmf.json")),
    (Format::CustomJson, sample!("custom-json.json")),
    (Format::GabHistory, sample!("gab-history.txt")),
];

const HISTORIES: [(HistoryFormat, &str); 5] = [
    (HistoryFormat::Asv, sample!("asv.json")),
    (HistoryFormat::Liger, sample!("liger.csv")),
    (HistoryFormat::GabHistory, sample!("gab-history.txt")),
    (HistoryFormat::Csv, sample!("history.csv")),
    (HistoryFormat::Tract, sample!("tract.json")),
];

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
            let past = history_import::parse(&bytes, format, None, &CsvOptions::default());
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

#[test]
fn a_moment_reads_back_however_it_is_written() {
    let check = |second: i64| {
        let moment = Timestamp::from_second(second).unwrap();
        for (pattern, order) in [
            ("%s", None),
            ("%Y-%m-%dT%H:%M:%SZ", None),
            ("%a, %d %b %Y %H:%M:%S +0000", None),
            ("%B %-d, %Y at %-I:%M:%S %p", None),
            ("%d.%m.%Y %H:%M:%S", None),
            ("%d/%m/%y %H:%M:%S", Some(DateOrder::Dmy)),
            ("%-m/%-d/%Y %-I:%M:%S %p", Some(DateOrder::Mdy)),
        ] {
            let cell = moment.strftime(pattern).to_string();
            prop_assert_eq!(dates::parse(&cell, order).ok(), Some(moment), "{}", cell);
        }
        Ok(())
    };
    runner().run(&(1_000_000_000..3_000_000_000_i64), check).unwrap();
}

#[test]
fn a_table_reads_back_under_any_delimiter() {
    let check = |(name, value, delimiter): (String, u32, &str)| {
        let cell = format!("\"{}\"", name.replace('"', "\"\""));
        let rows = [["date", "name", "value"], ["2026-06-17", &cell, &value.to_string()]];
        let text = rows.map(|row| row.join(delimiter) + "\r\n").concat();
        let past = history_import::parse(text.as_bytes(), HistoryFormat::Auto, None, &CsvOptions::default()).unwrap();
        let metrics = past.runs.iter().flat_map(|run| &run.metrics);
        let read: Vec<_> = metrics.map(|metric| (metric.name.as_str(), metric.value)).collect();
        prop_assert_eq!(read, [(name.as_str(), f64::from(value))]);
        Ok(())
    };
    runner().run(&("a[aé,;|\" ]{0,8}z", 1..u32::MAX, select(&[",", ";", "\t", "|"][..])), check).unwrap();
}

#[test]
fn what_a_log_adds_to_each_line_changes_nothing() {
    let starts = select(&["", "\x1b[1;32m", "2026-06-17T15:00:00.1234567Z ", "\u{feff}"][..]);
    let ends = select(&["\n", "\r\n", "\x1b[0m\n"][..]);
    let check = |((format, text), start, end): ((Format, &str), &str, &str)| {
        let logged: String = text.lines().flat_map(|line| [start, line, end]).collect();
        let [logged, plain] = [&logged, text].map(|text| parse(text.as_bytes(), format).unwrap().metrics);
        prop_assert_eq!(logged, plain);
        Ok(())
    };
    runner().run(&(select(SAMPLES.to_vec()), starts, ends), check).unwrap();
}
