//! A server that stays up while a case's command, its client, is measured.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::case::{Case, CommandCase, Invocation, Workload};
use super::command_line;
use super::forms::OrList;
use super::load_client::Load;
use super::value::Value;
use super::variables::Variables;
use crate::input::values::TimeSpan;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// Stands for `{port}` until a free one is chosen. A shell takes it as a plain word.
const PORT: &str = "%port%";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `start` and `ready`")]
pub struct ServiceSpec {
    /// Runs the server in the foreground. `{port}` is a free port.
    start: OrList<String>,
    /// A URL that answers 2xx once it is ready, a port that then takes connections, or text that it then logs.
    ready: Value,
    /// The longest that it may take to get ready. Default 10 minutes.
    timeout: Option<TimeSpan>,
}

#[derive(Clone, Debug)]
pub struct ServiceCase {
    pub client: Client,
    pub server: Server,
    /// Whether both sides' servers may be up at once, if the manifest says.
    pub together: Option<bool>,
}

#[derive(Clone, Debug)]
pub enum Client {
    Command(CommandCase),
    Load(Load),
}

#[derive(Clone, Debug, Serialize)]
pub struct Server {
    pub start: Invocation,
    pub ready: String,
    #[serde(skip)]
    pub timeout: Duration,
}

impl ServiceSpec {
    /// `point` with `{port}`, unless an axis has that name.
    pub fn with_port(point: &Variables) -> Variables {
        let mut point = point.clone();
        Arc::make_mut(&mut point.model).insert("port".into(), Value::Text(PORT.into()));
        point
    }

    pub fn resolve(&self, point: &Variables) -> Result<Server> {
        let ready = point.fill(self.ready.to_string().trim()).context("`ready`")?;
        let is_usable = !ready.is_empty() && !matches!(self.ready, Value::Flag(_) | Value::Real(_));
        ensure!(is_usable, "`ready` is a URL, a port or a line of its log, as in \"http://127.0.0.1:{{port}}/health\"");
        Ok(Server {
            start: command_line::resolve(&self.start, point).context("`start`")?,
            ready,
            timeout: self.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
        })
    }
}

impl ServiceCase {
    /// Whether both the server and its client are told the port, so that two servers can be told apart.
    pub fn is_on_a_free_port(&self, case: &Case) -> bool {
        let names_it = |invocation: &Invocation| on_port(invocation, "") != *invocation;
        let client_names_it = match &self.client {
            Client::Command(client) => names_it(&client.command),
            Client::Load(load) => load.url.contains(PORT),
        };
        case.env.values().any(|value| value.contains(PORT)) || (names_it(&self.server.start) && client_names_it)
    }

    pub fn command(&self) -> Option<&CommandCase> {
        if let Client::Command(client) = &self.client { Some(client) } else { None }
    }

    pub fn load(&self) -> Option<&Load> {
        if let Client::Load(load) = &self.client { Some(load) } else { None }
    }

    /// Both sides of a pair must do the same work, wherever their servers are.
    pub fn take_load_of(&mut self, other: &Self) {
        if let (Client::Load(own), Some(load)) = (&mut self.client, other.load()) {
            *own = Load { url: own.url.clone(), model: own.model.clone(), ..load.clone() };
        }
    }

    /// The case, and the server, with `port` filled in. A client that is a command makes it a plain command case.
    pub fn on_port(&self, case: &Case, port: u16) -> (Case, Server) {
        let port = &port.to_string();
        let workload = match &self.client {
            Client::Command(client) => {
                let output = client.output.as_ref().map(|file| file.to_string_lossy().replace(PORT, port).into());
                Workload::Command(CommandCase { command: on_port(&client.command, port), output, ..client.clone() })
            }
            Client::Load(load) => {
                let client = Client::Load(Load { url: load.url.replace(PORT, port), ..load.clone() });
                Workload::Service(Self { client, ..self.clone() }.into())
            }
        };
        let env = case.env.iter().map(|(name, value)| (name.clone(), value.replace(PORT, port))).collect();
        let Server { start, ready, timeout } = &self.server;
        (
            Case { env, workload, ..case.clone() },
            Server { start: on_port(start, port), ready: ready.replace(PORT, port), timeout: *timeout },
        )
    }

    /// Whether its load goes to a port that nothing tells the server of.
    pub fn lacks_its_port(&self, case: &Case) -> bool {
        self.load().is_some_and(|load| load.url.contains(PORT)) && !self.is_on_a_free_port(case)
    }
}

fn on_port(invocation: &Invocation, port: &str) -> Invocation {
    match invocation {
        Invocation::Direct(words) => Invocation::Direct(words.iter().map(|word| word.replace(PORT, port)).collect()),
        Invocation::Shell(line) => Invocation::Shell(line.replace(PORT, port)),
    }
}
