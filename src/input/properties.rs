//! What holds for the small values, and for text in any encoding.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use regex::Regex;

use super::damage::{mutations_of, runner};
use super::glob::Glob;
use super::values::{NumberOrText, Percent, Quantity, TimeSpan};
use super::{text, toml_file, versioned};
use crate::results::{Results, Unit};

fn quantity(text: &str) -> Result<Quantity, String> {
    NumberOrText::Text(text.into()).try_into()
}

#[test]
fn a_time_reads_back_in_any_spelling() {
    let check = |(minutes, seconds): (u64, u64)| {
        let total = minutes * 60 + seconds;
        for text in [format!("{total}"), format!(" {minutes}m {seconds}s"), format!("{total}000ms")] {
            prop_assert_eq!(text.parse(), Ok(TimeSpan(Duration::from_secs(total))));
        }
        Ok(())
    };
    runner().run(&(0..40_000_u64, 1..60_u64), check).unwrap();
}

#[test]
fn a_time_is_never_zero() {
    for text in ["0", "0s", "-1s", "1e-10", "5e-324"] {
        assert!(text.parse::<TimeSpan>().unwrap_err().contains("above 0"), "{text}");
    }
}

#[test]
fn a_percentage_reads_back_with_or_without_its_sign() {
    let check = |(percent, ending): (f64, &str)| {
        prop_assert_eq!(format!("{percent}{ending}").parse(), Ok(Percent(percent)));
        Ok(())
    };
    runner().run(&(0.0..1e6, select(&["", "%", " % ", "\u{a0}%"][..])), check).unwrap();
}

#[test]
fn an_amount_reads_back_for_its_own_unit_alone() {
    let spellings = vec![
        (" us", Unit::Seconds, 1e-6),
        ("GiB", Unit::Bytes, 1024_f64.powi(3)),
        (" elem/s", Unit::PerSecond, 1.0),
        ("/s", Unit::PerSecond, 1.0),
        (" 1/s", Unit::PerSecond, 1.0),
        ("×", Unit::Ratio, 1.0),
    ];
    let check = |(value, (spelling, unit, factor)): (f64, (&str, Unit, f64))| {
        for text in [format!("{value}{spelling}"), format!("{value:e}{spelling}")] {
            let read = quantity(&text).unwrap();
            prop_assert_eq!((read.in_unit(unit), read.in_unit(Unit::Count)), (Some(value * factor), None));
        }
        Ok(())
    };
    runner().run(&(0.0..1e9, select(spellings)), check).unwrap();
}

#[test]
fn an_amount_is_never_read_from_part_of_its_number() {
    for text in ["1,000 tok/s", "1 000 tok/s", "1_000 ops/s", "1'000/s", "1,5 GB/s", "1.2.3 tok/s", "10-20 tok/s"] {
        assert!(quantity(text).unwrap_err().contains("thousands"), "{text}");
    }
}

#[test]
fn any_text_is_a_value_in_range_or_an_error_that_quotes_it() {
    let check = |text: String| {
        let usable = |value: f64| value.is_finite() && value >= 0.0;
        for outcome in [
            text.parse().map(|TimeSpan(time)| !time.is_zero()),
            text.parse().map(|Percent(percent)| usable(percent)),
            quantity(&text).map(|amount| amount.in_unit(Unit::Seconds).is_none_or(usable)),
        ] {
            prop_assert!(outcome.unwrap_or_else(|error| error.contains(text.trim())));
        }
        Ok(())
    };
    runner().run(&r"-?([0-9.]{1,3}|inf|nan)(e-?[0-9]{1,3})?(| ?[%hms]| µs|\PC{1,2})", check).unwrap();
}

#[test]
fn only_a_star_is_special_in_a_glob() {
    let check = |(pattern, names): (String, Vec<String>)| {
        let parts: Vec<String> = pattern.split('*').map(regex::escape).collect();
        let same = Regex::new(&format!("^{}$", parts.join(".*"))).unwrap();
        for name in names.iter().chain([&pattern, &pattern.replace('*', "")]) {
            prop_assert_eq!(Glob::new(&pattern).matches(name), same.is_match(name), "{}", name);
        }
        Ok(())
    };
    runner().run(&(r"([aé?\[/]|\*){0,5}", prop::collection::vec(r"[aé?\[/*]{0,5}", 20)), check).unwrap();
}

#[test]
fn text_reads_back_with_any_byte_order_mark_and_line_end() {
    let check = |(text, line_end): (String, &str)| {
        let plain = text.replace('\n', line_end);
        let marked = format!("\u{feff}{plain}");
        let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
        for bytes in [plain.into_bytes(), marked.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
        {
            prop_assert_eq!(&text::decode(&bytes), &text);
        }
        Ok(())
    };
    runner().run(&(r"[ -~]{2}(\PC|\n){0,12}", select(&["\n", "\r\n", "\r"][..])), check).unwrap();
}

#[test]
fn stray_bytes_leave_the_text_around_them_alone() {
    let check = |stray: Vec<u8>| {
        let text = text::decode(&["µs ".as_bytes(), &stray, " µs".as_bytes()].concat());
        prop_assert!(text.starts_with("µs ") && text.ends_with(" µs") && !text.contains('\r'));
        Ok(())
    };
    runner().run(&prop::collection::vec(any::<u8>(), 0..12), check).unwrap();
}

#[test]
fn an_error_in_toml_names_and_quotes_its_line() {
    let check = |(before, bad): (usize, String)| {
        let text = format!("{}a = {bad}\nb = 1\n", "# é\n".repeat(before));
        let error = toml_file::parse::<BTreeMap<String, u8>>(Path::new("f.toml"), &text).unwrap_err().to_string();
        prop_assert!(error.starts_with(&format!("f.toml:{}: ", before + 1)) && error.ends_with(&bad), "{}", error);
        Ok(())
    };
    runner().run(&(0..20_usize, "[é“`x=]{1,6}"), check).unwrap();
}

#[test]
fn damaged_results_are_refused_or_survive_being_saved() {
    let check = |bytes: Vec<u8>| {
        if let Ok(results) = versioned::parse::<Results>(&text::decode(&bytes)) {
            let saved = serde_json::to_string(&results).unwrap();
            prop_assert_eq!(&serde_json::to_string(&versioned::parse::<Results>(&saved).unwrap()).unwrap(), &saved);
        }
        Ok(())
    };
    runner().run(&mutations_of(include_str!("../../tests/fixtures/format-1/paired.json")), check).unwrap();
}
