//! The acceptances that a results file carries: from `--accept`, and from trailers in git.

use crate::pull_request::TestedChange;
use crate::results::{Acceptance, Nightly, Results};
use crate::system::git::Git;
use crate::system::sudo;

use super::options::ThresholdOptions;

#[derive(clap::Args)]
pub struct AcceptOptions {
    /// Accept slowdowns of the matching metrics up to a size, or their removal, like a `Bench-Accept:` trailer
    #[arg(long, value_name = "GLOB N% REASON")]
    pub accept: Vec<Acceptance>,
}

/// Adds what the commits since `base`, and those merged since `nightlies`, have to say.
pub fn read_trailers(
    results: &mut Results,
    git: &Git,
    base: Option<String>,
    nightlies: &[Nightly],
    thresholds: &ThresholdOptions,
) {
    let Some(mut change) = TestedChange::open(git, base) else { return };
    let own = change.own();
    if !own.is_empty() && sudo::may_have_dropped("GITHUB_EVENT_PATH") {
        let note = "A Bench-Accept trailer does not count, since under sudo this may be a fork's run; pass `--accept`.";
        results.notes.push(note.into());
    } else if !results.provenance.fork {
        results.acceptances.extend(own);
    } else if !own.is_empty() {
        results.notes.push("A fork's Bench-Accept trailer does not count; a maintainer can pass `--accept`.".into());
    }
    results.acceptances.extend(change.merged(nightlies));
    let path = thresholds.path();
    let path = path.canonicalize().or_else(|_| std::path::absolute(&path)).unwrap_or(path);
    if let Ok(within) = path.strip_prefix(git.folder()) {
        // A paired run tests the working tree. A file that git does not know is the user's own, and never merged.
        let has_uncommitted_edit = || {
            git.ask(["diff", "--name-only", "HEAD", "--", &within.to_string_lossy()])
                .is_some_and(|changed| !changed.is_empty())
        };
        if change.changes(within) || (results.base_commit.is_some() && has_uncommitted_edit()) {
            results.notes.push(format!("This change itself edits `{}`, which sets the thresholds.", within.display()));
            let is_chosen = thresholds.thresholds.is_some() || results.paired_floor_pct.is_some();
            results.base_thresholds = (!is_chosen).then(|| change.content_before(within));
        }
    }
    results.main_commit = change.main_commit();
    results.notes.extend(change.notes);
}
