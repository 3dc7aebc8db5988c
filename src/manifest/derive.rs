//! A case's `derive` table: metrics worked out from the ones that it reports.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::expression::Expression;
use crate::input::units;
use crate::results::{Better, Metric, Unit};

/// Metrics worked out from the case's totals, as in `hit_rate = "ready / (ready + late)"`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Derivations(BTreeMap<String, Derivation>);

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
enum Derivation {
    Ratio(Expression),
    Full(Formula),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Formula {
    value: Expression,
    /// The unit of `value`, whose inputs are in seconds and bytes. By default, a ratio.
    unit: Option<Spelling>,
    /// Stating it gates the metric. Without a direction it is only tracked.
    better: Option<Better>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct Spelling(String);

impl Derivations {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds to one attempt's metrics those that have a value, which one with a zero divisor has not.
    pub fn apply(&self, metrics: &mut Vec<Metric>) -> Result<()> {
        let derived = self.0.iter().filter_map(|(name, derivation)| derivation.evaluate(name, metrics).transpose());
        let derived: Vec<Metric> = derived.collect::<Result<_>>()?;
        metrics.extend(derived);
        Ok(())
    }
}

impl Derivation {
    fn evaluate(&self, name: &str, reported: &[Metric]) -> Result<Option<Metric>> {
        let (expression, spelling, better) = match self {
            Self::Ratio(expression) => (expression, None, None),
            Self::Full(formula) => (&formula.value, formula.unit.as_ref(), formula.better),
        };
        let find = |wanted: &str| reported.iter().find(|metric| metric.name == wanted);
        ensure!(find(name).is_none(), "derive.{name}: the case already reports a metric of that name; rename one");
        let mut inconclusive = None;
        for input in expression.names() {
            let Some(metric) = find(input) else {
                let likeness = |metric: &&Metric| strsim::levenshtein(input, &metric.name);
                let nearest = reported.iter().min_by_key(likeness).map_or("", |metric| &metric.name);
                bail!(
                    "derive.{name}: the case reported no `{input}`; the nearest is `{nearest}`. \
                     Report it even when it is zero, and put a name with a `/` in backticks"
                );
            };
            inconclusive = inconclusive.or_else(|| metric.inconclusive.clone());
        }
        let (unit, factor) = spelling.and_then(|spelling| units::parse(&spelling.0)).unwrap_or((Unit::Ratio, 1.0));
        let value = expression.real(|input| find(input).map(|metric| metric.value)).map(|value| value * factor);
        Ok(value.ok().filter(|value| value.is_finite()).map(|value| Metric {
            better: better.unwrap_or(unit.better()),
            gated: better.is_some(),
            inconclusive,
            ..Metric::new(name, value, unit)
        }))
    }
}

impl TryFrom<String> for Spelling {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match units::parse(&text) {
            Some(_) => Ok(Self(text)),
            None => Err(format!("unknown unit `{text}`; use one such as s, B, tok/s, ratio or count")),
        }
    }
}

// A derived untagged enum would hide what is wrong with the expression or the table.
impl<'de> Deserialize<'de> for Derivation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EitherForm)
    }
}

struct EitherForm;

impl<'de> Visitor<'de> for EitherForm {
    type Value = Derivation;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(r#"an expression such as "ready / (ready + late)", or a table with `value`"#)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Derivation, E> {
        text.parse().map(Derivation::Ratio).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Derivation, A::Error> {
        Formula::deserialize(MapAccessDeserializer::new(table)).map(Derivation::Full)
    }
}
