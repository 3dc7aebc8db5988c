//! The list of what a run should have measured, and what became of each entry on each side.

use std::collections::{HashMap, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CaseRecord, CaseState, Failure, FailureKind, Flaky, Metric, PairedMethod, Results, owning_case};

/// How a case's record starts its reason for lack of memory. Results without a list have nothing else to say so.
const WILL_NOT_FIT: &str = "will not fit: ";

/// The smallest part of a case that can be measured alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BenchmarkId {
    pub case: String,
    /// Empty for a case that runs only as a whole.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub benchmark: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Benchmark {
    #[serde(flatten)]
    pub id: BenchmarkId,
    pub head: State,
    /// `None` where the base was not asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<State>,
    /// Of its pairs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub method: Option<PairedMethod>,
    /// Why it was not measured in the sharpest way that its kind has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaky: Option<Flaky>,
    /// `None` where that was not asked, or could not be told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reach: Option<Reach>,
}

/// Whether a benchmark runs code that the change edits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    Reached,
    NotReached,
}

/// What became of a benchmark on one side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum State {
    /// Selected, and not reached yet.
    Pending,
    Measured,
    /// Left out by a filter, a shard or its `devices`.
    Omitted,
    /// Only the other side has it.
    Absent,
    /// It was asked for, and had nothing to measure here.
    Skipped {
        reason: String,
    },
    /// The change is proved to leave it alone, so it was not timed.
    Untouched {
        reason: String,
    },
    Failed(Failure),
}

/// A results file's benchmarks: those that it lists, and those that its cases, failures and metrics imply.
pub struct BenchmarkList<'a> {
    pub benchmarks: Vec<Benchmark>,
    /// By full name.
    places: HashMap<String, usize>,
    cases: HashMap<&'a str, &'a CaseRecord>,
}

impl BenchmarkId {
    pub fn new(case: &str, benchmark: &str) -> Self {
        Self { case: case.into(), benchmark: benchmark.into() }
    }
}

impl fmt::Display for BenchmarkId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}{}", self.case, if self.benchmark.is_empty() { "" } else { "/" }, self.benchmark)
    }
}

impl Benchmark {
    pub fn new(id: BenchmarkId, head: State) -> Self {
        Self { id, head, base: None, method: None, fallback: None, flaky: None, reach: None }
    }

    /// A base that lacks the memory for it has not failed: there is just nothing to compare with.
    pub fn base_failure(&self) -> Option<&Failure> {
        self.base.as_ref()?.breakage()
    }

    pub fn is_mended(&self) -> bool {
        self.head == State::Measured && self.base_failure().is_some_and(|it| it.kind == FailureKind::Mended)
    }

    pub fn base_failure_summary(&self) -> Option<String> {
        Some(format!("{} {}", self.id, self.base_failure()?.summary()))
    }
}

impl State {
    pub const SKIPS_ITSELF: &str = "it skips itself";

    /// Any failure but a lack of memory.
    pub fn breakage(&self) -> Option<&Failure> {
        if let Self::Failed(failure) = self { Some(failure).filter(|it| !it.lacks_memory()) } else { None }
    }

    /// As the record of a whole case gives it.
    pub fn of_case(&self) -> CaseState {
        match self {
            Self::Pending => CaseState::Pending,
            Self::Measured => CaseState::Measured,
            Self::Omitted | Self::Absent => CaseState::Omitted,
            Self::Skipped { reason } => CaseState::Skipped { reason: reason.clone() },
            Self::Untouched { .. } => CaseState::Untouched,
            Self::Failed(failure) if failure.lacks_memory() => {
                CaseState::Skipped { reason: format!("{WILL_NOT_FIT}{}", failure.reason) }
            }
            Self::Failed(_) => CaseState::Broken,
        }
    }

    fn from_case(state: &CaseState) -> Self {
        match state {
            CaseState::Pending => Self::Pending,
            CaseState::Measured => Self::Measured,
            CaseState::Omitted => Self::Omitted,
            CaseState::Untouched => Self::Untouched { reason: "so are all its cases".into() },
            CaseState::Broken => Self::Failed(Failure::new("is broken")),
            CaseState::Skipped { reason } => match reason.strip_prefix(WILL_NOT_FIT) {
                Some(why) => Self::Failed(Failure { kind: FailureKind::OutOfMemory, ..Failure::new(why) }),
                None => Self::Skipped { reason: reason.clone() },
            },
        }
    }
}

impl<'a> BenchmarkList<'a> {
    pub fn of(results: &'a Results) -> Self {
        let cases = results.cases.iter().map(|case| (&*case.name, case)).collect();
        let places = results.benchmarks.iter().map(|it| it.id.to_string()).zip(0..).collect();
        let mut list = Self { benchmarks: results.benchmarks.clone(), places, cases };
        let listed: HashSet<&str> = results.benchmarks.iter().map(|it| &*it.id.case).collect();
        for case in results.cases.iter().filter(|case| !listed.contains(&*case.name) && !case.is_suite) {
            list.entry(&case.name).head = State::from_case(&case.state);
        }
        for broken in &results.broken {
            list.entry(&broken.case).head =
                State::Failed(Failure { kind: FailureKind::Other, ..broken.failure.clone() });
        }
        if let Some(first) = results.base_failure.as_ref().filter(|_| listed.is_empty()) {
            let all = results.cases.iter().map(|case| &case.name).filter(|_| results.unpaired.is_empty());
            for name in results.unpaired.iter().chain(all) {
                let reason = first.strip_prefix(name).map_or(&**first, str::trim_start);
                list.entry(name).base = Some(State::Failed(Failure::new(reason)));
            }
        }
        list
    }

    fn entry(&mut self, name: &str) -> &mut Benchmark {
        let place = *self.places.entry(name.into()).or_insert(self.benchmarks.len());
        if place == self.benchmarks.len() {
            self.benchmarks.push(Benchmark::new(BenchmarkId::new(name, ""), State::Measured));
        }
        &mut self.benchmarks[place]
    }

    pub fn get(&self, id: &BenchmarkId) -> Option<&Benchmark> {
        self.places.get(&id.to_string()).map(|&place| &self.benchmarks[place])
    }

    pub fn case(&self, name: &str) -> Option<&'a CaseRecord> {
        self.cases.get(name).copied()
    }

    pub fn owner(&self, metric: &Metric) -> BenchmarkId {
        if metric.owner.case.is_empty() { self.owner_by_name(&metric.name) } else { metric.owner.clone() }
    }

    /// For history and imports, which have only names.
    pub fn owner_by_name(&self, metric: &str) -> BenchmarkId {
        // What tells namesakes apart follows both the benchmark's name and the metric's.
        let namesake = metric.rfind(" [").map(|at| metric.split_at(at)).and_then(|(name, mark)| {
            let place = |start: &str| self.places.get(&format!("{start}{mark}"));
            place(owning_case(name, |start| place(start).is_some())?)
        });
        if let Some(&place) = namesake {
            return self.benchmarks[place].id.clone();
        }
        let start = owning_case(metric, |start| self.places.contains_key(start) || self.cases.contains_key(start));
        let parent = metric.rsplit_once('/').map_or(metric, |(parent, _)| parent);
        match start.map(|start| (start, self.places.get(start))) {
            Some((_, Some(&place))) => self.benchmarks[place].id.clone(),
            Some((case, None)) => BenchmarkId::new(case, parent.get(case.len() + 1..).unwrap_or_default()),
            None => BenchmarkId::new(parent, ""),
        }
    }
}
