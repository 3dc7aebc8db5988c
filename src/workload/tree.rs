//! The files that a case runs among: the working tree, or a checkout of another commit.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use regex::{Captures, Regex};

use crate::manifest::{Case, Invocation};
use crate::process::{Job, Stdout, shell};

#[derive(Clone, Debug)]
pub struct Tree {
    pub root: PathBuf,
    /// How children are told to reach `root`: itself, or a link to it.
    pub shown_as: PathBuf,
    /// Where the manifest names this folder, `shown_as` is meant.
    pub stands_for: PathBuf,
    /// Overrides the case's own.
    pub env: Vec<(String, OsString)>,
}

impl Tree {
    pub fn at(root: &Path) -> Self {
        Self { root: root.to_owned(), shown_as: root.to_owned(), stands_for: root.to_owned(), env: Vec::new() }
    }

    pub fn job(&self, case: &Case, invocation: &Invocation) -> Job {
        let (program, args) = match invocation {
            Invocation::Direct(words) => {
                let mut words = words.iter().map(|word| self.redirect(word));
                (words.next().unwrap_or_default(), words.collect())
            }
            Invocation::Shell(line) => shell::argv(&self.redirect(line)),
        };
        let (cwd, env) = (self.cwd(case).into(), self.environment(case));
        Job { program: program.into(), args, cwd, env, timeout: case.timeout, stdout: Stdout::Discard }
    }

    /// What is set on top of our own. Later entries win.
    pub fn environment(&self, case: &Case) -> Vec<(String, OsString)> {
        let own = case.env.iter().map(|(name, value)| (name.clone(), self.redirect(value).into()));
        [("PWD".into(), self.cwd(case).into())].into_iter().chain(own).chain(self.env.iter().cloned()).collect()
    }

    fn cwd(&self, case: &Case) -> PathBuf {
        self.shown_as.join(case.cwd.strip_prefix(&self.stands_for).unwrap_or(&case.cwd)).components().collect()
    }

    /// An absolute path into the working tree would have both sides of a pair run the same code.
    fn redirect(&self, text: &str) -> String {
        let (from, to) = (self.stands_for.to_string_lossy(), self.shown_as.to_string_lossy());
        if from == to || !text.contains(&*from) {
            return text.into();
        }
        let whole_path =
            format!(r#"(?<before>^|[\s=:,;'"(<>]|(?:^|\s)-[A-Za-z]){}(?<after>$|[/\s:,;'")])"#, regex::escape(&from));
        let moved = |found: &Captures| format!("{}{to}{}", &found["before"], &found["after"]);
        Regex::new(&whole_path).map_or_else(|_| text.into(), |pattern| pattern.replace_all(text, moved).into())
    }
}

/// Each word of a command line, as the path from the root that it would be if it named a file.
pub fn named_files(case: &Case, invocation: &Invocation) -> Vec<PathBuf> {
    let words = match invocation {
        Invocation::Direct(words) => words.clone(),
        Invocation::Shell(line) => shlex::split(line).unwrap_or_default(),
    };
    words.iter().map(|word| case.cwd.join(word.trim_end_matches(';'))).collect()
}
