//! Names for different benchmarks that their harness calls the same.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::results::digest;

const LONGEST_MARK: usize = 60;

/// Where a reading comes from, such as a bench binary, or the folders of a model's path.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Origin(Rc<[String]>);

/// Readings are of one benchmark only if all of this is equal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identity {
    pub name: String,
    pub unit: &'static str,
    /// What the unit counts, where the file says.
    pub subject: String,
    /// A digest of the name before a credential in it was masked.
    pub unmasked: Option<String>,
    pub origin: Origin,
    /// From 1, its place among those of one run that nothing else tells apart.
    pub rank: usize,
}

impl Origin {
    pub fn new(parts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(parts.into_iter().map(Into::into).filter(|part| !part.is_empty()).map(shortened).collect())
    }
}

fn shortened(text: String) -> String {
    if text.len() > LONGEST_MARK { digest(text) } else { text }
}

/// The folders that lead to a file.
pub fn folders(path: &str) -> impl Iterator<Item = String> {
    path.rsplit_once(['/', '\\']).map_or("", |(folders, _)| folders).split(['/', '\\']).map(str::to_owned)
}

/// A unique name for each, and notes on those that changed. Every duplicate is marked, the first
/// too, so that none inherits another's history when their order changes or one goes away.
pub fn settle(identities: &[&Identity]) -> (Vec<String>, Vec<String>) {
    let mut groups: HashMap<&str, Vec<usize>> = HashMap::new();
    for (place, identity) in identities.iter().enumerate() {
        groups.entry(&identity.name).or_default().push(place);
    }
    let mut names: Vec<String> = identities.iter().map(|identity| identity.name.clone()).collect();
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let mut notes = Vec::new();
    let mut shared: Vec<&Vec<usize>> = groups.values().filter(|places| places.len() > 1).collect();
    shared.sort();
    for places in shared {
        let group: Vec<&Identity> = places.iter().map(|&place| identities[place]).collect();
        for (&place, mark) in places.iter().zip(marks(&group)) {
            let mut name = format!("{} [{mark}]", names[place]);
            if taken.contains(&name) {
                name = format!("{name} [{place}]");
            }
            while !taken.insert(name.clone()) {
                name.push('\'');
            }
            names[place] = name;
        }
        let (name, first, second) = (&group[0].name, &names[places[0]], &names[places[1]]);
        notes.push(match group.iter().any(|identity| identity.rank > 1) {
            true => format!("`{name}` comes more than once in one run, so each is numbered in order; rename one"),
            false => format!("two benchmarks are called `{name}`, so they are `{first}` and `{second}`; rename one"),
        });
    }
    (names, notes)
}

/// For each, what it does not have in common with all the others.
fn marks(group: &[&Identity]) -> Vec<String> {
    let mut holders: HashMap<&String, usize> = HashMap::new();
    for part in group.iter().flat_map(|identity| identity.origin.0.iter().collect::<HashSet<_>>()) {
        *holders.entry(part).or_default() += 1;
    }
    let units_differ = group.iter().any(|identity| identity.unit != group[0].unit);
    let subjects: HashMap<&str, &str> = group.iter().map(|identity| (identity.unit, &*identity.subject)).collect();
    let with_subjects: HashSet<&str> = group
        .iter()
        .filter(|identity| subjects[identity.unit] != identity.subject)
        .map(|identity| identity.unit)
        .collect();
    let is_ranked = group.iter().any(|identity| identity.rank > 1);
    let mark = |identity: &&Identity| {
        let own = identity.origin.0.iter().filter(|part| holders[part] < group.len()).cloned();
        let subject =
            (with_subjects.contains(identity.unit) && !identity.subject.is_empty()).then(|| identity.subject.clone());
        let unit = units_differ.then(|| identity.unit.to_owned()).into_iter().chain(subject);
        let parts: Vec<String> = own.chain(unit).chain(is_ranked.then(|| format!("#{}", identity.rank))).collect();
        if parts.is_empty() { "-".to_owned() } else { shortened(parts.join(", ")) }
    };
    group.iter().map(mark).collect()
}
