//! Every point of every case, and the steps that call them: names only, nothing resolved yet.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, ensure};

use super::matrix::{MOST_CASES, Scope, within_limit};
use super::source::{At, Source, Table};
use super::spec::CaseSpec;
use super::value::Value;
use super::variables::Variables;
use crate::input::toml_file::did_you_mean;
use crate::results::Step;

/// The axis whose values are implementations of one op.
pub const VARIANT: &str = "variant";

/// Bounds the memory that an expansion takes: once for its names, once for its definitions.
pub const MOST_TEXT: usize = 64 << 20;

pub struct Point {
    pub name: String,
    /// Which `[[case]]` it is from.
    pub table: usize,
    pub variables: Variables,
}

impl Point {
    pub fn variant(&self) -> Option<&Value> {
        self.variables.axes.get(VARIANT)
    }
}

#[derive(Default)]
pub struct Plan {
    pub points: Vec<Point>,
    pub steps: Vec<Step>,
    positions: HashMap<String, usize>,
    text: usize,
}

impl Plan {
    pub fn expand(tables: &[CaseSpec], scope: Scope, source: &Source) -> Result<Self> {
        let mut plan = Self::default();
        for (index, table) in tables.iter().enumerate() {
            let added = plan.add_table(index, table, scope).with_context(|| format!("case `{}`", table.name));
            added.map_err(|error| source.error(Table::Case(index), error))?;
        }
        Ok(plan)
    }

    fn add_table(&mut self, index: usize, table: &CaseSpec, scope: Scope) -> Result<()> {
        for variables in table.matrix().points(scope, self.room())? {
            let name = variables.name(&table.name);
            if self.position(&name).is_some() {
                let twice = anyhow!("`{name}` is defined twice; rename a case, or remove a repeated value");
                return Err(twice.context(At::Key("name")));
            }
            self.add(Point { name, table: index, variables })?;
        }
        Ok(())
    }

    /// Does nothing for a point that is there already.
    pub fn add(&mut self, point: Point) -> Result<()> {
        if self.position(&point.name).is_none() {
            within_limit(1.0, self.room())?;
            spend_text(&mut self.text, point.name.len())?;
            self.positions.insert(point.name.clone(), self.points.len());
            self.points.push(point);
        }
        Ok(())
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub fn room(&self) -> usize {
        MOST_CASES.saturating_sub(self.points.len() + self.steps.len())
    }

    /// By the name of a case with variants, the one that the others are compared with. Tables
    /// that share a name share it.
    pub fn reference_variants(&self, tables: &[CaseSpec], source: &Source) -> Result<HashMap<String, Value>> {
        let mut variants: HashMap<&str, Vec<&Value>> = HashMap::new();
        for point in &self.points {
            variants.entry(&tables[point.table].name).or_default().extend(point.variant());
        }
        let mut references = HashMap::new();
        for (index, table) in tables.iter().enumerate() {
            let declared = table.matrix().listed(VARIANT);
            let known = variants.get(table.name.as_str()).into_iter().flatten().copied().chain(declared);
            if let Some(wanted) = &table.reference_variant {
                let found = find_variant(wanted, known).context(At::Key("reference_variant"));
                references.insert(table.name.clone(), found.map_err(|error| source.error(Table::Case(index), error))?);
            } else if let Some(first) = known.into_iter().next() {
                references.entry(table.name.clone()).or_insert_with(|| first.clone());
            }
        }
        Ok(references)
    }
}

fn find_variant<'a>(wanted: &str, known: impl Iterator<Item = &'a Value> + Clone) -> Result<Value> {
    known.clone().find(|variant| variant.to_string() == wanted).cloned().with_context(|| {
        let names: Vec<String> = known.map(Value::to_string).collect();
        let hint = did_you_mean(wanted, names.iter().map(String::as_str));
        format!("`{wanted}` is not a value of the axis `{VARIANT}`{hint}")
    })
}

pub fn spend_text(spent: &mut usize, size: usize) -> Result<()> {
    *spent += size;
    ensure!(*spent <= MOST_TEXT, "the manifest expands past the limit of {} MiB of text; split it", MOST_TEXT >> 20);
    Ok(())
}
