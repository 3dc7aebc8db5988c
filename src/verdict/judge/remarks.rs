//! The reasons that a green could mean less than it seems to.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{Judged, doubts};
use crate::results::{Mode, NOTES_DETAIL, Results, owning_case};
use crate::verdict::{Report, Row, Severity, Verdict};

const NAMES_IN_A_SENTENCE: usize = 5;
const LENGTH_OF_NAMES: usize = 200;

/// `files` and `rows` are one device's.
pub(super) fn add(report: &mut Report, files: &[Judged], rows: &[Row]) {
    let Some(newest) = files.last() else { return };
    let (device, is_nightly) = (&newest.results.device, newest.results.mode == Mode::Reference);
    if !files.iter().all(|file| file.results.finished) {
        report.remark(
            device,
            Severity::Fails,
            "The results are unfinished: the run was stopped before its end. Run it again.",
        );
    }
    let is_untrusted = |file: &Judged| file.results.metrics.iter().all(|metric| metric.inconclusive.is_some());
    if rows.iter().all(|row| row.value.is_none()) {
        report.remark(device, Severity::Fails, "Nothing was measured.");
    } else if is_nightly && files.iter().all(is_untrusted) {
        report.remark(device, Severity::Fails, "Nothing was measured that can be trusted; the notes say why.");
    }
    // A nightly is how history gets repaired, so nothing that it is compared with can fail it.
    let worst = if is_nightly { Severity::FailsStrict } else { Severity::Fails };
    let mut say = |weight: Severity, text: String| report.remark(device, weight.max(worst), text);
    doubts::remarks(rows).into_iter().for_each(|(weight, text)| say(weight, text));
    let measured: Vec<&Row> = rows.iter().filter(|row| row.value.is_some()).collect();
    let gated: Vec<&&Row> = measured.iter().filter(|row| row.verdict != Verdict::Ungated).collect();
    let compared: HashSet<&str> = measured.iter().filter(|row| row.baseline.is_some()).map(|row| &*row.name).collect();
    if !measured.is_empty() && gated.is_empty() {
        say(Severity::Informs, "No metric is gated, so none could have been red.".into());
    } else if !compared.is_empty() && !gated.iter().any(|row| row.could_be_red()) {
        say(Severity::FailsStrict, "Every gated metric is new, so none could have been red.".into());
    }
    if !measured.is_empty() && compared.is_empty() {
        let (weight, text) = newest.why_nothing_compares();
        say(weight, text);
    }
    let by_history: Vec<&Row> =
        measured.iter().copied().filter(|row| row.paired.is_none() && row.baseline.is_some()).collect();
    for file in files {
        // Shards can land on different hardware, and one that compares does not speak for the others.
        if let Some(mismatch) = file.limits.mismatch.as_ref().filter(|_| !compared.is_empty()) {
            let metrics = &file.results.metrics;
            if !metrics.is_empty() && !metrics.iter().any(|metric| compared.contains(&*metric.name)) {
                let (weight, text) = file.why_nothing_compares();
                say(weight, format!("One of its results files was not compared. {text}"));
            } else if measured.iter().any(|row| row.points > 0) {
                say(Severity::Informs, format!("The newest runs in history were left out: {mismatch}."));
            }
        }
        file.own_remarks(&by_history).into_iter().for_each(|(weight, text)| say(weight, text));
    }
}

impl Judged<'_> {
    fn why_nothing_compares(&self) -> (Severity, String) {
        let (results, limits) = (self.results, &self.limits);
        let nightly = "record a nightly: `bench-gate run --reference && bench-gate record`";
        let after_a_rename = "After a rename, give a rule a `former_name`";
        if results.base_commit.is_some() && results.base_failure.is_none() {
            let text = "The base commit has none of these metrics, so nothing was compared";
            return match results.base_only.is_empty() && results.removed.is_empty() {
                true => (Severity::FailsStrict, format!("{text}.")),
                false => (Severity::Fails, format!("{text}. {after_a_rename}, or rename in a change of its own.")),
            };
        }
        if !limits.has_history {
            let text = "There is no history for this device, so nothing was compared";
            return match &results.history_problem {
                Some(problem) => (Severity::Fails, format!("{text}: {problem}; or {nightly}.")),
                None if results.base_commit.is_some() => (Severity::FailsStrict, format!("{text}.")),
                None => (
                    Severity::FailsStrict,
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
        let weight = if results.mode == Mode::Reference { Severity::Informs } else { Severity::Fails };
        (weight, format!("This device has history, but none of it is comparable: {why}."))
    }

    fn own_remarks(&self, by_history: &[&Row]) -> Vec<(Severity, String)> {
        let results = self.results;
        let mut unjudged: BTreeSet<&str> = results.unpaired.iter().map(String::as_str).collect();
        for row in by_history {
            owning_case(&row.name, |case| unjudged.contains(case)).map(|case| unjudged.remove(case));
        }
        let mut remarks = Vec::new();
        if let Some(failure) = &results.base_failure {
            let (weight, outcome) = match (by_history, unjudged.len()) {
                ([], _) => (Severity::Fails, "and history has no verdict".into()),
                (_, 0) => (Severity::Informs, "so history's verdict stands".into()),
                _ => (Severity::Fails, format!("and history has no verdict on {}", sentence(unjudged.into_iter()))),
            };
            remarks.push((weight, format!("The base commit could not be measured, {outcome}: {failure}")));
        }
        remarks.extend(
            results.unpinned.iter().map(|why| (Severity::FailsStrict, format!("Timings are noisier, as {why}"))),
        );
        remarks.extend(results.notes.iter().map(|note| (Severity::Informs, note.clone())));
        let noted = results.cases.iter().filter_map(|case| Some((&case.name, case.details.get(NOTES_DETAIL)?)));
        remarks.extend(
            noted.take(NAMES_IN_A_SENTENCE).map(|(case, notes)| (Severity::Informs, format!("In {case}, {notes}."))),
        );
        if !by_history.is_empty() && !self.redefined.is_empty() {
            let cases = sentence(self.redefined.iter().copied());
            remarks.push((
                Severity::Informs,
                format!("The manifest's definition has changed since the baseline: {cases}."),
            ));
        }
        remarks
    }
}

/// Names the devices in `expected`, and the shards of any device, that sent no results.
pub fn note_unreported(report: &mut Report, files: &[Results], expected: &[String]) {
    if files.is_empty() {
        report.remark("", Severity::Fails, "Nothing was measured: there are no results.");
    }
    for device in expected.iter().filter(|&device| files.iter().all(|results| results.device != *device)) {
        report.remark(
            device,
            Severity::Fails,
            "This device never reported. Rerun its job, or take it out of `--expect`.",
        );
    }
    let mut arrived: BTreeMap<(&str, u16), BTreeSet<u16>> = BTreeMap::new();
    for (results, shard) in files.iter().filter_map(|results| Some((results, results.shard?))) {
        arrived.entry((&results.device, shard.count)).or_default().insert(shard.index);
    }
    for ((device, count), indices) in arrived {
        let lost: Vec<String> =
            (1..=count).filter(|index| !indices.contains(index)).map(|index| format!("{index}/{count}")).collect();
        if !lost.is_empty() {
            let shards = sentence(lost.iter().map(String::as_str));
            report.remark(
                device,
                Severity::Fails,
                format!("Shard {shards} never reported. Rerun it: `bench-gate run --shard {}`.", lost[0]),
            );
        }
    }
}

pub(super) fn sentence<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let (count, mut length) = (names.len(), 0);
    let has_room = |name: &&str| {
        length += name.len();
        length == name.len() || length <= LENGTH_OF_NAMES
    };
    let shown: Vec<&str> = names.take(NAMES_IN_A_SENTENCE).take_while(has_room).collect();
    let (more, shown) = (count - shown.len(), shown.join(", "));
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}
