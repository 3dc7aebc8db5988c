//! Readings at one moment, as totals and as the `lines` format.

use std::fmt::{self, Display, Formatter, Write};
use std::time::Duration;

use super::registry::{Key, Kind, Reading};

/// A time is inconclusive when invalid windows hid more than this percentage of its items.
const TOLERATED_INVALID_PCT: u64 = 1;

/// A probe's values at one moment. It displays as the `lines` format.
///
/// ```
/// # use std::time::Duration;
/// let probe = bench_gate::probe::Probe::in_memory();
/// probe.phase("decode").part("ffn").record(Duration::from_millis(500), 20);
/// assert_eq!(probe.snapshot().rate("decode/ffn"), Some(40.0));
/// ```
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub(super) readings: Vec<Reading>,
    pub(super) worker: Option<String>,
}

impl Snapshot {
    /// The total time of a phase or a part, such as `decode/attention`, or `None` if it has none.
    pub fn time(&self, name: &str) -> Option<Duration> {
        let nanoseconds = total(self.named(name), |reading| reading.nanoseconds);
        (nanoseconds > 0).then(|| Duration::from_nanos(nanoseconds))
    }

    /// A timer's total items, or a counter's total events.
    pub fn count(&self, name: &str) -> u64 {
        total(self.named(name), |reading| reading.count)
    }

    /// A timer's items a second, or `None` if it has no time.
    pub fn rate(&self, name: &str) -> Option<f64> {
        Some(self.count(name) as f64 / self.time(name)?.as_secs_f64())
    }

    fn named(&self, name: &str) -> &[Reading] {
        self.metrics().find(|readings| readings[0].key.name == name).unwrap_or_default()
    }

    /// The readings of each metric: one for each set of labels.
    fn metrics(&self) -> impl Iterator<Item = &[Reading]> {
        self.readings.chunk_by(|a, b| (&a.key.name, a.key.kind) == (&b.key.name, b.key.kind))
    }

    fn write_timer(&self, f: &mut Formatter, readings: &[Reading]) -> fmt::Result {
        let (items, lost) = (total(readings, |reading| reading.count), sum(readings, |reading| reading.invalid_items));
        let is_doubtful = lost.saturating_mul(100 / TOLERATED_INVALID_PCT) > items.saturating_add(lost);
        let is_used = readings.iter().any(|reading| reading.nanoseconds > 0);
        // A label that this sample did not reach is a true zero, and keeps the samples of all in step.
        let is_idle = |reading: &Reading| {
            !reading.key.labels.is_empty() && !reading.is_subdivided && reading.invalid_windows == 0
        };
        for reading in readings.iter().filter(|reading| reading.nanoseconds > 0 || is_used && is_idle(reading)) {
            self.open(f, &reading.key.name, Some(&reading.key))?;
            write!(f, r#","value":{},"unit":"s""#, reading.nanoseconds as f64 / 1e9)?;
            if items > 0 {
                write!(f, r#","items":{}"#, reading.count)?;
            }
            if is_doubtful {
                write!(f, r#","inconclusive":"over {TOLERATED_INVALID_PCT}% of its GPU windows were invalid""#)?;
            }
            f.write_str("}\n")?;
        }
        if readings.iter().any(|reading| reading.has_windows) {
            self.open(f, &format!("{}/invalid", readings[0].key.name), None)?;
            writeln!(f, r#","value":{},"gated":false}}"#, sum(readings, |reading| reading.invalid_windows))?;
        }
        Ok(())
    }

    fn write_counter(&self, f: &mut Formatter, readings: &[Reading]) -> fmt::Result {
        for Reading { key, count, is_subdivided, .. } in readings {
            // In the format, a line without labels states the total.
            let value = if key.labels.is_empty() { sum(readings, |reading| reading.count) } else { *count };
            if value > 0 || key.labels.is_empty() || !is_subdivided {
                self.open(f, &key.name, Some(key))?;
                writeln!(f, r#","value":{value},"gated":false}}"#)?;
            }
        }
        Ok(())
    }

    /// Starts a line with what identifies it.
    fn open(&self, f: &mut Formatter, name: &str, key: Option<&Key>) -> fmt::Result {
        write!(f, r#"{{"name":{}"#, Quoted(name))?;
        if let Some(parent) = key.and_then(|key| key.parent.as_ref()) {
            write!(f, r#","parent":{}"#, Quoted(parent))?;
        }
        if let Some(key) = key.filter(|key| !key.labels.is_empty()) {
            let pairs = key.labels.iter().map(|(label, value)| format!("{}:{}", Quoted(label), Quoted(value)));
            write!(f, r#","labels":{{{}}}"#, pairs.collect::<Vec<_>>().join(","))?;
        }
        self.worker.iter().try_for_each(|worker| write!(f, r#","worker":{}"#, Quoted(worker)))
    }
}

impl Display for Snapshot {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.metrics().try_for_each(|readings| match &readings[0] {
            first if first.key.kind == Kind::Timer => self.write_timer(f, readings),
            first if first.key.kind == Kind::Counter => self.write_counter(f, readings),
            baseline if baseline.nanoseconds > 0 => {
                self.open(f, &baseline.key.name, None)?;
                writeln!(f, r#","value":{},"unit":"s","gated":false}}"#, baseline.nanoseconds as f64 / 1e9)
            }
            _ => Ok(()),
        })
    }
}

fn sum(readings: &[Reading], field: fn(&Reading) -> u64) -> u64 {
    readings.iter().map(field).fold(0, u64::saturating_add)
}

/// An unlabelled timer that has time encloses its labelled ones.
fn total(readings: &[Reading], field: fn(&Reading) -> u64) -> u64 {
    match readings.first() {
        Some(whole) if whole.key.labels.is_empty() && whole.nanoseconds > 0 => field(whole),
        _ => sum(readings, field),
    }
}

/// A JSON string.
struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_char('"')?;
        for character in self.0.chars() {
            match character {
                '"' | '\\' => write!(f, "\\{character}")?,
                _ if character.is_control() => write!(f, "\\u{:04x}", u32::from(character))?,
                _ => f.write_char(character)?,
            }
        }
        f.write_char('"')
    }
}
