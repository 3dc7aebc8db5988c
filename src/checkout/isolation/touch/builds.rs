//! What the builds in a checkout have read, kept in it for as long as their products are. A build that finds its
//! products up to date reads no source, so each trace is added to the earlier ones.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Footprint;
use crate::system::files;
use crate::system::git::Git;

const RECORD: &str = ".git/bench-gate-builds.json";
/// The record's name while a build runs, so that one that is cut short leaves none.
const SET_ASIDE: &str = ".git/bench-gate-builds.open";

pub struct BuildRecord {
    root: PathBuf,
    commit: Option<String>,
    /// By the digest of a build's recipe.
    steps: BTreeMap<String, Step>,
}

#[derive(Default, Serialize, Deserialize)]
struct Step {
    /// The last that it built.
    commit: Option<String>,
    footprint: Footprint,
}

impl BuildRecord {
    /// Without a record, whatever is built there is made to look out of date.
    pub fn open(root: &Path) -> Self {
        let steps = fs::read(root.join(RECORD)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let steps = steps.unwrap_or_else(|| {
            let tracked = Git::at(root).ask(["ls-files", "-z", "--recurse-submodules"]).unwrap_or_default();
            let (files, now) = (tracked.split_terminator('\0').map(|file| root.join(file)), SystemTime::now());
            let own = files.filter(|file| file.symlink_metadata().is_ok_and(|found| found.is_file()));
            own.for_each(|file| drop(File::open(file).and_then(|file| file.set_modified(now))));
            let _ = fs::remove_file(root.join(SET_ASIDE));
            BTreeMap::new()
        });
        Self { root: root.into(), commit: super::change::unedited_commit(root), steps }
    }

    /// For a checkout that is about to be built untraced.
    pub fn discard(root: &Path) {
        let _ = fs::remove_file(root.join(RECORD));
    }

    pub fn begin(&self) {
        let _ = fs::rename(self.root.join(RECORD), self.root.join(SET_ASIDE));
    }

    pub fn end(&mut self, recipe: String, traced: &Footprint, has_worked: bool) {
        let step = self.steps.entry(recipe).or_default();
        let commit = self.commit.clone().filter(|_| has_worked);
        let is_news = std::mem::replace(&mut step.commit, commit) != step.commit || traced.used().next().is_some();
        step.footprint.add(traced);
        let Footprint { opened, checked, written, .. } = &mut step.footprint;
        // Its own passing files would otherwise pile up.
        for gone in written.extract_if(.., |file| is_news && !self.root.join(file).exists() && !traced.wrote(file)) {
            opened.remove(&gone);
            checked.remove(&gone);
        }
        if is_news || fs::rename(self.root.join(SET_ASIDE), self.root.join(RECORD)).is_err() {
            let _ = serde_json::to_vec(&self.steps).map(|bytes| files::write_atomic(&self.root.join(RECORD), bytes));
        }
    }

    pub fn is_current(&self, recipe: &str) -> bool {
        self.commit.is_some() && self.steps.get(recipe).is_some_and(|step| step.commit == self.commit)
    }

    /// Of these builds, and of every other that made something that they or `run` use.
    pub fn behind(&self, recipes: &[String], run: &Footprint) -> Footprint {
        let (own, mut others): (Vec<_>, Vec<_>) = self.steps.iter().partition(|(recipe, _)| recipes.contains(recipe));
        let mut all = Footprint { is_incomplete: own.len() < recipes.len(), ..Footprint::default() };
        own.iter().for_each(|(_, step)| all.add(&step.footprint));
        loop {
            let is_used = |(_, step): &(_, &Step)| {
                let made = &step.footprint;
                !made.written.is_empty() && all.used().chain(run.used()).any(|file| made.wrote(file))
            };
            let Some(at) = others.iter().position(is_used) else { return all };
            all.add(&others.swap_remove(at).1.footprint);
        }
    }
}
