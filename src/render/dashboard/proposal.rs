//! A pull request's results, to stand on top of history.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::results::{Better, Broken, Metric, Results, Unit};
use crate::verdict::{Row, Verdict};

/// One device's part of the results files that were given.
#[derive(Default)]
pub struct Proposed {
    pub(super) metrics: BTreeMap<String, Proposal>,
    pub(super) broken: Vec<Broken>,
}

#[derive(Clone, Serialize)]
pub struct Proposal {
    time: i64,
    commit: Option<String>,
    value: f64,
    baseline: Option<f64>,
    limit: Option<f64>,
    pub pct: Option<f64>,
    pub verdict: Verdict,
    interval: Option<Interval>,
    explanation: Option<String>,
    flame_graph: Option<String>,
    #[serde(skip)]
    pub unit: Unit,
    #[serde(skip)]
    pub better: Better,
}

#[derive(Clone, Serialize)]
struct Interval {
    low: f64,
    high: f64,
    meaning: &'static str,
}

impl Proposed {
    /// `rows` are the verdicts on the metrics of `results`, in their order. A later file replaces an
    /// earlier one's metrics.
    pub fn add(&mut self, results: &Results, rows: Vec<Row>) {
        for (metric, row) in results.metrics.iter().zip(rows) {
            let proposal = Proposal {
                time: results.time.as_second(),
                commit: results.commit.clone(),
                value: metric.value,
                baseline: row.baseline,
                limit: row.limit,
                pct: row.change_pct,
                verdict: row.verdict,
                interval: interval(metric, &row),
                explanation: row.explanation,
                flame_graph: row.flame_graph,
                unit: metric.unit,
                better: row.better.unwrap_or(metric.better),
            };
            self.metrics.insert(row.name, proposal);
        }
        self.broken.extend(results.broken.iter().cloned());
    }
}

/// The best evidence that there is of how far the value could be off.
fn interval(metric: &Metric, row: &Row) -> Option<Interval> {
    let confidence = row.paired.as_ref().and_then(|paired| {
        let value = |pct: f64| match row.better.unwrap_or(metric.better) {
            Better::Lower => paired.base * (1.0 + pct / 100.0),
            Better::Higher => paired.base / (1.0 + pct / 100.0),
        };
        paired.interval_pct.map(|(low, high)| (vec![value(low), value(high)], "Confidence interval"))
    });
    let attempts = (metric.attempts.len() > 1).then(|| (metric.attempts.clone(), "Range of attempts"));
    let samples = metric.stats.filter(|stats| stats.count > 1);
    let samples = samples.map(|stats| (vec![stats.min, stats.p95], "Samples, least to 95th percentile"));
    let (values, meaning) = confidence.or(attempts).or(samples)?;
    let (low, high) = (values.iter().copied().reduce(f64::min)?, values.into_iter().reduce(f64::max)?);
    (low.is_finite() && high.is_finite()).then_some(Interval { low, high, meaning })
}
