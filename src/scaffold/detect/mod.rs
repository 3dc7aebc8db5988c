//! Finds the benchmarks that a repository already has, one file a harness.

mod cargo;
mod cuda;
mod gbench;
mod go;
mod python;
mod tree;
mod triton;
mod vitest;

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::quoted;
use super::trial::{self, Outcome};
use crate::input::pattern;
use crate::run::Trial;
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
    /// Does that here, where it has not been done.
    pub(super) before_trial: Option<String>,
    pub(super) needs: Vec<Tool>,
    /// A folder of builds that is safe to restore under another commit, from the root.
    pub(super) cached_folder: Option<String>,
    /// How long its trial takes, as a rank.
    pub(super) cost: u8,
    pub trial: Option<Outcome>,
    /// That it needs, as paths from the root and texts.
    pub(super) files: Vec<(PathBuf, String)>,
    /// The lines that follow `name`.
    pub(super) body: String,
}

/// A program that must be on the PATH, and what to do if it is not.
#[derive(Clone, Copy)]
pub struct Tool {
    pub program: &'static str,
    pub install: &'static str,
}

/// A finding that a trial may yet change.
pub trait Candidate<'a> {
    fn finding(&self) -> Finding;

    /// Like `mend`, by what can be asked before anything is built.
    fn mend_cheaply(&mut self) -> Option<String> {
        None
    }

    /// Changes what the trial has shown to be wrong, and says how. It never does the same twice.
    fn mend(&mut self, _: &Trial) -> Option<String> {
        None
    }

    /// Other cases that the trial has shown to be needed.
    fn offshoots(&self) -> Candidates<'a> {
        Vec::new()
    }

    /// What the user must do, by all that the failures `said`.
    fn advice(&self, _said: &str) -> Option<String> {
        None
    }
}

pub type Candidates<'a> = Vec<Box<dyn Candidate<'a> + 'a>>;

/// `nvcc` finds the compiler with which to try CUDA files.
pub fn detect(root: &Path, has_trial: bool, nvcc: fn() -> Option<OsString>) -> Result<Vec<Finding>> {
    let tree = Tree::list(root)?;
    let detectors =
        [cargo::detect, python::pytest::detect, python::asv::detect, go::detect, gbench::detect, vitest::detect];
    let candidates: Candidates = detectors.iter().flat_map(|detect| detect(&tree)).collect();
    let (mut findings, nvcc) = match has_trial {
        true => (trial::try_all(candidates, root)?, nvcc),
        false => (candidates.iter().map(|candidate| candidate.finding()).collect(), (|| None) as _),
    };
    findings.extend(cuda::detect(&tree, nvcc));
    findings.extend(triton::detect(&tree, has_trial)?);
    let mut taken = BTreeSet::new();
    for finding in &mut findings {
        let plain = finding.name.clone();
        let mut names = std::iter::once(plain.clone()).chain((2..).map(|number| format!("{plain}-{number}")));
        finding.name = names.find(|name| taken.insert(name.clone())).unwrap_or_default();
    }
    Ok(findings)
}

impl Tool {
    pub fn is_installed(&self) -> bool {
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(self.program).is_file())
    }
}

impl Finding {
    fn new(name: &str, origin: String) -> Self {
        let name = name.replace(|c: char| !c.is_alphanumeric() && !"_-.".contains(c), "_");
        Self { name, origin: one_line(&origin), ..Self::default() }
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
