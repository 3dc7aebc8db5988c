//! Which pull request a run belongs to, and whether results are of its current commit.

use anyhow::Result;
use http::Method;
use serde::Deserialize;

use super::client::Client;
use super::event::WorkflowRun;

/// git's own shortest abbreviation.
const SHORTEST_HASH: usize = 7;

#[derive(Deserialize)]
pub struct Pull {
    pub number: u64,
    pub head: Head,
    merge_commit_sha: Option<String>,
}

#[derive(Deserialize)]
pub struct Head {
    pub sha: String,
    repo: Option<Repository>,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
}

impl Pull {
    pub fn get(client: &Client, number: u64) -> Result<Self> {
        client.repeat(Method::GET, &client.repository_url(&format!("pulls/{number}")), None)?.json()
    }

    /// The open pull requests whose head is still the one that `run` tested. Only the event
    /// decides: a number in a fork's files could name anyone's.
    pub fn tested_by(client: &Client, run: &WorkflowRun) -> Result<Vec<Self>> {
        let (Some(repository), Some(branch)) = (&run.head_repository, &run.head_branch) else { return Ok(Vec::new()) };
        let owner = repository.split('/').next().unwrap_or_default();
        let mut url = client.repository_url("pulls");
        url.query_pairs_mut().append_pair("state", "open").append_pair("head", &format!("{owner}:{branch}"));
        client.list(url, |pull: &Self| {
            pull.head.sha == run.head_sha && pull.head.repo.as_ref().is_some_and(|found| found.full_name == *repository)
        })
    }

    /// `head` is the pull request's tip, where `commit` is a merge made for it. A known head settles it, since
    /// GitHub remakes the merge commit when the base moves, and goes on naming the old one for a while after a push.
    pub fn is_at(&self, commit: Option<&str>, head: Option<&str>) -> bool {
        let is_tested = |hash: &str| commit.is_some_and(|commit| abbreviates(commit, hash));
        is_tested(&self.head.sha)
            || match head {
                Some(head) => abbreviates(head, &self.head.sha),
                None => self.merge_commit_sha.as_deref().is_some_and(is_tested),
            }
    }
}

fn abbreviates(short: &str, hash: &str) -> bool {
    short == hash || short.len() >= SHORTEST_HASH && hash.starts_with(&short.to_ascii_lowercase())
}
