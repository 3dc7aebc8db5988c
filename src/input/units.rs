//! The many spellings of a unit.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;
use crate::results::{Better, Unit};

/// The stored unit that `spelling` stands for, and the factor that converts a value to it.
///
/// Anything over a time is a rate (`tok/s`, `ops/ms`), and a quantity over anything else keeps its
/// unit (`ns/op`, `ms/token`). kB, MB and GB are powers of 10.
pub fn parse(spelling: &str) -> Option<(Unit, f64)> {
    let spelling = spelling.trim();
    let Some((amount, per)) = spelling.rsplit_once('/').or_else(|| split_at_per(spelling)) else {
        return named_rate(spelling).or_else(|| quantity(spelling));
    };
    let (amount, per) = (amount.trim(), per.trim().trim_end_matches('.'));
    let Some(period) = seconds(per) else {
        let is_word = |word: &str| word.starts_with(char::is_alphabetic);
        let known = quantity(amount).or_else(|| over_time(amount.rsplit_once('/')?));
        return known.or(is_word(amount).then_some((Unit::Count, 1.0))).filter(|_| is_word(per));
    };
    Some(rate(amount, period))
}

/// Which way is better for a value in this unit, where that can be told. It knows more spellings than [`parse`],
/// since it needs no scale.
pub fn direction(spelling: &str) -> Option<Better> {
    let known = parse(spelling).map(|(unit, _)| unit);
    if let Some(unit) = known.filter(|unit| !matches!(unit, Unit::Count | Unit::Bytes)) {
        return Some(unit.better());
    }
    static CAMEL_CASE: LazyLock<Regex> = LazyLock::new(|| pattern("([a-z])Per([A-Z])"));
    static INVERSE_TIME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(s|sec|min|h)(\^?-1|⁻¹)"));
    let plain = CAMEL_CASE.replace_all(spelling, "$1 per $2").to_lowercase().replace('/', " per ");
    let plain = INVERSE_TIME.replace(&plain, " per $1");
    let words: Vec<&str> =
        plain.split(|it: char| !it.is_alphanumeric() && it != '$').filter(|it| !it.is_empty()).collect();
    let (amount, per) = words.split_at(words.iter().position(|word| *word == "per").unwrap_or(words.len()));
    let is_any = |words: &[&str], nouns: &[&str]| words.iter().any(|word| scaled(word, nouns).is_some());
    // The `10s` of `req/10s`.
    let is_time = |word: &&str| seconds(word.trim_start_matches(|it: char| it.is_ascii_digit())).is_some();
    let is_rate = |word: &&str| named_rate(word).is_some() || scaled(word, RATES).is_some();
    let is_cost = |word: &&str| is_time(word) || bytes(word).is_some() || scaled(word, COSTS).is_some();
    let is_work = |word: &&str| {
        let is_counted = is_any(&[word], &[COUNTED, RATED, &["flop", "flops", "insn"]].concat());
        bytes(word).is_some() || (is_counted && !word.contains("alloc"))
    };
    match amount {
        _ if words.contains(&"better") && words.contains(&"higher") => Some(Better::Higher),
        _ if words.contains(&"better") && words.contains(&"lower") => Some(Better::Lower),
        _ if per.iter().any(is_time) || amount.iter().any(is_rate) => Some(Better::Higher),
        _ if is_any(per, COSTS) => amount.iter().any(is_work).then_some(Better::Higher),
        [word] if is_any(&[word], LONE_RATES) => Some(Better::Higher),
        // `ops` is a count, and `OPS` a rate.
        _ if spelling.trim() == "OPS" => Some(Better::Higher),
        [.., noun, period] if is_time(period) && is_any(&[noun], &[COUNTED, RATED].concat()) => Some(Better::Higher),
        _ if per.is_empty() => known.map(Unit::better),
        _ => (amount.iter().any(is_cost) || is_any(per, COUNTED) || is_any(per, RATED)).then_some(Better::Lower),
    }
}

/// Whether one word of a name, such as the `mpps` of `rx_mpps`, stands for a rate.
pub fn is_short_for_a_rate(word: &str) -> bool {
    scaled(word, RATES).is_some()
}

fn split_at_per(spelling: &str) -> Option<(&str, &str)> {
    [" per ", " Per ", "_per_", "-per-"].iter().find_map(|per| spelling.split_once(per))
}

/// The `tok/s` of `tok/s/GPU`.
fn over_time((amount, per): (&str, &str)) -> Option<(Unit, f64)> {
    Some(rate(amount, seconds(per)?))
}

fn rate(amount: &str, period: f64) -> (Unit, f64) {
    let (unit, factor) = match (quantity(amount), scaled(amount, &["flop", "flops"])) {
        (_, Some(factor)) => (Unit::FlopsPerSecond, factor),
        (Some((Unit::Bytes, factor)), _) => (Unit::BytesPerSecond, factor),
        (Some((Unit::Seconds, factor)), _) => (Unit::Ratio, factor),
        (Some((_, factor)), _) => (Unit::PerSecond, factor),
        // A bare T is tokens, not tera.
        (None, _) if matches!(amount, "k" | "K" | "M" | "G") => (Unit::PerSecond, scaled(amount, &[""]).unwrap_or(1.0)),
        (None, _) => (Unit::PerSecond, scaled(amount, RATED).unwrap_or(1.0)),
    };
    (unit, factor / period)
}

fn quantity(word: &str) -> Option<(Unit, f64)> {
    let ratio = match word.to_lowercase().as_str() {
        "%" | "percent" | "pct" => Some(0.01),
        "ratio" | "fraction" | "x" | "×" => Some(1.0),
        _ => None,
    };
    let of = |unit: Unit, factor: Option<f64>| factor.map(|factor| (unit, factor));
    of(Unit::Seconds, seconds(word))
        .or_else(|| of(Unit::Bytes, bytes(word)))
        .or_else(|| of(Unit::Ratio, ratio))
        .or_else(|| of(Unit::Count, scaled(word, COUNTED)))
}

/// Rates that are written without a slash.
fn named_rate(word: &str) -> Option<(Unit, f64)> {
    if let Some(factor) = scaled(word, &["flops"]) {
        return Some((Unit::FlopsPerSecond, factor));
    }
    if let Some(factor) = scaled(word, &["bps"]) {
        return Some((Unit::BytesPerSecond, if word.ends_with("Bps") { factor } else { factor / 8.0 }));
    }
    // `TOPS` is a rate, and `ops` a count.
    let operations = scaled(word, &["ops"]).filter(|factor| *factor > 1.0);
    Some((Unit::PerSecond, operations.or_else(|| scaled(word, &["hz", "tps", "qps", "rps", "fps", "iops"]))?))
}

#[rustfmt::skip]
const COUNTED: &[&str] = &[
    "count", "counts", "op", "ops", "tok", "toks", "token", "tokens", "elem", "elems", "element", "elements", "item", "items",
    "char", "chars", "iter", "iters", "iterations", "req", "reqs", "requests", "msg", "msgs", "rows", "samples",
    "pixels", "px", "alloc", "allocs", "allocations", "cycle", "cycles", "instructions", "calls",
];

/// Also known before a slash. A list is needed, since the M of `Messages/s` is no multiple.
#[rustfmt::skip]
const RATED: &[&str] = &[
    "ray", "rays", "key", "keys", "event", "events", "frame", "frames", "image", "images", "img", "pix", "pixel", "texels",
    "packets", "pkt", "pkts", "queries", "query", "lines", "records", "nodes", "edges", "cells", "points", "hash", "hashes",
    "words", "messages", "lookups", "updates", "steps", "tris", "triangles", "voxels", "row", "sample", "it", "tx", "txn",
];

/// Short for something a second or a minute. A list is needed, since `steps` and `loops` are not.
const RATES: &[&str] =
    &["pps", "sps", "wps", "lups", "teps", "qpm", "opm", "wpm", "tpmc", "baud", "mips", "gups", "gcups"];
/// Likewise, but only as a whole unit: in a name, `eps` may be an error and `ipc` a message.
const LONE_RATES: &[&str] = &["ips", "eps", "cps", "nps", "ups", "cups", "rpm", "tpm", "ipc"];

/// What work is paid with, so that more work for each is better.
const COSTS: &[&str] = &["cycle", "cycles", "j", "joule", "joules", "w", "watt", "$", "usd", "dollar"];

fn seconds(word: &str) -> Option<f64> {
    let word = word.to_lowercase().replace(['µ', 'μ'], "u");
    let endings = ["seconds", "second", "secs", "sec", "s"];
    match word.as_str() {
        "min" | "mins" | "minute" | "minutes" => Some(60.0),
        "h" | "hr" | "hour" | "hours" => Some(3600.0),
        "day" | "days" => Some(86_400.0),
        "week" | "weeks" => Some(604_800.0),
        _ => match endings.iter().find_map(|ending| word.strip_suffix(ending))? {
            "" => Some(1.0),
            "m" | "milli" => Some(1e-3),
            "u" | "micro" => Some(1e-6),
            "n" | "nano" => Some(1e-9),
            "p" | "pico" => Some(1e-12),
            _ => None,
        },
    }
}

fn bytes(word: &str) -> Option<f64> {
    // `Mb` is megabits, but nobody who writes `mb` means them.
    let bits = word.starts_with(['K', 'M', 'G', 'T']) && word.ends_with('b');
    let short = scaled(word, &["b"]).map(|factor| if bits { factor / 8.0 } else { factor });
    short.or_else(|| scaled(word, &["byte", "bytes"])).or_else(|| Some(scaled(word, &["bit", "bits"])? / 8.0))
}

/// The multiple that stands before one of `nouns`, in any case.
fn scaled(word: &str, nouns: &[&str]) -> Option<f64> {
    let word = word.to_lowercase();
    nouns.iter().find_map(|noun| match word.strip_suffix(noun)?.trim_end() {
        "" => Some(1.0),
        "k" | "kilo" => Some(1e3),
        "m" | "mega" | "million" => Some(1e6),
        "g" | "giga" => Some(1e9),
        "t" | "tera" => Some(1e12),
        "p" | "peta" => Some(1e15),
        "ki" | "kibi" => Some(1024.0),
        "mi" | "mebi" => Some(1024_f64.powi(2)),
        "gi" | "gibi" => Some(1024_f64.powi(3)),
        "ti" | "tebi" => Some(1024_f64.powi(4)),
        "pi" | "pebi" => Some(1024_f64.powi(5)),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::parse;
    use crate::results::Unit::*;

    #[test]
    fn spellings_give_their_unit_and_factor() {
        let table = [
            (Seconds, 1.0, "s|sec|Seconds|s/op"),
            (Seconds, 1e-3, "ms|msec|milliseconds|ms/token|ms per token"),
            (Seconds, 1e-6, "us|µs|μs|usec|us/op"),
            (Seconds, 1e-9, "ns|ns/iter|ns/op| nanoseconds "),
            (Seconds, 1e-12, "ps"),
            (Seconds, 60.0, "min"),
            (Bytes, 1.0, "B|bytes|B/op"),
            (Bytes, 1e3, "kB|KB|kb"),
            (Bytes, 1e6, "MB|Megabytes|mb"),
            (Bytes, 1048576.0, "MiB|mebibytes"),
            (
                PerSecond,
                1.0,
                "1/s|/s|tok/s|t/s|T/s|tokens/sec|ops/s|iter/sec|Messages/s|tokens per second|Hz|fps|tok/s/GPU",
            ),
            (PerSecond, 1e3, "Kelem/s|ops/ms|ktok/s|kHz|K/s|kops/s"),
            (PerSecond, 1e6, "Mitem/s|Mops/s|ops/us|M/s|Mrays/s|MPix/sec|M keys/s"),
            (PerSecond, 1.0 / 86_400.0, "ops/day|jobs per day"),
            (BytesPerSecond, 1048576.0, "MiB/sec.|MiB/s."),
            (PerSecond, 1e12, "TOPS"),
            (BytesPerSecond, 1e9, "GB/s|GB/sec|GBps"),
            (BytesPerSecond, 1.25e8, "Gb/s|Gbit/s|Gbps"),
            (BytesPerSecond, 1073741824.0, "GiB/s"),
            (FlopsPerSecond, 1.0, "FLOP/s|flops"),
            (FlopsPerSecond, 1e12, "TFLOP/s|TFLOPS|TFLOPs/s"),
            (Ratio, 1.0, "ratio|x"),
            (Ratio, 0.01, "%|Percent"),
            (Count, 1.0, "count|allocs/op|cycles/iter|widgets/op|tokens|ops"),
        ];
        for (unit, factor, spellings) in table {
            for spelling in spellings.split('|') {
                let found = parse(spelling).unwrap_or_else(|| panic!("{spelling} is unknown"));
                assert!(found.0 == unit && (found.1 / factor - 1.0).abs() < 1e-12, "{spelling}: {found:?}");
            }
        }
    }

    #[test]
    fn other_words_are_not_units() {
        for spelling in ["", "m", "widgets", "tests", "/", "1/2", "ms/"] {
            assert_eq!(parse(spelling), None, "{spelling}");
        }
    }
}
