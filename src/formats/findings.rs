//! What a reader has found so far. Repeats, collisions and limits are settled here, for every format.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use anyhow::{Result, ensure};

use super::Parsed;
use super::duplicate_names::{self, Identity, Origin};
use super::number::Scale;
use super::table::unanimous;
use crate::results::{Broken, Failure, Metric, Stats, Unit, stats};

const LONGEST_NAME: usize = 4096;
const MOST_METRICS: usize = 250_000;
const MOST_SAMPLES: usize = 20_000_000;
const MOST_NOTES: usize = 20;

#[derive(Default)]
pub struct Findings {
    series: Vec<Readings>,
    places: HashMap<Identity, usize>,
    broken: Vec<Broken>,
    broken_names: HashSet<String>,
    notes: Vec<String>,
    origin: Origin,
    /// How often each name has come in this run, where the harness does not repeat a benchmark.
    run: Option<HashMap<Identity, usize>>,
    samples: usize,
    pub cut_off: bool,
    /// The output is of one command that we ran, and so is no collection of reruns.
    pub is_one_run: bool,
}

/// Every reading of one metric.
struct Readings {
    metric: Metric,
    identity: Identity,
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
    /// Forgets what the last reader said about its output.
    pub fn start_output(&mut self) {
        (self.origin, self.run) = (Origin::default(), None);
    }

    /// Starts a run of a harness that reports each benchmark once. Until the next run, a name that
    /// comes again is another benchmark.
    pub fn start_run(&mut self) {
        self.run = Some(HashMap::new());
    }

    /// How often each name came in this run, if it has several benchmarks and all came equally often.
    pub fn times_over(&self) -> Option<usize> {
        let benchmarks =
            self.series.iter().filter(|series| series.identity.rank == 1 && series.metric.unit == Unit::Seconds);
        unanimous(self.run.as_ref()?.values().copied()).filter(|_| benchmarks.count() > 1)
    }

    /// Says where the next readings come from, such as a bench binary. A part enters a name only
    /// to keep apart two benchmarks that the harness gives the same one.
    pub fn set_origin(&mut self, parts: impl IntoIterator<Item = impl Into<String>>) {
        self.origin = Origin::new(parts);
    }

    /// A benchmark that was seen before gains a sample.
    pub fn add(&mut self, mut metric: Metric) -> Result<()> {
        if !metric.value.is_finite() {
            return if metric.gated { self.fail(&metric.name, "its value is not a finite number") } else { Ok(()) };
        }
        if metric.gated && metric.unit == Unit::Seconds && metric.value < 0.0 {
            return self.fail(&metric.name, "its time is negative");
        }
        metric.samples.retain(|sample| sample.is_finite());
        self.samples += metric.samples.len().max(1);
        ensure!(self.samples <= MOST_SAMPLES, "it holds more than {MOST_SAMPLES} samples; split it");
        self.admit(&metric.name)?;
        let identity = self.identify(&metric);
        match self.places.get(&identity) {
            Some(&place) => self.series[place].repeat(metric),
            None => {
                self.places.insert(identity.clone(), self.series.len());
                self.series.push(Readings { values: vec![metric.value], identity, metric });
            }
        }
        Ok(())
    }

    fn identify(&mut self, metric: &Metric) -> Identity {
        let first =
            Identity { name: metric.name.clone(), unit: metric.unit.symbol(), origin: self.origin.clone(), rank: 1 };
        let Some(run) = &mut self.run else { return first };
        Identity { rank: *run.entry(first.clone()).and_modify(|seen| *seen += 1).or_insert(1), ..first }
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

    pub fn finish(mut self) -> Parsed {
        let (names, notes) =
            duplicate_names::settle(&self.series.iter().map(|series| &series.identity).collect::<Vec<_>>());
        notes.into_iter().for_each(|note| self.note(note));
        let metrics = self.series.into_iter().zip(names).map(|(series, name)| series.finish(name)).collect();
        Parsed { metrics, broken: self.broken, cut_off: self.cut_off, notes: self.notes }
    }
}

impl Readings {
    fn repeat(&mut self, again: Metric) {
        if self.metric.samples.is_empty() {
            self.metric.samples.push(self.metric.value);
        }
        self.metric.samples.extend(if again.samples.is_empty() { vec![again.value] } else { again.samples });
        self.metric.inconclusive = self.metric.inconclusive.take().or(again.inconclusive);
        self.values.push(again.value);
    }

    fn finish(self, name: String) -> Metric {
        let value = stats::median(&self.values).unwrap_or(self.metric.value);
        Metric { name, value, stats: Stats::of(&self.metric.samples).or(self.metric.stats), ..self.metric }
    }
}
