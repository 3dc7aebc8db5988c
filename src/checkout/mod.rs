//! Other commits' files, in folders of our own that keep their builds from run to run.

mod cache;
mod populate;
pub mod revision;
mod sides;

pub use cache::{Cache, Slot};
pub use sides::Sides;
