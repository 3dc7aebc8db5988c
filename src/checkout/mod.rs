//! Other commits' files, in folders of our own that keep their builds from run to run.

mod cache;
mod populate;
pub mod revision;

pub use cache::{Cache, Slot};
