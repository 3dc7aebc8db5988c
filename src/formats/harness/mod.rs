//! One file a harness. Each gives a [`Harness`], and `Format::harness` lists them.

pub mod hyperfine;

use anyhow::Result;
use serde_json::Value;

use super::findings::Findings;
use crate::results::Unit;

pub struct Harness {
    /// How to make the harness write what is read here, for when nothing is found.
    pub advice: &'static str,
    pub reader: Reader,
}

pub enum Reader {
    Text {
        recognises: fn(&str) -> bool,
        read: fn(&str, &mut Findings) -> Result<()>,
    },
    /// Called for each record: a whole document, or an element of one that is an array.
    Json {
        recognises: fn(&Value) -> bool,
        read: fn(&Value, &mut Findings) -> Result<()>,
    },
}

type Scale = (Unit, f64);

const SECONDS: Scale = (Unit::Seconds, 1.0);
const NANOSECONDS: Scale = (Unit::Seconds, 1e-9);
const BYTES: Scale = (Unit::Bytes, 1.0);
const PER_SECOND: Scale = (Unit::PerSecond, 1.0);
const BYTES_PER_SECOND: Scale = (Unit::BytesPerSecond, 1.0);
const COUNT: Scale = (Unit::Count, 1.0);
