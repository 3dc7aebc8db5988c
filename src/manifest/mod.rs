//! A TOML manifest, turned into a validated list of cases. `load` is the way in.

pub mod asv;
mod binding;
mod case;
pub mod clocks;
mod command_line;
mod definition;
mod derive;
pub mod exemptions;
mod expression;
mod forms;
mod gpu_trace;
mod group;
mod instance;
mod json_file;
pub mod kernel;
mod load;
mod load_client;
mod matrix;
mod memory;
mod models;
mod op;
mod plan;
#[cfg(test)]
mod properties;
mod schedule;
mod selection;
mod service;
mod source;
mod spec;
mod suite;
mod template;
mod trace;
mod value;
mod variables;
mod variants;

pub use case::{Case, CommandCase, Invocation, Manifest, Memory, Need, Probe, Workload};
pub use definition::differences;
pub use exemptions::Exemption;
pub use gpu_trace::TraceCase;
pub use load::{load, load_in, load_text};
pub use load_client::{Arrivals, Load};
pub use selection::Selection;
pub use service::{Client, Server};
pub use source::DEFAULT_NAME;
pub use spec::{Growth, Pool};
pub use suite::{Harness, matches_benchmark, without_mark};

pub fn schema() -> schemars::Schema {
    schemars::schema_for!(spec::ManifestSpec)
}
