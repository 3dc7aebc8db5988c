//! Whether a change touches a case: anything that it is built from, runs or reads. Any doubt counts as a touch.

mod builds;
mod change;
mod compared;
mod footprint;
mod late_reads;
mod stored;

use std::env;
use std::path::{Path, PathBuf};

use super::Isolation;
use super::observer::Observation;
use crate::checkout::{Cache, Sides};
use crate::manifest::Case;
use crate::sample::{Both, Side, SideFailure};
use crate::workload::{Difference, Prepared, Runner, Targets, Tree};
pub use builds::BuildRecord;
pub use change::Change;
use change::{is_document, unedited_commit};
use compared::Compared;
pub use footprint::Footprint;
use stored::StoredRun;

/// In the cache.
const FOOTPRINTS: &str = "footprints";

pub enum Touch {
    Nothing,
    /// At most this.
    Only(Difference),
    /// Why no more can be told.
    Anything(String),
}

impl Isolation {
    /// Whether only documents differ, which an earlier run has shown that the case does not use. That takes no
    /// trial, and no build of the head unless a document is new in a folder that the build lists.
    pub fn is_known_untouched(
        &mut self,
        runner: &mut Runner,
        cases: Both<&Case>,
        sides: &Sides,
    ) -> Result<bool, SideFailure> {
        let (change, Both { base, head }) = (self.change(sides)?, &sides.built);
        let is_prose = |change: &Change| change.tracked.iter().all(|file| is_document(file));
        let stored = (is_prose(change) && cannot_tell(cases, change).is_none())
            .then(|| StoredRun::load(&sides.cache.join(FOOTPRINTS), cases.head));
        let Some(StoredRun { commit, footprint: run, .. }) = stored.flatten() else { return Ok(false) };
        let Some(older) = change.before_base(&commit, &base.root).filter(is_prose) else { return Ok(false) };
        let change = change.without_products_of(&run);
        let Some(build) = self.observer.inputs_of_builds(runner, cases.base, base, &run) else { return Ok(false) };
        let is_clear = |change: &Change| {
            change.files().all(|file| is_document(file) || is_our_setting(file))
                && !uses_no_file(&build, &run)
                && !change.touches_run(&run)
                && !change.touches_build(&build)
                && !is_named_by_a_variable(change, &head.root)
                && late_read(cases.head, change, &head.root, &build, &run).is_none()
        };
        let change = change.without_products_of(&build);
        let mut is_left_by_the_build = || {
            let traced = self.observer.traced_build(runner, cases.head, head);
            traced.is_some_and(|traced| !traced.is_incomplete && !traced.opened.iter().any(|file| change.has(file)))
        };
        Ok(is_clear(&change) && is_clear(&older) && (!change.alters_a_listing(&build) || is_left_by_the_build()))
    }

    /// For a nightly: stores what a suite reads in the working tree, so that the next change need not find out.
    pub fn store_footprint(&mut self, runner: &mut Runner, case: &Case, tree: &Tree, cache: &Cache) -> Option<()> {
        let commit = unedited_commit(&tree.root)?;
        let mut prepared =
            Prepared::new(Targets { head: self.observer.target(runner, case, tree, tree), base: None }, &[]);
        runner.build(case, tree).and_then(|()| prepared.prepare(runner, Side::Head)).ok()?;
        let seen = self.observer.execute(runner, &mut prepared, Side::Head).ok().filter(|seen| seen.failures == 0)?;
        StoredRun::save(&cache.folder().join(FOOTPRINTS), case, commit, seen.footprint);
        Some(())
    }

    /// Of sides that were `seen` to run their own code. The base's footprint is stored if it is of `all` benchmarks.
    pub(super) fn touch(&mut self, prepared: &Prepared, sides: &Sides, seen: &Both<Observation>, all: bool) -> Touch {
        let Both { base, head } = seen;
        let (cases, roots) =
            (Both::from_fn(|side| prepared.targets[side].case), Both::from_fn(|side| &*sides.built[side].root));
        let is_defined_alike = cases.base.definition == cases.head.definition;
        if cases.head.is_only_compiled() {
            // What an op reads as it is compiled is no footprint for when it is timed. Files have their own proof.
            let differs = self.change.as_ref().is_some_and(|change| !change.is_none);
            return match cases.head.compile_only() {
                Some(_) if differs && is_defined_alike => Touch::Only(Difference::default()),
                _ => Touch::Anything("it is only compiled".into()),
            };
        }
        let is_whole = all && base.failures == 0 && is_defined_alike;
        if let Some(commit) = self.change.as_ref().and_then(|it| it.base_commit.clone()).filter(|_| is_whole) {
            StoredRun::save(&sides.cache.join(FOOTPRINTS), cases.head, commit, base.footprint.clone());
        }
        let mut run = base.footprint.clone();
        run.add(&head.footprint);
        // The head can only have come by such a name through something else that differs, such as a listing.
        run.checked.retain(|path| !path.ancestors().any(is_document) || base.footprint.checked.contains(path));
        let mut build = self.observer.built_from(&prepared.targets[Side::Base], &run);
        let mut made = build.clone();
        made.add(&base.footprint);
        let change = self.change.as_ref().map_or_else(Change::default, |it| it.without_products_of(&made));
        // A warm build asks about its own old products, which only the base's record can tell from sources.
        build.opened.extend(head.build.footprint.opened.iter().filter(|file| change.has(file)).cloned());
        let why = cannot_tell(cases, &change)
            .or((run.is_incomplete).then_some("not all that it reads can be traced"))
            .or(uses_no_file(&build, &run).then_some("it reads no file of the repository"))
            .or((base.failures == usize::MAX || head.failures == usize::MAX).then_some("its trial failed"))
            .or(prepared.note.is_some().then_some("its dependencies differ"));
        let late = late_read(cases.head, &change, roots.head, &build, &run);
        let why = why.map(String::from).or_else(|| Some(format!("it may read {}, which differs", late?.display())));
        let compared = Compared { roots, change: &change, build: &build, run: &run, seen, prepared };
        why.map_or_else(|| compared.touch(), Touch::Anything)
    }
}

/// Why no trace could show it to be untouched.
fn cannot_tell(cases: Both<&Case>, change: &Change) -> Option<&'static str> {
    if cases.head.kernel().is_some() || cases.head.is_only_compiled() {
        Some("its machine code differs")
    } else if cases.base.definition != cases.head.definition {
        Some("the manifest defines it differently")
    } else if change.is_none {
        // Whoever compares a commit with itself wants to see the noise.
        Some("both sides are the same commit")
    } else {
        None
    }
}

/// The run whose footprint was stored may have had another value.
fn is_named_by_a_variable(change: &Change, root: &Path) -> bool {
    let mut named = env::vars_os().map(|(_, value)| root.join(value)).filter(|it| it.starts_with(root) && it != root);
    named.any(|path| change.files().any(|file| root.join(file).starts_with(&path)))
}

/// Then an earlier step has most likely made what it runs, from who knows what.
fn uses_no_file(build: &Footprint, run: &Footprint) -> bool {
    build.opened.is_empty() && run.opened.is_empty()
}

/// A command's trial is a whole execution.
fn late_read<'c>(
    case: &Case,
    change: &'c Change,
    root: &Path,
    build: &Footprint,
    run: &Footprint,
) -> Option<&'c PathBuf> {
    (case.suite().is_some() || case.op().is_some()).then(|| late_reads::suspect(change, root, build, run))?
}

/// What `init` writes, which may not be committed yet.
fn is_our_setting(file: &Path) -> bool {
    file.ends_with(crate::manifest::DEFAULT_NAME) || file.ends_with("thresholds.toml")
}
