//! Finds the case that measures one call of a schedule.

use anyhow::{Context, Result};

use super::expression::Expression;
use super::matrix::Scope;
use super::plan::{Plan, Point};
use super::spec::{CallSpec, CaseSpec};
use super::value::Value;
use super::variables::{Fields, Variables};
use super::variants::{References, VARIANT};
use crate::input::toml_file::did_you_mean;

/// A point, or why no case measures the call. That is a gap in the step, not a mistake.
pub type Bound = Result<Point, String>;

#[derive(Clone, Copy)]
pub struct Binder<'a> {
    pub tables: &'a [CaseSpec],
    pub references: &'a References,
    pub scope: Scope<'a>,
}

impl Binder<'_> {
    /// The call's shape in this step. A string is an expression, unless it names nothing that the
    /// step knows and its axis is not one of numbers.
    pub fn shape(self, call: &CallSpec, step: &Variables) -> Result<Fields> {
        let resolve = |axis: &str, written: &Value| {
            let text = match written {
                Value::Text(text) => text,
                // A tracer may write a size as `4096.0`, which must not make a second case.
                Value::Real(_) => return Ok(written.whole().map_or_else(|| written.clone(), Value::Integer)),
                _ => return Ok(written.clone()),
            };
            if let Some(value) = step.find(text) {
                return Ok(value.clone());
            }
            let is_known = |name: &str| step.find(name).is_some();
            match text.parse::<Expression>() {
                Ok(expression) if expression.names().into_iter().any(is_known) || self.takes_numbers(call, axis) => {
                    expression.integer(step).map(Value::Integer)
                }
                Err(problem) if self.takes_numbers(call, axis) => Err(anyhow::Error::msg(problem)),
                _ => step.fill(text).map(|text| Value::typed(&text)),
            }
        };
        let values = call.shape.iter().map(|(axis, written)| {
            Ok((axis.clone(), resolve(axis, written).with_context(|| format!("shape `{axis}`"))?))
        });
        values.collect()
    }

    fn takes_numbers(self, call: &CallSpec, axis: &str) -> bool {
        let mut tables = self.tables.iter().filter(|table| table.name == call.op);
        tables.any(|table| table.matrix().takes_numbers(axis))
    }

    /// Of the tables called `op`, one that has this point already, or else the first that can take it.
    pub fn bind(self, op: &str, shape: &Fields, step: &Variables, plan: &Plan) -> Result<Bound> {
        let named = self.tables.iter().enumerate().filter(|(_, table)| table.name == op);
        let tried = named.map(|(index, _)| self.bind_table(index, shape, step)).collect::<Result<Vec<Bound>>>()?;
        let rank = |bound: &Bound| bound.as_ref().map_or(2, |point| u8::from(plan.position(&point.name).is_none()));
        Ok(tried.into_iter().min_by_key(rank).unwrap_or_else(|| {
            let hint = did_you_mean(op, self.tables.iter().map(|table| table.name.as_str()));
            Err(format!("no case is called `{op}`{hint}"))
        }))
    }

    fn bind_table(self, index: usize, shape: &Fields, step: &Variables) -> Result<Bound> {
        let table = &self.tables[index];
        let (op, matrix) = (&table.name, table.matrix());
        let mut point = Variables::default();
        // The model comes first, since a range may depend on it.
        for axis in matrix.axis_names() {
            let listed = matrix.all_values(axis, &point, self.scope)?;
            let only = listed.first().filter(|first| listed.iter().all(|value| value == *first));
            let reference = self.references.get(op).filter(|_| axis == VARIANT);
            let Some(value) = shape.get(axis).or(step.axes.get(axis)).or(reference).or(only) else {
                return Ok(Err(format!("the call gives no `{axis}`, which case `{op}` needs")));
            };
            // A case can run at any size, but only on the models and kinds that it lists.
            let is_size = matches!(value, Value::Integer(_) | Value::Real(_)) && matrix.takes_numbers(axis);
            let Some(value) = listed.iter().find(|known| known.agrees_with(value)).or(is_size.then_some(value)) else {
                return Ok(Err(format!("case `{op}` does not list {axis}={value}")));
            };
            if matrix.is_model_axis(axis) {
                point.model = self.scope.registry.get(&value.to_string())?.clone();
            }
            point.axes.insert(axis.to_owned(), value.clone());
        }
        let differs = |(axis, value): &(&String, &Value)| !point.find(axis).is_some_and(|own| own.agrees_with(value));
        if let Some((axis, value)) = shape.iter().find(differs) {
            return Ok(Err(format!("case `{op}` has no axis to take {axis}={value}")));
        }
        let name = point.name(op);
        Ok(match matrix.excludes(&point) {
            true => Err(format!("`{name}` is excluded")),
            false => Ok(Point { name, table: index, variables: point }),
        })
    }
}
