//! Numbers as people read them.

use crate::results::Unit;

/// Four significant figures and a fitting prefix, as in `12.35 ms`.
pub fn amount(value: f64, unit: Unit) -> String {
    const DECIMAL: [f64; 5] = [1e12, 1e9, 1e6, 1e3, 1.0];
    let (scales, symbols): ([f64; 5], [&str; 5]) = match unit {
        Unit::Seconds => ([1.0, 1e-3, 1e-6, 1e-9, 1e-12], [" s", " ms", " µs", " ns", " ps"]),
        Unit::Bytes => ([4, 3, 2, 1, 0].map(|power| 1024_f64.powi(power)), [" TiB", " GiB", " MiB", " KiB", " B"]),
        Unit::PerSecond => (DECIMAL, [" T/s", " G/s", " M/s", " k/s", " /s"]),
        Unit::BytesPerSecond => (DECIMAL, [" TB/s", " GB/s", " MB/s", " kB/s", " B/s"]),
        Unit::FlopsPerSecond => (DECIMAL, [" TFLOP/s", " GFLOP/s", " MFLOP/s", " kFLOP/s", " FLOP/s"]),
        Unit::Count | Unit::Ratio => return number(value),
    };
    let size = if value == 0.0 { 1.0 } else { value.abs() };
    let at = scales.iter().position(|&scale| size >= scale).unwrap_or(scales.len() - 1);
    format!("{}{}", number(value / scales[at]), symbols[at])
}

fn number(value: f64) -> String {
    match value.abs() {
        size if size != 0.0 && !(1e-4..1e15).contains(&size) => format!("{value:.3e}"),
        _ if value.fract() == 0.0 => format!("{value:.0}"),
        size => format!("{value:.*}", (3.0 - size.log10().floor()).max(0.0) as usize),
    }
}

/// A change, always with its sign.
pub fn change(pct: f64) -> String {
    if pct.abs() < 1e6 { format!("{pct:+.1}%") } else { format!("{pct:+.1e}%") }
}

pub fn percent(pct: f64) -> String {
    change(pct).trim_start_matches('+').to_owned()
}

/// `1 run`, `2 runs`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn date(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}

/// The start of a commit's hash.
pub fn short_commit(commit: &str) -> String {
    commit.chars().take(9).collect()
}

pub fn sparkline(values: &[f64]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let (low, high) = values.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
    // A constant series divides zero by zero, and NaN casts to the lowest bar.
    values.iter().map(|value| BARS[(((value - low) / (high - low) * 7.0).round() as usize).min(7)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_get_a_prefix_and_four_figures() {
        assert_eq!(amount(0.012_345_6, Unit::Seconds), "12.35 ms");
        assert_eq!(amount(0.0, Unit::Seconds), "0 s");
        assert_eq!(amount(1536.0, Unit::Bytes), "1.500 KiB");
        assert_eq!(amount(41.5, Unit::PerSecond), "41.50 /s");
        assert_eq!(amount(123_456.0, Unit::Count), "123456");
        assert_eq!(amount(1e300, Unit::Ratio), "1.000e300");
    }

    #[test]
    fn sparklines_span_their_values() {
        assert_eq!(sparkline(&[1.0, 2.0, 8.0]), "▁▂█");
        assert_eq!(sparkline(&[5.0, 5.0]), "▁▁");
    }
}
