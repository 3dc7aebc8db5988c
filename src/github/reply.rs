//! What an answer from GitHub means.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// What GitHub asks of a client that was throttled and not told for how long.
const UNSTATED_WAIT: Duration = Duration::from_secs(60);
const LONGEST_MESSAGE: usize = 300;

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

#[derive(Debug)]
pub enum Failure {
    /// A 4xx: nothing was done, and asking again will not help.
    Refused { status: StatusCode, message: String },
    /// A 5xx, a timeout or a broken connection: the request may have taken effect.
    Uncertain(String),
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).context("the answer is not what GitHub's API gives; check GITHUB_API_URL")
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn next_page(&self) -> Option<&str> {
        let links = self.header("link")?.split('<').filter_map(|link| link.split_once('>'));
        links.into_iter().find(|(_, relation)| relation.contains("rel=\"next\"")).map(|(url, _)| url)
    }

    /// How long a rate limit lasts. A 403 is one only if its headers or its message say so.
    pub fn throttled_for(&self, now: Timestamp, times_before: u32) -> Option<Duration> {
        if !matches!(self.status, StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS) {
            return None;
        }
        let seconds = |name: &str| self.header(name)?.parse::<u64>().ok();
        let spent = seconds("x-ratelimit-remaining") == Some(0);
        let until_reset = |reset: u64| reset.saturating_sub(now.as_second().unsigned_abs()).max(1);
        let stated = seconds("retry-after").or(seconds("x-ratelimit-reset").filter(|_| spent).map(until_reset));
        let unstated = spent || self.status == StatusCode::TOO_MANY_REQUESTS || self.message().contains("rate limit");
        stated.map(Duration::from_secs).or(unstated.then(|| UNSTATED_WAIT * 2u32.pow(times_before)))
    }

    pub fn failure(&self) -> Failure {
        if self.status.is_server_error() {
            Failure::Uncertain(format!("GitHub answered {}", self.status))
        } else {
            Failure::Refused { status: self.status, message: self.message() }
        }
    }

    fn message(&self) -> String {
        let body: Value = self.json().unwrap_or_default();
        let parts = [&body["message"], &body["errors"][0]["message"]].into_iter().filter_map(Value::as_str);
        // Masked before it is cut, since half a token would no longer be recognised.
        let whole = crate::system::secrets::redact(&parts.collect::<Vec<_>>().join(": "));
        whole.chars().take(LONGEST_MESSAGE).collect()
    }
}

impl Failure {
    pub fn status_of(error: &anyhow::Error) -> Option<StatusCode> {
        match error.downcast_ref()? {
            Self::Refused { status, .. } => Some(*status),
            Self::Uncertain(_) => None,
        }
    }

    pub fn is_uncertain(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(Self::Uncertain(_)))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (status, message) = match self {
            Self::Uncertain(what) => return f.write_str(what),
            Self::Refused { status, message } => (*status, message),
        };
        write!(f, "GitHub answered {status}")?;
        if !message.is_empty() && Some(message.as_str()) != status.canonical_reason() {
            write!(f, " ({message})")?;
        }
        match status {
            StatusCode::UNAUTHORIZED => f.write_str("; check that GITHUB_TOKEN is valid and has not expired"),
            StatusCode::NOT_FOUND => {
                f.write_str("; check the number, GITHUB_REPOSITORY, and that the token can see it")
            }
            _ => Ok(()),
        }
    }
}

impl std::error::Error for Failure {}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn reply(status: u16, headers: &[(&'static str, &str)], message: &str) -> Reply {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let body = serde_json::json!({"message": message}).to_string().into_bytes();
        Reply { status: StatusCode::from_u16(status).unwrap(), headers, body }
    }

    #[test]
    fn a_rate_limit_is_told_from_a_missing_permission() {
        let now = Timestamp::from_second(1000).unwrap();
        let wait = |reply: Reply, times| reply.throttled_for(now, times).map(|wait| wait.as_secs());
        let quota = |left| [("x-ratelimit-remaining", left), ("x-ratelimit-reset", "1030")];
        assert_eq!(wait(reply(403, &[("retry-after", "7")], ""), 0), Some(7));
        assert_eq!(wait(reply(403, &quota("0"), ""), 0), Some(30));
        assert_eq!(wait(reply(403, &quota("9"), "You have exceeded a secondary rate limit"), 0), Some(60));
        assert_eq!(wait(reply(429, &[], ""), 1), Some(120));
        assert_eq!(wait(reply(403, &quota("9"), "Resource not accessible by integration"), 0), None);
        assert_eq!(wait(reply(200, &quota("0"), ""), 0), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_next_link_is_found_among_others(next in "[a-z/?=&,;]{1,20}", other in "[a-z/?=&,;]{1,20}") {
            let link = format!("<{other}>; rel=\"prev\", <{next}>; rel=\"next\", <{other}>; rel=\"last\"");
            let page = reply(200, &[("link", &link)], "");
            prop_assert_eq!(page.next_page(), Some(next.as_str()));
        }
    }
}
