//! One side's worker, started again for each round and after each crash.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::Helper;
use crate::results::Failure;
use crate::workload::worker::{Quitting, Worker, reported_failure};

pub struct Interpreter {
    pub helper: Box<dyn Helper>,
    scratch: PathBuf,
    worker: Option<Worker>,
    /// What the helper knows each benchmark by.
    addresses: HashMap<Name, Value>,
    entered: HashSet<Name>,
}

/// As `import` gives it, which puts the number of a namesake after the whole of a metric's name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Name {
    pub text: String,
    pub number: String,
}

#[derive(Clone, Copy)]
pub struct Round {
    pub number: usize,
    pub seed: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub is_skipped: bool,
    pub is_repeatable: bool,
    pub pid: Option<i32>,
    pub seconds: f64,
    pub slept: bool,
    benchmarks: Vec<Listed>,
    restart: Value,
    failure: Option<String>,
    details: String,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    address: Value,
}

impl Interpreter {
    pub fn new(helper: Box<dyn Helper>, scratch: &Path) -> Self {
        Self { helper, scratch: scratch.to_owned(), worker: None, addresses: HashMap::new(), entered: HashSet::new() }
    }

    /// Does not wait, so that the two sides can start at once.
    pub fn send(&mut self, request: &Value, round: Round) -> Result<(), Failure> {
        let worker = match &mut self.worker {
            Some(worker) => worker,
            None => {
                let (job, settings) = self.helper.job(round.seed);
                self.worker.insert(Worker::start(job, &self.scratch, settings)?)
            }
        };
        worker.send(request);
        Ok(())
    }

    pub fn receive(&mut self) -> Result<Answer, Failure> {
        let worker = self.worker.as_mut().ok_or_else(|| Failure::new("has not been started"))?;
        let answer: Answer = worker.receive().inspect_err(|_| self.worker = None)?;
        let Some(reason) = &answer.failure else { return Ok(answer) };
        Err(reported_failure(reason, &answer.details))
    }

    pub fn receive_list(&mut self) -> Result<Vec<Name>, Failure> {
        let answer = self.receive()?;
        self.helper.learn(&answer.restart);
        let mut counts: HashMap<&str, (usize, usize)> = HashMap::new();
        answer.benchmarks.iter().for_each(|listed| counts.entry(&listed.name).or_default().1 += 1);
        let mut names = Vec::new();
        for listed in &answer.benchmarks {
            let (seen, namesakes) = counts.entry(&listed.name).or_default();
            *seen += 1;
            let number = if *namesakes > 1 { format!(" [#{seen}]") } else { String::new() };
            let name = Name { text: listed.name.clone(), number };
            self.addresses.insert(name.clone(), listed.address.clone());
            names.push(name);
        }
        Ok(names)
    }

    pub fn has(&self, name: &Name) -> bool {
        self.addresses.contains_key(name)
    }

    /// For one that turns out to be skipped, or broken.
    pub fn forget(&mut self, name: &Name) {
        self.addresses.remove(name);
    }

    pub fn send_enter(&mut self, name: &Name, warm_up: u64, round: Round) -> Result<(), Failure> {
        let (address, is_first) = (self.addresses.get(name), self.entered.insert(name.clone()));
        let request = json!({"ask": "enter", "address": address, "warm_up": warm_up, "round": round.number, "is_first": is_first});
        self.send(&request, round)
    }

    pub fn quit(&mut self) -> Option<Quitting> {
        self.worker.take().map(Worker::quit)
    }
}
