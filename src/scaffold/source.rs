//! Where this binary came from, so that CI can install the same one.

use std::env;

use reqwest::Url;

use crate::input::text;

/// `URL#COMMIT`, from the record that `cargo install --git` keeps beside its `bin` folder.
pub fn installed_from() -> Option<String> {
    let record = env::current_exe().ok()?.parent()?.parent()?.join(".crates.toml");
    let record: toml::Table = text::read(&record, text::CONFIG_LIMIT).ok()?.parse().ok()?;
    let package = record.get("v1")?.as_table()?.keys().find(|package| package.starts_with("bench-gate "))?;
    let mut url = Url::parse(package.split_once("(git+")?.1.strip_suffix(')')?).ok()?;
    url.set_query(None);
    // A runner cannot reach a local path, and a credential must not be committed.
    (url.scheme() == "https" && !url.authority().contains('@')).then(|| url.into())
}
