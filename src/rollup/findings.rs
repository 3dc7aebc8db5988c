//! What a report says about steps and variants, beside its verdicts.

use serde::Serialize;

use super::breakdown::{Breakdown, StepSummary};
use super::cost::{Rows, StepCost, costs};
use super::lookup::Lookup;
use super::variants::{Fastest, fastest};
use crate::results::{Results, Sweeps};
use crate::verdict::Report;

#[derive(Debug, Default, Serialize)]
pub struct Findings {
    /// The costliest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub step_costs: Vec<StepCost>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepSummary>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<Fastest>,
}

impl Findings {
    /// `report` is the verdict on `runs`.
    pub fn of<'a>(runs: impl IntoIterator<Item = &'a Results>, report: &Report) -> Self {
        let mut findings = Self::default();
        let runs: Vec<&Results> = runs.into_iter().filter(|results| results.sweeps != Sweeps::default()).collect();
        if runs.is_empty() {
            return findings;
        }
        let rows: Rows = report.rows.iter().map(|row| ((row.device.as_str(), row.name.as_str()), row)).collect();
        for results in runs {
            let (device, sweeps) = (&results.device, &results.sweeps);
            let lookup = Lookup::new(results, sweeps);
            findings
                .step_costs
                .extend(sweeps.steps.iter().flat_map(|step| costs(device, step, &lookup.parts(step), &rows)));
            findings.steps.extend(Breakdown::all(results, sweeps).into_iter().map(|breakdown| breakdown.summary));
            findings.variants.extend(sweeps.comparisons.iter().filter_map(|shape| fastest(device, shape, &lookup)));
        }
        findings.step_costs.sort_by(|a, b| b.step_pct.total_cmp(&a.step_pct));
        findings
    }
}
