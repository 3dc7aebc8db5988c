//! `go test -json`, turned back into what `go test` prints.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    #[serde(default)]
    package: String,
    #[serde(default)]
    output: String,
}

/// `None` for any other text. Packages' events interleave, and one line may come in several.
pub fn printed(text: &str) -> Option<String> {
    let mut packages: BTreeMap<String, String> = BTreeMap::new();
    let events =
        text.lines().filter(|line| line.starts_with('{')).filter_map(|line| serde_json::from_str::<Event>(line).ok());
    for event in events.filter(|event| event.action == "output") {
        *packages.entry(event.package).or_default() += &event.output;
    }
    (!packages.is_empty()).then(|| packages.into_values().collect())
}
