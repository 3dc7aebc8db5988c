//! Gives benchmarks that are run one at a time the names that they have when all are run at once.

use std::collections::HashSet;
use std::rc::Rc;

use super::program::Program;
use crate::formats::duplicate_names::{self, Identity, Origin};
use crate::results::{Failure, Metric, owning_case};
use crate::workload::suite::ranks;

pub struct Naming {
    name: String,
    /// What follows its metrics' names in a whole run, such as ` [parser]`, if it has a namesake.
    mark: String,
    /// Likewise in a run of its own, which no filter can rid of a namesake in the same program.
    mark_alone: String,
    /// Of every benchmark.
    all: Rc<HashSet<String>>,
}

/// `found` has each benchmark's program and name.
pub fn settle(found: &[(usize, &str)], programs: &[Program]) -> Vec<Naming> {
    let in_target = ranks(found.iter().map(|&(program, name)| (&programs[program].name, name)));
    let in_program = ranks(found.iter().copied());
    let identity = |(&(program, name), (rank, _)): (&(usize, &str), _)| Identity {
        name: name.into(),
        unit: "",
        subject: String::new(),
        unmasked: None,
        origin: Origin::new([&programs[program].name]),
        rank,
    };
    let identities: Vec<Identity> = found.iter().zip(in_target).map(identity).collect();
    let (marked, _) = duplicate_names::settle(&identities.iter().collect::<Vec<_>>());
    let all = Rc::new(found.iter().map(|(_, name)| name.to_string()).collect::<HashSet<_>>());
    let naming = |((identity, marked), (rank, count)): ((Identity, String), _)| Naming {
        mark: marked[identity.name.len()..].into(),
        mark_alone: if count > 1 { format!(" [#{rank}]") } else { String::new() },
        name: identity.name,
        all: Rc::clone(&all),
    };
    identities.into_iter().zip(marked).zip(in_program).map(naming).collect()
}

impl Naming {
    /// Unique in the suite.
    pub fn key(&self) -> String {
        format!("{}{}", self.name, self.mark)
    }

    /// Its own, out of those of every benchmark that its filter matched.
    pub fn pick(&self, metrics: Vec<Metric>) -> Result<Vec<Metric>, Failure> {
        let other = metrics.first().map(|metric| metric.name.clone());
        let own = |metric: Metric| {
            let name = metric.name.strip_suffix(&self.mark_alone)?;
            let name = match owning_case(name, |start| self.all.contains(start)) {
                Some(owner) => Some(name.to_owned()).filter(|_| owner == self.name)?,
                // What it printed has run into its name.
                None => {
                    let (_, measure) = name.rsplit_once('/').filter(|(printed, _)| printed.contains(&self.name))?;
                    format!("{}/{measure}", self.name)
                }
            };
            Some(Metric { name: format!("{name}{}", self.mark), ..metric })
        };
        let picked: Vec<Metric> = metrics.into_iter().filter_map(own).collect();
        match other.filter(|_| picked.is_empty()) {
            Some(other) => Err(Failure::new(format!("gave `{other}` instead; its name must be the same in every run"))),
            None => Ok(picked),
        }
    }
}
