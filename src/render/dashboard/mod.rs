//! A static site from history. This half works out every number and writes it under data/; site/
//! draws it, and site/data.d.ts describes what passes between them.

mod assets;
mod catalogue;
mod changes;
mod overview;
mod points;
mod proposal;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

pub use assets::{GENERATOR_TAG, INDEX};
pub use proposal::Proposed;

use crate::history::Timeline;
use crate::results::digest;
use crate::verdict::changes::RECENT_NIGHTLIES;
use crate::verdict::{Thresholds, VISIBLE_SLOWDOWN_PCT};
use catalogue::Entry;
use points::Points;

pub const DATA_FOLDER: &str = "data";
/// How a file in it is told from somebody else's.
pub const DATA_START: &str = "deliver(\"";
/// Series share a file up to this many points, about 200 kB.
const POINTS_A_FILE: usize = 6000;
const SECONDS_A_DAY: i64 = 86_400;

pub struct File {
    /// Within the site.
    pub path: String,
    pub content: String,
}

/// Takes one device at a time, so that only one device's history is ever in memory.
pub struct Site<'a> {
    thresholds: &'a Thresholds,
    device_count: usize,
    overview: Overview,
    catalogue: Vec<Entry>,
}

#[derive(Serialize)]
struct Overview {
    generated: i64,
    recent_nightlies: usize,
    noisy_pct: f64,
    commit_url: Option<String>,
    devices: Vec<overview::Device>,
}

impl<'a> Site<'a> {
    /// A commit's address is `commit_url` followed by its hash.
    pub fn new(thresholds: &'a Thresholds, device_count: usize, commit_url: Option<String>, now: Timestamp) -> Self {
        let overview = Overview {
            generated: now.as_second(),
            recent_nightlies: RECENT_NIGHTLIES,
            noisy_pct: VISIBLE_SLOWDOWN_PCT,
            commit_url,
            devices: Vec::new(),
        };
        Self { thresholds, device_count, overview, catalogue: Vec::new() }
    }

    /// The files that hold this device's runs and points.
    pub fn add_device(&mut self, timeline: &Timeline, proposed: &Proposed) -> Result<Vec<File>> {
        let number = self.overview.devices.len();
        let (mut entries, points) = catalogue::describe(timeline, proposed, self.thresholds);
        let runs_file = format!("runs-{number}");
        let mut files = vec![data_file(&runs_file, &points::Runs::of(timeline))?];

        let (mut chunk, mut size): (Vec<(String, &Points)>, usize) = (Vec::new(), 0);
        for (at, (entry, own)) in entries.iter_mut().zip(&points).enumerate() {
            entry.runs_file.clone_from(&runs_file);
            entry.points_file = format!("points-{number}-{}", files.len());
            chunk.push((entry.name.clone(), own));
            size += own.run.len().max(1);
            if size >= POINTS_A_FILE || at + 1 == points.len() {
                files.push(data_file(&entry.points_file, &chunk)?);
                (chunk, size) = (Vec::new(), 0);
            }
        }

        let max_age_days = self.thresholds.rule(&timeline.device, "").max_age_days;
        let stale_before = self.overview.generated - i64::from(max_age_days) * SECONDS_A_DAY;
        let device = overview::Device::new(timeline, &entries, &points, proposed, stale_before, self.device_count);
        self.overview.devices.push(device);
        self.catalogue.extend(entries);
        Ok(files)
    }

    pub fn metrics(&self) -> usize {
        self.catalogue.len()
    }

    /// The rest of the site, ending with its index.
    pub fn finish(self) -> Result<Vec<File>> {
        let overview = data_file("overview", &self.overview)?;
        // In every address, so that a browser never mixes a cached file with a newer one.
        let version = digest(&overview.content);
        let data = [overview, data_file("catalogue", &self.catalogue)?];
        Ok(data.into_iter().chain(assets::files(&version)).collect())
    }
}

/// Whether a file in the data folder is of a kind that a site has a varying number of.
pub fn is_numbered_data(file_name: &str) -> bool {
    let numbers = ["runs-", "points-"].iter().find_map(|kind| file_name.strip_prefix(kind)?.strip_suffix(".js"));
    numbers.is_some_and(|numbers| numbers.split('-').all(|number| number.parse::<u32>().is_ok()))
}

/// Seven digits are more than a chart shows, and half the bytes.
fn compact(value: f64) -> f32 {
    (value as f32).clamp(f32::MIN, f32::MAX)
}

/// A script, since a page opened from disk may not fetch. The data is inside one string, never code.
fn data_file(name: &str, data: &impl Serialize) -> Result<File> {
    let json = serde_json::to_string(&serde_json::to_string(data)?)?;
    Ok(File { path: format!("{DATA_FOLDER}/{name}.js"), content: format!("{DATA_START}{name}\", {json});\n") })
}
