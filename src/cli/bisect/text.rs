//! A bisection in words.

use crate::render::quantity::{change, count, short_commit};
use crate::render::wording::interval;
use crate::results::{Failure, Paired, PairedVerdict};
use crate::run::bisect::{Bisection, Conclusion};
use crate::sample::Both;

pub fn step(commits: Both<&str>, finding: &Result<Paired, Failure>) -> String {
    let Both { base, head } = commits.map(|commit| short_commit(commit));
    match finding {
        Ok(finding) => format!("{head} against {base}: {}", size(finding)),
        Err(failure) => format!("{head} is skipped: {}", failure.reason),
    }
}

/// `subject` gives the first line of a commit's message.
pub fn summary(bisection: &Bisection, subject: impl Fn(&str) -> String) -> String {
    let mut lines = vec![headline(bisection).to_owned()];
    lines.extend(bisection.candidates.iter().map(|commit| format!("  {commit} {}", subject(commit))));
    if let Some((metric, overall)) = bisection.metric.as_ref().zip(bisection.overall.as_ref()) {
        lines.push(format!("{metric} between the two ends: {}", size(overall)));
    }
    let step = if bisection.candidates.len() > 1 { "across these commits" } else { "against its parent" };
    lines.extend(bisection.confirmation.iter().map(|finding| format!("{step}: {}", size(finding))));
    if !bisection.skipped.is_empty() {
        lines.push(format!("skipped {} that could not be measured", count(bisection.skipped.len(), "commit")));
    }
    for broken in &bisection.broken {
        lines.push(format!("{} could not be compared: {}", broken.case, broken.failure.reason));
        lines.extend(broken.failure.stderr.lines().map(|line| format!("  {line}")));
    }
    lines.join("\n")
}

fn headline(bisection: &Bisection) -> &'static str {
    let is_better = bisection.overall.as_ref().is_some_and(|overall| overall.verdict == PairedVerdict::Improved);
    match bisection.conclusion {
        Conclusion::Found => "The first bad commit is",
        Conclusion::Ambiguous => "The first bad commit is one of these, of which only the last can be measured:",
        Conclusion::SpreadOut => "The change is spread out: no single commit holds most of it. It passes halfway at",
        Conclusion::NoDifference if is_better => "The later end is better, so there is nothing to find",
        Conclusion::NoDifference => "The two ends do not differ, so there is nothing to find",
        Conclusion::Inconclusive if bisection.candidates.is_empty() => "Inconclusive: the two ends were not told apart",
        Conclusion::Inconclusive => "Inconclusive: the search ended here, and could not confirm it",
    }
}

fn size(finding: &Paired) -> String {
    let estimate = finding.change_pct.map_or("a change from zero".into(), change);
    let advice = finding.note.as_ref().filter(|_| finding.verdict == PairedVerdict::Inconclusive);
    let advice = advice.map(|note| format!("; {note}")).unwrap_or_default();
    format!("{estimate}{} in {}{advice}", interval(finding.interval_pct), count(finding.pairs, "pair"))
}
