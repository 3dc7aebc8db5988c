//! The commits to search.

use std::collections::HashMap;

use anyhow::{Context, Result};

use crate::checkout::revision::deepen_until;
use crate::system::git::Git;

/// From `oldest` to `newest`, each a parent of the next, by first parents wherever they lead there.
pub fn line(git: &Git, oldest: &str, newest: &str) -> Result<Vec<String>> {
    deepen_until(git, newest, || git.ask(["merge-base", "--is-ancestor", oldest, newest]))?
        .with_context(|| format!("{oldest} is not an ancestor of {newest}; give the older, good commit first"))?;
    let listed = git.run(["rev-list", "--ancestry-path", "--parents", &format!("{oldest}..{newest}"), "--"])?;
    let parents: HashMap<&str, &str> = listed.lines().filter_map(|line| line.split_once(' ')).collect();
    let parent = |commit: &&str| {
        parents.get(commit)?.split(' ').find(|&parent| parent == oldest || parents.contains_key(parent))
    };
    let mut line: Vec<String> = std::iter::successors(Some(newest), parent).map(str::to_owned).collect();
    line.reverse();
    Ok(line)
}

/// The branch that `merge` brought in beside `parent`, from where it forked. `None` for any other commit.
pub fn merged_branch(git: &Git, parent: &str, merge: &str) -> Option<Vec<String>> {
    let tip = git.parents(merge).into_iter().find(|other| other != parent)?;
    line(git, &git.ask(["merge-base", parent, &tip])?, &tip).ok().filter(|line| line.len() > 1)
}
