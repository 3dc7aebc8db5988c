//! Cases sorted into the groups that share their processes, and a group's attempt dealt back to its points.

use std::collections::HashMap;
use std::hash::Hash;

use super::Attempt;
use crate::manifest::Case;
use crate::results::{Metric, owning_case};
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

/// What each of the group's points would have given as a case of its own. A point that only the base failed at
/// is an error, since it has no pairs.
pub fn split(group: &Case, outcome: Result<Attempt, SideFailure>) -> Vec<Result<Attempt, SideFailure>> {
    let points = match outcome {
        Ok(whole) if group.members.is_empty() => vec![whole],
        Ok(whole) => points(group, whole),
        Err(failed) => return vec![Err(failed); group.points().len()],
    };
    let checked = |point: Attempt| match point.failure(Side::Base).filter(|_| point.failure(Side::Head).is_none()) {
        Some(failure) => Err(Side::Base.failed(failure.clone())),
        None => Ok(point),
    };
    points.into_iter().map(checked).collect()
}

fn points(group: &Case, whole: Attempt) -> Vec<Attempt> {
    let names = group.point_names();
    let places: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    // Takes its point from the start of a name.
    let within = |name: &mut String| {
        let point =
            if places.contains_key(&**name) { &**name } else { owning_case(name, |it| places.contains_key(it))? };
        let (place, length) = (places[point], point.len());
        name.drain(..name.len().min(length + 1));
        Some(place)
    };
    let of_metric = |mut metric: Metric| {
        metric.parent.as_mut().map(within);
        within(&mut metric.owner.benchmark);
        Some((within(&mut metric.name)?, metric))
    };
    let mut points = vec![Attempt { trees: whole.trees, ..Attempt::default() }; names.len()];
    whole.measured.metrics.into_iter().filter_map(of_metric).for_each(|(at, it)| points[at].measured.metrics.push(it));
    whole.missing.into_iter().filter_map(of_metric).for_each(|(at, it)| points[at].missing.push(it));
    for (mut key, value) in whole.measured.details {
        within(&mut key).map(|at| points[at].measured.details.insert(key, value));
    }
    for mut kernel in whole.measured.changed_kernels {
        within(&mut kernel.name).into_iter().for_each(|at| points[at].measured.changed_kernels.push(kernel.clone()));
    }
    for mut benchmark in whole.benchmarks {
        within(&mut benchmark.id.benchmark).into_iter().for_each(|at| points[at].benchmarks.push(benchmark.clone()));
    }
    points
}
