//! Tells a case that the base lacks from a base that is broken. The first is new and passes; the
//! second must never pass for it.

use std::path::{Path, PathBuf};

use crate::manifest::kernel::CompileOnly;
use crate::manifest::{Case, Workload};
use crate::results::Failure;
use crate::system::git::Git;
use crate::workload::kernel::compile_only;
use crate::workload::{named_files, op};

pub struct BaseFailure<'a> {
    pub case: &'a Case,
    pub failure: &'a Failure,
    /// Whether the case's build ran in the base, and succeeded.
    pub was_built: bool,
    pub base: &'a Path,
    pub working_tree: &'a Path,
}

impl BaseFailure<'_> {
    /// For a case that the base's manifest lacks. `has_table` tells whether that has it at other points
    /// of its matrix, and is `None` where the base has no manifest.
    pub fn means_new(&self, has_table: Option<bool>) -> bool {
        self.lacks_a_source()
            || (self.was_built && self.lacks_the_program())
            || self.case.kernel().is_some_and(|kernel| self.lacks(&kernel.launch.code.source))
            // The base's function cannot know a variant that the change adds.
            || (self.case.op().is_some() && self.failure.reason.starts_with(op::RAISED) && has_table.is_some())
            || matches!(&self.case.workload, Workload::CompileOnly(files) if self.lacks_all(files))
            || (has_table == Some(false) && self.unlent_file().is_none())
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
        let mut programs =
            self.case.programs().filter_map(|command| named_files(self.case, command).into_iter().next());
        programs.any(|program| self.lacks(&program))
    }

    fn lacking(&self) -> impl Iterator<Item = PathBuf> {
        let invocations = self.case.build.iter().chain(&self.case.setup).chain(self.case.programs());
        let named = invocations.flat_map(|invocation| named_files(self.case, invocation));
        named.chain([self.case.cwd.clone()]).filter(|file| self.lacks(file))
    }

    fn lacks_all(&self, files: &CompileOnly) -> bool {
        // What a failed build should have made is not a new file.
        (self.was_built || self.case.build.is_none())
            && compile_only::codes(files, self.base).unwrap_or_default().iter().all(|code| self.lacks(&code.source))
    }

    fn lacks(&self, file: &Path) -> bool {
        self.working_tree.join(file).exists() && !self.base.join(file).exists()
    }

    fn git_confirms(&self, question: &[&str], file: &Path) -> bool {
        Git::at(self.working_tree).ask([question, &["--", &file.to_string_lossy()]].concat()).is_some()
    }
}
