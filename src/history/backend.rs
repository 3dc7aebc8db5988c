//! What a place that holds history's files can do. Nothing can be changed or removed.

use std::collections::BTreeSet;

use anyhow::Result;

/// A `/`-separated path and its content.
pub type NewFile = (String, Vec<u8>);

pub trait Backend {
    /// The names in `folder`; none if it does not exist.
    fn list(&self, folder: &str) -> Result<BTreeSet<String>>;

    fn read(&self, path: &str) -> Result<Vec<u8>>;

    /// Adds the files that are not there yet, and counts them.
    fn add(&mut self, files: &[NewFile], message: &str) -> Result<usize>;

    /// Announces reads, so that a remote is asked once for all of them.
    fn prefetch(&self, _paths: &[String]) -> Result<()> {
        Ok(())
    }
}
