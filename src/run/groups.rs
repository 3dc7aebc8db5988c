//! Cases sorted into the groups that share their processes, and a group's attempt dealt back to its points.

use std::collections::HashMap;
use std::hash::Hash;

use super::Attempt;
use crate::manifest::Case;
use crate::results::{Broken, Metric, owning_case};
use crate::sample::{Side, SideFailure};

/// In the order of their first members. An item without a key is alone.
pub fn by_key<T, K: Eq + Hash>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> Option<K>) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let place = key(&item).map_or(groups.len(), |key| *places.entry(key).or_insert(groups.len()));
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}

/// What each of the group's points would have given as a case of its own.
pub fn split(group: &Case, outcome: Result<Attempt, SideFailure>) -> Vec<Result<Attempt, SideFailure>> {
    let whole = match outcome {
        Ok(whole) if !group.members.is_empty() => whole,
        outcome => return vec![outcome; group.points().len()],
    };
    let names = group.point_names();
    let places: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    let within = |name: &str| {
        let point = owning_case(name, |point| places.contains_key(point))?;
        Some((places[point], name[point.len() + 1..].to_owned()))
    };
    let metric_within = |metric: Metric| {
        let ((at, name), parent) = (within(&metric.name)?, metric.parent.as_deref().and_then(within));
        Some((at, Metric { name, parent: parent.map(|(_, parent)| parent), ..metric }))
    };
    let mut parts = vec![Attempt { trees: whole.trees, ..Attempt::default() }; names.len()];
    whole
        .measured
        .metrics
        .into_iter()
        .filter_map(metric_within)
        .for_each(|(at, it)| parts[at].measured.metrics.push(it));
    whole.missing.into_iter().filter_map(metric_within).for_each(|(at, it)| parts[at].missing.push(it));
    for (key, value) in whole.measured.details {
        within(&key).map(|(at, key)| parts[at].measured.details.insert(key, value));
    }
    let mut failures = vec![None; names.len()];
    for (side, broken) in [(Side::Base, whole.base_broken), (Side::Head, whole.measured.broken)] {
        for Broken { case, failure } in broken {
            match (places.get(case.as_str()), within(&case)) {
                (Some(&at), _) => failures[at] = Some(side.failed(failure)),
                (_, Some((at, case))) if side == Side::Base => parts[at].base_broken.push(Broken { case, failure }),
                (_, Some((at, case))) => parts[at].measured.broken.push(Broken { case, failure }),
                _ => {}
            }
        }
    }
    parts.into_iter().zip(failures).map(|(part, failure)| failure.map_or(Ok(part), Err)).collect()
}
