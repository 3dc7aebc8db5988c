//! A case measured beside another commit's build, so that the machine's drift cancels out.

mod comparison;
mod duet;
mod inspection;
mod interval;
mod kernel;
mod novelty;
mod options;
mod order;
mod reported;
mod series;
mod sides;
mod terms;
mod timed;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::checkout::{Cache, Slot, revision};
use crate::manifest::{Case, Manifest};
use crate::results::{Bar, Clocks, Failure, Metric};
use crate::workload::command::Runner;
use novelty::BaseFailure;
pub use options::{Effort, Options};
pub use order::Both;
pub use sides::Sides;
pub use terms::{Compared, Terms, Unpaired};

/// The working tree and the commit that it is measured against.
pub struct Pairing<'a> {
    manifest: &'a Manifest,
    effort: Effort,
    commit: String,
    /// Made for the first case, since `--confirm` may have none.
    checkout: Option<Result<(Cache, PathBuf), Failure>>,
}

impl<'a> Pairing<'a> {
    /// `ci_base` is what CI says that the change is proposed on top of.
    pub fn open(options: &Options, manifest: &'a Manifest, ci_base: Option<&str>) -> Result<Self> {
        let git = revision::repository(&manifest.root)?;
        let commit = match options.revision().context("a paired run needs --against or --confirm")? {
            "base" => revision::merge_base(&git, ci_base)?,
            name => revision::resolve(&git, name)?,
        };
        Ok(Self { manifest, effort: options.effort, commit, checkout: None })
    }

    pub fn commit(&self) -> &str {
        &self.commit
    }

    /// `cases` is how many this run pairs.
    pub fn measure(
        &mut self,
        runner: &mut Runner,
        case: &Case,
        clocks: &Clocks,
        cases: usize,
        bar: &dyn Fn(&Metric) -> Bar,
    ) -> Result<Compared, Unpaired> {
        let sides = self.sides(case).map_err(Unpaired::Base)?;
        let built = sides.build(runner, case);
        let was_built = built.is_ok() && case.build.is_some();
        match built.and_then(|()| sides.compare(runner, case, clocks, &self.effort.terms(cases, bar))) {
            Err(Unpaired::Base(failure)) => Err(self.explain(case, failure, was_built, &sides.built.base.root)),
            other => other,
        }
    }

    fn sides(&mut self, case: &Case) -> Result<Sides, Failure> {
        let checkout = self.checkout.get_or_insert_with(|| {
            let cache = Cache::open(self.manifest)?;
            let base = cache.check_out(Slot::Base, &self.commit)?;
            Ok((cache, base))
        });
        let (cache, base) = checkout.as_ref().map_err(Failure::clone)?;
        Ok(Sides::new(case, Both { base, head: &self.manifest.root }, cache)?)
    }

    fn explain(&self, case: &Case, mut failure: Failure, was_built: bool, base: &Path) -> Unpaired {
        let evidence = BaseFailure { case, failure: &failure, was_built, base, working_tree: &self.manifest.root };
        if evidence.means_new(&self.manifest.path) {
            return Unpaired::New;
        }
        if let Some(file) = evidence.unlent_file() {
            failure.reason += &format!(" (git ignores {}; `link` lends such files to the base)", file.display());
        }
        Unpaired::Base(failure)
    }
}
