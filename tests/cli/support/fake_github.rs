//! A GitHub on loopback that keeps pull requests and comments, pages its lists, and fails on demand.

use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

use reqwest::Url;
use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

pub const REPOSITORY: &str = "acme/engine";
pub const TOKEN: &str = "ghs_0123456789abcdefTESTTOKEN";
pub const BOT: &str = "github-actions[bot]";
/// As on GitHub Enterprise Server, so that every test shows that a base path is kept.
const BASE: &str = "/api/v3";

pub struct FakeGithub {
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
    worker: Option<JoinHandle<()>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comment {
    pub id: u64,
    pub pull: u64,
    /// `None` is a deleted user.
    pub author: Option<String>,
    pub body: String,
}

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    /// Below the API's base, with the query.
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: String,
}

#[derive(Clone)]
pub enum Fault {
    /// Answers with this status and message, and does nothing.
    Status(u16, &'static str),
    /// Answers with this status and header, and does nothing.
    Header(u16, &'static str, String),
    /// Does what was asked, then answers with this status.
    DoneThen(u16),
    Hang,
}

#[derive(Default)]
struct State {
    origin: String,
    pulls: Vec<Value>,
    comments: Vec<Comment>,
    last_id: u64,
    seen: Vec<Seen>,
    faults: Vec<(&'static str, usize, Fault)>,
    hanging: Vec<tiny_http::Request>,
    login: Option<&'static str>,
    approved_runs: Vec<String>,
}

struct Answer(u16, Value, Option<(&'static str, String)>);

impl FakeGithub {
    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let origin = format!("http://{}", server.server_addr());
        let state = Arc::new(Mutex::new(State { origin, ..State::default() }));
        let (requests, shared) = (server.clone(), state.clone());
        let serve = move || requests.incoming_requests().for_each(|request| shared.lock().unwrap().serve(request));
        Self { server, state, worker: Some(thread::spawn(serve)) }
    }

    pub fn api_url(&self) -> String {
        format!("{}{BASE}", self.state().origin)
    }

    /// Points a command at this server, with a token.
    pub fn connect<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("GITHUB_API_URL", self.api_url()).env("GITHUB_REPOSITORY", REPOSITORY).env("GITHUB_TOKEN", TOKEN)
    }

    /// Opens a pull request at `head`, or moves it there.
    pub fn open_pull(&self, number: u64, head: &str) {
        self.put_pull(pull(number, REPOSITORY, head));
    }

    pub fn put_pull(&self, pull: Value) {
        let mut state = self.state();
        state.pulls.retain(|old| old["number"] != pull["number"]);
        state.pulls.push(pull);
    }

    pub fn add_comment(&self, pull: u64, author: Option<&str>, body: &str) {
        self.state().store(pull, author, body);
    }

    pub fn comments(&self, pull: u64) -> Vec<Comment> {
        self.state().comments.iter().filter(|comment| comment.pull == pull).cloned().collect()
    }

    /// Makes the token someone else's than the workflow's. An App's login ends in `[bot]`.
    pub fn sign_in_as(&self, login: &'static str) {
        self.state().login = Some(login);
    }

    /// As a reviewer of a protected environment would.
    pub fn approve_run(&self, id: u64) {
        self.state().approved_runs.push(id.to_string());
    }

    /// Meets the next `times` requests of this method with `fault`.
    pub fn fail(&self, method: &'static str, times: usize, fault: Fault) {
        self.state().faults.push((method, times, fault));
    }

    pub fn requests(&self) -> Vec<Seen> {
        self.state().seen.clone()
    }

    /// The method of each request that was not a GET.
    pub fn writes(&self) -> Vec<String> {
        self.requests().into_iter().map(|seen| seen.method).filter(|method| method != "GET").collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Drop for FakeGithub {
    fn drop(&mut self) {
        self.server.unblock();
        self.worker.take().map(JoinHandle::join);
    }
}

/// A pull request from the branch `topic` of `head_repository`, as the API and events give it.
pub fn pull(number: u64, head_repository: &str, head: &str) -> Value {
    let side = |repository: &str, branch: &str, sha: &str| {
        let label = format!("{}:{branch}", repository.split('/').next().unwrap());
        json!({"label": label, "ref": branch, "sha": sha, "repo": {"full_name": repository}})
    };
    json!({"number": number, "state": "open", "merge_commit_sha": null, "body": null, "labels": [],
        "head": side(head_repository, "topic", head), "base": side(REPOSITORY, "main", &"b".repeat(40))})
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str())
    }
}

impl State {
    fn serve(&mut self, mut request: tiny_http::Request) {
        let mut body = String::new();
        let _ = request.as_reader().read_to_string(&mut body);
        let header = |header: &Header| (header.field.to_string().to_lowercase(), header.value.to_string());
        let seen = Seen {
            method: request.method().to_string(),
            // A request to a proxy has the host in front.
            path: request.url().split_once(BASE).map_or("/outside-the-base", |(_, path)| path).to_owned(),
            headers: request.headers().iter().map(header).collect(),
            body,
        };
        self.seen.push(seen.clone());
        let Answer(status, body, header) = match self.take_fault(&seen.method) {
            None => self.answer(&seen),
            Some(Fault::Hang) => return self.hanging.push(request),
            Some(Fault::Status(status, message)) => refusal(status, message),
            Some(Fault::Header(status, name, value)) => Answer(status, json!({}), Some((name, value))),
            Some(Fault::DoneThen(status)) => {
                self.answer(&seen);
                refusal(status, "Server Error")
            }
        };
        let mut response = Response::from_string(body.to_string()).with_status_code(status);
        for (name, value) in header.into_iter().chain([("content-type", "application/json".into())]) {
            response.add_header(Header::from_bytes(name, value).unwrap());
        }
        let _ = request.respond(response);
    }

    fn take_fault(&mut self, method: &str) -> Option<Fault> {
        let (_, left, fault) = self.faults.iter_mut().find(|(wanted, left, _)| *wanted == method && *left > 0)?;
        *left -= 1;
        Some(fault.clone())
    }

    fn answer(&mut self, seen: &Seen) -> Answer {
        if seen.header("authorization") != Some(&format!("Bearer {TOKEN}")) || seen.header("user-agent").is_none() {
            return refusal(401, "Bad credentials");
        }
        let url = Url::parse(&format!("{}{BASE}{}", self.origin, seen.path)).unwrap();
        let route = url.path()[BASE.len()..].replacen(&format!("/repos/{REPOSITORY}/"), "repo/", 1);
        let route: Vec<&str> = route.split('/').collect();
        let sent: Value = serde_json::from_str(&seen.body).unwrap_or_default();
        let login = self.login.unwrap_or(BOT);
        let found = match (seen.method.as_str(), &route[..], sent["body"].as_str()) {
            ("POST" | "PATCH", _, text) if text.is_none_or(|text| text.len() > 65_536) => {
                Some(refusal(422, "Validation Failed"))
            }
            ("GET", ["", "user"], _) if login.ends_with("[bot]") => {
                Some(refusal(403, "Resource not accessible by integration"))
            }
            ("GET", ["", "user"], _) => Some(Answer(200, json!({"login": login}), None)),
            ("GET", ["repo", "pulls"], _) => {
                let from_head =
                    |pull: &&Value| parameter(&url, "head").is_none_or(|head| pull["head"]["label"] == head);
                Some(page(&url, self.pulls.iter().filter(from_head).cloned().collect()))
            }
            ("GET", ["repo", "pulls", number], _) => self.pull(number).map(|pull| Answer(200, pull.clone(), None)),
            ("GET", ["repo", "actions", "runs", id, "approvals"], _) => {
                let approvals = self.approved_runs.iter().filter(|approved| approved == id);
                Some(page(&url, approvals.map(|_| json!({"state": "approved", "comment": ""})).collect()))
            }
            (method, ["repo", "issues", "comments", id], text) => self.change(method, id, text),
            (method, ["repo", "issues", number, "comments"], text) => self.thread(method, number, text, &url),
            _ => None,
        };
        found.unwrap_or_else(|| refusal(404, "Not Found"))
    }

    fn pull(&self, number: &str) -> Option<&Value> {
        self.pulls.iter().find(|pull| pull["number"].as_u64() == number.parse().ok())
    }

    fn thread(&mut self, method: &str, number: &str, text: Option<&str>, url: &Url) -> Option<Answer> {
        let pull = self.pull(number)?["number"].as_u64()?;
        let listed = self.comments.iter().filter(|comment| comment.pull == pull);
        match method {
            "GET" => Some(page(url, listed.map(Comment::json).collect())),
            "POST" => Some(Answer(201, self.store(pull, Some(self.login.unwrap_or(BOT)), text?), None)),
            _ => None,
        }
    }

    fn change(&mut self, method: &str, id: &str, text: Option<&str>) -> Option<Answer> {
        let index = self.comments.iter().position(|comment| Ok(comment.id) == id.parse())?;
        match method {
            "PATCH" => {
                self.comments[index].body = text?.into();
                Some(Answer(200, self.comments[index].json(), None))
            }
            "DELETE" => Some(Answer(204, self.comments.remove(index).json(), None)),
            _ => None,
        }
    }

    fn store(&mut self, pull: u64, author: Option<&str>, body: &str) -> Value {
        self.last_id += 1;
        let comment = Comment { id: self.last_id, pull, author: author.map(str::to_owned), body: body.into() };
        self.comments.push(comment.clone());
        comment.json()
    }
}

impl Comment {
    fn json(&self) -> Value {
        json!({"id": self.id, "body": self.body, "user": self.author.as_ref().map(|login| json!({"login": login}))})
    }
}

fn refusal(status: u16, message: &str) -> Answer {
    Answer(status, json!({"message": message}), None)
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().filter(|(found, _)| found == name).last().map(|(_, value)| value.into_owned())
}

fn page(url: &Url, items: Vec<Value>) -> Answer {
    let number = |name: &str, default: usize| parameter(url, name).map_or(default, |text| text.parse().unwrap());
    let (size, page) = (number("per_page", 30).min(100), number("page", 1));
    let next = (items.len() > size * page).then(|| ("link", format!("<{url}&page={}>; rel=\"next\"", page + 1)));
    Answer(200, items.into_iter().skip(size * (page - 1)).take(size).collect(), next)
}
