//! What a reader has found so far. Repeats, collisions and limits are settled here, for every format.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use anyhow::{Result, ensure};

use super::duplicate_names::{self, Identity, Origin};
use super::number::{Scale, subject_of};
use super::table::unanimous;
use crate::results::{Broken, Failure, Metric, Stats, Unit, digest, stats};
use crate::system::secrets::{redact, redact_message};

pub const LONGEST_NAME: usize = 4096;
/// How much of each end a longer name keeps, in bytes.
const KEPT_OF_NAME: usize = 100;
/// A name may be written once in a file and then be part of many, so a small file can grow large.
pub const MOST_NAME_MIB: usize = 512;
pub const MOST_NAME_BYTES: usize = MOST_NAME_MIB << 20;
const MOST_METRICS: usize = 250_000;
const MOST_SAMPLES: usize = 20_000_000;
const MOST_NOTES: usize = 20;

/// Names are within the case, and unique.
#[derive(Debug)]
pub struct Parsed {
    /// Never empty.
    pub metrics: Vec<Metric>,
    /// Benchmarks that failed while others ran.
    pub broken: Vec<Broken>,
    /// The output ended early, and `metrics` holds what was whole.
    pub cut_off: bool,
    /// What the user should know about how it was read.
    pub notes: Vec<String>,
}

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
    /// For each name in this JSON document, the descriptions that it has come with, and their ranks.
    descriptions: HashMap<Identity, HashMap<String, usize>>,
    samples: usize,
    name_bytes: usize,
    /// Counts a benchmark each time that it fails.
    pub failures: usize,
    pub cut_off: bool,
    /// Those begun so far.
    pub outputs: usize,
    /// The output is of one command that we ran, and so is no collection of reruns.
    pub is_one_run: bool,
}

/// Every reading of one metric.
struct Readings {
    metric: Metric,
    identity: Identity,
    values: Vec<f64>,
    /// The first and the last that had it.
    outputs: [usize; 2],
}

/// `BENCHMARK/MEASURE`, from a value and the unit that it was written in.
pub fn reading(benchmark: &str, measure: &str, value: f64, (unit, factor): Scale) -> Metric {
    Metric::new(format!("{benchmark}/{measure}"), value * factor, unit)
}

/// The start of a text that may be of any length, for a message.
pub fn excerpt(text: &str) -> String {
    // Masked first, since half of a secret would not be found later.
    redact_message(text).trim().chars().take(200).collect()
}

/// A name as it is stored: without credentials, and within `longest` bytes. A digest stands for the
/// middle of a longer one, which so stays apart from others and the same in every run.
pub fn storable(name: &str, longest: usize) -> String {
    let name = redact(name);
    if name.len() <= longest {
        return name;
    }
    let (start, end) = (name.floor_char_boundary(KEPT_OF_NAME), name.ceil_char_boundary(name.len() - KEPT_OF_NAME));
    format!("{}...{}...{}", &name[..start], digest(&name), &name[end..])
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

    pub fn start_document(&mut self) {
        self.descriptions = HashMap::new();
    }

    /// Says where the next readings come from, such as a bench binary. A part enters a name only
    /// to keep apart two benchmarks that the harness gives the same one.
    pub fn set_origin(&mut self, parts: impl IntoIterator<Item = impl Into<String>>) {
        self.origin = Origin::new(parts);
    }

    /// A benchmark that was seen before gains a sample.
    pub fn add(&mut self, metric: Metric) -> Result<()> {
        self.add_written(metric, "", "")
    }

    /// [`Self::add`] where the unit is free text. Within a document, a name that comes again with another
    /// `description` is another benchmark.
    pub fn add_written(&mut self, mut metric: Metric, unit: &str, description: &str) -> Result<()> {
        if !metric.value.is_finite() {
            return if metric.gated { self.fail(&metric.name, "its value is not a finite number") } else { Ok(()) };
        }
        if metric.gated && metric.unit == Unit::Seconds && metric.value < 0.0 {
            return self.fail(&metric.name, "its time is negative");
        }
        metric.samples.retain(|sample| sample.is_finite());
        self.samples += metric.samples.len().max(1);
        ensure!(self.samples <= MOST_SAMPLES, "it holds more than {MOST_SAMPLES} samples; split it");
        self.check_limits(&metric.name)?;
        let identity = self.identify(&metric, unit, description);
        match self.places.get(&identity) {
            Some(&place) => {
                self.series[place].outputs[1] = self.outputs;
                self.series[place].repeat(metric);
            }
            None => {
                self.places.insert(identity.clone(), self.series.len());
                self.series.push(Readings { values: vec![metric.value], identity, metric, outputs: [self.outputs; 2] });
            }
        }
        Ok(())
    }

    fn identify(&mut self, metric: &Metric, unit: &str, description: &str) -> Identity {
        let name = storable(&metric.name, LONGEST_NAME);
        let first = Identity {
            unmasked: (name != metric.name).then(|| digest(&metric.name)),
            name,
            unit: metric.unit.symbol(),
            subject: if unit.is_empty() { String::new() } else { subject_of(unit) },
            origin: self.origin.clone(),
            rank: 1,
        };
        if !description.is_empty() {
            let ranks = self.descriptions.entry(first.clone()).or_default();
            let next = ranks.len() + 1;
            return Identity { rank: *ranks.entry(digest(description)).or_insert(next), ..first };
        }
        let Some(run) = &mut self.run else { return first };
        Identity { rank: *run.entry(first.clone()).and_modify(|seen| *seen += 1).or_insert(1), ..first }
    }

    pub fn fail(&mut self, benchmark: &str, reason: impl Display) -> Result<()> {
        self.check_limits(benchmark)?;
        self.failures += 1;
        let case = storable(benchmark, LONGEST_NAME);
        if self.broken_names.insert(case.clone()) {
            let failure = Failure::new(excerpt(&reason.to_string()));
            self.broken.push(Broken { case, failure });
        }
        Ok(())
    }

    fn check_limits(&mut self, name: &str) -> Result<()> {
        self.name_bytes += name.len();
        ensure!(self.name_bytes <= MOST_NAME_BYTES, "it holds more than {MOST_NAME_MIB} MiB of names; split it");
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

    pub fn repeated(&self) -> usize {
        self.series.iter().filter(|series| series.outputs[0] != series.outputs[1]).count()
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
