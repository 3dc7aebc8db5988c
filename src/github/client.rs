//! Requests to GitHub through octocrab, with our own deadlines, retries and redirects: the
//! library's would repeat a POST that may have been stored.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use http::Method;
use jiff::Timestamp;
use octocrab::Octocrab;
use reqwest::Url;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::Runtime;

use super::reply::{Failure, Reply};
use super::settings::Settings;
use crate::system::console;

pub const TRIES: u32 = 3;
/// GitHub itself gives up on a request after 10 s.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(12);
/// GitHub asks for this long between writes.
pub const PAUSE: Duration = Duration::from_secs(1);
/// Redirects and rate limits that one request may meet.
const MOST_RESENDS: u32 = 6;
const MOST_PAGES: usize = 100;
/// A full page of the longest comments is 25 MiB.
const LARGEST_REPLY: usize = 64 << 20;

pub struct Client {
    octocrab: Octocrab,
    runtime: Runtime,
    api: Url,
    repository: String,
    deadline: Instant,
}

impl Client {
    pub fn new(settings: Settings) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let _inside = runtime.enter();
        let transport = crate::system::http::client(settings.api.scheme() != "http");
        let transport = transport.build().context("cannot set up TLS; install CA certificates or set SSL_CERT_FILE")?;
        let octocrab = Octocrab::builder()
            .base_uri(settings.api.as_str())?
            .personal_token(settings.token)
            .add_header(http::header::USER_AGENT, concat!("bench-gate/", env!("CARGO_PKG_VERSION")).into())
            .build_with_reqwest(transport)?;
        let deadline = Instant::now() + settings.timeout;
        Ok(Self { octocrab, runtime, api: settings.api, repository: settings.repository, deadline })
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.api.clone();
        url.set_path(&format!("{}/{path}", self.api.path().trim_end_matches('/')));
        url
    }

    pub fn repository_url(&self, path: &str) -> Url {
        self.url(&format!("repos/{}/{path}", self.repository))
    }

    /// Every item that `wanted` accepts, over all pages.
    pub fn list<T: DeserializeOwned>(&self, mut url: Url, wanted: impl Fn(&T) -> bool) -> Result<Vec<T>> {
        url.query_pairs_mut().append_pair("per_page", "100");
        let mut items = Vec::new();
        for _ in 0..MOST_PAGES {
            let page = self.repeat(Method::GET, &url, None)?;
            items.extend(page.json::<Vec<T>>()?.into_iter().filter(&wanted));
            match page.next_page() {
                Some(next) => url = self.follow(&url, next)?,
                None => return Ok(items),
            }
        }
        bail!("{} has more than {MOST_PAGES} pages", url.path())
    }

    /// For a request that does no harm when it takes effect twice.
    pub fn repeat(&self, method: Method, url: &Url, body: Option<&Value>) -> Result<Reply> {
        for attempt in 1..TRIES {
            match self.send(&method, url, body) {
                Err(error) if Failure::is_uncertain(&error) => self.wait(PAUSE * attempt, &format!("{error:#}"))?,
                settled => return settled,
            }
        }
        self.send(&method, url, body)
    }

    /// Asks again only after a redirect or a rate limit, which both mean that nothing was done.
    pub fn send(&self, method: &Method, url: &Url, body: Option<&Value>) -> Result<Reply> {
        let request = format!("{method} {}", url.path());
        let mut url = url.clone();
        for resend in 0..MOST_RESENDS {
            let reply = self.exchange(method, &url, body).with_context(|| request.clone())?;
            if reply.status.is_success() {
                return Ok(reply);
            } else if let Some(wait) = reply.throttled_for(Timestamp::now(), resend) {
                self.wait(wait, &format!("{request}: GitHub answered {} for its rate limit", reply.status))?;
            } else if let Some(location) = reply.header("location").filter(|_| reply.status.is_redirection()) {
                url = self.follow(&url, location)?;
            } else {
                return Err(reply.failure()).context(request);
            }
        }
        bail!("{request}: still redirected or over the rate limit after {MOST_RESENDS} tries")
    }

    /// Fails at once with `reason` if the wait would pass the deadline.
    pub fn wait(&self, wait: Duration, reason: &str) -> Result<()> {
        let seconds = wait.as_secs();
        ensure!(
            wait < self.time_left(),
            "{reason}, and there is no time left to wait {seconds} s; try later, or raise BENCH_GATE_GITHUB_TIMEOUT"
        );
        console::note(format_args!("{reason}; waiting {seconds} s"));
        thread::sleep(wait);
        Ok(())
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    fn follow(&self, from: &Url, link: &str) -> Result<Url> {
        let to = from.join(link).context("GitHub answered with a link that is not a URL")?;
        let origin = to.origin().ascii_serialization();
        ensure!(
            to.origin() == self.api.origin(),
            "not following a link to {origin}, which is not GITHUB_API_URL's host"
        );
        Ok(to)
    }

    fn exchange(&self, method: &Method, url: &Url, body: Option<&Value>) -> Result<Reply, Failure> {
        let timeout = REQUEST_TIMEOUT.min(self.time_left());
        let host = self.api.authority();
        match self.runtime.block_on(async { tokio::time::timeout(timeout, self.transfer(method, url, body)).await }) {
            Ok(Ok(reply)) => Ok(reply),
            // octocrab's own layers of the error display a backtrace.
            Ok(Err(error)) => Err(Failure::Uncertain(format!("cannot reach {host}: {}", error.root_cause()))),
            Err(_) => Err(Failure::Uncertain(format!("no answer from {host} in {:.1} s", timeout.as_secs_f64()))),
        }
    }

    async fn transfer(&self, method: &Method, url: &Url, body: Option<&Value>) -> Result<Reply> {
        let request = http::Request::builder().method(method).uri(url.as_str());
        let request = request.header(http::header::ACCEPT, "application/vnd.github+json, application/json");
        let response = self.octocrab.execute(self.octocrab.build_request(request, body)?).await?;
        let mut response = reqwest::Response::from(response.map(reqwest::Body::wrap));
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            ensure!(body.len() <= LARGEST_REPLY, "its answer is larger than {} MiB", LARGEST_REPLY >> 20);
        }
        Ok(Reply { status: response.status(), headers: response.headers().clone(), body })
    }
}
