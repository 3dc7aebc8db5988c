//! A backtest for a terminal: each metric first, and the scores last, where the eye lands.

use std::collections::HashMap;

use serde::Serialize;

use super::quantity::{count, percent};
use super::table::table;
use super::wording::too_noisy;
use crate::verdict::backtest::{Backtest, MetricScore, SLOWDOWNS_PCT, Suggestion};

/// A backtest, and where its thresholds came from.
#[derive(Serialize)]
pub struct Column {
    pub thresholds: String,
    #[serde(flatten)]
    pub backtest: Backtest,
}

#[derive(Serialize)]
pub struct Suggested {
    #[serde(flatten)]
    pub suggestion: Suggestion,
    #[serde(flatten)]
    pub column: Column,
}

/// Also the document of `--json`.
#[derive(Serialize)]
pub struct Summary {
    pub schema: u32,
    #[serde(flatten)]
    pub current: Column,
    pub compared: Option<Column>,
    pub wanted_false_reds_per_1000: f64,
    pub suggested: Option<Suggested>,
}

pub fn render(summary: &Summary) -> String {
    let Backtest { score, metrics, .. } = &summary.current.backtest;
    if metrics.is_empty() {
        return "No metric in this history is gated, so there is nothing to score.".into();
    }
    let mut parts = vec![metric_table(summary)];
    if score.quiet_trials == 0 {
        parts.push(
            "Nothing to score yet: a metric needs a limit on a quiet night, and three nightlies after it.".into(),
        );
    } else {
        let (trials, runs) = (count(score.quiet_trials, "value"), count(score.runs, "run"));
        parts.push(format!("\nOver {trials} in {runs}, on nights when nothing changed, and without retries:"));
        parts.extend([score_table(summary), advice(summary)]);
    }
    if summary.current.backtest.anchored > 0 {
        let metrics = count(summary.current.backtest.anchored, "metric");
        parts.push(format!(
            "Scored by ratios to an anchor: {metrics}. Only a paired run is that sharp in a pull request."
        ));
    }
    if summary.current.backtest.too_noisy > 0 {
        let number = too_noisy(summary.current.backtest.too_noisy);
        parts.push(format!("{number}: measure those with `run --against`, or set `gated = false` for them."));
    }
    parts.join("\n")
}

fn metric_table(Summary { current, compared, .. }: &Summary) -> String {
    fn key(metric: &MetricScore) -> (&str, &str) {
        (&metric.device, &metric.name)
    }
    let others = compared.iter().flat_map(|column| &column.backtest.metrics);
    let others: HashMap<_, _> = others.map(|metric| (key(metric), metric)).collect();
    let beside = |own: String, other: Option<String>| match compared {
        Some(_) => format!("{own} → {}", or_dash(other)),
        None => own,
    };
    let row = |metric: &MetricScore| {
        let both =
            |cell: fn(&MetricScore) -> String| beside(cell(metric), others.get(&key(metric)).map(|other| cell(other)));
        vec![
            metric.device.clone(),
            metric.name.clone(),
            metric.quiet_trials.to_string(),
            both(|metric| metric.false_reds.to_string()),
            both(|metric| or_dash(metric.smallest_detectable_pct.map(percent))),
            both(|metric| or_dash(metric.threshold_pct.map(percent))),
            if metric.too_noisy { "too noisy" } else { "" }.into(),
        ]
    };
    let header = ["Device", "Metric", "Quiet nights", "False reds", "Smallest detectable", "Next threshold", ""];
    table(&header, &[2, 3, 4, 5], current.backtest.metrics.iter().map(row)).to_string()
}

fn score_table(Summary { current, compared, suggested, .. }: &Summary) -> String {
    let columns = [Some(current), compared.as_ref(), suggested.as_ref().map(|suggested| &suggested.column)];
    let columns: Vec<&Column> = columns.into_iter().flatten().collect();
    let row = |title: &str, cell: &dyn Fn(&Backtest) -> Option<String>| -> Vec<String> {
        [title.into()].into_iter().chain(columns.iter().map(|column| or_dash(cell(&column.backtest)))).collect()
    };
    let rate = |rate: f64| format!("{rate:.2}");
    let mut rows = vec![
        row("False reds per 1000 metrics", &|test| test.score.false_reds_per_1000.map(rate)),
        row("False reds per run", &|test| test.score.false_reds_per_run.map(rate)),
        row("Runs with a false red", &|test| test.score.falsely_red_runs_pct.map(percent)),
        row("Runs with no verdict", &|test| test.score.runs_without_verdict_pct.map(percent)),
    ];
    for (at, pct) in SLOWDOWNS_PCT.iter().enumerate() {
        rows.push(row(&format!("Catches a {pct}% slowdown"), &|test| test.score.catches[at].caught_pct.map(percent)));
    }
    rows.push(row("Reds at real changes", &|test| Some(test.score.reds_at_changes.to_string())));
    rows.push(row("Metrics too noisy to gate", &|test| Some(format!("{} of {}", test.too_noisy, test.metrics.len()))));
    let header: Vec<&str> = [""].into_iter().chain(columns.iter().map(|column| &*column.thresholds)).collect();
    table(&header, &[1, 2, 3], rows).to_string()
}

fn advice(summary: &Summary) -> String {
    let wanted = format!("at most {} false reds per 1000", summary.wanted_false_reds_per_1000);
    let Some(Suggested { suggestion: Suggestion { floor, k, well_founded }, .. }) = summary.suggested else {
        return format!(
            "No floor and k give {wanted} and still catch a 10% slowdown one time in three, so this history cannot \
             gate at that rate. Pair pull requests instead, with `bench-gate run --against base`, and nightlies with \
             `bench-gate run --reference --anchor`."
        );
    };
    let caveat = if well_founded { "" } else { " This history is too short to confirm that rate." };
    format!("For {wanted}, set `floor = {floor:.1}` and `k = {k:.1}`.{caveat}")
}

fn or_dash(cell: Option<String>) -> String {
    cell.unwrap_or_else(|| "-".into())
}
