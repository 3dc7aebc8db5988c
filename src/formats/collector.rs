//! Chooses the readers for a file and runs them.

use std::cell::OnceCell;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;
use serde_json::Value;

use super::clean::clean;
use super::findings::Findings;
use super::harness::{Reader, cargo};
use super::json;
use super::json_text::{self, Documents};
use super::{Format, Parsed, lines};
use crate::input::{stray_bytes, units};

/// Reads any number of outputs into one set of metrics.
#[derive(Default)]
pub struct Collector {
    found: Findings,
}

/// What one output turned out to be.
pub struct Output {
    /// Those that gave results: `cargo bench` can print three in one go.
    pub formats: Vec<Format>,
    pub cut_off: bool,
}

struct Input {
    text: String,
    json: OnceCell<Result<Documents>>,
}

/// One execution's output. Having no results is an error, which names the format tried.
pub fn parse(bytes: &[u8], format: Format) -> Result<Parsed> {
    let mut collector = Collector::default();
    collector.found.is_one_run = true;
    collector.read(bytes, format)?;
    Ok(collector.finish())
}

impl Collector {
    pub fn read(&mut self, bytes: &[u8], format: Format) -> Result<Output> {
        let text = clean(bytes);
        stray_bytes::refuse(&text, |text| {
            let mut trial = Self::default();
            trial.read_text(text.into(), format).ok().map(|_| trial.finish().metrics)
        })?;
        self.read_text(text, format)
    }

    fn read_text(&mut self, text: String, format: Format) -> Result<Output> {
        let source = Input { text, json: OnceCell::new() };
        let tried = if format == Format::Auto { source.detect()? } else { vec![format] };
        let (broken_before, cut_before) = (self.found.broken().len(), std::mem::take(&mut self.found.cut_off));
        self.found.outputs += 1;
        let failures_before = self.found.failures;
        let mut with_results = Vec::new();
        for &format in &tried {
            let before = self.found.progress();
            self.read_as(&source, format).with_context(|| format!("not readable as {format}"))?;
            with_results.extend((self.found.progress() > before).then_some(format));
        }
        // Whatever the format, the binaries after the one that failed never ran.
        if let Some(error) = cargo::failure(&source.text).filter(|_| self.found.failures == failures_before) {
            self.found.fail("cargo bench", format_args!("benchmarks are missing, since cargo says `{error}`"))?;
        }
        if with_results.is_empty() {
            let why = self.why_none(&source, &tried, broken_before);
            bail!("no results in the {} format: {why}", names(&tried, " or "));
        }
        let output = Output { formats: with_results, cut_off: self.found.cut_off };
        self.found.cut_off |= cut_before;
        Ok(output)
    }

    fn read_as(&mut self, source: &Input, format: Format) -> Result<()> {
        let found = &mut self.found;
        found.start_output();
        match format.harness().map(|harness| harness.reader) {
            Some(Reader::Text { read, .. }) => read(&source.text, found),
            Some(Reader::Json { recognises, read }) => {
                let json = source.json().as_ref().map_err(|error| anyhow!("{error}"))?;
                found.cut_off |= json.cut_off;
                if let Some(error) = &json.passed_over {
                    ensure!(source.records().any(recognises), "{error}");
                    found.note(format!("some text is taken for a log and passed over ({error})"));
                }
                json.values.iter().try_for_each(|document| {
                    found.start_document();
                    let mut records = json::records(document).iter().filter(|record| recognises(record));
                    records.try_for_each(|record| read(record, found))
                })
            }
            None => lines::parse(&source.text)?.into_iter().try_for_each(|metric| found.add(metric)),
        }
    }

    fn why_none(&self, source: &Input, tried: &[Format], broken_before: usize) -> String {
        let cut = if self.found.cut_off { "it is cut off, and " } else { "" };
        let broken = &self.found.broken()[broken_before..];
        if let Some(first) = broken.first() {
            return format!("{cut}every benchmark failed, the first being `{}`: {}", first.case, first.failure.reason);
        }
        let others: Vec<Format> = source.recognised().filter(|format| !tried.contains(format)).collect();
        match tried.first().and_then(|format| format.harness()) {
            _ if source.text.trim().is_empty() => "the output is empty".into(),
            _ if self.found.cut_off => "it is cut off before the first result".into(),
            _ if !others.is_empty() => format!("it looks like {}", names(&others, " and ")),
            Some(harness) => harness.advice.into(),
            None => "print `NAME VALUE [UNIT]`, one metric a line".into(),
        }
    }

    /// How many metrics several outputs have had.
    pub fn repeated(&self) -> usize {
        self.found.repeated()
    }

    pub fn finish(self) -> Parsed {
        self.found.finish()
    }
}

impl Input {
    fn json(&self) -> &Result<Documents> {
        self.json.get_or_init(|| json_text::among_logs(&self.text))
    }

    fn records(&self) -> impl Iterator<Item = &Value> {
        self.json().iter().flat_map(|documents| &documents.values).flat_map(json::records)
    }

    fn recognised(&self) -> impl Iterator<Item = Format> {
        Format::value_variants().iter().copied().filter(|format| match format.harness().map(|harness| harness.reader) {
            Some(Reader::Text { recognises, .. }) => recognises(&self.text),
            Some(Reader::Json { recognises, .. }) => self.records().any(recognises),
            None => false,
        })
    }

    fn detect(&self) -> Result<Vec<Format>> {
        let mut recognised: Vec<Format> = self.recognised().collect();
        // vLLM's reader takes SGLang's figures too.
        if recognised.contains(&Format::Sglang) {
            recognised.retain(|format| *format != Format::Vllm);
        }
        let tried = || names(&Format::value_variants()[1..], ", ");
        match self.json() {
            // JSON metrics outside an array are `lines`, which keeps their direction and labels.
            Ok(json)
                if recognised == [Format::CustomJson]
                    && json.values.iter().all(|document| json::elements(document).is_empty())
                    && self.is_lines() =>
            {
                Ok(vec![Format::Lines])
            }
            _ if !recognised.is_empty() => Ok(recognised),
            _ if self.text.lines().any(has_known_unit) => Ok(vec![Format::Lines]),
            Err(error) | Ok(Documents { passed_over: Some(error), .. }) => bail!("{error}"),
            _ if self.is_lines() => Ok(vec![Format::Lines]),
            Ok(documents) if documents.cut_off => {
                bail!("no results: it is cut off before the first (tried {})", tried())
            }
            _ if self.text.trim().is_empty() => bail!("no results: the output is empty (tried {})", tried()),
            Ok(_) => bail!("no results in any format (tried {}); name the format to be told what it needs", tried()),
        }
    }

    /// Any log has a line like `Compiled 12 files`, so this takes one that is a metric beyond doubt,
    /// or nothing but names and numbers.
    fn is_lines(&self) -> bool {
        let lines = || self.text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let is_json = |line: &str| {
            line.starts_with('{')
                && ["\"name\"", "\"metric\""].iter().any(|key| line.contains(key))
                && line.ends_with('}')
        };
        let is_certain = |line| is_json(line) || has_known_unit(line);
        lines().any(is_certain) || (lines().next().is_some() && lines().all(|line| unit_of_metric(line) == Some("")))
    }
}

fn has_known_unit(line: &str) -> bool {
    !line.trim_start().starts_with('#') && unit_of_metric(line).and_then(units::parse).is_some()
}

/// The unit of `NAME VALUE [UNIT]`.
fn unit_of_metric(line: &str) -> Option<&str> {
    let mut words = line.split_whitespace();
    words.nth(1)?.parse::<f64>().ok()?;
    Some(words.next().unwrap_or_default()).filter(|_| words.next().is_none())
}

pub fn names(formats: &[Format], separator: &str) -> String {
    formats.iter().map(Format::to_string).collect::<Vec<_>>().join(separator)
}
