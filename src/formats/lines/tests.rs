use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::parse;
use crate::results::{Better, Metric, Unit};

fn from_json(lines: &[Value]) -> Vec<Metric> {
    parse(&lines.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap()
}

fn values(metrics: &[Metric]) -> Vec<(&str, f64)> {
    metrics.iter().map(|metric| (metric.name.as_str(), metric.value)).collect()
}

#[test]
fn a_repeated_name_is_another_sample_in_any_unit() {
    let metrics =
        parse("load 1 s\nwaits 7\nload\t3000ms # warm\n{\"name\":\"load\",\"value\":2,\"unit\":\"s\"}").unwrap();
    assert_eq!(values(&metrics), [("load", 2.0), ("waits", 7.0)]);
    assert_eq!(metrics[0].samples, [1.0, 3.0, 2.0]);
    assert_eq!((metrics[1].unit, metrics[1].better, metrics[1].gated), (Unit::Count, Better::Lower, true));
}

#[test]
fn direction_comes_from_the_unit_unless_stated() {
    let metrics = parse("a 1 tok/s\nb 1 higher\nc 1 tok/s lower\n{\"name\":\"d\",\"value\":1,\"better\":\"higher\"}");
    let directions: Vec<Better> = metrics.unwrap().iter().map(|metric| metric.better).collect();
    assert_eq!(directions, [Better::Higher, Better::Higher, Better::Lower, Better::Higher]);
}

#[test]
fn a_log_is_passed_over() {
    let log =
        "# 1\nloading model\nversion 1.2.3\nmodel loaded in 12 ms\ntimings in ms\n\n{\n{\"name\":\"app\",\"level\":3}";
    assert_eq!(parse(log).unwrap(), []);
}

#[test]
fn a_bad_metric_names_its_line_and_the_fault() {
    for (line, fault) in [
        ("a nan", "not a finite"),
        ("a -inf ms", "not a finite"),
        ("a 1e999", "not a finite"),
        ("a -nan(ind) ms", "not a finite"),
        (r#"{"name": "a", "value": NaN}"#, "not a finite"),
        (r#"{"name": "a", "value": null}"#, "not a finite"),
        ("a 41,5 ms", "with a point"),
        ("a 1,234", "with a point"),
        ("a 1 234 ms", "no space"),
        ("a N/A ms", "not a number"),
        ("a 3 furlongs", "unknown unit `furlongs`"),
        ("first 1 B", "another unit"),
        (r#"{"name": "a", "val"#, "whole object"),
        (r#"{"name": "a", "value": 1, "units": "s"}"#, "unknown field `units`"),
        (r#"{"name": "a", "value": 1, "shared": "bits"}"#, "not one of its labels"),
        (r#"{"name": "a", "value": 1, "items": 4}"#, "a time"),
        (&format!(r#"{{"name": "a", "value": 1, "labels": {{"{}": 1}}}}"#, "a".repeat(2000)), "limit of 1024"),
    ] {
        let error = format!("{:#}", parse(&format!("first 1 s\n{line}")).unwrap_err());
        assert!(error.starts_with("line 2") && error.contains(fault), "{line}: {error}");
    }
}

#[test]
fn totals_add_up_across_labels_and_workers_sample_by_sample() {
    let line =
        |layer, worker, value| json!({"name": "io", "value": value, "labels": {"layer": layer}, "worker": worker});
    let metrics =
        from_json(&[line(0, 0, 1), line(0, 1, 2), line(1, 0, 4), line(0, 0, 10), line(0, 1, 20), line(1, 0, 40)]);
    assert_eq!(values(&metrics), [("io", 38.5), ("io/layer=0", 16.5), ("io/layer=1", 22.0)]);
    assert_eq!((&metrics[0].samples[..], metrics[0].gated), (&[7.0, 70.0][..], true));
    assert_eq!((metrics[1].parent.as_deref(), metrics[1].gated), (Some("io"), false));
    assert_eq!(from_json(&[line(0, 0, 1), line(0, 0, 3), line(1, 0, 5)])[0].value, 7.0);
}

#[test]
fn time_shared_by_precisions_is_counted_once() {
    let line = |bits, value, shared: Option<&str>| json!({"name": "t", "value": value, "unit": "s", "labels": {"bits": bits, "layer": 0}, "shared": shared});
    let metrics = from_json(&[line(4, 8, Some("bits")), line(3, 8, Some("bits")), line(4, 1, None), line(3, 2, None)]);
    assert_eq!(
        values(&metrics),
        [("t", 11.0), ("t/bits=3/layer=0", 2.0), ("t/bits=4/layer=0", 1.0), ("t/layer=0", 8.0)]
    );
}

#[test]
fn a_stated_total_stands_and_rates_have_none() {
    let metrics = from_json(&[
        json!({"name": "t", "value": 5}),
        json!({"name": "t", "value": 2, "labels": {"layer": 0}}),
        json!({"name": "r", "value": 9, "unit": "tok/s", "labels": {"bits": 4}}),
    ]);
    assert_eq!(values(&metrics), [("t", 5.0), ("t/layer=0", 2.0), ("r/bits=4", 9.0)]);
    assert!(metrics[2].gated);
}

#[test]
fn invalid_windows_are_counted_and_not_timed() {
    let metrics = from_json(&[
        json!({"name": "gpu", "value": 2, "unit": "s", "items": 8}),
        json!({"name": "gpu", "value": 900, "unit": "s", "items": 8, "valid": false}),
        json!({"name": "lost", "valid": false}),
    ]);
    assert_eq!(
        values(&metrics),
        [("gpu", 2.0), ("gpu/rate", 4.0), ("gpu/items", 8.0), ("gpu/invalid", 1.0), ("lost/invalid", 1.0)]
    );
    assert_eq!(metrics.iter().filter(|metric| metric.gated).count(), 1);
}

#[test]
fn a_total_that_lost_an_addend_is_inconclusive() {
    let window = |key: &str, of: Value, valid| json!({"name": "gpu", "value": 2, "unit": "s", key: of, "valid": valid});
    let layer = |layer, valid| window("labels", json!({"layer": layer}), valid);
    let is_inconclusive = |lines: &[Value]| from_json(lines)[0].inconclusive.is_some();
    assert!(is_inconclusive(&[layer(0, true), layer(1, false)]));
    assert!(is_inconclusive(&[window("worker", json!(0), true), window("worker", json!(1), false)]));
    assert!(!is_inconclusive(&[layer(0, true), layer(1, false), layer(1, true)]));
    assert!(!is_inconclusive(&[layer(0, true), layer(1, false), window("labels", json!({}), true)]));
}

#[test]
fn each_worker_states_its_total_or_has_it_added_up() {
    let line = |worker, labels, value| json!({"name": "t", "value": value, "labels": labels, "worker": worker});
    let layer = |layer| json!({"layer": layer});
    let lines = [line(0, json!({}), 10), line(0, layer(0), 8), line(1, layer(0), 3), line(1, layer(1), 4)];
    assert_eq!(values(&from_json(&lines)), [("t", 17.0), ("t/layer=0", 11.0), ("t/layer=1", 4.0)]);
}

#[test]
fn sharers_of_a_time_each_bring_their_items() {
    let line = |bits, items| json!({"name": "t", "value": 2, "unit": "s", "items": items, "labels": {"bits": bits}, "shared": "bits"});
    assert_eq!(values(&from_json(&[line(4, 6), line(2, 4)])), [("t", 2.0), ("t/rate", 5.0), ("t/items", 10.0)]);
}

#[test]
fn a_negative_time_is_refused_unless_it_is_only_tracked() {
    assert!(parse("t 1 s\nt -1 ms\nt 1 s").unwrap_err().to_string().contains("`t` has a negative time"));
    assert_eq!(from_json(&[json!({"name": "skew", "value": -1, "unit": "s", "gated": false})])[0].value, -1.0);
}

#[test]
fn names_never_collide_and_totals_never_overflow() {
    let labelled = |layer| json!({"name": "a", "value": 1e308, "labels": {"layer": layer}});
    assert!(parse(&format!("{}\na/layer=0 1", labelled(0))).unwrap_err().to_string().contains("rename"));
    assert!(parse(&format!("{}\n{}", labelled(0), labelled(1))).unwrap_err().to_string().contains("not finite"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_gives_finite_metrics_or_an_error(
        text in r#"((\PC{0,3}|[0-9eE.,−-]{1,5}|ms|µs|higher|nan|\{"name":"a","value":[0-9e]{1,5}\})[ \n]?){0,12}"#
    ) {
        prop_assert!(parse(&text).unwrap_or_default().iter().all(|metric| metric.value.is_finite()));
    }

    #[test]
    fn names_and_values_come_back_as_given(name in "[a-zé][a-z/=<>_.:]{0,12}", value in -1e300..1e300_f64) {
        for line in [format!("{name} {value:e}"), json!({"name": name, "value": value}).to_string()] {
            let metrics = parse(&line).unwrap();
            prop_assert_eq!(values(&metrics), [(name.as_str(), value)]);
        }
    }
}
