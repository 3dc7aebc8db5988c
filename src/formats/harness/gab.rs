//! github-action-benchmark's `data.js`. It is parsed and never evaluated, and nothing that it says
//! about authors is kept.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use super::{Harness, Reader, gab_tools};
use crate::formats::findings::{Findings, excerpt};
use crate::formats::json::{elements, members, number};
use crate::formats::json_text::{self, Documents};
use crate::results::Metric;

/// As one run's results, a `data.js` is the newest entry of each suite.
pub const HARNESS: Harness = Harness {
    advice: "expected the `data.js` that github-action-benchmark keeps in dev/bench",
    reader: Reader::Text { recognises, read: read_newest },
};

/// The action's `external-data-json-path` holds the same without the assignment.
fn body(text: &str) -> &str {
    let assigned = text.trim_start().strip_prefix("window.BENCHMARK_DATA");
    assigned.and_then(|rest| rest.trim_start().strip_prefix('=')).unwrap_or(text)
}

pub fn recognises(text: &str) -> bool {
    body(text).len() < text.len()
        || ["\"lastUpdate\"", "\"entries\"", "\"benches\""].iter().all(|key| text.contains(key))
}

pub fn documents(text: &str) -> Result<Documents> {
    json_text::documents(body(text))
}

pub fn suites(file: &Documents) -> impl Iterator<Item = (&String, &[Value])> {
    file.values.iter().flat_map(|document| members(&document["entries"])).map(|(name, runs)| (name, elements(runs)))
}

fn read_newest(text: &str, found: &mut Findings) -> Result<()> {
    let file = documents(text)?;
    found.cut_off |= file.cut_off;
    let mut owners = HashMap::new();
    for (suite, entries) in suites(&file) {
        let Some(newest) = entries.iter().max_by_key(|entry| entry["date"].as_i64()) else { continue };
        let mut entry = Findings::default();
        gab_tools::read(newest, &mut entry)?;
        for bench in elements(&newest["benches"]).iter().filter(|bench| number(&bench["value"]).is_none()) {
            found.fail(bench["name"].as_str().unwrap_or(suite), "its value is not a number")?;
        }
        for mut metric in entry.finish().metrics {
            if let Some(owner) = keep_apart(&mut metric, suite, &mut owners) {
                found.note(shared_names(&excerpt(owner), suite));
            }
            found.add(metric)?;
        }
    }
    Ok(())
}

/// Marks a name that an older suite has, and returns that suite. The action only appends suites.
pub fn keep_apart<'a>(metric: &mut Metric, suite: &'a str, owners: &mut HashMap<String, &'a str>) -> Option<&'a str> {
    let owner = *owners.entry(metric.name.clone()).or_insert(suite);
    (owner != suite).then(|| {
        metric.name = format!("{} [{suite}]", metric.name);
        owner
    })
}

pub fn shared_names(owner: &str, suite: &str) -> String {
    format!(
        "the suites `{owner}` and `{suite}` share names, which end in ` [{suite}]` for the second; to keep them as \
         they are, import one `--suite` at a time, each with its own `--case` or `--device`"
    )
}
