//! Judging values against history. No I/O.

mod allowance;
pub mod attribution;
pub mod backtest;
pub mod baseline;
pub mod changes;
pub mod judge;
pub mod limit;
mod nightlies;
mod past;
#[cfg(test)]
mod properties;
mod replay;
mod report;
mod thresholds;

pub use past::Past;
pub use replay::{Replay, Trial};
pub use report::{BrokenCase, Device, Remark, Report, Row, VISIBLE_SLOWDOWN_PCT, Verdict, Weight};
pub use thresholds::{Rule, Thresholds};
