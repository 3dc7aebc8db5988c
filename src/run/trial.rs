//! Whether a case works at all: its build, its list, and one brief execution of each benchmark.

use crate::manifest::Case;
use crate::render::quantity::count;
use crate::results::Failure;
use crate::sample::Side;
use crate::system::console;
use crate::system::text_safety::one_line;
use crate::workload::{LeftOut, Prepared, Runner, Target, Targets, Tree};

#[derive(Default)]
pub struct Trial {
    /// Those that have not been seen to fail or to skip themselves.
    pub benchmarks: Vec<String>,
    pub left_out: Vec<LeftOut>,
    /// Those of a compiled suite that list any.
    pub programs: Vec<String>,
    /// Of the case as a whole.
    pub failure: Option<Failure>,
    pub was_executed: bool,
}

impl Trial {
    /// `goes_on` sees the list, and may spare the execution.
    pub fn of(runner: &mut Runner, case: &Case, tree: &Tree, goes_on: impl FnOnce(&Self) -> bool) -> Self {
        let mut trial = Self::default();
        trial.failure = trial.run(runner, case, tree, goes_on).err();
        trial
    }

    fn run(
        &mut self,
        runner: &mut Runner,
        case: &Case,
        tree: &Tree,
        goes_on: impl FnOnce(&Self) -> bool,
    ) -> Result<(), Failure> {
        let say = |stage: &str| console::note(format_args!("{}: {stage}", one_line(&case.name)));
        say("building");
        runner.build(case, tree)?;
        let mut prepared = Prepared::new(Targets { head: Target::alone(case, tree), base: None }, &[]);
        prepared.prepare(runner, Side::Head)?;
        let listing = prepared.listing(runner, Side::Head)?;
        let (is_empty, why_empty) = (listing.names.is_empty(), listing.why_empty());
        self.benchmarks = listing.names.into_iter().filter(|name| prepared.wants(name)).collect();
        (self.left_out, self.programs) = (prepared.left_out(), listing.programs);
        if is_empty {
            return Err(why_empty);
        }
        let is_elsewhere = self.benchmarks.is_empty() && case.suite().is_some_and(|suite| suite.shard.is_some());
        if !is_elsewhere && goes_on(self) {
            say(&format!("trying {}", count(self.benchmarks.len(), "benchmark")));
            self.was_executed = true;
            let tried = prepared.try_out(runner, Side::Head)?;
            self.benchmarks.retain(|name| tried.iter().all(|part| part.name != *name));
            self.left_out.extend(tried);
            if self.benchmarks.is_empty() && self.failures().next().is_none() {
                return Err(Failure::new("has only benchmarks that skip themselves"));
            }
        }
        Ok(())
    }

    /// Each with the name of what failed, which is empty for the case.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &Failure)> {
        let parts = self.left_out.iter().filter_map(|part| Some((&*part.name, part.failure()?)));
        let own = self.failure.iter().filter(|_| self.left_out.iter().all(|part| part.failure().is_none()));
        own.map(|failure| ("", failure)).chain(parts)
    }

    /// What to say of going on with `programs` alone, if some other cannot be built or listed.
    pub fn leaving_out(&self) -> Option<String> {
        let (name, failure) = self.failures().next().filter(|_| !self.was_executed && !self.programs.is_empty())?;
        Some(format!("leaving out {name}, which {}", failure.summary()))
    }

    /// All that its failures said.
    pub fn said(&self) -> String {
        self.failures().map(|(_, it)| format!("{}\n{}\n", it.reason, it.stderr)).collect()
    }

    pub fn works(&self) -> bool {
        self.failures().next().is_none()
    }
}
