//! Tells a case that the base lacks from a base that is broken. The first is new and passes; the
//! second must never pass for it.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::checkout::is_native;
use crate::manifest::Case;
use crate::manifest::kernel::CompileOnly;
use crate::results::{Failure, FailureKind};
use crate::system::git::Git;
use crate::workload::kernel::compile_only;
use crate::workload::named_files;

pub struct BaseFailure<'a> {
    pub case: &'a Case,
    pub failure: &'a Failure,
    /// Whether the case's build ran in the base, and succeeded.
    pub was_built: bool,
    pub base: &'a Path,
    pub working_tree: &'a Path,
    /// When the run began.
    pub began: SystemTime,
}

impl BaseFailure<'_> {
    /// For a case that the base's manifest lacks. `has_table` tells whether that has it at other points
    /// of its matrix, and is `None` where the base has no manifest.
    pub fn means_new(&self, has_table: Option<bool>) -> bool {
        self.lacks_a_source()
            || (self.was_built && self.lacks_the_program())
            || self.case.kernel().is_some_and(|kernel| self.lacks(&kernel.launch.code.source))
            // The base's function cannot know a variant that the change adds.
            || (self.failure.kind == FailureKind::Raised && has_table.is_some())
            || self.case.compile_only().is_some_and(|files| self.lacks_all(files))
            || (has_table == Some(false) && self.unlent_file().is_none())
    }

    /// An ignored file that the case names, and that only the working tree has.
    pub fn unlent_file(&self) -> Option<PathBuf> {
        let ignored = self.lacking().find(|file| self.git_confirms(&["check-ignore"], file));
        ignored.filter(|_| self.was_built || self.case.build.is_none())
    }

    fn lacks_a_source(&self) -> bool {
        // A file that git does not know yet may also be what the head's build made, and the base's should have.
        let is_made = |file: &Path| {
            let file = self.working_tree.join(file);
            is_native(&file) || file.metadata().and_then(|found| found.modified()).is_ok_and(|at| at >= self.began)
        };
        self.lacking().any(|file| {
            self.git_confirms(&["ls-files", "--error-unmatch"], &file)
                || (!is_made(&file) && !self.git_confirms(&["check-ignore"], &file))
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
