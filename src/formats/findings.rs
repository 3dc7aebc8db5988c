//! What a reader has found so far. Repeats, collisions and limits are settled here, for every format.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use anyhow::{Result, ensure};

use super::Parsed;
use super::number::Scale;
use crate::results::{Broken, Failure, Metric, Stats, digest, stats};

const LONGEST_NAME: usize = 4096;
const MOST_METRICS: usize = 250_000;
const MOST_SAMPLES: usize = 20_000_000;
const MOST_NOTES: usize = 20;

#[derive(Default)]
pub struct Findings {
    series: Vec<Series>,
    places: HashMap<String, usize>,
    broken: Vec<Broken>,
    broken_names: HashSet<String>,
    notes: Vec<String>,
    origin: String,
    samples: usize,
    pub cut_off: bool,
}

/// Every reading of one metric.
struct Series {
    metric: Metric,
    origin: String,
    values: Vec<f64>,
}

/// `BENCHMARK/MEASURE`, from a value and the unit that it was written in.
pub fn reading(benchmark: &str, measure: &str, value: f64, (unit, factor): Scale) -> Metric {
    Metric::new(format!("{benchmark}/{measure}"), value * factor, unit)
}

/// The start of a text that may be of any length, for a message.
pub fn excerpt(text: &str) -> String {
    text.trim().chars().take(200).collect()
}

pub fn check_length(name: &str) -> Result<()> {
    ensure!(name.len() <= LONGEST_NAME, "a name is longer than {LONGEST_NAME} bytes: {}...", excerpt(name));
    Ok(())
}

/// Each remark is made once, and only the first few are.
pub fn keep_note(notes: &mut Vec<String>, note: String) {
    if notes.len() < MOST_NOTES && !notes.contains(&note) {
        notes.push(note);
    }
}

impl Findings {
    /// Says where the next readings come from, such as a bench binary. It enters a name only to
    /// keep apart two benchmarks that the harness gives the same one.
    pub fn set_origin(&mut self, origin: &str) {
        self.origin = if origin.len() > 60 { digest(origin) } else { origin.to_owned() };
    }

    /// A name that was seen before is another run of that benchmark.
    pub fn add(&mut self, mut metric: Metric) -> Result<()> {
        if !metric.value.is_finite() {
            return if metric.gated { self.fail(&metric.name, "its value is not a finite number") } else { Ok(()) };
        }
        metric.samples.retain(|sample| sample.is_finite());
        self.samples += metric.samples.len().max(1);
        ensure!(self.samples <= MOST_SAMPLES, "it holds more than {MOST_SAMPLES} samples; split it");
        self.admit(&metric.name)?;
        self.keep_apart(&mut metric);
        match self.places.get(&metric.name) {
            Some(&place) => self.series[place].repeat(metric),
            None => {
                self.places.insert(metric.name.clone(), self.series.len());
                self.series.push(Series { values: vec![metric.value], origin: self.origin.clone(), metric });
            }
        }
        Ok(())
    }

    fn keep_apart(&mut self, metric: &mut Metric) {
        while let Some(taken) = self.places.get(&metric.name).map(|&place| &self.series[place]) {
            let difference = match () {
                () if taken.metric.unit != metric.unit => metric.unit.symbol(),
                () if taken.origin != self.origin && !taken.origin.is_empty() && !self.origin.is_empty() => {
                    &self.origin
                }
                () => return,
            };
            let name = format!("{} [{difference}]", metric.name);
            self.note(format!("two benchmarks are called `{}`, so the later is `{name}`; rename one", metric.name));
            metric.name = name;
        }
    }

    pub fn fail(&mut self, benchmark: &str, reason: impl Display) -> Result<()> {
        self.admit(benchmark)?;
        if self.broken_names.insert(benchmark.to_owned()) {
            let failure = Failure::new(excerpt(&reason.to_string()));
            self.broken.push(Broken { case: benchmark.to_owned(), failure });
        }
        Ok(())
    }

    fn admit(&self, name: &str) -> Result<()> {
        check_length(name)?;
        let count = self.series.len() + self.broken.len();
        ensure!(count < MOST_METRICS, "it holds more than {MOST_METRICS} metrics; split it");
        Ok(())
    }

    pub fn note(&mut self, note: String) {
        keep_note(&mut self.notes, note);
    }

    /// For a gated metric whose unit is not one that we know.
    pub fn note_assumed_direction(&mut self, spelling: &str) {
        let spelling = excerpt(spelling);
        self.note(format!("lower is taken to be better for `{spelling}`; if not, set `better` in a thresholds rule"));
    }

    /// Grows with every reading that is added.
    pub fn progress(&self) -> usize {
        self.samples
    }

    pub fn broken(&self) -> &[Broken] {
        &self.broken
    }

    pub fn finish(self) -> Parsed {
        let metrics = self.series.into_iter().map(Series::finish).collect();
        Parsed { metrics, broken: self.broken, cut_off: self.cut_off, notes: self.notes }
    }
}

impl Series {
    fn repeat(&mut self, again: Metric) {
        if self.metric.samples.is_empty() {
            self.metric.samples.push(self.metric.value);
        }
        self.metric.samples.extend(if again.samples.is_empty() { vec![again.value] } else { again.samples });
        self.metric.inconclusive = self.metric.inconclusive.take().or(again.inconclusive);
        self.values.push(again.value);
    }

    fn finish(self) -> Metric {
        let value = stats::median(&self.values).unwrap_or(self.metric.value);
        Metric { value, stats: Stats::of(&self.metric.samples).or(self.metric.stats), ..self.metric }
    }
}
