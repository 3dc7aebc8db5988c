//! Finds the benchmarks that a repository already has, one file a harness.

mod cargo;
mod cuda;
mod gbench;
mod go;
mod pytest;
mod tree;
mod vitest;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::quoted;
use crate::input::pattern;
use crate::system::text_safety::one_line;
use tree::Tree;

/// A benchmark, as the `[[case]]` that would run it.
#[derive(Default)]
pub struct Finding {
    pub name: String,
    /// What it is and where, in words.
    pub origin: String,
    pub needs_gpu: bool,
    /// What the user must fix before it can run.
    pub(super) obstacle: Option<&'static str>,
    /// The files that it leaves out, each with why.
    pub omissions: Vec<String>,
    /// Workflow steps that install its tools on a hosted runner.
    pub(super) tools: Option<String>,
    /// A workflow step that fills an ignored folder of the checkout, which no runner keeps.
    pub(super) dependencies: Option<String>,
    /// The lines that follow `name`.
    body: String,
}

/// `nvcc` finds the compiler with which to try CUDA files.
pub fn detect(root: &Path, nvcc: fn() -> Option<OsString>) -> Result<Vec<Finding>> {
    let tree = Tree::list(root)?;
    let detectors = [cargo::detect, pytest::detect, go::detect, gbench::detect, vitest::detect];
    let mut findings: Vec<Finding> = detectors.iter().flat_map(|detect| detect(&tree)).collect();
    findings.extend(cuda::detect(&tree, nvcc));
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

    /// Named after the folder that it runs in, or `at_root` if that is the root.
    fn of_folder(folder: &str, at_root: &str, origin: String) -> Self {
        Self::new(if folder.is_empty() { at_root } else { tree::split(folder).1 }, origin).within(folder)
    }

    fn build(self, steps: &[String]) -> Self {
        if steps.is_empty() { self } else { self.text("build", &steps.join(" && ")) }
    }

    /// Adds a key whose text has no placeholders.
    fn text(self, key: &str, text: &str) -> Self {
        self.line(&format!("{key} = {}", literal(text)))
    }

    fn suite(self, harness: &str, command: &str) -> Self {
        self.text("suite", harness).text("command", command)
    }

    fn env(self, variables: &[(&str, String)]) -> Self {
        let entries: Vec<_> = variables.iter().map(|(name, value)| format!("{name} = {}", literal(value))).collect();
        self.line(&format!("env = {{ {} }}", entries.join(", ")))
    }

    fn link(self, paths: &[String]) -> Self {
        let line = list("link", paths) + " # ignored by git, so the base borrows it";
        if paths.is_empty() { self } else { self.line(&line) }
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

/// As a manifest's string in which nothing is a placeholder.
fn literal(text: &str) -> String {
    quoted(&text.replace('{', "{{").replace('}', "}}"))
}

fn list(key: &str, items: &[String]) -> String {
    format!("{key} = [{}]", items.iter().map(|item| literal(item)).collect::<Vec<_>>().join(", "))
}

/// A file's name in the command must not be read as YAML, nor as an expression.
fn run_step(command: &str) -> String {
    format!("- run: {}", quoted(&command.replace("${{", "$''{{")))
}

fn uses(action: &str) -> String {
    format!("- uses: actions/{action} # zizmor: ignore[unpinned-uses] GitHub's own action")
}

fn setup_python() -> String {
    format!("{}\n  with:\n    python-version: \"3.x\"", uses("setup-python@v6"))
}
