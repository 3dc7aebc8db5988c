//! Histories that other tools kept, read into dated runs.

pub mod tract;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::findings::{LONGEST_NAME, excerpt};
use crate::results::Metric;

const MOST_POINTS: usize = 5_000_000;
const MOST_NAME_BYTES: usize = 512 << 20;

pub struct Past {
    /// Oldest first, and none without metrics.
    pub runs: Vec<PastRun>,
    pub notes: Vec<String>,
}

pub struct PastRun {
    pub time: Timestamp,
    pub commit: Option<String>,
    pub device: Option<String>,
    pub metrics: Vec<Metric>,
}

/// A name is written once in a file and then held once a run, so a small file can grow large.
#[derive(Default)]
struct Budget {
    points: usize,
    name_bytes: usize,
}

impl Budget {
    fn spend(&mut self, name: &str) -> Result<()> {
        ensure!(name.len() <= LONGEST_NAME, "a name is longer than {LONGEST_NAME} bytes: {}...", excerpt(name));
        self.points += 1;
        self.name_bytes += name.len();
        ensure!(
            self.points <= MOST_POINTS && self.name_bytes <= MOST_NAME_BYTES,
            "it holds more than {MOST_POINTS} values or {} MiB of their names; split it",
            MOST_NAME_BYTES >> 20
        );
        Ok(())
    }
}
