//! Which of a suite's benchmarks run code that a change edits.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

/// What differs between the sides, as far as their files tell.
#[derive(Default)]
pub struct Difference {
    /// All that the change edits, adds or removes, from the root.
    pub changed: BTreeSet<PathBuf>,
    /// Those files that the benchmarks read and that differ, a suite's own executables aside.
    pub read: BTreeSet<PathBuf>,
    /// Whether all else is the same byte for byte.
    pub is_exact: bool,
}

#[derive(Default)]
pub struct Reach {
    /// A benchmark that is not here runs edited code, or that could not be ruled out.
    pub spared: HashMap<String, Spared>,
    /// Whether any benchmark runs each edited function.
    pub edited: BTreeMap<String, bool>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Spared {
    Untouched,
    NotReached,
}

impl Reach {
    pub fn sparing(benchmarks: impl IntoIterator<Item = String>, why: Spared) -> Self {
        Self { spared: benchmarks.into_iter().map(|name| (name, why)).collect(), ..Self::default() }
    }

    pub fn add_edited(&mut self, function: String, is_run: bool) {
        *self.edited.entry(function).or_default() |= is_run;
    }
}
