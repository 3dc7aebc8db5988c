//! What the name of a measure says: its unit, and whether it only repeats another.

use std::collections::HashSet;

use crate::formats::number::{BYTES, NANOSECONDS, PER_SECOND, SECONDS, Scale, known_scale};
use crate::input::units;
use crate::results::{Better, Metric, Unit};

const TIME_WORDS: [&str; 8] = ["time", "latency", "duration", "elapsed", "wall", "delay", "wait", "first"];
const SIZE_WORDS: [&str; 5] = ["memory", "mem", "rss", "vram", "size"];
const RATE_WORDS: [&str; 3] = ["throughput", "bandwidth", "speed"];
/// Before `_s` these make a rate, as plurals do, while `token_s` or `step_s` is the time of one.
const SHORT_PLURALS: [&str; 8] = ["tok", "req", "msg", "elem", "it", "img", "tx", "px"];

pub struct Measure {
    pub scale: Option<Scale>,
    /// In lower case, without statistics such as `p50`.
    subject: Vec<String>,
    statistics: Vec<String>,
}

impl Measure {
    pub fn new(name: &str) -> Self {
        let (mut words, mut statistics) = (Vec::new(), Vec::new());
        for word in name.replace('/', " per ").split(['_', '-', ' ', ',', '(', ')', '[', ']']) {
            // The `min` of `ops_per_min` is a minute.
            if is_statistic(&word.to_lowercase()) && !words.last().is_some_and(|last: &String| is_per(last)) {
                statistics.push(word.to_lowercase());
            } else if !word.is_empty() {
                words.push(word.to_owned());
            }
        }
        let subject: Vec<String> = words.iter().map(|word| word.to_lowercase()).collect();
        Self { scale: scale(&words, &subject), subject, statistics }
    }

    fn is_time(&self) -> bool {
        self.scale.is_some_and(|scale| scale.0 == Unit::Seconds)
    }

    fn is_rate(&self) -> bool {
        self.scale.is_some_and(is_rate)
    }

    fn is_central(&self) -> bool {
        !self.statistics.iter().any(|word| is_spread(word))
    }
}

/// The rate that the name of a value without a unit states, as `decode/tokens_per_second` does.
pub fn stated_rate(name: &str) -> Option<Scale> {
    let mut parts = name.rsplit('/');
    let last = parts.next()?;
    // The `s` of `tokens/s` belongs to the part before it, and the `min` of `latency/min` does not.
    let measure = match parts
        .next()
        .filter(|amount| reads_as_rate(amount.rsplit(['_', ' ', '.']).next().unwrap_or(amount), last))
    {
        Some(amount) => format!("{amount}/{last}"),
        None => last.to_owned(),
    };
    let words = measure.replace(['.', ':'], "_").replace("PerS", "_per_s");
    Measure::new(&words).scale.filter(|scale| is_rate(*scale))
}

/// Whether a name states a rate, even one whose scale is not known.
pub fn names_a_rate(name: &str) -> bool {
    let last = name.rsplit('/').next().unwrap_or(name);
    let ends_in_one =
        last.rsplit(|it: char| !it.is_alphanumeric()).find(|word| !word.is_empty() && !is_statistic(word));
    let words = || last.split(|it: char| !it.is_alphanumeric());
    let says_otherwise =
        |word: &str| known_scale(word).is_some() || [&TIME_WORDS[..], &SIZE_WORDS].concat().contains(&word);
    stated_rate(name).is_some()
        || ends_in_one.is_some_and(units::is_short_for_a_rate)
        || words().rev().take_while(|word| !says_otherwise(word)).any(is_token_rate)
}

/// `pp512` and `tg128`, which llama-bench and tract give in tokens a second.
pub fn is_token_rate(word: &str) -> bool {
    word.strip_prefix("pp").or(word.strip_prefix("tg")).is_some_and(|tokens| tokens.parse::<u32>().is_ok())
}

/// Gives a metric the direction that its unit, which is free text, or else its name states. The number and the
/// stored unit stay as they are, so that it can be compared whatever is later learnt of that unit.
pub fn directed(metric: Metric, spelling: &str) -> Metric {
    if !matches!(metric.unit, Unit::Count | Unit::Bytes) {
        return metric;
    }
    let by_unit = units::direction(spelling).or((metric.unit == Unit::Bytes).then_some(Better::Lower));
    let better = by_unit.or_else(|| names_a_rate(&metric.name).then_some(Better::Higher));
    let is_direction_assumed = better.is_none() && !spelling.is_empty();
    Metric { better: better.unwrap_or_default(), is_direction_assumed, ..metric }
}

/// For each of one benchmark's measures, whether it says something that no other does.
pub fn gated(measures: &[Measure]) -> Vec<bool> {
    let central = || measures.iter().filter(|measure| measure.is_central());
    let subjects: HashSet<_> = central().map(|measure| &measure.subject).collect();
    let timed: HashSet<_> = central().filter(|measure| measure.is_time()).map(|time| time.subject.first()).collect();
    let is_gated = |measure: &Measure| {
        let subject = &measure.subject;
        if !measure.is_central() {
            // A peak, such as `max-rss`, is a measure of its own.
            let is_extreme = measure.statistics.iter().all(|word| matches!(word.as_str(), "min" | "max"));
            return is_extreme && !measure.is_time() && !measure.is_rate() && !subjects.contains(subject);
        }
        // `ops_sec` is the time over again, but `decode_tok_s` is not `load_s`.
        let is_bare = has_any(subject, &["throughput"]) || subject.iter().filter(|word| !is_per(word)).count() <= 2;
        !(measure.is_rate() && (timed.contains(&subject.first()) || (is_bare && !timed.is_empty())))
    };
    measures.iter().map(is_gated).collect()
}

/// A percentile other than the median, or an extreme.
pub fn is_spread(word: &str) -> bool {
    let is_rank = |rank: &str| rank != "50" && rank.starts_with(|c: char| c.is_ascii_digit());
    word.strip_prefix('p').is_some_and(|rank| is_rank(rank) && rank.parse::<f64>().is_ok())
        || matches!(word, "min" | "max" | "stddev")
}

fn is_statistic(word: &str) -> bool {
    is_spread(word) || matches!(word, "p50" | "median" | "mean" | "avg" | "average")
}

fn is_per(word: &str) -> bool {
    word.eq_ignore_ascii_case("per")
}

fn is_rate(scale: Scale) -> bool {
    scale.0.better() == Better::Higher
}

fn has_any(words: &[String], wanted: &[&str]) -> bool {
    words.iter().any(|word| wanted.contains(&word.as_str()))
}

/// `words` keep their case, which tells `Mb` from `MB`.
fn scale(words: &[String], lower: &[String]) -> Option<Scale> {
    let says_time = has_any(lower, &TIME_WORDS);
    let says_rate = has_any(lower, &RATE_WORDS) && !says_time;
    let over = |amount: &str, per: &str| known_scale(&format!("{amount}/{per}"));
    let with_per = words.windows(3).filter(|three| is_per(&three[1])).filter_map(|three| over(&three[0], &three[2]));
    let implies_per = |two: &&[String]| says_rate || (!says_time && reads_as_rate(&two[0], &two[1]));
    let without_per = words.windows(2).rev().filter(implies_per).filter_map(|two| over(&two[0], &two[1]));
    // Only at the end is one letter a unit, and not a label like the `b` of `b_tree`.
    let alone = words.iter().rev().enumerate().filter(|(back, word)| *back == 0 || word.len() > 1);
    let written = with_per
        .chain(without_per.filter(|scale| is_rate(*scale)))
        .chain(alone.filter_map(|(_, word)| known_scale(word)))
        .find(|scale| scale.0 != Unit::Count && (!says_rate || is_rate(*scale)));
    written.or(match lower {
        _ if says_rate => Some(PER_SECOND),
        [.., last] if last == "latency" => Some(NANOSECONDS),
        [first, ..] if first == "latency" => Some(NANOSECONDS),
        _ if lower == ["file", "size"] => Some(BYTES),
        _ if lower == ["build", "time"] => Some(SECONDS),
        _ => known_scale(words.last()?),
    })
}

/// `mb_s`, `frames_sec` or `ops_ms`, and not `load_s` or `tests_ms`.
fn reads_as_rate(amount: &str, period: &str) -> bool {
    let lower = amount.to_lowercase();
    let is_plural = lower.ends_with('s') && !["ss", "is", "us"].iter().any(|end| lower.ends_with(end));
    let is_size = amount.len() > 1 && known_scale(amount).is_some_and(|scale| scale.0 == Unit::Bytes);
    let is_short = |noun: &str| SHORT_PLURALS.contains(&noun);
    let is_amount = is_plural
        || is_size
        || is_short(&lower)
        || lower.strip_prefix(['k', 'm', 'g']).is_some_and(is_short)
        || lower.ends_with("flop");
    lower == "ops" || (is_amount && matches!(period.to_lowercase().as_str(), "s" | "sec" | "second"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Unit::*;

    #[test]
    fn a_name_gives_its_unit() {
        let table = [
            (PerSecond, 1.0, "decode_tok_s|ops_sec|frames-s|tokens/s|Rows Per Second|tok_s_p50|decode_tps|throughput"),
            (PerSecond, 1e3, "ops_ms|throughput_ops_ms|rows_per_ms|ktok_s"),
            (PerSecond, 1.0 / 60.0, "ops_per_min"),
            (BytesPerSecond, 1e6, "mb_s|read_MB_sec|Bandwidth (MB/s)|throughput_mb_s"),
            (FlopsPerSecond, 1e9, "gflop_s|gflops"),
            (Seconds, 1.0, "load_s|process_sec|time_to_first_token_s|tests_time_s|build-time|step_s"),
            (Seconds, 1e-3, "latency_ms_p50|p99_latency_ms|ms_per_token|time_per_op_ms|tests_ms|latency_ms_cold"),
            (Seconds, 1e-9, "latency|p50_latency|latency_min|read_latency"),
            (Bytes, 1e3, "max-rss-kb|kb_per_op"),
        ];
        for (unit, factor, names) in table {
            for name in names.split('|') {
                let found = Measure::new(name).scale.unwrap_or_else(|| panic!("{name} has no unit"));
                assert!(found.0 == unit && (found.1 / factor - 1.0).abs() < 1e-12, "{name}: {found:?}");
            }
        }
    }

    #[test]
    fn only_what_repeats_another_measure_is_ungated() {
        let gates = |names: &str| gated(&names.split(' ').map(Measure::new).collect::<Vec<_>>());
        assert_eq!(gates("latency max-rss latency_max ops_sec"), [true, true, false, false]);
        assert_eq!(gates("load_s decode_tok_s load_mb_s"), [true, true, false]);
        assert_eq!(gates("heap_bytes max_heap_bytes ops_per_min"), [true, false, true]);
    }
}
