//! A step's calls as JSON. A profiler writes it, so keys that mean nothing here are passed over.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value as Json};

use super::forms::OrTable;
use super::json_file;
use super::spec::CallSpec;

const KEYS: [&str; 6] = ["op", "site", "call_site", "shape", "count", "noop"];
/// Their defaults would quietly change the total, so a near miss is refused as a typo.
const GUARDED: [&str; 2] = ["shape", "count"];

#[derive(Deserialize)]
struct Document {
    calls: Vec<TracedCall>,
}

struct TracedCall(CallSpec);

pub fn read(root: &Path, path: &str) -> Result<Vec<CallSpec>> {
    let (OrTable::Short(calls) | OrTable::Table(Document { calls })) =
        json_file::read::<OrTable<Vec<TracedCall>, Document>>(root, path)?;
    Ok(calls.into_iter().map(|call| call.0).collect())
}

impl<'de> Deserialize<'de> for TracedCall {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(KnownKeys)
    }
}

/// A visitor, so that an error has the line of its own call.
struct KnownKeys;

impl<'de> Visitor<'de> for KnownKeys {
    type Value = TracedCall;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a call with `op`, and optionally `site`, `shape`, `count` and `noop`")
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<TracedCall, A::Error> {
        let mut call = Map::deserialize(MapAccessDeserializer::new(entries))?;
        let absent: Vec<&str> = GUARDED.into_iter().filter(|key| !call.contains_key(*key)).collect();
        let is_typo = |key: &str| absent.iter().any(|meant| strsim::osa_distance(&key.to_lowercase(), meant) <= 1);
        call.retain(|key, _| KEYS.contains(&key.as_str()) || is_typo(key));
        CallSpec::deserialize(Json::Object(call)).map(TracedCall).map_err(A::Error::custom)
    }
}
