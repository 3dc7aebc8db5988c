//! Tells a case that the base lacks from a base that is broken. The first is new and passes; the
//! second must never pass for it.

use std::path::{Path, PathBuf};

use crate::input::text::{self, CONFIG_LIMIT};
use crate::manifest::{self, Case, Selection, Workload};
use crate::results::Failure;
use crate::system::git::Git;
use crate::workload::command::named_files;

pub struct BaseFailure<'a> {
    pub case: &'a Case,
    pub failure: &'a Failure,
    /// Whether the case's build ran in the base, and succeeded.
    pub was_built: bool,
    pub base: &'a Path,
    pub working_tree: &'a Path,
}

impl BaseFailure<'_> {
    pub fn means_new(&self, manifest: &Path) -> bool {
        let Ok(manifest) = manifest.strip_prefix(self.working_tree) else { return self.lacks_a_file() };
        let manifest = self.base.join(manifest);
        // Otherwise renaming a case's script would exempt it from the gate.
        !self.is_declared_in(&manifest) && (self.lacks_a_file() || self.manifest_lacks_it(&manifest))
    }

    fn is_declared_in(&self, manifest: &Path) -> bool {
        let selection = Selection { manifest: Some(manifest.to_owned()), ..Selection::default() };
        manifest::load(&selection).is_ok_and(|theirs| theirs.cases.iter().any(|case| case.name == self.case.name))
    }

    fn lacks_a_file(&self) -> bool {
        self.lacks_a_source() || (self.was_built && self.lacks_the_program())
    }

    /// An ignored file that the case names, and that only the working tree has.
    pub fn unlent_file(&self) -> Option<PathBuf> {
        let ignored = self.lacking().find(|file| self.git_confirms(&["check-ignore"], file));
        ignored.filter(|_| self.was_built || self.case.build.is_none())
    }

    fn lacks_a_source(&self) -> bool {
        // A file that git does not know yet may also be what the failed build should have made.
        let is_missed = |file: &Path| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let lines = || self.failure.stderr.lines().chain([self.failure.reason.as_str()]);
            lines().any(|line| line.contains(&*name) && (line.contains("No such file") || line.contains("not found")))
        };
        self.lacking().any(|file| {
            self.git_confirms(&["ls-files", "--error-unmatch"], &file)
                || (is_missed(&file) && !self.git_confirms(&["check-ignore"], &file))
        })
    }

    fn lacks_the_program(&self) -> bool {
        let Workload::Command(command) = &self.case.workload else { return false };
        named_files(self.case, &command.command).first().is_some_and(|program| self.lacks(program))
    }

    fn manifest_lacks_it(&self, manifest: &Path) -> bool {
        let lacks_it = || {
            let manifest: toml::Table = text::read(manifest, CONFIG_LIMIT).ok()?.parse().ok()?;
            let mut names = manifest.get("case")?.as_array()?.iter().filter_map(|case| case.get("name")?.as_str());
            Some(!names.any(|name| Path::new(&self.case.name).starts_with(name)))
        };
        lacks_it().unwrap_or(false) && self.unlent_file().is_none()
    }

    fn lacking(&self) -> impl Iterator<Item = PathBuf> {
        let command = match &self.case.workload {
            Workload::Command(command) => Some(&command.command),
            Workload::Kernel(_) => None,
        };
        let invocations = self.case.build.iter().chain(&self.case.setup).chain(command);
        let named = invocations.flat_map(|invocation| named_files(self.case, invocation));
        named.chain([self.case.cwd.clone()]).filter(|file| self.lacks(file))
    }

    fn lacks(&self, file: &Path) -> bool {
        self.working_tree.join(file).exists() && !self.base.join(file).exists()
    }

    fn git_confirms(&self, question: &[&str], file: &Path) -> bool {
        Git::at(self.working_tree).ask([question, &["--", &file.to_string_lossy()]].concat()).is_some()
    }
}
