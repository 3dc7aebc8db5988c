//! From what the user typed to a commit that this clone has, fetching what it lacks. Fetches add
//! objects and move no ref.

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::system::git::{self, FETCH, Git, is_hash};

/// Most answers are near the tip, and a whole history can be gigabytes.
const DEEPENINGS: [&str; 3] = ["--deepen=50", "--deepen=1000", "--unshallow"];

pub fn repository(root: &Path) -> Result<Git> {
    git::version()?;
    Git::discover(root)?
        .with_context(|| format!("comparing commits needs a git repository; {} is in none", root.display()))
}

pub fn resolve(git: &Git, revision: &str) -> Result<String> {
    if let Some(commit) = git.commit(revision) {
        return Ok(commit);
    }
    let found = fetch_revision(git, revision).with_context(|| format!("cannot fetch `{revision}`"))?;
    found.with_context(|| format!("`{revision}` names no commit; give a branch, a tag, a hash or `base`"))
}

/// Where HEAD left the branch that it is meant for.
pub fn merge_base(git: &Git, ci_base: Option<&str>) -> Result<String> {
    let head = resolve(git, "HEAD")?;
    let target = match ci_base {
        Some(commit) => resolve(git, commit)?,
        None => fresher_upstream(git).map_or_else(|| default_branch(git), Ok)?,
    };
    // A shallow clone hides its parents from `git merge-base`.
    if git.parents(&head).first() == Some(&target) {
        return Ok(target);
    }
    deepen_until(git, &target, || git.ask(["merge-base", &head, &target]))?
        .with_context(|| format!("HEAD shares no history with {target}; name a commit instead of `base`"))
}

/// Asks `question` of more and more of a shallow clone's history.
pub fn deepen_until<T>(git: &Git, tip: &str, question: impl Fn() -> Option<T>) -> Result<Option<T>> {
    for deepening in DEEPENINGS {
        match question() {
            None if git.is_shallow() => fetch(git, Some(deepening), tip).context("cannot deepen this shallow clone")?,
            answer => return Ok(answer),
        }
    }
    Ok(question())
}

pub fn fetch_if_absent(git: &Git, commit: &str) -> Result<()> {
    if git.commit(commit).is_some() {
        return Ok(());
    }
    fetch(git, git.is_shallow().then_some("--depth=1"), commit)
}

/// In a fork's clone, the tip of the original's default branch, if HEAD holds commits of it that the fork's lacks.
pub fn fresher_upstream(git: &Git) -> Option<String> {
    let own = default_of(git, &git.remote()?)?;
    let is_fresher = |tip: &String| {
        let fork_point = git.ask(["merge-base", "HEAD", tip]);
        fork_point.is_some_and(|it| git.ask(["merge-base", "--is-ancestor", &it, &own]).is_none())
    };
    let remotes = remote_branched_from(git).into_iter().chain(["upstream".into()]);
    remotes.filter_map(|remote| default_of(git, &remote)).find(is_fresher)
}

/// A branch that tracks one of its own name is pushed there, so that remote may hold a part of the change.
fn remote_branched_from(git: &Git) -> Option<String> {
    let branch = git.ask(["symbolic-ref", "--quiet", "--short", "HEAD"])?;
    let setting = |key: &str| git.ask(["config", &format!("branch.{branch}.{key}")]);
    setting("remote").filter(|_| setting("merge") != Some(format!("refs/heads/{branch}")))
}

fn default_of(git: &Git, remote: &str) -> Option<String> {
    ["HEAD", "main", "master"].iter().find_map(|name| git.commit(&format!("refs/remotes/{remote}/{name}")))
}

fn default_branch(git: &Git) -> Result<String> {
    let remote = git.remote();
    let tracked = remote.as_ref().and_then(|remote| default_of(git, remote));
    match (tracked.or_else(|| git.commit("main")).or_else(|| git.commit("master")), remote) {
        (Some(commit), _) => Ok(commit),
        (None, Some(remote)) => fetch_named(git, &remote, "HEAD")?.context("the remote has no default branch"),
        (None, None) => bail!("`base` needs a remote, or a branch called main or master; name a commit instead"),
    }
}

fn fetch_revision(git: &Git, revision: &str) -> Result<Option<String>> {
    let Some(remote) = git.remote() else { return Ok(None) };
    let (name, steps_back) = revision.split_at(revision.find(['~', '^']).unwrap_or(revision.len()));
    let start = match git.commit(name).or_else(|| git.commit(&format!("{remote}/{name}"))) {
        Some(commit) => Some(commit),
        None if is_hash(name) && matches!(name.len(), 40 | 64) => {
            fetch_if_absent(git, name).map(|()| git.commit(name))?
        }
        None => fetch_named(git, &remote, name.strip_prefix(&format!("{remote}/")).unwrap_or(name))?,
    };
    match start {
        Some(start) => deepen_until(git, "HEAD", || git.commit(&format!("{start}{steps_back}"))),
        // A server cannot be asked for an abbreviated hash.
        None if is_hash(name) => deepen_until(git, "HEAD", || git.commit(revision)),
        None => Ok(None),
    }
}

fn fetch_named(git: &Git, remote: &str, name: &str) -> Result<Option<String>> {
    let wanted = [name.to_owned(), format!("refs/tags/{name}"), format!("refs/heads/{name}")];
    let listed = git.run(["ls-remote", "--", remote].into_iter().chain(wanted.iter().map(String::as_str)))?;
    let mut refs = listed.lines().filter_map(|line| line.split_once('\t'));
    let Some((hash, _)) = refs.find(|(_, found)| wanted.iter().any(|name| name == found)) else { return Ok(None) };
    fetch_if_absent(git, hash)?;
    Ok(git.commit(hash))
}

fn fetch(git: &Git, depth: Option<&str>, what: &str) -> Result<()> {
    let remote = git.remote().context("this clone has no remote")?;
    git.run(FETCH.into_iter().chain(depth).chain(["--no-auto-gc", "--", &remote, what])).map(drop)
}
