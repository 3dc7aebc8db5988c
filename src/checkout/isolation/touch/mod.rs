//! Whether a change touches a case: anything that it is built from, runs or reads. Any doubt counts as a touch.

mod builds;
mod change;
mod footprint;
mod late_reads;
mod stored;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::changes::is_alike;
use super::observer::Observation;
use super::{Isolation, contents};
use crate::checkout::{Cache, Sides};
use crate::input::text::{self, CONFIG_LIMIT};
use crate::instrument::code::{have_same_code, load_alike};
use crate::manifest::{Case, Harness, Workload};
use crate::sample::{Both, Side, SideFailure};
use crate::workload::{Difference, Prepared, Runner, Targets, Tree};
pub use builds::BuildRecord;
pub use change::Change;
use change::{is_document, unedited_commit};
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
    /// Whether only documents differ, which an earlier run has shown that the case does not use. That takes neither a
    /// build of the head nor a trial.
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
                && late_read(cases.head, change, &head.root, &build, &run).is_none()
        };
        Ok(is_clear(&change.without_products_of(&build)) && is_clear(&older))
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
        let is_whole = all && base.failures == 0 && cases.base.definition == cases.head.definition;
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
        let compared = Compared { cases, roots, change: &change, build: &build, run: &run, seen, prepared };
        why.map_or_else(|| compared.touch(), Touch::Anything)
    }
}

struct Compared<'a> {
    cases: Both<&'a Case>,
    roots: Both<&'a Path>,
    change: &'a Change,
    build: &'a Footprint,
    /// Of both sides.
    run: &'a Footprint,
    seen: &'a Both<Observation>,
    prepared: &'a Prepared<'a>,
}

impl Compared<'_> {
    fn touch(&self) -> Touch {
        let Self { roots, change, build, run, .. } = *self;
        let (programs, is_built_alike) = (self.prepared.programs(), !change.touches_build(build));
        let mut difference =
            Difference { changed: change.files().cloned().collect(), read: BTreeSet::new(), is_exact: true };
        for path in run.used().filter(|path| !path.starts_with(".git") || run.opened.contains(*path)) {
            let files = roots.map(|root| root.join(path));
            let is_program = programs.contains(&files.base) || programs.contains(&files.head);
            let is_generated = build.wrote(path);
            // Whether an ignored file is merely there, such as a cache, is not the change's doing.
            let may_differ = match is_generated {
                true => !is_built_alike,
                false => run.opened.contains(path) && !self.is_written_by_the_run(path),
            };
            let is_alike = || {
                (!files.base.is_file() && !files.head.is_file())
                    || is_alike(&files.base, &files.head)
                    || is_alike_but_for_roots(&files, roots)
                    || load_alike(files.map(PathBuf::as_path))
            };
            if change.matters_to(run, path) {
                difference.read.insert(path.clone());
            } else if may_differ && !is_program && !is_bookkeeping(path) && !is_alike() {
                difference.is_exact = false;
                let is_rebuilt = have_same_code(files.map(PathBuf::as_path), roots);
                difference.read.extend((!is_rebuilt).then(|| path.clone()));
            }
        }
        for folder in change.listed_by(run) {
            // Python lists each folder that it imports from.
            let is_searched = self.cases.head.suite().is_some_and(|suite| suite.harness == Harness::PytestBenchmark)
                && run.used().any(|file| {
                    file.starts_with(folder)
                        && contents::has_extension(file, &["py"])
                        && roots.head.join(file).is_file()
                });
            if !is_searched {
                return Touch::Anything(format!("it lists ./{}, which differs", folder.display()));
            }
            difference.is_exact = false;
        }
        if !is_built_alike && self.outside(Side::Base, &programs) != self.outside(Side::Head, &programs) {
            return Touch::Anything("it uses files outside the repository that differ".into());
        }
        let has_failed = self.seen.base.failures + self.seen.head.failures > 0;
        difference.is_exact &= difference.read.is_empty() && !has_failed;
        match difference.is_exact && (is_built_alike || programs.is_empty()) && self.prepared.lists_alike() {
            true => Touch::Nothing,
            false => Touch::Only(difference),
        }
    }

    fn is_written_by_the_run(&self, path: &Path) -> bool {
        self.seen.base.footprint.wrote(path) || self.seen.head.footprint.wrote(path)
    }

    /// The contents of what only this side reads outside the trees, where its build may have put it.
    fn outside(&self, side: Side, programs: &HashSet<PathBuf>) -> BTreeSet<Option<u64>> {
        let (own, other) = (&self.seen[side].run, &self.seen[side.other()].run);
        let is_outside = |file: &&PathBuf| !file.starts_with(self.roots.base) && !file.starts_with(self.roots.head);
        let is_input =
            |file: &&PathBuf| !programs.contains(*file) && !own.written.contains(*file) && !file.starts_with("/sys");
        let is_ours = |file: &PathBuf| file.starts_with(&self.seen[side].scratch) && !contents::is_native(file);
        let files = own.read.difference(&other.read).filter(is_outside).filter(is_input);
        files.filter(|file| !is_ours(file)).map(|file| contents::hash(file)).collect()
    }
}

/// Why no trace could show it to be untouched.
fn cannot_tell(cases: Both<&Case>, change: &Change) -> Option<&'static str> {
    if matches!(cases.head.workload, Workload::Kernel(_) | Workload::CompileOnly(_)) {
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

/// For a text that a build has written its own tree's path into.
fn is_alike_but_for_roots(files: &Both<PathBuf>, roots: Both<&Path>) -> bool {
    let text = |side: Side| Some(text::read(&files[side], CONFIG_LIMIT).ok()?.replace(roots[side].to_str()?, ""));
    text(Side::Base).is_some_and(|base| Some(base) == text(Side::Head))
}

/// Bytecode, which stands for its source, or an installed package's record of where it came from.
fn is_bookkeeping(file: &Path) -> bool {
    contents::has_extension(file, &["pyc"])
        || file.parent().is_some_and(|folder| contents::has_extension(folder, &["dist-info", "egg-info"]))
}

/// What `init` writes, which may not be committed yet.
fn is_our_setting(file: &Path) -> bool {
    file.ends_with(crate::manifest::DEFAULT_NAME) || file.ends_with("thresholds.toml")
}
