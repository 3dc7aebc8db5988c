//! What is lacking in a run as a whole, and the notes that go with it.

use std::collections::HashSet;

use super::Judged;
use super::advice::{NAMES_IN_A_SENTENCE, sentence};
use crate::results::{BenchmarkId, Mode, NOTES_DETAIL};
use crate::verdict::{Gap, Remark, Report, Row, Severity, Verdict};

/// `files` and `rows` are one device's.
pub(super) fn add(report: &mut Report, files: &[Judged], rows: &[Row]) {
    let Some(newest) = files.last() else { return };
    let (device, is_nightly) = (&newest.results.device, newest.results.mode == Mode::Reference);
    let mut say = |gap: Option<Gap>, text: &str| {
        let weight = gap.map_or(Severity::Informs, |gap| gap.severity(is_nightly));
        report.add(Remark { device: device.clone(), weight, gap, text: text.into() });
    };
    if !files.iter().all(|file| file.results.finished) {
        say(Some(Gap::Unfinished), "The results are unfinished: the run was stopped before its end. Run it again.");
    }
    let measured: Vec<&Row> = rows.iter().filter(|row| row.value.is_some()).collect();
    let is_untrusted = |file: &Judged| file.results.metrics.iter().all(|metric| metric.inconclusive.is_some());
    let has_untouched = files.iter().any(|file| !file.results.untouched.is_empty());
    if files.len() == 1 && newest.results.is_idle_shard() {
        say(Some(Gap::IdleShard), "The other shards have all the benchmarks.");
    } else if measured.is_empty() && !has_untouched {
        say(Some(Gap::NothingMeasured), "Nothing was measured.");
    } else if is_nightly && files.iter().all(is_untrusted) {
        say(Some(Gap::NothingMeasured), "Nothing was measured that can be trusted; the notes say why.");
    }
    let gated: Vec<&&Row> = measured.iter().filter(|row| row.verdict != Verdict::Ungated).collect();
    let compared: HashSet<&str> = measured.iter().filter(|row| row.baseline.is_some()).map(|row| &*row.name).collect();
    let vanished: HashSet<_> = files.iter().flat_map(|file| file.optimised_away(rows)).collect();
    if !vanished.is_empty() && gated.iter().all(|row| vanished.contains(&row.owner)) && !has_untouched {
        let text = "Nothing was measured: every gated benchmark was optimised away. Have each use its result, as with `black_box`.";
        say(Some(Gap::NothingMeasured), text);
    } else if !measured.is_empty() && gated.is_empty() && !has_untouched {
        say(None, "No metric is gated, so none could have been red.");
    } else if !compared.is_empty() && !gated.iter().any(|row| row.could_be_red()) && !has_untouched {
        say(Some(Gap::FirstRun), "Every gated metric is new, so none could have been red.");
    }
    if !measured.is_empty() && compared.is_empty() && !has_untouched {
        let (gap, text) = newest.why_nothing_compares();
        say(gap, &text);
    }
    for Judged { results, .. } in files {
        results.unpinned.iter().for_each(|why| say(Some(Gap::Unpinned), &format!("Timings are noisier, as {why}")));
        results.notes.iter().for_each(|note| say(None, note));
        let noted = results.cases.iter().filter_map(|case| Some((&case.name, case.details.get(NOTES_DETAIL)?)));
        noted.take(NAMES_IN_A_SENTENCE).for_each(|(case, notes)| say(None, &format!("In {case}, {notes}.")));
    }
    let uses_history = rows.iter().any(Row::is_compared_with_history);
    for file in files {
        // Shards can land on different hardware, and one that compares does not speak for the others.
        if let Some(mismatch) = file.limits.mismatch.as_ref().filter(|_| !compared.is_empty()) {
            let metrics = &file.results.metrics;
            if !metrics.is_empty() && !metrics.iter().any(|metric| compared.contains(&*metric.name)) {
                let (gap, text) = file.why_nothing_compares();
                say(gap, &format!("One of its results files was not compared. {text}"));
            } else if measured.iter().any(|row| row.points > 0) {
                say(None, &format!("The newest runs in history were left out: {mismatch}."));
            }
        }
        if uses_history && !file.redefined.is_empty() {
            let cases = sentence(file.redefined.iter().copied());
            say(None, &format!("The manifest's definition has changed since the baseline: {cases}."));
        }
    }
}

impl Judged<'_> {
    /// A suite's driver takes a benchmark's time out of the gate for no other reason. A rule that does so too
    /// makes it the user's choice.
    fn optimised_away<'r>(&self, rows: &'r [Row]) -> impl Iterator<Item = &'r BenchmarkId> {
        let times = self.results.metrics.iter().filter(|metric| !metric.gated && metric.name.ends_with("/time"));
        let is_unruled = |name: &&String| self.thresholds.rule(&self.results.device, name).gated.is_none();
        let names: HashSet<&String> = times.map(|metric| &metric.name).filter(is_unruled).collect();
        let is_own_time = |row: &Row| row.suite.is_some() && row.name == format!("{}/time", row.owner);
        rows.iter()
            .filter(move |row| row.verdict == Verdict::Ungated && names.contains(&row.name) && is_own_time(row))
            .map(|row| &row.owner)
    }

    fn why_nothing_compares(&self) -> (Option<Gap>, String) {
        let (results, limits) = (self.results, &self.limits);
        let nightly = "record a nightly: `bench-gate run --reference && bench-gate record`";
        let after_a_rename = "After a rename, give a rule a `former_name`";
        if results.base_commit.is_some() && self.list.benchmarks.iter().all(|it| it.base_failure().is_none()) {
            let text = "The base commit has none of these metrics, so nothing was compared";
            return match results.base_only.is_empty() && results.removed.is_empty() {
                true => (Some(Gap::FirstRun), format!("{text}.")),
                false => {
                    (Some(Gap::NothingCompared), format!("{text}. {after_a_rename}, or rename in a change of its own."))
                }
            };
        }
        if !limits.has_history {
            let text = "There is no history for this device, so nothing was compared";
            return match &results.history_problem {
                Some(problem) => (Some(Gap::NothingCompared), format!("{text}: {problem}; or {nightly}.")),
                None if results.base_commit.is_some() => (Some(Gap::FirstRun), format!("{text}.")),
                None => (
                    Some(Gap::FirstRun),
                    format!("{text}. Compare with a commit: `bench-gate run --against base`; or {nightly}."),
                ),
            };
        }
        let why = match &limits.mismatch {
            Some(mismatch) => format!("{mismatch}. Put that back, or record new nightlies with `run --reference`"),
            None if limits.origin.nightlies.is_empty() && limits.foreign_runs > 0 => {
                "none of its commits is an ancestor of the tested one. Rebase, or use `run --against base`".into()
            }
            None => format!("it has none of these metrics in these units. {after_a_rename}; or {nightly}"),
        };
        (
            (results.mode != Mode::Reference).then_some(Gap::NothingCompared),
            format!("This device has history, but none of it is comparable: {why}."),
        )
    }
}
