//! What a kernel's change costs the steps that call it.

use std::collections::HashMap;

use serde::Serialize;

use super::lookup::{Part, sum};
use super::total::total_name;
use crate::results::{Metric, Step};
use crate::verdict::{Row, Verdict};

#[derive(Debug, Serialize)]
pub struct StepCost {
    pub device: String,
    pub step: String,
    pub op: String,
    pub metric: String,
    pub calls: u64,
    /// The metric's own change. Positive when worse.
    pub change_pct: f64,
    /// In seconds a step.
    pub cost: f64,
    /// As a share of the step's time before the change.
    pub step_pct: f64,
}

/// Rows by device and metric.
pub type Rows<'a> = HashMap<(&'a str, &'a str), &'a Row>;

/// For the parts that moved. Where the total moved, for all of them: it may be many small changes.
pub fn costs(device: &str, step: &Step, parts: &[Part], rows: &Rows) -> Vec<StepCost> {
    let row = |name: &str| rows.get(&(device, name)).copied();
    let moved = |row: &Row| matches!(row.verdict, Verdict::Regressed | Verdict::Accepted | Verdict::Improved);
    let total_moved = row(&total_name(&step.name)).is_some_and(moved);
    let before = sum(parts, |metric: &Metric| row(&metric.name).and_then(|row| row.baseline).unwrap_or(metric.value));
    let cost = |part: &Part| {
        let row = row(&part.metric.name).filter(|row| total_moved || moved(row))?;
        let change_pct = row.change_pct.filter(|pct| *pct != 0.0)?;
        // From the change and not the values, since a paired change is a ratio of its own.
        let cost = part.count as f64 * row.baseline? * change_pct / 100.0;
        Some(StepCost {
            device: device.to_owned(),
            step: step.name.clone(),
            op: part.op.to_owned(),
            metric: row.name.clone(),
            calls: part.count,
            change_pct,
            cost,
            step_pct: Some(100.0 * cost / before).filter(|pct| pct.is_finite())?,
        })
    };
    parts.iter().filter_map(cost).collect()
}
