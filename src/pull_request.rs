//! The change under test as git sees it: its base, and the `Bench-Accept` trailers that apply to it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::checkout::revision;
use crate::github::{Actions, Event};
use crate::results::{Acceptance, Nightly};
use crate::system::git::{Git, is_hash};
use crate::system::mirror;

const TRAILER: &str = "bench-accept:";

pub struct TestedChange {
    user: Git,
    /// The user's repository, or the mirror where that lacks commits.
    git: Git,
    /// What is tested, and in a merge queue the pull request's own tip too.
    tips: Vec<String>,
    base: Option<String>,
    /// What could not be read, and trailers that do not count.
    pub notes: Vec<String>,
}

/// The commit that Actions merged the tested one into.
pub fn ci_base(git: &Git, actions: &Actions) -> Option<String> {
    let base = match &actions.event {
        Event::MergeGroup { base_sha } => Some(base_sha.clone()),
        Event::PullRequest(pull) => match &git.parents("HEAD")[..] {
            // The event's own base can lag behind the merge's first parent.
            [base, head] if Some(head) == pull.head_sha.as_ref() => Some(base.clone()),
            [base, _] if git.commit("HEAD").is_some_and(|head| actions.head_merged_in(&head).is_some()) => {
                Some(base.clone())
            }
            _ => pull.base_sha.clone(),
        },
        Event::WorkflowRun(_) | Event::Other => None,
    };
    base.filter(|base| is_hash(base))
}

/// Under several events actions/checkout takes the base branch, which would be green beside itself.
pub fn require_checked_out(git: &Git, actions: &Actions, base: &str) -> Result<()> {
    let Some(tested) = git.commit("HEAD") else { return Ok(()) };
    let proposed = match &actions.event {
        Event::PullRequest(pull) => pull.head_sha.as_deref(),
        Event::WorkflowRun(run) => Some(&*run.head_sha),
        Event::MergeGroup { .. } | Event::Other => None,
    };
    let is_of_another = proposed.map_or(actions.is_comment, |head| head != tested);
    let is_base_branch = tested == base || actions.target_sha.as_ref() == Some(&tested);
    ensure!(
        !is_of_another || !is_base_branch || git.is_dirty(),
        "the working tree holds the base branch ({tested:.9}) and not the change that this workflow is about, so `base` \
         would be compared with itself; run on `pull_request`, or give actions/checkout the change's `ref`"
    );
    Ok(())
}

impl TestedChange {
    /// Without a `base`, it is where HEAD left the default branch. `None` before the first commit.
    pub fn open(user: &Git, base: Option<String>) -> Option<Self> {
        let mut change =
            Self { user: user.clone(), git: user.clone(), tips: vec![user.commit("HEAD")?], base, notes: Vec::new() };
        let queued = queued_pull_request();
        if let Some(remote) = user.remote().filter(|_| user.is_shallow() || queued.is_some())
            && let Err(error) = change.fetch(user, &remote, queued)
        {
            change.notes.push(format!("Only this clone's commits were searched for Bench-Accept: {error:#}"));
        }
        if change.base.is_none() {
            let branches = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];
            let upstream = revision::fresher_upstream(user);
            change.base = upstream.as_deref().into_iter().chain(branches).find_map(|branch| change.fork_point(branch));
        }
        Some(change)
    }

    fn fetch(&mut self, user: &Git, remote: &str, queued: Option<u64>) -> Result<()> {
        let _lock = mirror::lock(user)?;
        let mirror = mirror::open(user, remote)?;
        let fetch = |depth, source: &str, name: &str| mirror::fetch_commits(&mirror, depth, source, name);
        for depth in mirror::DEPTHS {
            fetch(depth, &self.tips[0], "tested").context("cannot fetch the tested commit")?;
            let base = fetch(depth, self.base.as_deref().unwrap_or("HEAD"), "remotes/origin/HEAD");
            if self.base.is_some() {
                base.context("cannot fetch the base commit")?;
            }
            // A queue that squashes may drop the trailers from its own commit.
            let queued = queued.and_then(|number| fetch(depth, &format!("refs/pull/{number}/head"), "queued").ok());
            self.tips.truncate(1);
            self.tips.extend(queued.and_then(|_| mirror.commit("refs/queued")));
            self.git = mirror.clone();
            if self.is_whole() {
                break;
            }
        }
        Ok(())
    }

    /// Whether each tip's own commits end at the base's, not at the edge of what was fetched.
    fn is_whole(&self) -> bool {
        let Some(base) = self.git.commit("refs/remotes/origin/HEAD") else { return true };
        let mut edges = self.git.command(["rev-list", "--max-parents=0", &format!("^{base}")]);
        edges.args(&self.tips);
        crate::system::git::finish(edges, "").is_ok_and(|edges| edges.is_empty())
    }

    fn fork_point(&self, branch: &str) -> Option<String> {
        self.git.ask(["merge-base", branch, &self.tips[0]])
    }

    /// The trailers in the pull request's own commits.
    pub fn own(&mut self) -> Vec<Acceptance> {
        let Some(base) = &self.base else { return Vec::new() };
        let range = self.tips.iter().cloned().chain([format!("^{base}")]).collect();
        let mut acceptances = Vec::new();
        for (commit, text) in self.trailers(range) {
            match text.parse::<Acceptance>() {
                Ok(acceptance) => acceptances.push(Acceptance { commit: Some(commit), ..acceptance }),
                Err(problem) => self.notes.push(format!("Bench-Accept in {commit:.9} was ignored: {problem}.")),
            }
        }
        acceptances
    }

    /// The trailers that reached the base so lately that the baseline may not have followed yet.
    /// `nightlies` are the newest few, newest first.
    pub fn merged(&self, nightlies: &[Nightly]) -> Vec<Acceptance> {
        let tip = self.base.as_ref().unwrap_or(&self.tips[0]);
        let mut merged: Vec<Acceptance> = Vec::new();
        for (age, nightly) in nightlies.iter().enumerate() {
            let known: HashSet<Option<String>> = merged.iter().map(|acceptance| acceptance.commit.clone()).collect();
            let lacked = self.merged_since(nightly, tip).into_iter().filter(|it| !known.contains(&it.commit));
            merged.extend(lacked.map(|it| Acceptance { in_history: age > 0, merged_after: Some(nightly.time), ..it }));
        }
        merged
    }

    /// The trailers in `tip`'s history that `nightly` lacked.
    pub fn merged_since(&self, nightly: &Nightly, tip: &str) -> Vec<Acceptance> {
        let known = nightly.commit.as_ref().filter(|commit| is_hash(commit) && self.has(commit));
        let start =
            known.map_or_else(|| format!("--max-age={}", nightly.time.as_second()), |commit| format!("^{commit}"));
        let read = |(commit, text): (String, String)| {
            Some(Acceptance { merged: true, commit: Some(commit), ..text.parse().ok()? })
        };
        self.trailers(vec![tip.into(), start]).into_iter().filter_map(read).collect()
    }

    /// The newest commit of the main line that the tested one holds.
    pub fn main_commit(&self) -> Option<String> {
        self.base.as_ref().and_then(|base| self.fork_point(base))
    }

    /// If the change edits this file: its path from the repository's root, and what it held before, if anything.
    /// A paired run tests the working tree, and so `counts_uncommitted` edits. A file that git does not know is the
    /// user's own, and never merged.
    pub fn before_edit(&self, file: &Path, counts_uncommitted: bool) -> Option<(PathBuf, String)> {
        let file = file.canonicalize().or_else(|_| std::path::absolute(file)).ok()?;
        let (path, fork_point) = (file.strip_prefix(self.user.folder()).ok()?, self.main_commit());
        let blob = |commit: &str| format!("{commit}:{}", path.display());
        let hash = |commit: &str| self.git.ask(["rev-parse", "--verify", "--quiet", &blob(commit)]);
        let is_committed = fork_point.as_ref().is_some_and(|it| *it != self.tips[0] && hash(it) != hash(&self.tips[0]));
        let uncommitted = || self.user.ask(["diff", "--name-only", "HEAD", "--", &path.to_string_lossy()]);
        let is_edited =
            is_committed || (counts_uncommitted && uncommitted().is_some_and(|changed| !changed.is_empty()));
        let before = || fork_point.and_then(|commit| self.git.ask(["cat-file", "blob", &blob(&commit)]));
        is_edited.then(|| (path.to_owned(), before().unwrap_or_default()))
    }

    fn has(&self, commit: &str) -> bool {
        // Asked any other way, the mirror would fetch it.
        self.git.ask(["rev-list", "--missing=allow-any", "--no-walk", commit, "--"]).is_some()
    }

    /// Anywhere in a message, since a squash moves trailers into the body.
    fn trailers(&self, range: Vec<String>) -> Vec<(String, String)> {
        let options = ["log", "--no-show-signature", "-z", "--format=%H%n%B", "-i", "--grep", TRAILER];
        let log =
            self.git.ask(options.into_iter().chain(range.iter().map(String::as_str)).chain(["--"])).unwrap_or_default();
        let commits = log.split('\0').filter_map(|entry| entry.split_once('\n'));
        let lines = commits.flat_map(|(commit, message)| message.lines().map(move |line| (commit, line)));
        lines.filter_map(|(commit, line)| Some((commit.into(), trailer(line)?.into()))).collect()
    }
}

fn trailer(line: &str) -> Option<&str> {
    let (key, value) = line.trim_start_matches([' ', '\t', '*']).split_at_checked(TRAILER.len())?;
    key.eq_ignore_ascii_case(TRAILER).then_some(value.trim())
}

/// A merge queue's branch is `gh-readonly-queue/BASE/pr-N-SHA`.
fn queued_pull_request() -> Option<u64> {
    let branch = std::env::var("GITHUB_REF").ok().filter(|branch| branch.contains("gh-readonly-queue/"))?;
    branch.rsplit_once("/pr-")?.1.split('-').next()?.parse().ok()
}
