//! What a command case says about the memory that it needs.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::case::{Case, Memory, Need, Probe};
use super::forms::OrTable;
use super::plan::Point;
use super::spec::{CaseSpec, MemorySpec};
use super::value::Value;
use super::variables::Variables;

/// The default first probe is this many times smaller than the smallest case, which leaves room
/// for two probes below it.
const FIRST_PROBE_DIVISOR: i64 = 4;
/// Nor is it larger than this: a fraction of a case that will not fit may not fit either.
const LARGEST_FIRST_PROBE: i64 = 16;

/// For each table that is probed, its least value on the probed axis.
pub fn smallest_sizes<'a>(tables: &[CaseSpec], points: impl Iterator<Item = &'a Point>) -> Vec<i64> {
    let mut smallest = vec![i64::MAX; tables.len()];
    for point in points {
        if let Some(OrTable::Table(MemorySpec { probe: Some(axis), .. })) = &tables[point.table].memory
            && let Some(size) = point.variables.find(axis).and_then(Value::whole)
        {
            smallest[point.table] = smallest[point.table].min(size);
        }
    }
    smallest
}

pub fn resolve(table: &Arc<CaseSpec>, point: &Variables, smallest: i64) -> Result<Option<Memory>> {
    let written = match &table.memory {
        None => return Ok(None),
        Some(OrTable::Short(need)) => &MemorySpec { need: Some(need.clone()), ..MemorySpec::default() },
        Some(OrTable::Table(written)) => written,
    };
    let need = match (&written.need, &written.probe) {
        (Some(need), None) => {
            ensure!(written.growth.is_none() && written.from.is_none(), "`growth` and `from` go with `probe`");
            let bytes = need.number(point)?;
            ensure!(bytes >= 0.0, "`{need}` is negative");
            Need::Declared(bytes)
        }
        (None, Some(axis)) => {
            let size = point.get(axis)?.whole().filter(|size| *size > 0 && point.axes.contains_key(axis));
            let size =
                size.with_context(|| format!("`{axis}` must be an axis of whole numbers above 0 to be probed"))?;
            let first =
                written.from.map_or((smallest / FIRST_PROBE_DIVISOR).min(LARGEST_FIRST_PROBE), i64::from).max(1);
            let (axis, growth) = (axis.clone(), written.growth.unwrap_or_default());
            Need::Probed(Probe { axis, size, first, growth, table: table.clone(), point: point.clone() })
        }
        _ => bail!("give either `need` or `probe`"),
    };
    Ok(Some(Memory { need, pool: written.on }))
}

impl Probe {
    /// The same case at another size.
    pub fn case_at(&self, size: i64) -> Result<Case> {
        Ok(self.table.instance(&self.point_at(size))?.0)
    }

    pub fn name_at(&self, size: i64) -> String {
        self.point_at(size).name(&self.table.name)
    }

    fn point_at(&self, size: i64) -> Variables {
        let mut point = self.point.clone();
        point.axes.insert(self.axis.clone(), Value::Integer(size));
        point
    }
}
