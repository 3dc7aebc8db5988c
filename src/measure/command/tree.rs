//! The files that a case runs among: the working tree, or a checkout of another commit.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::manifest::{Case, Invocation};
use crate::measure::process::{Job, Stdout};

#[derive(Clone, Debug)]
pub struct Tree {
    pub root: PathBuf,
    /// How children are told to reach `root`: itself, or a link to it.
    pub shown_as: PathBuf,
    /// Overrides the case's own.
    pub env: Vec<(String, OsString)>,
}

impl Tree {
    pub fn at(root: &Path) -> Self {
        Self { root: root.to_owned(), shown_as: root.to_owned(), env: Vec::new() }
    }

    pub fn job(&self, case: &Case, invocation: &Invocation) -> Job {
        let cwd: PathBuf = self.shown_as.join(&case.cwd).components().collect();
        let (program, args) = match invocation {
            Invocation::Direct(words) => {
                (words.first().cloned().unwrap_or_default(), words.iter().skip(1).cloned().collect())
            }
            Invocation::Shell(line) => ("/bin/sh".into(), vec!["-c".into(), line.clone()]),
        };
        let mut env = vec![("PWD".into(), cwd.clone().into())];
        env.extend(case.env.iter().map(|(name, value)| (name.clone(), value.into())));
        env.extend(self.env.iter().cloned());
        Job { program: program.into(), args, cwd: cwd.into(), env, timeout: case.timeout, stdout: Stdout::Discard }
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
