//! github-action-benchmark's `customSmallerIsBetter` and `customBiggerIsBetter`, which look the same.

use anyhow::Result;
use serde_json::Value;

use super::{Harness, Reader};
use crate::formats::findings::Findings;
use crate::formats::json::number;
use crate::formats::measure::{directed, stated_rate};
use crate::formats::number::scale;
use crate::results::{Better, Metric, Unit};

pub const HARNESS: Harness = Harness {
    advice: r#"expected [{"name": "NAME", "unit": "ms", "value": 1.5}]"#,
    reader: Reader::Json { recognises, read },
};

fn recognises(record: &Value) -> bool {
    record["name"].is_string() && (record.get("value").is_some() || record["unit"].is_string())
}

fn read(record: &Value, found: &mut Findings) -> Result<()> {
    let Some(name) = record["name"].as_str().filter(|name| !name.is_empty()) else {
        return found.fail("an entry", "its name is empty");
    };
    let Some(value) = number(&record["value"]) else {
        return found.fail(name, format_args!("its value, {}, is not a number", record["value"]));
    };
    let spelling = record["unit"].as_str().unwrap_or("count");
    let is_unstated = record["unit"].as_str().is_none_or(str::is_empty);
    let (unit, factor) = is_unstated.then(|| stated_rate(name)).flatten().unwrap_or(scale(spelling));
    let metric = directed(Metric::new(name, value * factor, unit), if is_unstated { "" } else { spelling });
    if unit == Unit::Count && metric.better == Better::Lower {
        found.note_assumed_direction(spelling);
    }
    found.add_written(metric, spelling, record["extra"].as_str().unwrap_or_default())
}
