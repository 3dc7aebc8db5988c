//! Which GitHub to talk to, about which repository, and as whom.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::Url;

use super::variable;
use crate::input::values::TimeSpan;
use crate::system::git::Git;

/// Long enough to sit out a secondary rate limit twice.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(200);

pub struct Settings {
    pub api: Url,
    pub token: String,
    /// `OWNER/NAME`.
    pub repository: String,
    /// The time for all requests and waits together.
    pub timeout: Duration,
}

pub fn token() -> Option<String> {
    variable("GITHUB_TOKEN").or_else(|| variable("GH_TOKEN"))
}

impl Settings {
    pub fn from_env() -> Result<Self> {
        let token = token().context("set GITHUB_TOKEN to a token that may write pull requests")?;
        // octocrab panics on a token that cannot be a header.
        ensure!(token.bytes().all(|byte| byte.is_ascii_graphic()), "GITHUB_TOKEN holds characters that no token has");
        let chosen_api = variable("GITHUB_API_URL");
        let api = Url::parse(chosen_api.as_deref().unwrap_or("https://api.github.com")).ok();
        let api = api.filter(|url| matches!(url.scheme(), "http" | "https") && url.authority().find('@').is_none());
        let api = api.context("GITHUB_API_URL must look like https://HOST/api/v3, with no credentials in it")?;
        let repository = variable("GITHUB_REPOSITORY")
            .or_else(|| repository_in(&Git::at(".").remote_url()?, chosen_api.is_some()))
            .filter(|name| is_repository(name))
            .context("set GITHUB_REPOSITORY to the repository's OWNER/NAME")?;
        let timeout = variable("BENCH_GATE_GITHUB_TIMEOUT").map(|text| text.parse::<TimeSpan>()).transpose();
        let timeout = timeout.map_err(|error| anyhow!("BENCH_GATE_GITHUB_TIMEOUT: {error}"))?;
        Ok(Self { api, token, repository, timeout: timeout.map_or(DEFAULT_TIMEOUT, |span| span.0) })
    }
}

/// A remote on another host names a repository only where the API was chosen too.
fn repository_in(remote_url: &str, any_host: bool) -> Option<String> {
    let mut parts = remote_url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':', '@']);
    let (name, owner, host) = (parts.next()?, parts.next()?, parts.next()?);
    let remote = remote_url.contains(':') && !remote_url.starts_with("file:");
    (remote && (any_host || host == "github.com")).then(|| format!("{owner}/{name}"))
}

fn is_repository(full_name: &str) -> bool {
    let is_name = |name: &str| {
        !matches!(name, "" | "." | "..")
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    full_name.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name))
}

#[cfg(test)]
mod tests {
    use super::repository_in;

    #[test]
    fn a_remote_names_the_repository_only_on_the_right_host() {
        for url in ["https://github.com/a/b", "git@github.com:a/b.git", "ssh://git@github.com/a/b.git/"] {
            assert_eq!(repository_in(url, false).as_deref(), Some("a/b"), "{url}");
        }
        assert_eq!(repository_in("https://git.example/a/b.git", false), None);
        assert_eq!(repository_in("https://git.example/a/b.git", true).as_deref(), Some("a/b"));
        assert_eq!(repository_in("/srv/git/a/b.git", true), None);
    }
}
