//! The store of past runs: immutable files on a git branch or in a folder. docs/history.md has the
//! format, which every later release must keep reading.

mod ancestry;
mod backend;
mod branch;
mod breaks;
mod committer;
mod evident_renames;
mod folder;
mod layout;
mod note;
mod objects;
#[cfg(test)]
mod properties;
mod ratios;
mod reading;
mod renames;
mod store;
mod stored;
mod timeline;

pub use layout::RunId;
pub use note::{Acknowledgement, Note, NoteKind};
pub use store::{Location, Store};
pub use timeline::{Point, Run, Series, Timeline};
