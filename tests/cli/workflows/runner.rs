//! Plays the Actions runner. It follows a workflow's own `needs`, `if` and matrix, executes its `run:`
//! steps and local actions as written, and stands in for checkout, artifacts and the cache.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Map, Value, json};
use yaml_rust2::{Yaml, YamlLoader};

use super::expression::{fill, holds};
use crate::support::fake_github::{FakeGithub, REPOSITORY, TOKEN};
use crate::support::{Project, finish};

/// One run of a workflow.
pub struct Run<'a> {
    pub github: &'a FakeGithub,
    pub remote: &'a str,
    /// Holds the cache, and each run's artifacts.
    pub storage: PathBuf,
    pub id: u64,
    pub event_name: &'a str,
    pub event: Value,
    pub sha: String,
    /// The repository's.
    pub variables: Value,
    /// Gives a job's steps what its machine has, by its device.
    pub equip: &'a dyn Fn(Option<&str>, &Project, &mut Command),
    /// A device whose jobs die before their first step.
    pub dead_device: Option<&'a str>,
    /// Cancels the run as the step of this name ends.
    pub cancel_after: Option<&'a str>,
}

#[derive(Default)]
pub struct Finished {
    /// Each job's result, as `needs` would give it.
    pub jobs: BTreeMap<String, &'static str>,
    pub log: String,
    pub summary: String,
    cancelled: bool,
}

struct Job<'a> {
    run: &'a Run<'a>,
    machine: Project,
    finished: &'a mut Finished,
}

pub fn load(text: &str) -> Value {
    fn convert(yaml: &Yaml) -> Value {
        match yaml {
            Yaml::Hash(map) => map.iter().map(|(key, value)| (key.as_str().unwrap(), convert(value))).collect(),
            Yaml::Array(items) => items.iter().map(convert).collect(),
            Yaml::String(text) => text.as_str().into(),
            Yaml::Integer(number) => (*number).into(),
            Yaml::Boolean(flag) => (*flag).into(),
            _ => Value::Null,
        }
    }
    convert(&YamlLoader::load_from_str(text).unwrap()[0])
}

pub fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

impl Run<'_> {
    pub fn execute(&self, workflow: &str) -> Finished {
        let workflow = load(workflow);
        assert!(workflow["on"].get(self.event_name).is_some(), "{} does not start it", self.event_name);
        let mut finished = Finished::default();
        for (name, job) in entries(&workflow["jobs"]) {
            let result = self.job(job, &mut finished);
            finished.jobs.insert(name.clone(), result);
        }
        finished
    }

    fn job(&self, job: &Value, finished: &mut Finished) -> &'static str {
        let mut context = json!({"cancelled()": finished.cancelled, "vars": self.variables, "github": {"event_name": self.event_name,
            "event": self.event, "repository": REPOSITORY, "token": TOKEN, "ref_name": "main", "run_id": self.id}});
        if let Some(needed) = job["needs"].as_str() {
            context["needs"][needed]["result"] = finished.jobs[needed].into();
        }
        let needs_went_well = entries(&context["needs"]).all(|(_, needed)| needed["result"] == "success");
        if !holds(&job["if"], &context, needs_went_well) {
            return "skipped";
        }
        let mut passed = true;
        for (index, point) in points(&job["strategy"]["matrix"], &context).into_iter().enumerate() {
            let alive = self.dead_device.is_none_or(|dead| point["device"] != dead);
            let machine = Project::without_git();
            fs::create_dir(machine.outside("temp")).unwrap();
            context["matrix"] = point;
            context["strategy"] = json!({"job-index": index});
            context["runner"] = json!({"temp": machine.outside("temp")});
            passed &= alive && Job { run: self, machine, finished }.steps(&job["steps"], &mut context.clone());
        }
        match (finished.cancelled, passed) {
            (true, _) => "cancelled",
            (_, true) => "success",
            (_, false) => "failure",
        }
    }
}

fn points(matrix: &Value, context: &Value) -> Vec<Value> {
    let extend = |points: Vec<Value>, (axis, values): (&String, &Value)| {
        let with = |point: &Value, value: &Value| {
            let mut point = point.clone();
            point[axis] = value.clone();
            point
        };
        points.iter().flat_map(|point| values.as_array().unwrap().iter().map(|value| with(point, value))).collect()
    };
    let mut points = entries(matrix).filter(|(axis, _)| *axis != "exclude").fold(vec![json!({})], extend);
    for excluded in matrix["exclude"].as_array().into_iter().flatten() {
        points.retain(|point| !entries(excluded).all(|(axis, value)| point[axis] == fill(value, context)));
    }
    points
}

impl Job<'_> {
    fn steps(&mut self, steps: &Value, context: &mut Value) -> bool {
        let mut passed = true;
        for step in steps.as_array().unwrap() {
            context["cancelled()"] = self.finished.cancelled.into();
            if !holds(&step["if"], context, passed) {
                continue;
            }
            let with: Value = entries(&step["with"]).map(|(name, value)| (name, fill(value, context))).collect();
            let (succeeded, outputs) = match step["uses"].as_str() {
                Some(folder) if folder.starts_with("./") => self.local_action(folder, &with, &step["env"], context),
                Some(action) => (true, self.stand_in(action.split('@').next().unwrap(), &with)),
                None => self.script(step, context),
            };
            passed &= succeeded;
            context["steps"][step["id"].as_str().unwrap_or_default()]["outputs"] = outputs;
            self.finished.cancelled |= self.run.cancel_after.is_some_and(|name| step["name"] == name);
        }
        passed
    }

    fn local_action(&mut self, folder: &str, with: &Value, env: &Value, outer: &Value) -> (bool, Value) {
        let action = load(&self.machine.read(&format!("{folder}/action.yml")));
        let mut context = outer.clone();
        context["env"] = env.clone();
        context["github"]["action_path"] = json!(self.machine.path(folder));
        for (name, input) in entries(&action["inputs"]) {
            context["inputs"][name] = with.get(name).cloned().unwrap_or_else(|| fill(&input["default"], outer).into());
        }
        let passed = self.steps(&action["runs"]["steps"], &mut context);
        (passed, entries(&action["outputs"]).map(|(name, output)| (name, fill(&output["value"], &context))).collect())
    }

    fn script(&mut self, step: &Value, context: &Value) -> (bool, Value) {
        let script = step["run"].as_str().unwrap();
        assert!(!script.contains("${{"), "an expression is spliced into:\n{script}");
        let file = |name: &str| self.machine.outside(name);
        for (name, content) in [("event.json", &*self.run.event.to_string()), ("output", ""), ("summary", "")] {
            fs::write(file(name), content).unwrap();
        }
        let mut shell = self.machine.program("sh");
        self.run.github.connect(shell.args(["-ec", script])).env_remove("GITHUB_TOKEN");
        let added = fs::read_to_string(file("path")).unwrap_or_default().replace('\n', ":");
        let path = shell.get_envs().find(|(name, _)| *name == "PATH").unwrap().1.unwrap().display().to_string();
        shell.env("PATH", added + &path).env("GITHUB_PATH", file("path")).env("RUNNER_TEMP", file("temp"));
        shell.env("GITHUB_ACTIONS", "true").env("GITHUB_SHA", &self.run.sha).env("GITHUB_OUTPUT", file("output"));
        shell.env("GITHUB_EVENT_NAME", self.run.event_name).env("GITHUB_EVENT_PATH", file("event.json"));
        shell.env("GITHUB_RUN_ID", self.run.id.to_string()).env("GITHUB_STEP_SUMMARY", file("summary"));
        shell.env("GITHUB_ACTION_PATH", context["github"]["action_path"].as_str().unwrap_or_default());
        shell.envs(std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("RUSTUP_")));
        shell.env("RUSTUP_UPDATE_ROOT", "file:///no/toolchain/is/fetched/in/tests");
        (self.run.equip)(context["matrix"]["device"].as_str(), &self.machine, &mut shell);
        shell.envs(entries(&context["env"]).map(|(name, value)| (name, fill(value, context))));
        let ran = finish(shell.envs(entries(&step["env"]).map(|(name, value)| (name, fill(value, context)))));
        self.finished.log += &format!("== {}: exit {:?}\n{}", step["name"], ran.code, ran.output());
        self.finished.summary += &fs::read_to_string(file("summary")).unwrap();
        let outputs = fs::read_to_string(file("output")).unwrap();
        (ran.code == Some(0), outputs.lines().map(|line| line.split_once('=').unwrap()).collect())
    }

    fn stand_in(&self, action: &str, with: &Value) -> Value {
        let input = |name: &str| with[name].as_str().unwrap();
        let run = with["run-id"].as_str().map_or(self.run.id.to_string(), str::to_owned);
        let artifacts = self.run.storage.join(run);
        let (caches, key) =
            (self.run.storage.join("caches"), with["key"].as_str().unwrap_or_default().replace('/', "_"));
        let cached = |entry: PathBuf| {
            let whole =
                |path: &str| path.strip_prefix("~/").map_or(self.machine.path(path), |it| self.machine.outside(it));
            input("path").lines().enumerate().map(move |(at, path)| (whole(path), entry.join(at.to_string())))
        };
        match action {
            "actions/checkout" => {
                self.machine.git(&["init", "-q"]);
                self.machine.git(&["remote", "add", "origin", self.run.remote]);
                self.machine.git(&["fetch", "-q", "--depth=1", "origin", &self.run.sha]);
                self.machine.git(&["checkout", "-q", "--detach", &self.run.sha]);
            }
            "actions/upload-artifact" => drop(copy(input("path"), artifacts.join(input("name")))),
            "actions/upload-pages-artifact" => drop(copy(input("path"), artifacts.join("github-pages"))),
            "actions/download-artifact" => drop(copy(artifacts, input("path"))),
            "actions/cache/save" => {
                cached(caches.join(&key)).for_each(|(folder, saved)| _ = copy(folder, saved));
            }
            "actions/cache/restore" => {
                let start = with["restore-keys"].as_str().map_or(key.clone(), |start| start.replace('/', "_"));
                let saved = fs::read_dir(&caches).into_iter().flatten().map(|entry| entry.unwrap().file_name());
                let found = saved.filter(|name| name.to_str().unwrap().starts_with(&start)).max();
                found.iter().flat_map(|name| cached(caches.join(name))).for_each(|(to, saved)| _ = copy(saved, to));
                return json!({"cache-hit": found.is_some_and(|name| name == *key)});
            }
            other => panic!("no stand-in for {other}"),
        }
        Map::new().into()
    }
}

/// Whether there was a folder to copy.
fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) -> bool {
    let Ok(entries) = fs::read_dir(from) else { return false };
    fs::create_dir_all(&to).unwrap();
    for entry in entries.map(Result::unwrap) {
        let target = to.as_ref().join(entry.file_name());
        if let Ok(destination) = fs::read_link(entry.path()) {
            std::os::unix::fs::symlink(destination, target).unwrap();
        } else if !copy(entry.path(), &target) {
            fs::copy(entry.path(), target).unwrap();
        }
    }
    true
}

impl Finished {
    #[track_caller]
    pub fn job(self, name: &str, result: &str) -> Self {
        assert_eq!(self.jobs[name], result, "job {name}:\n{}", self.log);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.log.contains(text), "no {text:?} in:\n{}", self.log);
        self
    }
}
