//! Numbers as people read them.

/// A change, always with its sign.
pub fn change(pct: f64) -> String {
    // Or it would show as -0.0.
    let pct = if pct.abs() < 0.05 { 0.0 } else { pct };
    if pct.abs() < 1e6 { format!("{pct:+.1}%") } else { format!("{pct:+.1e}%") }
}

pub fn percent(pct: f64) -> String {
    change(pct).trim_start_matches('+').to_owned()
}

/// `1 run`, `2 runs`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Rounded up, as in `40 s` or `12 min`.
pub fn duration(seconds: f64) -> String {
    if seconds <= 120.0 { format!("{} s", seconds.ceil()) } else { format!("{} min", (seconds / 60.0).ceil()) }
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
    fn sparklines_span_their_values() {
        assert_eq!(sparkline(&[1.0, 2.0, 8.0]), "▁▂█");
        assert_eq!(sparkline(&[5.0, 5.0]), "▁▁");
    }
}
