//! Judging values against history, and pairs against each other. No I/O.

mod allowance;
pub mod attribution;
pub mod backtest;
pub mod baseline;
pub mod changes;
mod common_moves;
mod comparable_history;
mod disturbance;
pub mod judge;
mod level;
pub mod limit;
mod nightlies;
mod outcome;
pub mod pairs;
#[cfg(test)]
mod properties;
mod replay;
mod report;
pub mod settled;
pub mod silence;
mod thresholds;

pub use comparable_history::ComparableHistory;
pub use outcome::{BenchmarkOutcome, Conclusion, Gap, Outcome, Severity};
pub use replay::{Replay, Trial};
pub use report::{
    BrokenCase, ChangedCode, Device, Doubt, FlakyCase, Remark, Report, Row, UntouchedCase, VISIBLE_SLOWDOWN_PCT,
    Verdict, geometric_mean_pct,
};
pub use thresholds::{DEFAULT_PAIRED_FLOOR_PCT, Rule, Thresholds};
