//! Remarks about history, which are appended since runs are never edited.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::input::glob::Glob;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub schema: u32,
    pub time: Timestamp,
    pub device: String,
    pub reason: String,
    #[serde(flatten)]
    pub kind: NoteKind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum NoteKind {
    Exclude {
        run: String,
    },
    Acknowledge {
        metric: String,
        /// Narrows it to the change that began on this day.
        date: Option<Date>,
        /// The device's newest run when the note was made: later changes are not covered.
        through: Timestamp,
    },
}

#[derive(Clone, Debug)]
pub struct Acknowledgement {
    pub metric: Glob,
    pub date: Option<Date>,
    pub through: Timestamp,
    pub reason: String,
}

impl Acknowledgement {
    /// Whether it is about a change of `metric` whose first affected run was at `began`.
    pub fn covers(&self, metric: &str, began: Timestamp) -> bool {
        let day = TimeZone::UTC.to_datetime(began).date();
        self.metric.matches(metric) && began <= self.through && self.date.is_none_or(|date| date == day)
    }
}
