//! Finds the benchmarks that a repository already has, one file a harness.

mod cargo;
mod cuda;
mod gbench;
mod go;
mod pytest;
mod tree;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use regex::Regex;

use super::quoted;
use crate::system::text_safety::one_line;
use tree::Tree;

/// A benchmark, as the `[[case]]` that would run it.
#[derive(Default)]
pub struct Finding {
    pub name: String,
    /// What it is and where, in words.
    pub origin: String,
    pub needs_gpu: bool,
    /// What the user must mend before it can run.
    pub(super) obstacle: Option<&'static str>,
    /// Workflow steps that install its tools on a hosted runner.
    pub(super) setup: Option<String>,
    /// The lines that follow `name`.
    body: String,
}

pub fn detect(root: &Path) -> Result<Vec<Finding>> {
    let tree = Tree::list(root)?;
    let detectors = [cargo::detect, pytest::detect, go::detect, gbench::detect, cuda::detect];
    let mut findings: Vec<Finding> = detectors.iter().flat_map(|detect| detect(&tree)).collect();
    let mut taken = BTreeSet::new();
    for finding in &mut findings {
        let plain = finding.name.replace(|c: char| !c.is_alphanumeric() && !"_-.".contains(c), "_");
        let mut names = std::iter::once(plain.clone()).chain((2..).map(|number| format!("{plain}-{number}")));
        finding.name = names.find(|name| taken.insert(name.clone())).unwrap_or_default();
    }
    Ok(findings)
}

impl Finding {
    fn new(name: &str, origin: String) -> Self {
        Self { name: name.into(), origin: one_line(&origin), ..Self::default() }
    }

    /// Adds a key whose text has no placeholders.
    fn text(self, key: &str, text: &str) -> Self {
        self.line(&format!("{key} = {}", quoted(&text.replace('{', "{{").replace('}', "}}"))))
    }

    /// Runs in `folder`, which is empty for the root.
    fn within(self, folder: &str) -> Self {
        if folder.is_empty() { self } else { self.text("cwd", folder) }
    }

    fn line(mut self, line: &str) -> Self {
        self.body.extend([line, "\n"]);
        self
    }

    pub(super) fn toml(&self) -> String {
        format!("# {}\n[[case]]\nname = {}\n{}", self.origin, quoted(&self.name), self.body)
    }
}

fn uses(action: &str) -> String {
    format!("- uses: actions/{action} # zizmor: ignore[unpinned-uses] GitHub's own action")
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}
