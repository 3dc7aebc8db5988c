//! Where `report` sends its outcome besides stdout: a file, the Actions runner and the pull request.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::Exit;
use super::output_file::{self, Content};
use crate::github::{self, Actions, COMMENT_LIMIT, Comment};
use crate::render::markdown::Markdown;
use crate::render::wording;
use crate::results::Results;
use crate::rollup::Findings;
use crate::system::secrets::redact;
use crate::system::{console, files};
use crate::verdict::{Report, Verdict};

#[derive(clap::Args)]
pub struct PublishOptions {
    /// Comment on this pull request [default: the Actions event's]
    #[arg(long, value_name = "N")]
    pr: Option<u64>,
    /// Each key keeps a comment of its own
    #[arg(long, default_value = "default")]
    key: String,
    /// Write the comment to this file too. With nothing to compare, an earlier one is removed
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Start no comment unless something moved or went wrong
    #[arg(long)]
    quiet: bool,
    /// The published dashboard, for the comment to link to
    #[arg(long, value_name = "URL", env = "BENCH_GATE_DASHBOARD_URL", value_parser = link_target)]
    dashboard_url: Option<String>,
}

impl PublishOptions {
    pub fn remove_old_markdown<'a>(&self, inputs: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        self.markdown.as_deref().map_or(Ok(()), |path| output_file::clear(path, Content::Comment, inputs))
    }

    /// Tries every destination, and returns the errors of those that failed.
    pub fn publish(
        &self,
        report: &Report,
        findings: &Findings,
        results: &[Results],
        strict: bool,
        actions: &Actions,
    ) -> Vec<anyhow::Error> {
        let artifacts = artifacts_page(results);
        let markdown = Markdown {
            artifacts: artifacts.as_deref(),
            report,
            findings,
            strict,
            dashboard: self.dashboard_url.as_deref().filter(|url| !url.is_empty()),
        };
        let mut outcomes = vec![actions.write_summary(|room| markdown.summary(room))];
        if report.compares_anything() {
            let body = redact(&markdown.comment(COMMENT_LIMIT));
            outcomes.extend(self.markdown.iter().map(|path| files::write_atomic(path, &body)));
            let moved = [Verdict::Regressed, Verdict::Accepted, Verdict::Improved]
                .into_iter()
                .any(|verdict| report.has(verdict));
            let red_devices: BTreeSet<&str> = report.with(Verdict::Regressed).map(|row| &*row.device).collect();
            let comment = Comment {
                pr: self.pr,
                key: &self.key,
                body: &body,
                red_devices: &Vec::from_iter(red_devices),
                results,
                only_update: (self.quiet || report.rows.is_empty()) && !moved && report.conclusion(strict).passes(),
            };
            outcomes.push(github::publish(actions, &comment));
        } else if self.pr.is_some() || self.markdown.is_some() {
            console::note("No metric is comparable, so there is no comment and no Markdown file.");
        }
        outcomes.into_iter().filter_map(Result::err).collect()
    }
}

pub fn annotate(actions: &Actions, report: &Report) {
    let reds = report.with(Verdict::Regressed).map(|row| ("Performance regression", wording::summary(row)));
    let broken = report.blocking_failures().map(|case| {
        ("Broken benchmark", format!("{} on {}: {}", case.broken.case, case.device, case.broken.failure.reason))
    });
    actions.annotate(reds.chain(broken));
}

pub fn set_outputs(actions: &Actions, exit: Exit) -> Result<()> {
    let verdict = match exit {
        Exit::Pass => "pass",
        Exit::Regression => "regression",
        Exit::Error => "error",
        Exit::NoVerdict => "no-verdict",
    };
    actions.set_output("verdict", verdict)?;
    actions.set_output("exit-code", &exit.code().to_string())
}

/// Of the workflow run that measured, which for a fork is not the one that reports.
fn artifacts_page(results: &[Results]) -> Option<String> {
    let run: u64 = results.iter().find_map(|results| results.provenance.ci_run.as_ref()?.parse().ok())?;
    let (server, repository) = (std::env::var("GITHUB_SERVER_URL").ok()?, std::env::var("GITHUB_REPOSITORY").ok()?);
    Some(link_target(&format!("{server}/{repository}/actions/runs/{run}")).ok()? + "#artifacts")
}

/// Empty is none, which is how a workflow passes a variable that is not set.
fn link_target(url: &str) -> Result<String, &'static str> {
    let plain = url.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~:/?=&%+@".contains(&byte));
    let web = url.is_empty() || url.starts_with("https://") || url.starts_with("http://");
    if plain && web {
        Ok(url.into())
    } else {
        Err("give an http(s) address without `#`, with other signs percent-encoded")
    }
}
