//! What one side of a case has to measure, and what it has that gives nothing.

use crate::results::{Failure, State};

#[derive(Clone, Default)]
pub struct Listing {
    pub names: Vec<String>,
    pub left_out: Vec<LeftOut>,
    /// The names of a compiled suite's programs that have any benchmark.
    pub programs: Vec<String>,
}

/// A benchmark, or a file, a package or a program that holds some.
#[derive(Clone)]
pub struct LeftOut {
    pub name: String,
    pub why: Why,
}

#[derive(Clone)]
pub enum Why {
    /// The command or the project's settings pass it over.
    NotSelected(String),
    SkipsItself,
    Fails(Failure),
}

impl Listing {
    pub fn of(names: Vec<String>) -> Self {
        Self { names, ..Self::default() }
    }

    /// For a listing without a name.
    pub fn why_empty(&self) -> Failure {
        let broken = self.left_out.iter().find_map(|part| Some((&part.name, part.failure()?)));
        match (broken, self.left_out.first()) {
            (Some((name, failure)), _) => Failure { reason: format!("{name} {}", failure.reason), ..failure.clone() },
            (_, Some(part)) => Failure::new(format!("has no benchmarks to run ({}: {})", part.name, part.reason())),
            _ => Failure::new("has no benchmarks; check its `command`"),
        }
    }

    /// Why a benchmark that only `other` lists may be lacking here, unless it is simply new.
    pub fn why_without(&self, benchmark: &str, other: &Self) -> Option<State> {
        let fails_there = |name: &str| other.left_out.iter().any(|part| part.name == name && part.failure().is_some());
        let holds = |part: &LeftOut| {
            let rest = benchmark.strip_prefix(&part.name);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', ':', ' ', '.']))
        };
        let own = self.left_out.iter().find(|part| holds(part) && !matches!(part.why, Why::NotSelected(_)));
        // A program's name is not in those of its benchmarks.
        let broken = || self.left_out.iter().find(|part| part.failure().is_some() && !fails_there(&part.name));
        own.or_else(broken).map(LeftOut::state)
    }
}

impl LeftOut {
    pub fn not_selected(name: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { name: name.into(), why: Why::NotSelected(reason.into()) }
    }

    pub fn failed(name: impl Into<String>, failure: Failure) -> Self {
        Self { name: name.into(), why: Why::Fails(failure) }
    }

    /// `None` if the benchmark was timed.
    pub fn after(name: &str, was_timed: Result<bool, Failure>) -> Option<Self> {
        let why = was_timed.map_or_else(|failure| Some(Why::Fails(failure)), |yes| (!yes).then_some(Why::SkipsItself));
        Some(Self { name: name.into(), why: why? })
    }

    pub fn failure(&self) -> Option<&Failure> {
        if let Why::Fails(failure) = &self.why { Some(failure) } else { None }
    }

    pub fn reason(&self) -> &str {
        match &self.why {
            Why::NotSelected(reason) => reason,
            Why::SkipsItself => State::SKIPS_ITSELF,
            Why::Fails(failure) => &failure.reason,
        }
    }

    pub fn state(&self) -> State {
        self.failure().cloned().map_or_else(|| State::Skipped { reason: self.reason().into() }, State::Failed)
    }
}
