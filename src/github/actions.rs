//! The Actions runner: what it tells a step, and the summary, outputs and annotations that a step
//! gives back. Outside a workflow each of those does nothing.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::event::{Event, PullRequest};
use super::variable;
use crate::input::text;
use crate::system::console;
use crate::system::secrets::redact;
use crate::system::text_safety::one_line;

/// The runner drops a larger summary whole.
const SUMMARY_LIMIT: usize = 1 << 20;
/// The runner shows this many errors for a step.
const ANNOTATION_LIMIT: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct Actions {
    pub event: Event,
    /// The same for every job and rerun of a workflow run.
    pub run_id: Option<String>,
    /// The merge commit that was made for the event's pull request.
    merge_sha: Option<String>,
    /// Under `pull_request_target`, the tip of the base branch.
    pub target_sha: Option<String>,
    /// A comment started the workflow, and its event names no commit.
    pub is_comment: bool,
    summary: Option<PathBuf>,
    outputs: Option<PathBuf>,
    reads_commands: bool,
}

impl Actions {
    pub fn from_env() -> Result<Self> {
        let event = variable("GITHUB_EVENT_PATH").map(|path| read_event(Path::new(&path))).transpose();
        // Under this event GITHUB_SHA is the default branch, whatever the payload says.
        let on_base = variable("GITHUB_EVENT_NAME").is_some_and(|name| name == "pull_request_target");
        Ok(Self {
            event: event.context("GITHUB_EVENT_PATH does not hold an Actions event")?.unwrap_or_default(),
            run_id: variable("GITHUB_RUN_ID"),
            merge_sha: variable("GITHUB_SHA").filter(|_| !on_base),
            target_sha: variable("GITHUB_SHA").filter(|_| on_base),
            is_comment: variable("GITHUB_EVENT_NAME").is_some_and(|name| name == "issue_comment"),
            summary: variable("GITHUB_STEP_SUMMARY").map(PathBuf::from),
            outputs: variable("GITHUB_OUTPUT").map(PathBuf::from),
            reads_commands: variable("GITHUB_ACTIONS").is_some_and(|value| value == "true"),
        })
    }

    pub fn pull_request(&self) -> Option<&PullRequest> {
        match &self.event {
            Event::PullRequest(pull_request) => Some(pull_request),
            _ => None,
        }
    }

    /// The pull request's own tip, if `commit` is the merge that was made of it for this run.
    pub fn head_merged_in(&self, commit: &str) -> Option<&str> {
        self.pull_request()?.head_sha.as_deref().filter(|_| self.merge_sha.as_deref() == Some(commit))
    }

    /// Appends what `render` makes of the bytes that are still free.
    pub fn write_summary(&self, render: impl FnOnce(usize) -> String) -> Result<()> {
        let Some(path) = &self.summary else { return Ok(()) };
        let used = fs::metadata(path).map_or(0, |found| found.len() as usize);
        // A blank line ends whatever block the step wrote before.
        let gap = if used == 0 { "" } else { "\n\n" };
        let room = SUMMARY_LIMIT.saturating_sub(used + gap.len());
        let markdown = redact(&render(room));
        let kept = whole_lines(&markdown, room);
        if kept.len() < markdown.len() {
            console::warn("the step summary is cut short at GitHub's limit of 1 MiB");
        }
        if kept.is_empty() { Ok(()) } else { append(path, &format!("{gap}{kept}")) }
    }

    pub fn set_output(&self, name: &str, value: &str) -> Result<()> {
        self.outputs.as_ref().map_or(Ok(()), |path| append(path, &format!("{name}={}\n", one_line(value))))
    }

    /// Takes titles and messages. Give the worst first: the rest would not be shown.
    pub fn annotate(&self, errors: impl Iterator<Item = (&'static str, String)>) {
        if self.reads_commands {
            errors.take(ANNOTATION_LIMIT).for_each(|(title, text)| console::out_verbatim(annotation(title, &text)));
        }
    }
}

fn annotation(title: &str, message: &str) -> String {
    let escape = |text: &str| one_line(&redact(text)).replace('%', "%25");
    let title = escape(title).replace(':', "%3A").replace(',', "%2C");
    let lines: Vec<String> = message.lines().map(escape).collect();
    format!("::error title={title}::{}", lines.join("%0A"))
}

fn read_event(path: &Path) -> Result<Event> {
    let payload = serde_json::from_str(&text::read(path, text::DATA_LIMIT)?)?;
    Event::from_payload(&payload).map_err(|field| anyhow!("{} has no {field}", path.display()))
}

/// The longest start of `text` that fits in `limit` bytes and does not end inside a line.
pub(super) fn whole_lines(text: &str, limit: usize) -> &str {
    if text.len() <= limit {
        return text;
    }
    &text[..text.as_bytes()[..limit].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)]
}

fn append(path: &Path, text: &str) -> Result<()> {
    let file = OpenOptions::new().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::{annotation, whole_lines};

    #[test]
    fn an_annotation_is_one_command_whatever_it_says() {
        let command = annotation("a,file=b::c", "+5%0A\n::stop\r##[x]");
        assert_eq!(command, "::error title=a%2Cfile=b%3A%3Ac::+5%250A%0A: :stop\\r## [x]");
    }

    #[test]
    fn text_is_cut_between_lines() {
        let cut = |limit| whole_lines("µ\nµs\nend", limit);
        assert_eq!([cut(1), cut(4), cut(7), cut(10)], ["", "µ\n", "µ\nµs\n", "µ\nµs\nend"]);
    }
}
