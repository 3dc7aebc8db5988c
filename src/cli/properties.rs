//! What holds for the files of limits that commands read.

use std::fs;
use std::path::Path;

use proptest::prelude::*;

use super::baseline_source::read_expectations;
use crate::input::damage::{mutations_of, runner};
use crate::input::text;
use crate::verdict::Thresholds;

#[test]
fn a_line_of_expectations_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("expectations.txt");
    let check = |(name, baseline, threshold): (String, f64, f64)| {
        fs::write(&path, format!("# name baseline threshold\r\n\r\n{name}\t{baseline:e}  {threshold}%\r\n")).unwrap();
        let read = read_expectations(&path).unwrap().metrics.into_iter();
        let read = read.map(|entry| (entry.name, entry.expectation.baseline, entry.expectation.threshold_pct));
        prop_assert_eq!(read.collect::<Vec<_>>(), [(name, Some(baseline), Some(threshold))]);
        Ok(())
    };
    runner().run(&("[aé/=5]{1,6}( [a5%]{1,3}){0,2}", -1e12..1e12, 0.0..1e3), check).unwrap();
}

#[test]
fn damaged_thresholds_give_usable_limits_or_an_error_with_a_line() {
    const THRESHOLDS: &str =
        "k = 3.0\nfloor = \"2.5%\"\n[[rule]]\nmetric = \"sort/*\"\nformer_name = \"old/*\"\nbudget = \"2 GiB\"\n";
    let parse = |text: &str| Thresholds::parse(Path::new("f.toml"), text).map(|file| file.rule("box", "sort/é"));
    assert_eq!(parse(THRESHOLDS).unwrap().former_name.as_deref(), Some("old/é"));
    let check = |bytes: Vec<u8>| {
        match parse(&text::decode(&bytes)) {
            Ok(rule) => prop_assert!([rule.k, rule.floor_pct].iter().all(|limit| limit.is_finite() && *limit >= 0.0)),
            Err(error) => prop_assert!(error.to_string().contains("\n  line "), "{}", error),
        }
        Ok(())
    };
    runner().run(&mutations_of(THRESHOLDS), check).unwrap();
}
