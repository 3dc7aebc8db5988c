//! What a reviewer is told of which benchmarks a change reaches.

use std::collections::BTreeMap;

use super::{Judged, sentence};
use crate::results::{Benchmark, Reach, State, TOUCHED_DETAIL};
use crate::verdict::Report;

/// `files` are one device's.
pub(super) fn add_remarks<'a>(report: &mut Report, device: &str, files: &'a [Judged]) {
    for case in files.iter().flat_map(|file| &file.results.cases).filter(|case| case.is_suite) {
        if let Some(why) = case.details.get(TOUCHED_DETAIL) {
            report.note(device, format!("All of {} was measured, as {why}.", case.name));
        }
    }
    let timed = |file: &'a Judged| {
        let is_timed = |it: &&Benchmark| file.list.case(&it.id.case).is_none_or(|case| !case.is_only_compiled);
        file.results.benchmarks.iter().filter(is_timed)
    };
    let benchmarks = || files.iter().flat_map(timed);
    let count = |reach| benchmarks().filter(|it| it.head == State::Measured && it.reach == reach).count();
    let [reached, not_reached, unknown] = [Some(Reach::Reached), Some(Reach::NotReached), None].map(count);
    if reached + not_reached == 0 {
        return;
    }
    let all =
        reached + not_reached + unknown + benchmarks().filter(|it| matches!(it.head, State::Untouched { .. })).count();
    let (noun, verb) =
        (if all == 1 { "benchmark" } else { "benchmarks" }, if reached == 1 || all == 1 { "runs" } else { "run" });
    let mut text = format!("{reached} of {all} {noun} {verb} code that this change edits");
    text.extend((unknown > 0).then(|| format!(", and of {unknown} more that is not known")));
    text.extend((not_reached > 0).then(|| format!("; {not_reached} got only a brief check")));

    let mut edited: BTreeMap<&str, bool> = BTreeMap::new();
    for (function, is_run) in files.iter().flat_map(|file| &file.results.edited_functions) {
        *edited.entry(function).or_default() |= is_run;
    }
    let unrun: Vec<&str> = edited.into_iter().filter(|(_, is_run)| !is_run).map(|(function, _)| function).collect();
    if unknown == 0 && !unrun.is_empty() {
        let subject = if unrun.len() == 1 { "this edited function" } else { "these edited functions" };
        // A filter or a shard may have left out one that does.
        text += &format!(". None of them runs {subject}: {}", sentence(unrun.into_iter()));
    }
    report.note(device, text + ".");
}
