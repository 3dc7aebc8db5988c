//! A file that a command was told to write. It replaces only what the same command wrote before.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::options::DEFAULT_RESULTS;
use crate::system::files;

/// Enough of a file to recognise it by.
const START_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub enum Content {
    Results,
    Comment,
    Rollup,
    Expectations,
    Trials,
}

/// Fails unless writing `content` to `path` would lose nothing. Among `inputs`, `-` is stdin.
pub fn check(path: &Path, content: Content, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
    let Some(old) = files::replaced_by_writing(path) else { return Ok(()) };
    let (shown, (name, option)) = (path.display(), content.name_and_option());
    let identity = |file: &Path| {
        let file = if file == "-" { Path::new("/dev/stdin") } else { file };
        fs::metadata(file).ok().map(|found| (found.dev(), found.ino()))
    };
    let is_input = inputs.into_iter().any(|input| identity(input.as_ref()) == identity(&old));
    ensure!(!is_input, "{shown} is also an input, so it would be both read and written; choose another {option}");
    // The default file is ours, even when it is damaged.
    let is_default = matches!(content, Content::Results) && old.ends_with(DEFAULT_RESULTS);
    let start = start_of(&old)?;
    ensure!(
        is_default || start.trim().is_empty() || content.begins(&start),
        "{shown} exists, and is not {name} that bench-gate wrote; choose another {option}, or remove the file"
    );
    Ok(())
}

/// [`check`], and removes the old file, so that it is not taken for the output of a command that fails.
pub fn clear(path: &Path, content: Content, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
    check(path, content, inputs)?;
    files::replaced_by_writing(path).map_or(Ok(()), |old| files::remove_if_present(&old))
}

pub fn start_of(file: &Path) -> Result<String> {
    let mut start = Vec::new();
    let read = File::open(file).and_then(|file| file.take(START_BYTES).read_to_end(&mut start));
    read.with_context(|| format!("cannot read {} to see whether it may be replaced", file.display()))?;
    Ok(String::from_utf8_lossy(&start).into_owned())
}

impl Content {
    fn name_and_option(self) -> (&'static str, &'static str) {
        match self {
            Self::Results => ("a results file", "--out"),
            Self::Comment => ("a report", "--markdown"),
            Self::Rollup => ("a rollup", "--markdown"),
            Self::Expectations => ("an expectations file", "--out"),
            Self::Trials => ("a trials file", "--trials"),
        }
    }

    /// By what every release has written.
    fn begins(self, text: &str) -> bool {
        let first = text.lines().next().unwrap_or_default();
        let is_json_with = |keys: &str| {
            let compact: String = text.split_whitespace().collect();
            compact.starts_with(r#"{"schema":"#) && compact.contains(keys)
        };
        match self {
            // A run in a history folder looks the same, but has a line for each metric.
            Self::Results => is_json_with(r#""provenance":{"tool_version":"#) && !text.contains("\n{\"name\":"),
            Self::Comment => first.starts_with("### ") && first.split(' ').nth(2) == Some("bench-gate:"),
            Self::Rollup => first.starts_with("### ") && first.contains(" a step ("),
            Self::Expectations => {
                let mut whole_lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
                is_json_with(r#""nightlies":["#) || (is_expectation(first) && whole_lines.all(is_expectation))
            }
            Self::Trials => first.starts_with(r#"{"device":"#) && first.contains(r#","limit":"#),
        }
    }
}

/// `NAME BASELINE THRESHOLD_PCT`, with the numbers as we spell them.
fn is_expectation(line: &str) -> bool {
    let is_ours = |word: &str| word.parse::<f64>().is_ok_and(|number| number.to_string() == word);
    let words: Vec<&str> = line.trim_end_matches('\n').rsplitn(3, ' ').collect();
    matches!(words[..], [threshold, baseline, name] if is_ours(threshold) && is_ours(baseline) && name.parse::<f64>().is_err())
}
