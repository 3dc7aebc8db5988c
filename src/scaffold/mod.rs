//! The files that `init` writes: a manifest for the benchmarks that it finds, thresholds, and workflows.

mod caches;
mod detect;
#[cfg(test)]
mod properties;
mod source;
mod trial;
mod workflows;

use std::path::PathBuf;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, UndefinedBehavior, Value, context};

pub use detect::{Finding, detect};
pub use source::{check_source, installed_from};

use crate::verdict::baseline::{DEFAULT_FLOOR_PCT, DEFAULT_K};

/// The action's copy, for a repository that names no published one.
pub const OWN_ACTION: &str = ".github/actions/bench-gate/action.yml";

const PARTS: [(&str, &str); 6] = [
    ("checkout", include_str!("templates/parts/checkout.yml")),
    ("measuring_job", include_str!("templates/parts/measuring_job.yml")),
    ("cache", include_str!("templates/parts/cache.yml")),
    ("upload", include_str!("templates/parts/upload.yml")),
    ("download", include_str!("templates/parts/download.yml")),
    ("report", include_str!("templates/parts/report.yml")),
];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Runner {
    /// A shared machine: every case is paired with the base commit's build
    Hosted,
    /// Your own machine, with pinned clocks: history screens, and paired runs confirm
    Dedicated,
}

pub struct Scaffold {
    pub runner: Runner,
    pub devices: Vec<String>,
    pub shards: u16,
    pub manifest: String,
    pub source: Option<String>,
    /// A published action, instead of a copy.
    pub action: Option<String>,
    pub enterprise_server: bool,
    pub has_submodules: bool,
    pub has_lfs: bool,
    pub findings: Vec<Finding>,
}

impl Scaffold {
    /// Each file's path from the root, and its content.
    pub fn files(&self) -> Vec<(PathBuf, String)> {
        let thresholds = context! { k => format!("{DEFAULT_K:?}"), floor => format!("{DEFAULT_FLOOR_PCT:?}") };
        let mut files = vec![
            (self.manifest.as_str().into(), self.manifest_text()),
            ("thresholds.toml".into(), render(include_str!("templates/thresholds.toml"), &thresholds)),
        ];
        files.extend(self.findings.iter().flat_map(|finding| finding.files.clone()));
        files.extend(workflows::files(self));
        files
    }

    /// Why a finding is written as a comment instead of a case.
    pub fn obstacle(&self, finding: &Finding) -> Option<&'static str> {
        let lacks_gpu = finding.needs_gpu && self.runner == Runner::Hosted;
        finding.obstacle.or(lacks_gpu.then_some("a hosted runner has no GPU"))
    }

    pub fn needs_stand_in(&self) -> bool {
        self.findings.iter().all(|finding| self.obstacle(finding).is_some())
    }

    fn manifest_text(&self) -> String {
        let case = |finding: &Finding| match self.obstacle(finding) {
            None => finding.toml(),
            Some(obstacle) => {
                let lines = finding.toml().lines().map(|line| format!("# {line}\n")).collect::<String>();
                format!("# Left out, because {obstacle}:\n{lines}")
            }
        };
        let mut cases: Vec<String> = self.findings.iter().map(case).collect();
        if self.needs_stand_in() {
            cases.insert(0, render(include_str!("templates/starter.toml"), &context! { manifest => &*self.manifest }));
        }
        let values = context! { dedicated => self.runner == Runner::Dedicated, cases => cases.join("\n").trim_end() };
        render(include_str!("templates/bench-gate.toml"), &values)
    }
}

/// minijinja, with `<< value >>` and `<% statement %>`, since workflows are full of `${{ }}`.
fn render(template: &str, values: &Value) -> String {
    let render = || -> Result<String, Error> {
        let mut syntax = SyntaxConfig::builder();
        syntax.variable_delimiters("<<", ">>").block_delimiters("<%", "%>").comment_delimiters("<#", "#>");
        let mut environment = Environment::new();
        environment.set_syntax(syntax.trim_blocks(true).keep_trailing_newline(true).build()?);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        PARTS.iter().try_for_each(|(name, part)| environment.add_template(name, part))?;
        environment.render_str(template, values.clone())
    };
    render().expect("our own templates are valid, and values are never read as templates")
}

/// In double quotes, as both TOML and YAML read them.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn shell_word(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into_owned()
}
