//! The axis whose values are implementations of one op.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::case::{Case, Workload};
use super::plan::{Plan, Point};
use super::source::{At, Source, Table};
use super::spec::CaseSpec;
use super::value::Value;
use super::variables::Variables;
use crate::input::toml_file::did_you_mean;
use crate::results::{Comparison, Variant};

pub const VARIANT: &str = "variant";

/// By a table's name, the variant that the others are compared with. Tables that share a name share it.
pub type References = HashMap<String, Value>;

/// The points that differ only in their variant.
pub struct Shape {
    /// Without the variant.
    name: String,
    pub positions: Vec<usize>,
}

fn variant(point: &Point) -> Option<&Value> {
    point.variables.axes.get(VARIANT)
}

pub fn references(plan: &Plan, tables: &[CaseSpec], source: &Source) -> Result<References> {
    let mut planned: HashMap<&str, Vec<&Value>> = HashMap::new();
    for point in &plan.points {
        planned.entry(&tables[point.table].name).or_default().extend(variant(point));
    }
    let mut references = References::new();
    for (index, table) in tables.iter().enumerate() {
        // A table that only schedules call has no points yet.
        let listed = table.matrix().listed(VARIANT);
        let mut known = planned.get(table.name.as_str()).into_iter().flatten().copied().chain(listed);
        if let Some(wanted) = &table.reference_variant {
            let found = find(wanted, known).context(At::Key("reference_variant"));
            references.insert(table.name.clone(), found.map_err(|error| source.error(Table::Case(index), error))?);
        } else if let Some(first) = known.next() {
            references.entry(table.name.clone()).or_insert_with(|| first.clone());
        }
    }
    Ok(references)
}

fn find<'a>(wanted: &str, known: impl Iterator<Item = &'a Value> + Clone) -> Result<Value> {
    known.clone().find(|variant| variant.to_string() == wanted).cloned().with_context(|| {
        let names: Vec<String> = known.map(Value::to_string).collect();
        let hint = did_you_mean(wanted, names.iter().map(String::as_str));
        format!("`{wanted}` is not a value of the axis `{VARIANT}`{hint}")
    })
}

/// Tells an op which call to check its results against. That variant need not be selected, and may be in another table.
pub fn set_reference(case: &mut Case, tables: &[CaseSpec], references: &References) -> Result<()> {
    let name = case.table_name().to_owned();
    let (Workload::Op(op), Some(reference)) = (&mut case.workload, references.get(&name)) else { return Ok(()) };
    let mut point = Variables { axes: op.call.axes.clone(), model: op.call.model.clone().into() };
    if op.tolerance.is_none()
        || point.axes.insert(VARIANT.into(), reference.clone()).is_none_or(|own| own == *reference)
    {
        return Ok(());
    }
    let same_name = || tables.iter().filter(|table| table.name == name);
    let table = same_name().find(|table| table.matrix().listed(VARIANT).contains(reference)).or(same_name().next());
    op.reference = table.and_then(|table| table.python.as_ref()).map(|python| python.call(&point)).transpose()?;
    Ok(())
}

/// In the manifest's order.
pub fn shapes(plan: &Plan, tables: &[CaseSpec]) -> Vec<Shape> {
    let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
    for (position, point) in plan.points.iter().enumerate().filter(|(_, point)| variant(point).is_some()) {
        let mut shape = point.variables.clone();
        shape.axes.remove(VARIANT);
        by_name.entry(shape.name(&tables[point.table].name)).or_default().push(position);
    }
    let mut shapes: Vec<Shape> = by_name.into_iter().map(|(name, positions)| Shape { name, positions }).collect();
    shapes.sort_by_key(|shape| shape.positions.first().copied());
    shapes
}

impl Shape {
    /// `None` unless at least two of its variants are chosen.
    pub fn comparison(
        self,
        plan: &Plan,
        chosen: &[bool],
        tables: &[CaseSpec],
        references: &References,
    ) -> Option<Comparison> {
        let points: Vec<&Point> = self.positions.iter().filter(|&&at| chosen[at]).map(|&at| &plan.points[at]).collect();
        let [first, _, ..] = points[..] else { return None };
        let reference = references.get(&tables[first.table].name)?.to_string();
        let entry = |point: &&Point| Some(Variant { name: variant(point)?.to_string(), case: point.name.clone() });
        Some(Comparison { shape: self.name, reference, variants: points.iter().filter_map(entry).collect() })
    }
}
