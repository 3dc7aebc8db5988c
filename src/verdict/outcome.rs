//! The one outcome of each benchmark, the gaps in a run as a whole, and what each of them does to the exit code.

use serde::Serialize;

use crate::results::{Benchmark, BenchmarkId, Mode, PairedMethod, Reach, Results, State};
use crate::verdict::{Row, Verdict};

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Regressed,
    Broken,
    /// It was listed, and has no result.
    Unfinished,
    /// It fits in memory in the base or the nightlies, and not now.
    NoLongerFits,
    /// The base could not be measured, and no history stands in.
    BaseFailed,
    /// One of its metrics has a [`super::Doubt`].
    Doubtful,
    /// Only a small slowdown is not ruled out, or its baseline is old.
    Inconclusive,
    /// It failed, on either side, and is `optional`.
    Quarantined,
    Compared,
    /// The change is proved to leave it alone.
    Untouched,
    New,
    /// None of its metrics is gated.
    Ungated,
    /// It is gone, and that was accepted or nothing of it was gated.
    Removed,
    /// It has nothing to measure here, or does not fit, and that is no change.
    Skipped,
}

/// What keeps a green from a run as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Gap {
    /// A device or a shard sent no results, or none that can be read.
    Unreported,
    Unfinished,
    NothingMeasured,
    /// Though there should have been something to compare with.
    NothingCompared,
    /// There is nothing to compare with yet.
    FirstRun,
    Unpinned,
    /// The other shards have all the benchmarks.
    IdleShard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// A green would not be honest.
    Fails,
    FailsStrict,
    Informs,
}

/// What a whole report comes to. The exit code, the headline and its mark follow from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    Regressed,
    Broken,
    NoVerdict,
    NothingToCompare,
    NothingGated,
    /// No regression, though small slowdowns are not all ruled out.
    NoLargeRegression,
    NoRegression,
}

#[derive(Debug, Serialize)]
pub struct BenchmarkOutcome {
    pub device: String,
    #[serde(flatten)]
    pub id: BenchmarkId,
    pub outcome: Outcome,
    /// Of whatever else is wrong with a red one, since a nightly's reds do not count.
    #[serde(skip)]
    pub severity: Severity,
    pub method: Option<PairedMethod>,
    pub fallback: Option<String>,
    pub reach: Option<Reach>,
}

impl Outcome {
    /// Of a benchmark with these rows, were it not red. `None` if a filter or a shard left it out.
    fn besides_red(benchmark: &Benchmark, rows: &[&Row], needs_no_base: bool) -> Option<Self> {
        let any = |test: fn(&Row) -> bool| rows.iter().any(|row| test(row));
        Some(match &benchmark.head {
            State::Omitted => return None,
            State::Pending => Self::Unfinished,
            State::Untouched { .. } => Self::Untouched,
            State::Failed(failure) if !failure.lacks_memory() => Self::Broken,
            State::Failed(_)
                if matches!(benchmark.base, Some(State::Measured | State::Pending)) || !rows.is_empty() =>
            {
                Self::NoLongerFits
            }
            State::Failed(_) => Self::Skipped,
            State::Measured if benchmark.base_failure().is_some() && !needs_no_base => Self::BaseFailed,
            State::Measured | State::Absent | State::Skipped { .. } if any(|row| row.doubt.is_some()) => Self::Doubtful,
            State::Skipped { .. } if rows.is_empty() => Self::Skipped,
            State::Absent | State::Skipped { .. } => Self::Removed,
            State::Measured if any(|row| row.stale || row.verdict == Verdict::Inconclusive) => Self::Inconclusive,
            State::Measured if any(Row::could_be_red) => Self::Compared,
            State::Measured if any(|row| row.verdict == Verdict::New) => Self::New,
            State::Measured if any(|row| row.value.is_some()) => Self::Ungated,
            State::Measured => Self::Unfinished,
        })
    }

    /// A nightly is how history gets repaired, so nothing that it is compared with can fail it.
    pub fn severity(self, is_nightly: bool) -> Severity {
        match self {
            Self::Regressed | Self::Broken | Self::Unfinished => Severity::Fails,
            Self::NoLongerFits | Self::BaseFailed | Self::Doubtful if !is_nightly => Severity::Fails,
            Self::NoLongerFits | Self::BaseFailed | Self::Doubtful | Self::Inconclusive => Severity::FailsStrict,
            Self::Quarantined | Self::Compared | Self::Untouched | Self::New => Severity::Informs,
            Self::Ungated | Self::Removed | Self::Skipped => Severity::Informs,
        }
    }
}

impl BenchmarkOutcome {
    /// It `needs_no_base` if the change mends it, or history has judged anything of the same case.
    pub fn of(
        run: &Results,
        benchmark: &Benchmark,
        rows: &[&Row],
        needs_no_base: bool,
        is_optional: bool,
    ) -> Option<Self> {
        let besides_red = match Outcome::besides_red(benchmark, rows, needs_no_base)? {
            Outcome::Broken | Outcome::NoLongerFits | Outcome::BaseFailed if is_optional => Outcome::Quarantined,
            outcome => outcome,
        };
        let is_red = rows.iter().any(|row| row.verdict == Verdict::Regressed);
        Some(Self {
            device: run.device.clone(),
            id: benchmark.id.clone(),
            outcome: if is_red { Outcome::Regressed } else { besides_red },
            severity: besides_red.severity(run.mode == Mode::Reference),
            method: benchmark.method,
            fallback: benchmark.fallback.clone(),
            reach: benchmark.reach,
        })
    }
}

impl Gap {
    pub fn severity(self, is_nightly: bool) -> Severity {
        match self {
            Self::Unreported | Self::Unfinished | Self::NothingMeasured => Severity::Fails,
            Self::NothingCompared if !is_nightly => Severity::Fails,
            Self::NothingCompared | Self::FirstRun | Self::Unpinned => Severity::FailsStrict,
            Self::IdleShard => Severity::Informs,
        }
    }
}

impl Conclusion {
    pub fn passes(self) -> bool {
        match self {
            Self::Regressed | Self::Broken | Self::NoVerdict => false,
            Self::NothingToCompare | Self::NothingGated | Self::NoLargeRegression | Self::NoRegression => true,
        }
    }
}
