//! One line, told apart from the log around it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::formats::findings::storable;
use crate::formats::number::subject_of;
use crate::input::units;
use crate::results::{Better, Unit};

const LONGEST_NAME: usize = 1024;
const MOST_LABELS: usize = 8;
/// What programs print for a number that they do not have.
const ABSENT: [&str; 6] = ["n/a", "na", "null", "none", "nil", "undefined"];

pub type Labels = BTreeMap<String, String>;

#[derive(Default)]
pub struct Entry {
    pub name: String,
    pub unit: Option<Unit>,
    /// What the unit counts. `None` if the line gives no unit.
    pub subject: Option<String>,
    /// Of its unit.
    pub spelling: String,
    /// In the stored unit. `None` for a window that is counted and not timed.
    pub value: Option<f64>,
    pub items: Option<f64>,
    /// Whether it says if it is valid.
    pub is_window: bool,
    pub source: Source,
    /// The value of the label that `source` shares its time across.
    pub sharer: Option<String>,
    pub traits: Traits,
}

/// Which of a name's addends a line belongs to.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub labels: Labels,
    pub worker: Option<String>,
    /// A label, left out of `labels`, whose values all report the same stretch of time.
    pub shared: Option<String>,
}

/// What any line of a name may state for all of them.
#[derive(Default)]
pub struct Traits {
    pub better: Option<Better>,
    pub gated: Option<bool>,
    pub parent: Option<String>,
    pub inconclusive: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonLine {
    #[serde(alias = "metric")]
    name: String,
    value: Option<f64>,
    unit: Option<String>,
    better: Option<Better>,
    gated: Option<bool>,
    parent: Option<String>,
    #[serde(default)]
    labels: BTreeMap<String, Value>,
    worker: Option<Value>,
    shared: Option<String>,
    items: Option<f64>,
    valid: Option<bool>,
    inconclusive: Option<String>,
}

/// `None` for a line that is not meant as a metric.
pub fn parse(line: &str) -> Result<Option<Entry>> {
    // Files joined with `cat` keep their byte order marks.
    let line = line.trim_start_matches('\u{feff}');
    let Some(mut entry) = (if line.starts_with('{') { json(line)? } else { words(line)? }) else { return Ok(None) };
    ensure!(!entry.name.trim().is_empty(), "the name is empty");
    let texts = [&mut entry.name].into_iter().chain(&mut entry.traits.parent).chain(entry.source.labels.values_mut());
    texts.filter(|text| text.len() > LONGEST_NAME).for_each(|text| *text = storable(text, LONGEST_NAME));
    let keys: usize = entry.source.labels.keys().map(String::len).sum();
    ensure!(keys <= LONGEST_NAME, "its labels' keys are longer than the limit of {LONGEST_NAME} bytes");
    ensure!(entry.value.is_none_or(f64::is_finite), "the value is not a finite number");
    Ok(Some(entry))
}

fn words(line: &str) -> Result<Option<Entry>> {
    let mut fields: Vec<&str> = line.split_whitespace().take_while(|field| !field.starts_with('#')).take(7).collect();
    let better = match fields[..] {
        [_, _, .., "higher"] => Some(Better::Higher),
        [_, _, .., "lower"] => Some(Better::Lower),
        _ => None,
    };
    fields.truncate(fields.len() - usize::from(better.is_some()));
    let phrase = fields.get(2..).unwrap_or_default().join(" ");
    let (name, (number, spelling)) = match fields[..] {
        [name, quantity] => (name, split_quantity(quantity)),
        [name, number, spelling] => (name, (number, Some(spelling))),
        [name, number, _, "per", _]
            if is_numeral(number) && units::parse(&phrase).is_some_and(|it| it.0.is_speed()) =>
        {
            (name, (number, Some(&*phrase)))
        }
        [_, whole, rest, spelling] if is_numeral(whole) && is_numeral(rest) && units::parse(spelling).is_some() => {
            bail!("give one value a line, with no space in it")
        }
        _ => return Ok(None),
    };
    let Some(value) = value(number, spelling)? else { return Ok(None) };
    let (unit, factor) = unit(spelling)?;
    Ok(Some(Entry {
        name: name.into(),
        unit: Some(unit),
        subject: spelling.map(subject_of),
        value: Some(value * factor),
        traits: Traits { better, ..Traits::default() },
        spelling: spelling.unwrap_or_default().into(),
        ..Entry::default()
    }))
}

/// Splits `12.5ms`, and leaves `1e3` and `3rd` whole.
fn split_quantity(text: &str) -> (&str, Option<&str>) {
    let end = text.find(|c: char| !c.is_ascii_digit() && !"+-.,eE".contains(c)).unwrap_or(text.len());
    match text.split_at(end) {
        (number, spelling) if is_numeral(number) && !spelling.is_empty() && units::parse(spelling).is_some() => {
            (number, Some(spelling))
        }
        _ => (text, None),
    }
}

fn is_numeral(text: &str) -> bool {
    text.trim_start_matches(['+', '-', '−', '.']).starts_with(|c: char| c.is_ascii_digit())
}

/// `None` for a word, which makes its line part of the log.
fn value(text: &str, spelling: Option<&str>) -> Result<Option<f64>> {
    if let Ok(value) = text.replace('−', "-").parse() {
        return Ok(Some(value));
    }
    let lower = text.to_lowercase();
    if lower.trim_start_matches('-').starts_with("nan(") || lower.contains(".#") {
        return Ok(Some(f64::NAN));
    }
    let has_unit = spelling.is_some_and(|spelling| units::parse(spelling).is_some());
    let is_grouped =
        text.contains([',', '_', '\'']) && text.chars().all(|c| c.is_ascii_digit() || "+-.,_'".contains(c));
    let meant_as_number = match spelling {
        Some(_) => has_unit && (is_numeral(text) || ABSENT.contains(&lower.as_str())),
        None => is_grouped && is_numeral(text),
    };
    ensure!(!meant_as_number, "`{text}` is not a number; write it like 1234.5, with a point and no separators");
    Ok(None)
}

fn unit(spelling: Option<&str>) -> Result<(Unit, f64)> {
    let Some(spelling) = spelling.filter(|spelling| !spelling.is_empty()) else { return Ok((Unit::Count, 1.0)) };
    let unscaled_rate = || (units::direction(spelling) == Some(Better::Higher)).then_some((Unit::Count, 1.0));
    units::parse(spelling).or_else(unscaled_rate).with_context(|| {
        format!(
            "unknown unit `{spelling}`; use one such as ms, MiB, tok/s or %, or none for a count. \
             If this line is no metric, write the metrics to the file that BENCH_GATE_METRICS names"
        )
    })
}

fn json(line: &str) -> Result<Option<Entry>> {
    let object = match serde_json::from_str::<Value>(line) {
        Ok(object) => object,
        Err(_) if !["\"name\"", "'name'", "{\"metric\""].iter().any(|key| line.contains(key)) => return Ok(None),
        Err(_) if line.contains("NaN") || line.contains("Infinity") => bail!("the value is not a finite number"),
        Err(error) => bail!("it is not JSON from column {}; write one whole object a line", error.column()),
    };
    // A structured log has names too, but no value.
    let has = |key| object.get(key).is_some();
    let is_bare_pair = has("metric") && has("value") && object.as_object().is_some_and(|fields| fields.len() == 2);
    if !(is_bare_pair || has("name") && (has("value") || has("unit") || has("valid")) || has("value") && has("unit")) {
        return Ok(None);
    }
    JsonLine::deserialize(object)?.into_entry().map(Some)
}

impl JsonLine {
    fn into_entry(self) -> Result<Entry> {
        let (unit, factor) = unit(self.unit.as_deref())?;
        let value = match self.valid {
            Some(false) => None,
            _ => Some(factor * self.value.context("the value is missing or not a finite number")?),
        };
        ensure!(
            self.items.is_none() || value.is_none() || unit == Unit::Seconds,
            "`items` needs a value that is a time"
        );
        ensure!(self.labels.len() <= MOST_LABELS, "it has more than the limit of {MOST_LABELS} labels");
        ensure!(self.parent.as_ref() != Some(&self.name), "a metric cannot be its own parent");
        let labels = self.labels.into_iter().map(|(key, value)| Ok((key, label(value)?)));
        let mut labels: Labels = labels.collect::<Result<_>>()?;
        let sharer = self.shared.as_ref().map(|key| {
            labels.remove(key).with_context(|| format!("`shared` names `{key}`, which is not one of its labels"))
        });
        let Self { better, gated, parent, inconclusive, .. } = self;
        Ok(Entry {
            name: self.name,
            unit: (value.is_some() || self.unit.is_some()).then_some(unit),
            subject: self.unit.as_deref().filter(|unit| !unit.is_empty()).map(subject_of),
            spelling: self.unit.unwrap_or_default(),
            value,
            items: self.items,
            is_window: self.valid.is_some(),
            sharer: sharer.transpose()?,
            source: Source { labels, worker: self.worker.map(label).transpose()?, shared: self.shared },
            traits: Traits { better, gated, parent, inconclusive },
        })
    }
}

fn label(value: Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => bail!("a label or worker is a string or a number"),
    }
}
