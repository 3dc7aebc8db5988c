//! The vocabulary: what was measured, on what, and how. It depends on nothing else in the crate.

mod acceptance;
mod amount;
mod anchor;
mod benchmark;
mod case;
mod cause;
mod digest;
mod expectation;
mod failure;
pub mod gpu;
mod metric;
mod paired;
mod provenance;
mod run;
pub mod serving;
pub mod stats;
mod step_cause;
mod sweep;
mod unit;

pub use acceptance::Acceptance;
pub use amount::amount;
pub use anchor::{Anchored, Bisected};
pub use benchmark::{Benchmark, BenchmarkId, BenchmarkList, Reach, State};
pub use case::{
    CaseRecord, CaseState, DEVICES_DETAIL, Measured, Measurement, NOTES_DETAIL, PEAK_MEMORY, REDEFINED_DETAIL, SERVER,
    TOUCHED_DETAIL, Untouched, common_prefix, owning_case,
};
pub use cause::{
    ALLOCATED_BYTES, ALLOCATIONS, COUNTED_BY_DETAIL, Cause, Culprit, FLAME_GRAPH_FOLDER, Finding, INSTRUCTIONS,
    PEAK_HEAP, Stack,
};
pub use digest::digest;
pub use expectation::{Expectation, Expectations, Expected, Nightly, Origin, UnconfirmedStep};
pub use failure::{Broken, Failure, FailureKind, Flaky};
pub use metric::{ALL_CALLS, COVERAGE_LABEL, Coverage, Metric, Role};
pub use paired::{
    BRIEF_PAIRS, Paired, PairedMethod, PairedVerdict, Pairs, SharedCoreFitness, SharedCorePairs, TimeToSettle,
};
pub use provenance::{Clocks, Environment, Fingerprint, Provenance};
pub use run::{Mode, Results, SCHEMA, Shard, check_device};
pub use stats::Stats;
pub use step_cause::StepCause;
pub use sweep::{Call, CallCost, Comparison, Step, Sweeps, UNMEASURED_CALLS_LABEL, Variant};
pub use unit::{Better, Unit, reversed_pct};

pub fn yes() -> bool {
    true
}

pub fn is_true(flag: &bool) -> bool {
    *flag
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
