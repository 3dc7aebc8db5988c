//! What a case's benchmarks read at some commit, kept from run to run.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Footprint;
use crate::manifest::Case;
use crate::results::digest;
use crate::system::files;

#[derive(Serialize, Deserialize)]
pub struct StoredRun {
    /// Of all that says which benchmarks ran, and how.
    selection: String,
    pub commit: String,
    pub footprint: Footprint,
}

impl StoredRun {
    pub fn load(folder: &Path, case: &Case) -> Option<Self> {
        let stored: Self = serde_json::from_slice(&fs::read(file(folder, case)).ok()?).ok()?;
        (stored.selection == selection(case)).then_some(stored)
    }

    /// It only saves time, so a failure is no error.
    pub fn save(folder: &Path, case: &Case, commit: String, footprint: Footprint) {
        let stored = Self { selection: selection(case), commit, footprint };
        let _ = serde_json::to_vec(&stored).map(|bytes| files::write_atomic(&file(folder, case), bytes));
    }
}

fn file(folder: &Path, case: &Case) -> PathBuf {
    folder.join(digest(&case.name)).with_extension("json")
}

fn selection(case: &Case) -> String {
    digest(format!("{} {} {:?}", env!("CARGO_PKG_VERSION"), case.definition, case.suite()))
}
