//! The paths in a tree that a build or an execution depends on, from its root.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::change::is_document;
use crate::process::Accesses;
use crate::workload::Tree;

/// As many as Linux follows for one path.
const MOST_LINKS: usize = 40;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Footprint {
    pub opened: BTreeSet<PathBuf>,
    /// Only asked about, or not found; and each link on the way to anything.
    pub checked: BTreeSet<PathBuf>,
    pub listed: BTreeSet<PathBuf>,
    pub written: BTreeSet<PathBuf>,
    /// It may depend on anything.
    pub is_incomplete: bool,
}

/// Unlike `canonicalize`, it works for what does not exist, and tells which links it followed.
#[derive(Default)]
struct Resolver {
    known: HashMap<PathBuf, PathBuf>,
    links: Vec<PathBuf>,
}

impl Footprint {
    /// What a checkout uses in the working tree counts as its own.
    pub fn of(accesses: &Accesses, tree: &Tree) -> Self {
        let within = |path: &Path| {
            let root = [&tree.root, &tree.stands_for].into_iter().filter(|root| path.starts_with(root)).max()?;
            path.strip_prefix(root).ok().map(Path::to_owned)
        };
        let mut resolver = Resolver::default();
        let mut own = |paths: &BTreeSet<PathBuf>| -> BTreeSet<PathBuf> {
            paths.iter().filter_map(|path| within(&resolver.real(path, &mut { MOST_LINKS }))).collect()
        };
        let (mut opened, mut checked) = (own(&accesses.inputs.opened), own(&accesses.inputs.checked));
        let (listed, written) = (own(&accesses.inputs.listed), own(&accesses.written));
        for link in resolver.links.iter().filter_map(|link| within(link)) {
            // Merely to ask about a document is no use of it.
            if is_document(&link) { &mut opened } else { &mut checked }.insert(link);
        }
        let is_incomplete = accesses.is_partial || accesses.is_opaque || !accesses.delegations.is_empty();
        Self { opened, checked, listed, written, is_incomplete }
    }

    /// For a program that is no harness: it may add up their sizes, or build what is out of date.
    pub fn count_checked_documents(&mut self) {
        self.opened.extend(self.checked.iter().filter(|file| is_document(file)).cloned());
    }

    pub fn add(&mut self, other: &Self) {
        self.opened.extend(other.opened.iter().cloned());
        self.checked.extend(other.checked.iter().cloned());
        self.listed.extend(other.listed.iter().cloned());
        self.written.extend(other.written.iter().cloned());
        self.is_incomplete |= other.is_incomplete;
    }

    pub fn used(&self) -> impl Iterator<Item = &PathBuf> {
        self.opened.iter().chain(&self.checked)
    }

    /// By its own name, or in a folder that was filled under another.
    pub fn wrote(&self, file: &Path) -> bool {
        file.ancestors().any(|path| self.written.contains(path))
    }
}

impl Resolver {
    fn real(&mut self, path: &Path, links_left: &mut usize) -> PathBuf {
        let (Some(parent), Some(last)) = (path.parent(), path.components().next_back()) else { return path.into() };
        if let Some(known) = self.known.get(path) {
            return known.clone();
        }
        let folder = self.real(parent, links_left);
        let real = match (last, fs::read_link(folder.join(last))) {
            (Component::ParentDir, _) => folder.parent().unwrap_or(&folder).into(),
            (_, Ok(target)) if *links_left > 0 => {
                *links_left -= 1;
                self.links.push(folder.join(last));
                self.real(&folder.join(target), links_left)
            }
            _ => folder.join(last),
        };
        self.known.insert(path.into(), real.clone());
        real
    }
}
