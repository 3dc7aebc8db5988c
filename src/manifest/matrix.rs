//! A case's or a schedule's axes, expanded into points.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::expression::Expression;
use super::forms::{OrList, OrTable};
use super::models::{CONTEXT_LENGTH, Registry};
use super::source::At;
use super::template::is_name;
use super::value::Value;
use super::variables::{MODEL, Variables};
use crate::input::glob::Glob;
use crate::input::toml_file::did_you_mean;

pub const MOST_CASES: usize = 100_000;
const MOST_AXES: usize = 32;
const LONGEST_VALUE: usize = 1024;

pub type Axis = OrTable<OrList<Value>, PowersOfTwo>;
/// Values for some of a matrix's axes.
pub type Pattern = BTreeMap<String, OrList<Value>>;

/// The powers of two from one number to another, both included.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PowersOfTwo {
    from: Expression,
    /// Default: the model's context length.
    to: Option<Expression>,
    /// `false` goes on past the model's context length.
    capped: Option<bool>,
}

#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub axes: &'a BTreeMap<String, Axis>,
    pub models: &'a [String],
    pub include: &'a [Pattern],
    pub exclude: &'a [Pattern],
}

/// What a matrix is expanded in.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub registry: &'a Registry,
    /// From the command line.
    pub overrides: &'a Pattern,
}

impl<'a> Matrix<'a> {
    /// Without `matrix`, the first of `include` names the axes.
    pub fn axis_names(self) -> Vec<&'a str> {
        let included = self.include.first().filter(|_| self.axes.is_empty()).into_iter().flat_map(Pattern::keys);
        let plain = self.axes.keys().chain(included).map(String::as_str);
        let model = (!self.models.is_empty()).then_some(MODEL);
        model.into_iter().chain(plain.filter(|axis| Some(*axis) != model)).collect()
    }

    pub fn validate(self) -> Result<()> {
        let axes = self.axis_names();
        self.validate_axes(&axes).context(At::Key("matrix"))?;
        for (index, pattern) in self.exclude.iter().enumerate() {
            validate_pattern(pattern, &axes).context(At::Entry("exclude", index))?;
        }
        for (index, pattern) in self.include.iter().enumerate() {
            let unset = axes.iter().find(|axis| !pattern.contains_key(**axis) && self.lists_nothing(axis));
            let complete = unset.map_or(Ok(()), |axis| bail!("it needs a value for `{axis}`"));
            validate_pattern(pattern, &axes).and(complete).context(At::Entry("include", index))?;
        }
        Ok(())
    }

    fn validate_axes(self, axes: &[&str]) -> Result<()> {
        ensure!(axes.len() <= MOST_AXES, "it has more than the limit of {MOST_AXES} axes");
        ensure!(self.models.is_empty() || !self.axes.contains_key(MODEL), "`models` is the axis `model` already");
        if let Some(axis) = axes.iter().find(|axis| !is_name(axis)) {
            bail!("`{axis}` cannot name an axis; use letters, digits, `_` and `-`, starting with a letter");
        }
        self.axes.values().try_for_each(|axis| match axis {
            OrTable::Short(values) => validate_values(values),
            OrTable::Table(_) => Ok(()),
        })
    }

    fn lists_nothing(self, axis: &str) -> bool {
        match self.axes.get(axis) {
            Some(OrTable::Short(values)) => values.items().is_empty(),
            Some(OrTable::Table(_)) => false,
            None => !self.is_model_axis(axis),
        }
    }

    /// The values written out for `axis` in `matrix`.
    pub fn listed(self, axis: &str) -> &'a [Value] {
        match self.axes.get(axis) {
            Some(OrTable::Short(values)) => values.items(),
            _ => &[],
        }
    }

    /// True of a range, and of an axis left empty for a schedule to fill.
    pub fn takes_numbers(self, axis: &str) -> bool {
        let included = self.include.iter().filter_map(|pinned| pinned.get(axis)).flat_map(OrList::items);
        let mut values = self.listed(axis).iter().chain(included);
        let is_plain_axis = self.axis_names().contains(&axis) && !self.is_model_axis(axis);
        is_plain_axis && values.all(|value| matches!(value, Value::Integer(_) | Value::Real(_)))
    }

    /// The values of `axis`, those of `include` too.
    pub fn all_values(self, axis: &str, start: &Variables, scope: Scope) -> Result<Vec<Value>> {
        let mut values = self.values(axis, &Pattern::new(), start, scope)?;
        for pinned in self.include.iter().filter(|pinned| pinned.contains_key(axis)) {
            values.extend(self.values(axis, pinned, start, scope)?);
        }
        Ok(values)
    }

    pub fn is_model_axis(self, axis: &str) -> bool {
        axis == MODEL && !self.models.is_empty()
    }

    /// Every point, models outermost. More than `room` of them is refused before any is made.
    pub fn points(self, scope: Scope, room: usize) -> Result<Vec<Variables>> {
        let mut points = self.product(&Pattern::new(), scope, room)?;
        points.retain(|point| !self.excludes(point));
        if self.include.is_empty() {
            return Ok(points);
        }
        let mut seen: HashSet<String> = points.iter().map(|point| point.name("")).collect();
        for pinned in self.include {
            let more = self.product(pinned, scope, room - points.len())?;
            points.extend(more.into_iter().filter(|point| seen.insert(point.name(""))));
        }
        Ok(points)
    }

    pub fn excludes(self, point: &Variables) -> bool {
        self.exclude.iter().any(|pattern| matches(pattern, point))
    }

    fn product(self, pinned: &Pattern, scope: Scope, room: usize) -> Result<Vec<Variables>> {
        let mut grids = Vec::new();
        let mut count = 0.0;
        for start in self.starts(pinned, scope).context(At::Key("models"))? {
            let axes = self.axis_names().into_iter().filter(|axis| !self.is_model_axis(axis));
            let lists = axes.map(|axis| Ok((axis, self.values(axis, pinned, &start, scope)?)));
            let lists: Vec<(&str, Vec<Value>)> = lists.collect::<Result<_>>().context(At::Key("matrix"))?;
            let size: f64 = lists.iter().map(|(_, values)| values.len() as f64).product();
            count += size;
            within_limit(count, room).context(At::Key("matrix"))?;
            grids.extend((size > 0.0).then_some((start, lists, size as usize)));
        }
        let points = grids.iter().flat_map(|(start, lists, size)| (0..*size).map(|index| nth(start, lists, index)));
        Ok(points.collect())
    }

    /// A point for each model, or one without a model.
    fn starts(self, pinned: &Pattern, scope: Scope) -> Result<Vec<Variables>> {
        if self.models.is_empty() {
            return Ok(vec![Variables::default()]);
        }
        let models = self.values(MODEL, pinned, &Variables::default(), scope)?;
        let start = |name: Value| {
            let model = scope.registry.get(&name.to_string())?.clone();
            Ok(Variables { model, ..Variables::from_iter([(MODEL, name)]) })
        };
        models.into_iter().map(start).collect()
    }

    /// An override replaces the matrix's values, and narrows those that an `include` pins.
    fn values(self, axis: &str, pinned: &Pattern, start: &Variables, scope: Scope) -> Result<Vec<Value>> {
        let models = |globs: Vec<String>| -> Result<Vec<Value>> {
            Ok(scope.registry.matching(globs)?.into_iter().map(|name| Value::Text(name.to_owned())).collect())
        };
        let listed = |values: &OrList<Value>| match self.is_model_axis(axis) {
            true => models(values.items().iter().map(Value::to_string).collect()),
            false => Ok(values.items().to_vec()),
        };
        match (pinned.get(axis), scope.overrides.get(axis), self.axes.get(axis)) {
            (Some(pinned), Some(wanted), _) => {
                Ok(listed(pinned)?.into_iter().filter(|value| admits(wanted, value)).collect())
            }
            (Some(values), ..) | (_, Some(values), _) | (.., Some(OrTable::Short(values))) => listed(values),
            (.., Some(OrTable::Table(range))) => range.values(start).with_context(|| format!("axis `{axis}`")),
            (.., None) if self.is_model_axis(axis) => models(self.models.to_vec()),
            (.., None) => Ok(Vec::new()),
        }
    }
}

impl PowersOfTwo {
    fn values(&self, start: &Variables) -> Result<Vec<Value>> {
        let from = self.from.integer(start)?;
        let to = self.to.as_ref().map(|to| to.integer(start)).transpose()?;
        let context = start.find(CONTEXT_LENGTH).and_then(Value::whole).filter(|_| self.capped != Some(false));
        ensure!(from > 0 && from.count_ones() == 1, "`from` is {from}, which is not a power of two");
        ensure!(to.is_none_or(|to| to >= from), "`to` is below `from`");
        let last = to.into_iter().chain(context).min();
        let last = last.with_context(|| format!("the range needs `to`, or a model with `{CONTEXT_LENGTH}`"))?;
        let powers = std::iter::successors(Some(from), |power| power.checked_mul(2));
        Ok(powers.take_while(|power| *power <= last).map(Value::Integer).collect())
    }
}

/// Point `index` of a grid whose last axis changes fastest.
fn nth(start: &Variables, lists: &[(&str, Vec<Value>)], mut index: usize) -> Variables {
    let mut point = start.clone();
    for (axis, values) in lists.iter().rev() {
        point.axes.insert((*axis).to_owned(), values[index % values.len()].clone());
        index /= values.len();
    }
    point
}

pub fn within_limit(count: f64, room: usize) -> Result<()> {
    ensure!(
        count <= room as f64,
        "it takes the manifest to {} cases or more, past the limit of {MOST_CASES}; shorten an axis or split the manifest",
        count + (MOST_CASES - room) as f64
    );
    Ok(())
}

pub fn validate_pattern(pattern: &Pattern, axes: &[&str]) -> Result<()> {
    ensure!(!pattern.is_empty(), "it is empty; give a value for at least one axis");
    for (axis, values) in pattern {
        ensure!(axes.contains(&axis.as_str()), "there is no axis `{axis}`{}", did_you_mean(axis, axes.iter().copied()));
        validate_values(values)?;
    }
    Ok(())
}

fn validate_values(values: &OrList<Value>) -> Result<()> {
    let too_long = values.items().iter().any(|value| matches!(value, Value::Text(text) if text.len() > LONGEST_VALUE));
    ensure!(!too_long, "a value is longer than the limit of {LONGEST_VALUE} bytes");
    Ok(())
}

pub fn matches(pattern: &Pattern, point: &Variables) -> bool {
    pattern.iter().all(|(axis, wanted)| point.axes.get(axis).is_some_and(|value| admits(wanted, value)))
}

/// Text is a glob.
fn admits(wanted: &OrList<Value>, value: &Value) -> bool {
    wanted.items().iter().any(|wanted| match wanted {
        Value::Text(glob) if glob.contains('*') => Glob::new(glob).matches(&value.to_string()),
        _ => wanted.agrees_with(value),
    })
}
