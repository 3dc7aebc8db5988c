//! What happens to a tree between its pairs, and must not blind the check of the sides.
//!
//! A build that finds everything up to date does not show again what it was made from.

use std::mem::take;
use std::path::Path;

use super::Isolation;
use crate::manifest::Case;
use crate::results::Failure;
use crate::sample::Side;
use crate::workload::{Prepared, Runner, Targets, Tree};

impl Isolation {
    /// For a checkout whose benchmarks are now others. Its dependencies, and what its builds have used, still hold.
    pub fn forget_benchmarks(&mut self, runner: &mut Runner, root: &Path) {
        let kept = (take(&mut self.observer), take(&mut self.dependencies));
        self.forget(root);
        (self.observer, self.dependencies) = kept;
        runner.forget_builds_in(root);
    }

    /// Builds and prepares the working tree's side of a case that will be paired.
    pub fn prepare_ahead<'a>(
        &mut self,
        runner: &mut Runner,
        case: &'a Case,
        tree: &Tree,
    ) -> Result<Prepared<'a>, Failure> {
        self.observer.lent = case.link.iter().flat_map(|path| tree.root.join(path).canonicalize()).collect();
        let head = self.observer.target(runner, case, tree, tree);
        self.observer.build(runner, &head)?;
        let mut prepared = Prepared::new(Targets { head, base: None }, &[]);
        self.observer.prepare(runner, &mut prepared, Side::Head)?;
        Ok(prepared)
    }
}
