//! Where files go: `runs/DEVICE/YEAR/MONTH/TIME-DIGEST.json` and `notes/TIME-DIGEST.json`.
//! Names sort by time, so the newest runs are found without reading or listing the rest.

use std::fmt;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;

use crate::results::digest;

pub const RUNS: &str = "runs";
pub const NOTES: &str = "notes";
/// `9` stands for a digit and `f` for a hex digit.
const ID_SHAPE: &str = "99999999T999999.999999Z-ffffffffffffffff";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(String);

impl RunId {
    pub fn new(time: Timestamp, content: &[u8]) -> Result<Self> {
        ensure!(time >= Timestamp::UNIX_EPOCH, "the time {time} is before 1970");
        Ok(Self(format!("{}-{}", stamp(time), digest(content))))
    }

    /// Ids also come from results files, and one of any other shape could name any path.
    pub fn parse(text: &str) -> Option<Self> {
        let fits = |(byte, shape): (u8, u8)| match shape {
            b'9' => byte.is_ascii_digit(),
            b'f' => byte.is_ascii_hexdigit(),
            _ => byte == shape,
        };
        (text.len() == ID_SHAPE.len() && text.bytes().zip(ID_SHAPE.bytes()).all(fits)).then(|| Self(text.into()))
    }

    pub fn of_file(name: &str) -> Option<Self> {
        Self::parse(name.strip_suffix(".json")?)
    }

    pub fn is_before(&self, time: Timestamp) -> bool {
        self.0 < stamp(time)
    }

    pub fn digest(&self) -> &str {
        self.0.split_once('-').map_or("", |(_, digest)| digest)
    }

    /// As `2026-06-17`.
    pub fn date(&self) -> String {
        format!("{}-{}-{}", &self.0[..4], &self.0[4..6], &self.0[6..8])
    }

    pub fn run_path(&self, device: &str) -> String {
        format!("{}/{}/{}/{self}.json", device_folder(device), &self.0[..4], &self.0[4..6])
    }

    pub fn note_path(&self) -> String {
        format!("{NOTES}/{self}.json")
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn stamp(time: Timestamp) -> String {
    time.strftime("%Y%m%dT%H%M%S%.6fZ").to_string()
}

/// Capitals are escaped too, so that `A` and `a` stay apart where the file system ignores case.
pub fn device_folder(device: &str) -> String {
    let escape = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    format!("{RUNS}/{}", device.bytes().map(escape).collect::<String>())
}

/// `None` for a stray entry, such as `.DS_Store`.
pub fn device_of_folder(name: &str) -> Option<String> {
    let device = percent_decode_str(name).decode_utf8().ok()?.into_owned();
    (device_folder(&device) == format!("{RUNS}/{name}")).then_some(device)
}
