//! A scratch repository, and the real binary run inside it, cut off from this machine's clocks,
//! git settings and CI variables.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Project {
    scratch: TempDir,
    pub root: PathBuf,
}

pub struct Ran {
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// A folder that is not a repository. Its name has a space and an accent, as real ones do.
    pub fn without_git() -> Self {
        Self::under(&env::temp_dir())
    }

    fn under(folder: &Path) -> Self {
        let scratch = tempfile::tempdir_in(folder).unwrap();
        let root = scratch.path().canonicalize().unwrap().join("my projé");
        fs::create_dir(&root).unwrap();
        Self { scratch, root }
    }

    /// A repository with one commit on `main`.
    pub fn new() -> Self {
        Self::new_in(&env::temp_dir())
    }

    pub fn new_in(folder: &Path) -> Self {
        let project = Self::under(folder);
        project.git(&["init", "-q", "-b", "main"]);
        project.commit("Start");
        project
    }

    /// Adds a bare repository as `origin`, pushes `main` to it, and returns its `file://` URL.
    pub fn publish(&self) -> String {
        let remote = self.outside("remote.git");
        let remote = remote.to_str().unwrap();
        self.git(&["init", "-q", "--bare", "-b", "main", remote]);
        self.git(&["-C", remote, "config", "uploadpack.allowFilter", "true"]);
        let url = format!("file://{remote}");
        self.git(&["remote", "add", "origin", &url]);
        self.git(&["push", "-q", "-u", "origin", "main"]);
        url
    }

    pub fn clone_of(url: &str, options: &[&str]) -> Self {
        let project = Self::without_git();
        project.git(&[&["clone", "-q"], options, &[url, "."]].concat());
        project
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    /// A path beside the repository, removed with it.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    #[track_caller]
    pub fn read_json(&self, relative: &str) -> Value {
        serde_json::from_str(&self.read(relative)).unwrap()
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        finish(self.program("git").args(args)).exits(0).stdout.trim().to_owned()
    }

    /// Commits everything, and returns the hash.
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Any program, in the project and its isolated environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).stdin(Stdio::null()).env_clear();
        let own_folder = Path::new(env!("CARGO_BIN_EXE_bench-gate")).parent().unwrap();
        command.env("PATH", format!("{}:{}", own_folder.display(), env::var("PATH").unwrap()));
        command.env("HOME", self.scratch.path()).env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("GIT_CEILING_DIRECTORIES", self.scratch.path());
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
        }
        command.env("BENCH_GATE_CLOCKS", "off").env("BENCH_GATE_SYSFS", self.outside("sys"));
        // Most reds here are scripted, and have no function behind them.
        command.env("BENCH_GATE_PROFILE", "off");
        command.env("BENCH_GATE_STATE", self.outside("state")).env("GITHUB_API_URL", "http://127.0.0.1:9");
        command
    }

    /// `bench-gate` with `line` split as a shell would, for a test to add to.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_bench-gate"));
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn gate(&self, line: &str) -> Ran {
        finish(&mut self.command(line))
    }
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

impl Ran {
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.output());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.output().contains(text), "no {text:?} in:\n{}", self.output());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.output().contains(text), "{text:?} in:\n{}", self.output());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}", self.output()))
    }

    /// The entry called `name` in the `metrics` of `--json`.
    #[track_caller]
    pub fn metric(&self, name: &str) -> Value {
        let found = self.json()["metrics"].as_array().unwrap().iter().find(|metric| metric["name"] == name).cloned();
        found.unwrap_or_else(|| panic!("no metric {name:?} in:\n{}", self.output()))
    }
}

/// The smallest valid results file: times in seconds, measured `day` days into 2026.
pub fn results(device: &str, day: i64, metrics: &[(&str, f64)]) -> Value {
    let time = "2026-01-01T03:00:00Z".parse::<jiff::Timestamp>().unwrap() + jiff::SignedDuration::from_hours(24 * day);
    let entry = |(name, value): &(&str, f64)| json!({"name": name, "value": value, "unit": "s", "better": "lower"});
    let metrics: Vec<Value> = metrics.iter().map(entry).collect();
    json!({"schema": 1, "device": device, "commit": format!("{:040x}", day + 1), "time": time, "metrics": metrics})
}

/// Waits for another process. The deadline only turns a hang into a failure.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !happened() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}
