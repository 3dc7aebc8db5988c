//! Cases' times put together: into a model's step, and variant against variant. No I/O.

mod breakdown;
mod findings;
mod lookup;
mod merge;
mod total;
mod variants;

pub use breakdown::{Breakdown, Line, StepSummary};
pub use findings::{Findings, StepCost};
pub use merge::by_device;
pub use total::add_totals;
pub use variants::Fastest;
