//! What an asv suite's command and its `asv.conf.json` say.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::input::text::{self, CONFIG_LIMIT};

pub const CONFIG_NAMES: [&str; 2] = ["asv.conf.json", "asv.conf.jsonc"];

#[derive(Deserialize)]
#[serde(default)]
pub struct Config {
    pub project: String,
    /// From the file's folder.
    pub benchmark_dir: String,
    environment_type: Option<String>,
    launch_method: Option<String>,
    matrix: BTreeMap<String, Value>,
}

impl Default for Config {
    fn default() -> Self {
        let (project, environment_type, launch_method, matrix) = Default::default();
        Self { project, benchmark_dir: "benchmarks".into(), environment_type, launch_method, matrix }
    }
}

/// The words that start the command's Python, and asv's own options. A command without `asv` is a Python.
pub fn split_command(words: &[String]) -> (Vec<String>, &[String]) {
    let Some(at) = words.iter().position(|word| word == "asv" || word.ends_with("/asv")) else {
        return (words.to_vec(), &[]);
    };
    let python = match words[..at].split_last() {
        Some((last, python)) if last == "-m" => python.to_vec(),
        _ => [&words[..at], &[format!("{}python3", words[at].trim_end_matches("asv"))]].concat(),
    };
    (python, &words[at + 1..])
}

impl Config {
    pub fn parse(text: &str) -> Result<Self> {
        Ok(json5::from_str(text)?)
    }

    /// With its path from `cwd`.
    pub fn find(cwd: &Path, options: &[String]) -> Result<(String, Self)> {
        let after = options.windows(2).find(|pair| pair[0] == "--config").map(|pair| &*pair[1]);
        let given = after.or_else(|| options.iter().find_map(|word| word.strip_prefix("--config=")));
        let file = given.or_else(|| CONFIG_NAMES.into_iter().find(|name| cwd.join(name).is_file()));
        let file =
            file.context("has no asv.conf.json in its folder; set `cwd`, or add `--config FILE` to the command")?;
        let config = Self::parse(&text::read(&cwd.join(file), CONFIG_LIMIT)?);
        Ok((file.into(), config.with_context(|| format!("has a mistake in {file}"))?))
    }

    /// Whether a benchmark's process is a copy of one that has loaded the suite, rather than a new one.
    pub fn forks(&self) -> bool {
        self.launch_method.as_deref().map_or(cfg!(target_os = "linux"), |method| match method {
            "spawn" => false,
            other => other == "forkserver" || cfg!(target_os = "linux"),
        })
    }

    /// Those of its first environment, each with its version, which may be empty, and whether the name is PyPI's.
    pub fn packages(&self) -> Vec<(&str, &str, bool)> {
        let is_conda = matches!(self.environment_type.as_deref(), None | Some("conda" | "mamba" | "rattler"));
        let plain = self.matrix.iter().filter(|(name, _)| !["req", "env", "env_nobuild"].contains(&name.as_str()));
        let packages = plain.chain(self.section("req")).filter_map(|(name, versions)| {
            let for_pip = name.strip_prefix("pip+");
            Some((for_pip.unwrap_or(name), first(versions)?, for_pip.is_some() || !is_conda))
        });
        packages.collect()
    }

    /// Likewise.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.section("env").chain(self.section("env_nobuild"));
        all.filter_map(|(name, values)| Some((&**name, first(values)?)))
    }

    fn section(&self, name: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.matrix.get(name).and_then(Value::as_object).into_iter().flatten()
    }
}

/// A null leaves the entry out, and an empty list asks for any version.
fn first(choices: &Value) -> Option<&str> {
    choices.as_array().map_or(choices.as_str(), |list| list.first().map_or(Some(""), Value::as_str))
}
