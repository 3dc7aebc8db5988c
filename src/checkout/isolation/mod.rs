//! The proof that each side of a pair runs its own code.
//!
//! No rewriting of paths catches every way to the other side's files. So the builds and one discarded
//! execution of each side are watched, and judged by the files that they opened. No sample is watched.

mod changes;
mod contents;
mod evidence;
mod includes;
mod leak;
mod needs;
mod observed;
mod observer;
mod origin;
mod outside_pairs;
mod python;
mod stale;
mod touch;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::dependencies::Dependencies;
use super::{Sides, cache, lfs};
use crate::manifest::Case;
use crate::results::Failure;
use crate::sample::{Both, Side, SideFailure};
use crate::workload::{Prepared, Runner, Target, Targets, Tree};
pub use changes::changed_files;
pub use contents::is_native;
use evidence::{Evidence, SideEvidence};
use leak::Leak;
pub use needs::BaseFault;
use observer::{Observation, Observer};
use touch::Change;
pub use touch::Touch;

/// What is known of the trees, from case to case.
#[derive(Default)]
pub struct Isolation {
    observer: Observer,
    dependencies: Dependencies,
    change: Option<Change>,
    freshness: stale::Freshness,
    /// The Git LFS pointers under each root.
    pointers: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
    /// The cases that have run alone and read none of them.
    free_of_pointers: BTreeSet<String>,
    /// Of the last pair, if its base failed when it was watched.
    pub base_fault: Option<BaseFault>,
    /// The cases that each thing that was not checked concerns.
    unchecked: BTreeMap<String, BTreeSet<String>>,
}

impl Isolation {
    /// What a reader of the verdict must know was not checked.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.unchecked.iter().filter_map(|(what, cases)| {
            let others = if cases.len() > 1 { format!(" and {} more", cases.len() - 1) } else { String::new() };
            Some(format!("In {}{others}, {what}.", cases.first()?))
        })
    }

    /// For a checkout that now holds another commit.
    pub fn forget(&mut self, root: &Path) {
        self.change = None;
        self.pointers.remove(root);
        self.observer.forget(root);
        self.freshness = stale::Freshness::default();
        self.dependencies = Dependencies::default();
    }

    /// Builds and prepares a case that runs alone. Only in a tree with LFS pointers is there anything to watch for.
    pub fn prepare_alone<'a>(
        &mut self,
        runner: &mut Runner,
        case: &'a Case,
        tree: &Tree,
        only: &'a [String],
    ) -> Result<Prepared<'a>, Failure> {
        let is_watched = self.has_pointers(&tree.root) && !self.free_of_pointers.contains(&case.name);
        let head = if is_watched { self.observer.target(runner, case, tree, tree) } else { Target::alone(case, tree) };
        let mut prepared = Prepared::new(Targets { head, base: None }, only);
        if is_watched {
            self.observer.build(runner, &prepared.targets.head)?;
            self.observer.prepare(runner, &mut prepared, Side::Head)?;
            let seen = self.observer.execute(runner, &mut prepared, Side::Head)?;
            if seen.run.is_partial {
                self.note(case, "programs cannot be traced here, so only the files that a command names were checked for being Git LFS pointers");
            }
            self.refuse_pointers(case, tree, &seen)?;
            self.free_of_pointers.insert(case.name.clone());
        } else {
            self.observer.look_away(tree);
            runner.build(case, tree)?;
            prepared.prepare(runner, Side::Head)?;
        }
        Ok(prepared)
    }

    /// Builds and prepares both sides, and tells what differs between them.
    pub fn prepare_apart<'a>(
        &mut self,
        runner: &mut Runner,
        cases: Both<&'a Case>,
        sides: &Sides,
        only: &'a [String],
    ) -> Result<(Prepared<'a>, Touch), SideFailure> {
        let Both { base, head } = &sides.built;
        self.change(sides)?;
        let proven = self.prove(runner, cases, sides, only);
        let target = self.observer.target(runner, cases.head, head, head);
        let lost = match &proven {
            Ok(Err(Leak::SharedOutput { file })) => Some(&**file),
            _ => None,
        };
        // The head may yet be measured alone, and the user wants their own program back in any case.
        let is_intact = self.observer.restore(runner, &target, &base.root, lost).map_err(|it| Side::Head.failed(it))?;
        proven?.map_err(|leak| {
            if !matches!(leak, Leak::Prebuilt { .. } | Leak::Elsewhere { .. }) {
                cache::distrust(&base.root);
            }
            let is_heads = !is_intact || matches!(leak, Leak::OtherVersion { side: Side::Head, .. });
            (if is_heads { Side::Head } else { Side::Base }).failed(Failure::new(leak.describe(&head.stands_for)))
        })
    }

    /// It is found once, before anything is built.
    fn change(&mut self, sides: &Sides) -> Result<&Change, SideFailure> {
        let roots = Both::from_fn(|side| &*sides.built[side].root);
        let change = match self.change.take() {
            Some(known) => known,
            None => {
                Change::new(roots, changed_files(roots.base, roots.head).map_err(|error| Side::Base.failed(error))?)
            }
        };
        self.observer.edited = change.tracked.iter().map(|file| sides.built.head.stands_for.join(file)).collect();
        self.observer.lent.clone_from(&sides.lent);
        Ok(self.change.insert(change))
    }

    fn prove<'a>(
        &mut self,
        runner: &mut Runner,
        cases: Both<&'a Case>,
        sides: &Sides,
        only: &'a [String],
    ) -> Result<Result<(Prepared<'a>, Touch), Leak>, SideFailure> {
        let changed = &self.change(sides)?.tracked.clone();
        let node = self.dependencies.install_for_node(runner, cases, sides, changed)?;
        let began = std::time::SystemTime::now();
        Both::in_turn(&Side::HEAD_FIRST, |side| {
            let target = self.observer.target(runner, cases[side], &sides.built[side], &sides.built[side]);
            self.observer.build(runner, &target)
        })?;
        self.rebuild_if_stale(runner, cases, sides, began)?;
        let python = self.dependencies.install_for_python(runner, cases, sides, changed)?;
        let mut try_both = |isolation: &mut Self, imports: &BTreeSet<PathBuf>| {
            let imports = Both::from_fn(|side| imports.iter().chain(&python.folders[side]).cloned().collect());
            let measured = sides.measured(cases, &imports);
            let target =
                |side: Side| isolation.observer.target(runner, cases[side], &sides.built[side], &measured[side]);
            let mut prepared =
                Prepared::new(Targets { head: target(Side::Head), base: Some(target(Side::Base)) }, only);
            prepared.note = python.note.clone().or(node.clone());
            isolation.try_both(runner, prepared)
        };
        let (mut prepared, mut seen) = try_both(self, &BTreeSet::new())?;
        for side in Side::HEAD_FIRST {
            self.refuse_pointers(cases.head, &sides.built[side], &seen[side]).map_err(|it| side.failed(it))?;
            seen[side].run.presume_imports(&sides.built.head.stands_for);
        }
        // Equal sides cannot run each other's code by mistake, and neither mends the other.
        if changed.is_empty() && cases.base.definition == cases.head.definition {
            let touch = self.touch(&prepared, sides, &seen, only.is_empty());
            return Ok(Ok((prepared, touch)));
        }
        let shared = shared_by(cases.head, &sides.built.head);
        let imports = self.evidence(sides, &seen, &shared, &[]).misplaced_imports();
        if !imports.is_empty() {
            // A checkout may lack a module that installing generates.
            let works =
                |again: &Both<Observation>| Side::HEAD_FIRST.iter().all(|&it| again[it].failures <= seen[it].failures);
            if let Some(again) = try_both(self, &imports).ok().filter(|(_, again)| works(again)) {
                (prepared, seen) = again;
            }
        }
        if let Some(leak) = self.evidence(sides, &seen, &shared, &cases.head.shared).leak() {
            return Ok(Err(leak));
        }
        self.note_unchecked(cases, sides, &seen);
        let scratch = runner.scratch().canonicalize().unwrap_or_default();
        self.base_fault = needs::base_fault(
            &seen,
            Both::from_fn(|side| &*sides.built[side].root),
            &scratch,
            Some(changed).filter(|_| cases.base.definition == cases.head.definition),
        );
        let touch = self.touch(&prepared, sides, &seen, only.is_empty());
        Ok(Ok((prepared, touch)))
    }

    fn note_unchecked(&mut self, cases: Both<&Case>, sides: &Sides, seen: &Both<Observation>) {
        // By what the base shares, so that a change cannot switch the check off unsaid.
        let shared = shared_by(cases.base, &sides.built.head);
        let evidence = self.evidence(sides, seen, &shared, &cases.base.shared);
        let is_partial = [&seen.base, &seen.head].iter().any(|it| it.run.is_partial || it.build.is_partial());
        let mut notes = Vec::from_iter(is_partial.then(|| {
            "it was only partly checked that each side ran its own code, as its programs cannot be traced here".into()
        }));
        if cases.head.shared.iter().any(|it| !cases.base.shared.contains(it)) && evidence.leak().is_some() {
            notes.push("the sides pass for running their own code only by what this change adds to `shared`".into());
        } else if let Some(through) = evidence.delegate() {
            notes.push(format!(
                "work is done through {through}, where it was not checked that each side ran its own code"
            ));
        } else if cases.head.command().is_some() && cases.head.shared.is_empty() && evidence.uses_no_own_file() {
            notes.push("neither side read a file of this repository, so no edit of one could have shown".into());
        }
        notes.into_iter().for_each(|note: String| self.note(cases.head, note));
    }

    fn note(&mut self, case: &Case, unchecked: impl Into<String>) {
        self.unchecked.entry(unchecked.into()).or_default().insert(case.table_name().into());
    }

    /// Both are prepared before either runs, since the second setup can undo the first.
    fn try_both<'a>(
        &mut self,
        runner: &mut Runner,
        mut prepared: Prepared<'a>,
    ) -> Result<(Prepared<'a>, Both<Observation>), SideFailure> {
        Both::in_turn(&Side::HEAD_FIRST, |side| self.observer.prepare(runner, &mut prepared, side))?;
        let mut execute = |side: Side| self.observer.execute(runner, &mut prepared, side).map_err(|it| side.failed(it));
        let seen = Both { base: execute(Side::Base)?, head: execute(Side::Head)? };
        let shared = &prepared.targets.head.case.shared;
        let mut claimed = seen.base.claimed.intersection(&seen.head.claimed);
        prepared.collision = claimed.find(|it| !shared.iter().any(|path| Path::new(it).starts_with(path))).cloned();
        // A kernel's sources are compiled once, and not read again.
        if prepared.sources(Side::Head).is_empty() {
            prepared.own_files = seen.base.run.read.symmetric_difference(&seen.head.run.read).cloned().collect();
        }
        Ok((prepared, seen))
    }

    fn evidence<'a>(
        &'a self,
        sides: &'a Sides,
        seen: &'a Both<Observation>,
        shared: &'a [PathBuf],
        shared_names: &'a [PathBuf],
    ) -> Evidence<'a> {
        static NOTHING: BTreeSet<PathBuf> = BTreeSet::new();
        let of =
            |side| SideEvidence { side, root: &sides.built[side].root, build: &seen[side].build, run: &seen[side].run };
        let (working_tree, changed) =
            (&sides.built.head.stands_for, self.change.as_ref().map_or(&NOTHING, |it| &it.tracked));
        Evidence { working_tree, changed, shared, shared_names, base: of(Side::Base), head: of(Side::Head) }
    }

    fn has_pointers(&mut self, root: &Path) -> bool {
        !self.pointers.entry(root.to_owned()).or_insert_with(|| lfs::pointers(root)).is_empty()
    }

    fn refuse_pointers(&mut self, case: &Case, tree: &Tree, seen: &Observation) -> Result<(), Failure> {
        if !self.has_pointers(&tree.root) {
            return Ok(());
        }
        let shared = shared_by(case, tree);
        let was_read = |pointer: &&PathBuf| {
            (seen.run.read.contains(*pointer) || seen.build.read.contains(*pointer))
                && !shared.iter().any(|shared| pointer.starts_with(shared))
                // The build may have fetched it.
                && lfs::is_pointer(pointer)
        };
        let found = self.pointers[&tree.root].iter().find(was_read);
        found.map_or(Ok(()), |pointer| Err(lfs::was_read(pointer.strip_prefix(&tree.root).unwrap_or(pointer))))
    }
}

/// The real paths of the case's `shared`, in the working tree and in `tree`.
fn shared_by(case: &Case, tree: &Tree) -> Vec<PathBuf> {
    let paths = case.shared.iter().flat_map(|path| [tree.stands_for.join(path), tree.root.join(path)]);
    paths.filter_map(|path| path.canonicalize().ok()).collect()
}
