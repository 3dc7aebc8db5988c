//! The way out of each outcome that is not a plain pass.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Judged;
use crate::results::{Benchmark, Mode, Paired, TimeToSettle, common_prefix};
use crate::verdict::{BenchmarkOutcome, Doubt, Outcome, Remark, Report, Row, Severity, VISIBLE_SLOWDOWN_PCT, Verdict};

const CONFIRM: &str = "Measure it beside the base commit: `bench-gate run --confirm base`";
const ALWAYS_NOISY: &str =
    "If it is always this noisy, give it a rule in thresholds.toml with a higher `paired_floor`.";
pub(super) const NAMES_IN_A_SENTENCE: usize = 5;
const LENGTH_OF_NAMES: usize = 200;
/// In seconds. Nobody waits longer for a check.
const LONGEST_ADVISED: f64 = 15.0 * 60.0;
/// The next run may be noisier than this one.
const SPARE_TIME: f64 = 2.0;

/// `files`, `rows` and `outcomes` are one device's.
pub(super) fn add(report: &mut Report, files: &[Judged], rows: &[Row], outcomes: &[BenchmarkOutcome]) {
    let Some(newest) = files.last().map(|file| file.results) else { return };
    let is_strict = report.is_strict;
    let mut say = |weight, text| report.add(Remark { device: newest.device.clone(), weight, gap: None, text });
    let listed = || files.iter().flat_map(|file| &file.list.benchmarks);
    let unjudged: HashSet<_> =
        outcomes.iter().filter(|it| it.outcome == Outcome::BaseFailed).map(|it| &it.id).collect();
    let mut unjudged_first = listed().filter(|it| unjudged.contains(&it.id)).chain(listed());
    let in_base = unjudged_first.find_map(Benchmark::base_failure_summary);
    let found: BTreeSet<Outcome> = outcomes.iter().map(|it| it.outcome).collect();
    // A broken or a red benchmark may have doubts as well.
    for outcome in &found | &BTreeSet::from([Outcome::Doubtful, Outcome::Inconclusive]) {
        let names: Vec<String> =
            outcomes.iter().filter(|it| it.outcome == outcome).map(|it| it.id.to_string()).collect();
        let (names, weight) =
            (sentence(names.iter().map(String::as_str)), outcome.severity(newest.mode == Mode::Reference));
        match outcome {
            Outcome::Unfinished if files.iter().all(|file| file.results.finished) => {
                say(weight, format!("Listed, but without a result: {names}. Run it again."));
            }
            Outcome::NoLongerFits => say(
                weight,
                format!(
                    "It used to fit in memory and does not now, so it was not measured: {names}. Free the memory, or \
                     keep the case off this device, with `devices` or `exclude`."
                ),
            ),
            Outcome::BaseFailed => {
                let of =
                    if rows.iter().any(Row::is_compared_with_history) { format!(" on {names}") } else { String::new() };
                let why = in_base.as_deref().unwrap_or_default();
                say(weight, format!("The base commit could not be measured, and history has no verdict{of}: {why}"));
            }
            Outcome::Doubtful => {
                let was_paired = |row: &Row| listed().any(|it| it.id == row.owner && it.base.is_some());
                DOUBTS
                    .into_iter()
                    .filter_map(|doubt| on_doubt(doubt, rows, is_strict, was_paired))
                    .for_each(|text| say(weight, text));
            }
            Outcome::Inconclusive if is_strict => {
                let rows = Vec::from_iter(
                    rows.iter().filter(|row| row.verdict == Verdict::Inconclusive && row.doubt.is_none()),
                );
                let names = sentence(rows.iter().map(|row| &*row.name));
                let text = more_time(&rows, is_strict)
                    .map(|advice| format!("A small slowdown is not ruled out for {names}. {advice}"));
                text.into_iter().for_each(|text| say(weight, text));
            }
            // Their rows and lists, or the gap in the run, say all that there is to say.
            Outcome::Regressed | Outcome::Broken | Outcome::Unfinished | Outcome::Skipped => {}
            Outcome::Inconclusive | Outcome::Quarantined | Outcome::Compared | Outcome::Untouched => {}
            Outcome::New | Outcome::Ungated | Outcome::Removed => {}
        }
    }
    let mended: Vec<String> =
        listed().filter(|it| it.is_mended() && !unjudged.contains(&it.id)).map(|it| it.id.to_string()).collect();
    if !mended.is_empty() {
        let names = sentence(mended.iter().map(String::as_str));
        say(Severity::Informs, format!("Mended by this change, and so not paired: {names}."));
    }
    if let Some(why) = in_base.filter(|_| !found.contains(&Outcome::BaseFailed)) {
        let stands = if rows.iter().any(Row::is_compared_with_history) { ", so history's verdict stands" } else { "" };
        say(Severity::Informs, format!("The base commit could not be measured{stands}: {why}"));
    }
}

const DOUBTS: [Doubt; 7] = [
    Doubt::Missing,
    Doubt::Untrusted,
    Doubt::WideInterval,
    Doubt::Disturbed,
    Doubt::FarWorse,
    Doubt::BetweenLevels,
    Doubt::Stale,
];

fn on_doubt(doubt: Doubt, rows: &[Row], is_strict: bool, was_paired: impl Fn(&Row) -> bool) -> Option<String> {
    let rows: Vec<&Row> = rows.iter().filter(|row| row.doubt == Some(doubt)).collect();
    let (first, names) = (rows.first()?, sentence(rows.iter().map(|row| &*row.name)));
    Some(match doubt {
        Doubt::Missing => format!(
            "Gated, and no longer reported: {names}. If that is meant, add to a commit's message: \
             `Bench-Accept: {} removed REASON`.",
            glob_over(&rows)
        ),
        Doubt::Untrusted if first.paired.is_some() || was_paired(first) => {
            format!("The pairs cannot be trusted for {names}. Fix the problems listed, and run again.")
        }
        Doubt::Untrusted => format!("There is no value to trust for {names}; the notes say why. {CONFIRM}."),
        Doubt::WideInterval => format!(
            "A slowdown of {VISIBLE_SLOWDOWN_PCT}% or more is not ruled out for {names}. {}",
            more_time(&rows, is_strict).unwrap_or(format!("Raise `--budget`. {ALWAYS_NOISY}"))
        ),
        Doubt::Disturbed => format!(
            "This run was too noisy to judge: it scatters both ways, far more than its history, in {names}. {CONFIRM}."
        ),
        Doubt::FarWorse => format!("Within a wide threshold, but far worse than every nightly: {names}. {CONFIRM}."),
        Doubt::BetweenLevels => format!(
            "The newest nightlies show a step that nothing has confirmed, and by its better side this is slower: {names}. \
             {CONFIRM}."
        ),
        Doubt::Stale => format!(
            "The baseline is stale and main has moved since, for {names}. {CONFIRM}; or record a nightly: \
             `bench-gate run --reference && bench-gate record --push`."
        ),
    })
}

/// Unless the run is strict, it is enough to rule out a large slowdown, which takes far less than to rule out any.
fn time_to_pass(paired: &Paired, is_strict: bool) -> Option<TimeToSettle> {
    let settled = paired.to_settle?;
    let (spent, large_pct) = (settled.budget - settled.more, VISIBLE_SLOWDOWN_PCT.max(2.0 * paired.floor_pct));
    let too_wide =
        paired.change_pct.zip(paired.interval_pct).map(|(pct, (_, upper))| (upper - pct) / (large_pct - pct));
    // With a note, it lacks pairs whatever they show. Otherwise an interval narrows with the square root of the time.
    let too_wide = too_wide.filter(|&times| times >= 1.0 && !is_strict && paired.note.is_none());
    let budget = too_wide.map_or(settled.budget, |times| settled.budget.min(SPARE_TIME * spent * times.powi(2)));
    Some(TimeToSettle { more: budget - spent, budget })
}

fn more_time(rows: &[&Row], is_strict: bool) -> Option<String> {
    let needs =
        || rows.iter().filter_map(|row| Some((&row.owner.case, time_to_pass(row.paired.as_ref()?, is_strict)?)));
    let (_, longest) = needs().max_by(|(_, a), (_, b)| a.budget.total_cmp(&b.budget))?;
    // Each case has the budget to itself, and one job runs them all.
    let mut by_case = BTreeMap::new();
    for (case, need) in needs() {
        by_case.entry(case).and_modify(|most| *most = need.budget.max(*most)).or_insert(need.budget);
    }
    if by_case.values().sum::<f64>() > LONGEST_ADVISED {
        return Some(format!("No time that a CI job has would settle it: run it on a quieter machine. {ALWAYS_NOISY}"));
    }
    // Two figures are all that such an estimate is good for.
    let rounded = |seconds: f64| {
        let step = 10_f64.powf((seconds.log10().floor() - 1.0).max(0.0));
        (seconds / step).ceil() * step
    };
    Some(format!(
        "About {} s more would settle it: `--budget {}s`. {ALWAYS_NOISY}",
        rounded(longest.more),
        rounded(longest.budget)
    ))
}

/// The name of the one row, or else what all their names start with.
fn glob_over(rows: &[&Row]) -> String {
    match rows {
        [only] => only.name.clone(),
        _ => format!("{}*", common_prefix(rows.iter().map(|row| &*row.name))),
    }
}

pub fn sentence<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let (count, mut length) = (names.len(), 0);
    let has_room = |name: &&str| {
        length += name.len();
        length == name.len() || length <= LENGTH_OF_NAMES
    };
    let shown: Vec<&str> = names.take(NAMES_IN_A_SENTENCE).take_while(has_room).collect();
    let (more, shown) = (count - shown.len(), shown.join(", "));
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}
