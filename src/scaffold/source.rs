//! Where CI installs bench-gate from.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;

use crate::input::text;

/// `URL#COMMIT`, from the record that cargo or pip keeps of an install from git.
pub fn installed_from() -> Option<String> {
    let program = env::current_exe().ok()?;
    let home = program.parent()?.parent()?;
    let mut url = Url::parse(&by_cargo(home).or_else(|| by_pip(home))?).ok()?;
    url.set_query(None);
    // A runner cannot reach a local path, and a credential must not be committed.
    (url.scheme() == "https" && !url.authority().contains('@')).then(|| url.into())
}

fn by_cargo(home: &Path) -> Option<String> {
    let record: toml::Table = text::read(&home.join(".crates.toml"), text::CONFIG_LIMIT).ok()?.parse().ok()?;
    let package = record.get("v1")?.as_table()?.keys().find(|package| package.starts_with("bench-gate "))?;
    Some(package.split_once("(git+")?.1.strip_suffix(')')?.into())
}

fn by_pip(home: &Path) -> Option<String> {
    let file = concat!("site-packages/bench_gate-", env!("CARGO_PKG_VERSION"), ".dist-info/direct_url.json");
    let mut pythons = fs::read_dir(home.join("lib")).ok()?.flatten();
    let record = pythons.find_map(|python| text::read(&python.path().join(file), text::CONFIG_LIMIT).ok())?;
    let record: serde_json::Value = serde_json::from_str(&record).ok()?;
    Some(format!("{}#{}", record["url"].as_str()?, record["vcs_info"]["commit_id"].as_str()?))
}

/// Refuses what the action could not install, or what must not be committed. No error repeats the text,
/// which may hold a secret.
pub fn check_source(source: &str) -> Result<()> {
    if source.contains("://") {
        check_url(&Url::parse(source).context("it is not a valid URL")?)?;
    } else if source.split('/').next().is_some_and(|first| first.contains(':')) {
        bail!("the action cannot install from USER@HOST:PATH; write https://HOST/PATH or ssh://USER@HOST/PATH");
    }
    // It is written into workflows, where it must stay text.
    let is_plain = |character: char| character.is_alphanumeric() || "-_./@:#+~%=& ".contains(character);
    ensure!(!source.is_empty() && source.chars().all(is_plain), "write a URL or a folder");
    Ok(())
}

fn check_url(url: &Url) -> Result<()> {
    // Outside SSH, a token often stands in the user's place.
    let has_user = !url.username().is_empty() && url.scheme() != "ssh";
    ensure!(
        !has_user && url.password().is_none() && url.query().is_none(),
        "it would be committed, so it must hold no user, token, password or query; give the runner's git the credentials"
    );
    let has_checksum = url.fragment().is_some_and(|sum| sum.len() == 64 && sum.chars().all(|c| c.is_ascii_hexdigit()));
    ensure!(
        has_checksum || !url.path().ends_with(".tar.gz"),
        "give an archive with its checksum, as URL.tar.gz#SHA256"
    );
    Ok(())
}
