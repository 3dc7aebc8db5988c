//! A disturbed run gives no verdict from history.

use super::Judged;
use crate::verdict::disturbance::Scatter;
use crate::verdict::{Doubt, Row, Verdict};

impl Judged<'_> {
    /// `rows` are those of the results' metrics, in their order.
    pub(super) fn doubt_if_disturbed(&self, rows: &mut [Row]) {
        let by_history = self.results.metrics.iter().zip(rows).filter_map(|(metric, row)| {
            let (baseline, threshold_pct) = row.baseline.zip(row.threshold_pct).filter(|_| row.paired.is_none())?;
            let policy = self.limits.policy(metric, &self.thresholds.rule(&self.results.device, &metric.name));
            Some((row, policy, baseline, threshold_pct, metric.value))
        });
        let (by_history, mut scatter) = (by_history.collect::<Vec<_>>(), Scatter::default());
        for &(_, policy, baseline, threshold_pct, value) in &by_history {
            scatter.add(policy, baseline, threshold_pct, value);
        }
        for (row, policy, baseline, _, value) in by_history {
            if scatter.explains(policy, baseline, value) {
                row.unvouched = true;
                if matches!(row.verdict, Verdict::Regressed | Verdict::Improved) && row.budget.is_none() {
                    (row.verdict, row.doubt) = (Verdict::Inconclusive, Some(Doubt::Disturbed));
                }
            }
        }
    }
}
