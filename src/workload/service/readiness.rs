//! Whether a server is ready: by a URL, a port or its log.

use std::fs::File;
use std::io::Read;
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::{Client, Url};
use tokio::runtime::Runtime;

/// A server may accept a connection long before it answers.
const TIMEOUT: Duration = Duration::from_secs(2);

pub struct Readiness {
    sign: Sign,
    /// What the latest look found instead.
    pub finding: String,
}

enum Sign {
    Url(Url, Client, Runtime),
    Port(String),
    Log { text: String, log: File, unsearched: Vec<u8> },
}

impl Readiness {
    pub fn new(ready: &str, log: &Path) -> Result<Self> {
        let is_port = |text: &str| text.parse::<u16>().is_ok();
        let address = ready.strip_prefix("tcp://").unwrap_or(ready);
        let sign = if ["http://", "https://"].iter().any(|scheme| ready.to_lowercase().starts_with(scheme)) {
            let url = Url::parse(ready).with_context(|| format!("has a `ready` that is no URL, `{ready}`"))?;
            #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a plain C compiler")]
            let _ = rustls::crypto::ring::default_provider().install_default();
            // It sends nothing and reads only a status, and a test server signs its own certificate.
            let client = Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).timeout(TIMEOUT);
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            Sign::Url(
                url,
                client.pool_max_idle_per_host(0).redirect(reqwest::redirect::Policy::none()).build()?,
                runtime,
            )
        } else if let Some(port) = Some(address.trim_start_matches(':')).filter(|port| is_port(port)) {
            Sign::Port(format!("localhost:{port}"))
        } else if address.rsplit_once(':').is_some_and(|(host, port)| is_port(port) && !host.contains([' ', '/'])) {
            Sign::Port(address.into())
        } else {
            Sign::Log { text: ready.into(), log: File::open(log)?, unsearched: Vec::new() }
        };
        Ok(Self { sign, finding: String::new() })
    }

    pub fn holds(&mut self) -> bool {
        self.finding = match &mut self.sign {
            Sign::Url(url, client, runtime) => match runtime.block_on(async { client.get(url.clone()).send().await }) {
                Ok(reply) if reply.status().is_success() || reply.status().is_redirection() => return true,
                Ok(reply) => format!("{url} answered {}", reply.status()),
                Err(_) => format!("{url} did not answer"),
            },
            Sign::Port(address) => {
                let mut addresses = address.to_socket_addrs().into_iter().flatten();
                if addresses.any(|address| TcpStream::connect_timeout(&address, TIMEOUT).is_ok()) {
                    return true;
                }
                format!("nothing listened on {address}")
            }
            Sign::Log { text, log, unsearched } => {
                let _ = log.read_to_end(unsearched);
                if unsearched.windows(text.len()).any(|window| window == text.as_bytes()) {
                    return true;
                }
                unsearched.drain(..unsearched.len().saturating_sub(text.len()));
                format!("it did not log `{text}`, or did not flush it")
            }
        };
        false
    }
}
