//! Metrics that were not compared well enough for a green, each kind with its way out.

use super::remarks::sentence;
use crate::results::common_prefix;
use crate::verdict::{Doubt, Row, Severity, VISIBLE_SLOWDOWN_PCT, Verdict};

const CONFIRM: &str = "Measure it beside the base commit: `bench-gate run --confirm base`";

/// `rows` are one device's.
pub(super) fn remarks(rows: &[Row]) -> Vec<(Severity, String)> {
    let mut remarks = Vec::new();
    for doubt in
        [Doubt::Missing, Doubt::Untrusted, Doubt::WideInterval, Doubt::Disturbed, Doubt::FarWorse, Doubt::Stale]
    {
        let rows: Vec<&Row> = rows.iter().filter(|row| row.doubt == Some(doubt)).collect();
        let Some(first) = rows.first() else { continue };
        let names = sentence(rows.iter().map(|row| &*row.name));
        let text = match doubt {
            Doubt::Missing => format!(
                "Gated, and no longer reported: {names}. If that is meant, add to a commit's message: \
                 `Bench-Accept: {} removed REASON`.",
                glob_over(&rows)
            ),
            Doubt::Untrusted if first.paired.is_some() => {
                format!("The pairs cannot be trusted for {names}. Fix the problems listed, and run again.")
            }
            Doubt::Untrusted => format!("There is no value to trust for {names}; the notes say why. {CONFIRM}."),
            Doubt::WideInterval => format!(
                "A slowdown of {VISIBLE_SLOWDOWN_PCT}% or more is not ruled out for {names}. {} If it is always this \
                 noisy, give it a rule in thresholds.toml with a higher `paired_floor`.",
                more_time(&rows).unwrap_or("Raise `--budget`.".into())
            ),
            Doubt::Disturbed => format!(
                "This run was too noisy to judge: it scatters both ways, far more than its history, in {names}. {CONFIRM}."
            ),
            Doubt::FarWorse => {
                format!("Within a wide threshold, but far worse than every nightly: {names}. {CONFIRM}.")
            }
            Doubt::Stale => format!(
                "The baseline is stale and main has moved since, for {names}. {CONFIRM}; or record a nightly: \
                 `bench-gate run --reference && bench-gate record --push`."
            ),
        };
        remarks.push((Severity::Fails, text));
    }
    let bounded: Vec<&Row> =
        rows.iter().filter(|row| row.verdict == Verdict::Inconclusive && row.doubt.is_none()).collect();
    let names = sentence(bounded.iter().map(|row| &*row.name));
    remarks.extend(
        more_time(&bounded)
            .map(|advice| (Severity::Informs, format!("A small slowdown is not ruled out for {names}. {advice}"))),
    );
    remarks
}

fn more_time(rows: &[&Row]) -> Option<String> {
    let needs = rows.iter().filter_map(|row| row.paired.as_ref()?.to_settle);
    let longest = needs.max_by(|a, b| a.budget.total_cmp(&b.budget))?;
    // Two figures are all that such an estimate is good for.
    let rounded = |seconds: f64| {
        let step = 10_f64.powf((seconds.log10().floor() - 1.0).max(0.0));
        (seconds / step).ceil() * step
    };
    Some(format!("About {} s more would settle it: `--budget {}s`.", rounded(longest.more), rounded(longest.budget)))
}

/// The name of the one row, or else what all their names start with.
fn glob_over(rows: &[&Row]) -> String {
    match rows {
        [only] => only.name.clone(),
        _ => format!("{}*", common_prefix(rows.iter().map(|row| &*row.name))),
    }
}
