//! Every point of every case, and the steps that call them: names only, nothing resolved yet.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, ensure};

use super::matrix::{MOST_CASES, Scope, within_limit};
use super::source::{At, Source, Table};
use super::spec::CaseSpec;
use super::variables::Variables;
use crate::results::Step;

/// Bounds the memory that an expansion takes: once for its names, once for its definitions.
const MOST_TEXT: usize = 64 << 20;

pub struct Point {
    pub name: String,
    /// Which `[[case]]` it is from.
    pub table: usize,
    pub variables: Variables,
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
}

pub fn spend_text(spent: &mut usize, size: usize) -> Result<()> {
    *spent += size;
    ensure!(*spent <= MOST_TEXT, "the manifest expands past the limit of {} MiB of text; split it", MOST_TEXT >> 20);
    Ok(())
}
